import time
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.template.defaultfilters import pluralize

from ml.corpus.codes import CodeRecord, read_codes
from ml.corpus.notes import NoteRecord, read_notes
from ml.corpus.tables import Rejected
from webapp.jobs.runner import Run
from webapp.notes.actions.importing import process_notes
from webapp.notes.actions.storing import store
from webapp.notes.models import Import

BATCH = 100


def import_files(run: Run) -> None:
    source = Import.objects.get(job=run.job)
    run.progress(0, "Reading the files")
    items = _read(run.job.parameters)
    try:
        for start in range(run.job.cursor.get("rows", 0), len(items), BATCH):
            done, began = min(start + BATCH, len(items)), time.monotonic()
            with transaction.atomic():
                store(source, items[start:done])
                run.save({"rows": done}, done / len(items), f"{done:,} of {len(items):,} rows")
            if connection.vendor == "sqlite":
                # SQLite has one writer, and no queue for the others. This gives people's decisions their turn.
                time.sleep((time.monotonic() - began) / 2)
    finally:
        # Also after a cancel or a failure, so that no stored note is left unscreened.
        if source.added or source.amended:
            process_notes(run.job.project)
    run.finish(_summary(source))


def _read(parameters: dict[str, Any]) -> list[NoteRecord | CodeRecord | Rejected]:
    """Every file, before anything is stored, so that a wrong file changes nothing."""
    items: list[NoteRecord | CodeRecord | Rejected] = []
    for path in parameters["notes"]:
        items += read_notes(Path(path), parameters["date_order"])
    if parameters["codes"]:
        items += read_codes(Path(parameters["codes"]), parameters["system"])
    return items


def _summary(source: Import) -> str:
    parts = [f"Notes: {source.added:,} added, {source.amended:,} amended, {source.unchanged:,} unchanged."]
    if source.job.parameters["codes"]:
        parts.append(f"Codes: {source.codes_added:,} added, {source.codes_ignored:,} ignored as their note is absent.")
    if source.rejected:
        parts.append(f"{source.rejected:,} row{pluralize(source.rejected)} rejected.")
    return " ".join(parts)
