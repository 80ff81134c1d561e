"""The command that imports files in its own process, with no worker, and prints the counts as JSON."""

import json
import time
from argparse import BooleanOptionalAction
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from ml.commands.console import add_date_order
from ml.corpus.patient_names import FOLDER, PATIENTS_FROM
from ml.corpus.reading import DOCUMENTS, FHIR, FileContents, ReadingOptions
from ml.corpus.rows import Rejected
from webapp.accounts.actions import create_project
from webapp.accounts.models import Project
from webapp.commands import ChartsiftCommand
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job, JobStatus
from webapp.jobs.runner import run_job
from webapp.notes import changes
from webapp.notes.actions.importing import create_import
from webapp.notes.models import Import


class Command(ChartsiftCommand):
    help = "Imports notes and their codes, creating the project if need be."
    is_background_work = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", type=Path, nargs="*", metavar="FILE", help="notes, or a folder or zip of them")
        parser.add_argument("--project", required=True, metavar="NAME", help="the project's name")
        parser.add_argument(
            "--codes",
            type=Path,
            action="append",
            default=[],
            metavar="FILE",
            help="a table of codes that were already assigned",
        )
        parser.add_argument("--system", default="", help="the code set of code rows that name none")
        parser.add_argument(
            "--patients-from",
            choices=PATIENTS_FROM,
            help="what names a document's patient: its folder, its name, or a folder's level from the top (remembered)",
        )
        parser.add_argument(
            "--folders-are-patients",
            action="store_const",
            const=FOLDER,
            dest="patients_from",
            help="the same as --patients-from folder",
        )
        parser.add_argument(
            "--conditions-are-final",
            action=BooleanOptionalAction,
            help="take FHIR Conditions' ICD codes as final coding, even if they are not marked as billed (remembered)",
        )
        parser.add_argument(
            "--confirm-replacements",
            action="store_true",
            help="replace stored notes even with another patient's text, or with an earlier version",
        )
        add_date_order(parser)

    def handle(self, *args: Any, files: list[Path], codes: list[Path], **options: Any) -> None:
        """Import the files, and exit with status 1 if any row was rejected."""
        if not (files or codes):
            raise CommandError("Give a notes file, --codes FILE or both.")
        project_name = options["project"].strip()
        reading_options = ReadingOptions(
            date_order=options["date_order"], system=options["system"], choices=_choices_to_remember(options)
        )
        project = Project.objects.filter(name__iexact=project_name).first()
        if project is None:
            # This raises for a file that cannot be read, which must not leave an empty project behind.
            FileContents(files, codes, reading_options)
            project = create_project(user=None, name=project_name)
        # This lets a note replace a stored one even where that is in doubt.
        is_confirmed = options["confirm_replacements"]
        source = create_import(
            user=None, project=project, notes=files, codes=codes, options=reading_options, is_confirmed=is_confirmed
        )
        assert source.job  # Only an import from the API lacks a job.
        _run_to_its_end(source.job)
        # The job saved its counts through its own copy of the import. Reloading also makes `source.job` be read anew.
        source.refresh_from_db()
        if source.job.status != JobStatus.DONE:
            raise CommandError(source.job.message)
        self._print_report(source)
        if source.rejected:
            raise SystemExit(1)

    def _print_report(self, source: Import) -> None:
        """Print an import's rejected rows and warnings to standard error, and its counts to standard output."""
        for row in source.rejected_rows.iterator():
            self.stderr.write(str(Rejected(row.file, row.row, row.reason)))
        # Amended and withdrawn notes need no warning, since the counts show them.
        for kind in (changes.MOVED, changes.DUPLICATES, changes.UNREAD):
            if count := changes.changed_notes(source, kind).count():
                self.stderr.write(f"{kind.label}: {count:,}. The import's report lists those notes.")
        self.stdout.write(json.dumps(source.counts()))


def _run_to_its_end(job: Job) -> None:
    """Run a job in this process until it has ended. Ctrl-C cancels it."""
    try:
        # After a fault of the database the job is queued again. A worker may then take it, and this waits.
        while Job.objects.under_way().filter(pk=job.pk).exists():
            # This gives the job one turn if it is queued, and otherwise does nothing.
            run_job(job.pk)
            time.sleep(0.1)
    except KeyboardInterrupt:
        jobs.cancel(user=None, job=job)


def _choices_to_remember(options: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return the command's choices of how to read documents and FHIR, in the form that the preview page gives them."""
    choices = {}
    if options["patients_from"]:
        choices[DOCUMENTS] = {"patients_from": options["patients_from"]}
    if options["conditions_are_final"] is not None:
        choices[FHIR] = {"conditions_are_final": "yes" if options["conditions_are_final"] else "no"}
    return choices
