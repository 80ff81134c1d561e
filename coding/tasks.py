from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.db import transaction

from coding import actions, queries, teaching
from coding.models import MODEL_USE
from ml.corelation.checkpoint import Curve
from ml.corelation.fitting import Control
from ml.corelation.settings import PRESETS
from ml.corpus.encounters import CodedText, join, locate
from ml.corpus.splits import split_by_patient
from ml.corpus.spool import Spool
from ml.suggestion import storage, training
from ml.suggestion.suggester import Suggester
from ml.terminology.codes import ICD10CM, ICD10PCS
from webapp.catalogue.queries import terminology
from webapp.jobs.models import workspace_path
from webapp.jobs.runner import Run
from webapp.notes.models import Note
from webapp.registry import actions as registry
from webapp.registry.models import Kind, activation_in_force

CHUNK = 20
# Codes under the threshold that a coder still sees, since the model misses about as many codes as it finds.
LESS_LIKELY_KEPT = 10
MOST_KEPT = 50
_load = lru_cache(maxsize=2)(storage.load)


def train_model(run: Run) -> None:
    """After a kill it goes on from the encounters and the checkpoint in the job's workspace."""
    job, folder = run.job, workspace_path(run.job.workspace)
    settings = PRESETS[job.parameters["preset"]]

    def stored(name: str, encounters: Iterable[CodedText]) -> Spool:
        def reported() -> Iterator[CodedText]:
            for done, each in enumerate(encounters):
                run.progress(0, f"Reading the {name} notes: {done:,} so far")
                yield each

        return Spool.kept(folder / f"{name}.jsonl", reported())

    def show(curve: Curve) -> None:
        # Saving forgives earlier attempts, so only new ground counts.
        if len(curve) > len(job.cursor.get("curve", [])):
            run.save({"curve": [*curve]})

    examples = stored("coded", teaching.coded_encounters(job.project_id))
    split, uncoded = (
        split_by_patient(examples, settings.seed),
        stored("uncoded", teaching.uncoded_notes(job.project_id)),
    )
    control = Control(job.parameters["minutes"], run.progress, folder / "checkpoint.safetensors", show)
    model = training.train(split, terminology(), settings, control, uncoded)
    trained_on = f"{len(examples):,} coded encounters in {job.project}"
    _register(run, model, "CoRelation with the terminology", trained_on, {**job.parameters, **asdict(settings)})


def make_terminology_model(run: Run) -> None:
    """A model of its own, so that a suggestion names the releases that it came from."""
    run.progress(0, "Reading the terminology")
    model = Suggester.untrained(terminology().limited_to([ICD10CM, ICD10PCS]))
    _register(run, model, "The terminology alone", "the loaded ICD-10 releases", {})


def _register(run: Run, model: Suggester, name: str, trained_on: str, settings: dict[str, Any]) -> None:
    """It goes into use unless a trained model is."""
    job = run.job
    with registry.new_folder() as folder:
        storage.save(model, folder)
        with transaction.atomic():
            details = {"name": name, "trained_on": trained_on, "settings": settings, "figures": model.figures}
            version = registry.register(job.created_by, job.project, folder, kind=Kind.CODING, **details)
            activation = activation_in_force(job.project_id, MODEL_USE)
            if activation is None or not activation.version.figures:
                actions.suggest_with(job.created_by, job.project, version)
            run.finish(f"Made a model from {trained_on}.")


def suggest_codes(run: Run) -> None:
    """One chunk of encounters."""
    project_id, cursor = run.job.project_id, run.job.cursor
    if activation := activation_in_force(project_id, MODEL_USE):
        place = str(activation.pk)
        left = queries.unread_notes(project_id, activation.version).filter(pk__gt=cursor.get(place, 0))
        if chunk := dict(left.order_by("pk").values_list("pk", "encounter")[:CHUNK]):
            current = Note.objects.current(project_id).in_date_order()
            encounters = [list(current.filter(encounter=pk)) for pk in dict.fromkeys(chunk.values())]
            made = [(notes, _suggest(activation.version.path, notes)) for notes in encounters if notes]
            with transaction.atomic():
                for notes, suggestions in made:
                    actions.store_suggestions(activation.version, notes, suggestions)
                run.save_chunk(place, max(chunk), sum(map(len, encounters)), left.filter(pk__gt=max(chunk)), "notes")
            return
    run.finish(f"Suggested codes for {cursor['done']:,} notes." if cursor else "")


def _suggest(folder: Path, notes: Sequence[Note]) -> list[dict[str, Any]]:
    texts = [note.text for note in notes]
    ranked = _load(folder).suggest(join(texts), MOST_KEPT)
    return [
        {name: value for name, value in suggestion.as_dict().items() if name != "source"}
        | {
            "evidence": [
                {"note": notes[index].pk, **part._asdict()}
                for span in suggestion.evidence
                for index, part in locate(span, texts)
            ]
        }
        for suggestion in ranked[: sum(suggestion.suggested for suggestion in ranked) + LESS_LIKELY_KEPT]
    ]
