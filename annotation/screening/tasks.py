from contextlib import ExitStack
from functools import lru_cache

from django.db import transaction

from annotation.screening import actions, queries
from annotation.screening.models import activation_of
from annotation.studies.models import Study
from ml.corpus.notes import NoteRecord
from ml.screening import training
from ml.screening.model import ScreeningModel
from ml.screening.settings import CLASSIFIER_TITLES, DEFAULT_CLASSIFIER
from webapp.jobs.runner import Run
from webapp.notes.models import Note
from webapp.notes.queries import coded_notes, notes_coded_as
from webapp.registry import actions as registry
from webapp.registry.models import Kind

CHUNK = 500
_load = lru_cache(maxsize=8)(ScreeningModel.load)


def train_classifiers(run: Run) -> None:
    job = run.job
    study, recall = Study.objects.get(pk=job.parameters["study"]), job.parameters["recall"]
    data = _training_set(study)
    models = training.train(data, study.terms, recall, run.progress)
    trained_on = f"{len(data.positives):,} cases and {len(data.negatives):,} of the other coded notes in {job.project}"
    with ExitStack() as folders, transaction.atomic():
        for classifier, model in models.items():
            folder = folders.enter_context(registry.new_folder())
            model.save(folder)
            version = registry.register(
                job.created_by,
                job.project,
                folder,
                kind=Kind.SCREENING,
                name=f"{study}: {CLASSIFIER_TITLES[classifier]}",
                trained_on=trained_on,
                settings={
                    "classifier": classifier,
                    "recall": recall,
                    "terms": study.terms,
                    "codes": study.codes,
                },
                figures=model.figures,
            )
            if classifier == DEFAULT_CLASSIFIER and activation_of(study) is None:
                actions.screen_with(job.created_by, study, version)
        run.finish(f"Trained Naive Bayes and the Perceptron on {trained_on}.")


def _training_set(study: Study) -> training.TrainingSet:
    """An uncoded note is no negative."""
    positives = set(notes_coded_as(study.project_id, study.code_patterns).values_list("pk", flat=True))
    negatives = sorted(set(coded_notes(study.project_id).values_list("pk", flat=True)) - positives)
    drawn = training.draw_negatives(negatives, len(positives))
    return training.TrainingSet(_records(sorted(positives)), _records(drawn), len(negatives))


def _records(ids: list[int]) -> list[NoteRecord]:
    notes = Note.objects.with_people().in_bulk(ids)
    return [notes[pk].as_record() for pk in ids]


def screen_notes(run: Run) -> None:
    """One chunk, for the first study that has notes left."""
    cursor = run.job.cursor
    for study in Study.objects.filter(project=run.job.project):
        if (activation := activation_of(study)) is None:
            continue
        # A new model or new terms start again from the first note.
        place = f"{activation.pk}:{study.terms_revision}"
        left = queries.unscreened(study, activation.version).filter(pk__gt=cursor.get(place, 0))
        if notes := list(left.with_people().order_by("pk")[:CHUNK]):
            screened = _load(activation.version.path).screen([note.as_record() for note in notes], study.terms)
            with transaction.atomic():
                actions.store_results(study, activation.version, notes, screened)
                run.save_chunk(place, notes[-1].pk, len(notes), left, "notes")
            return
    run.finish(f"Screened {cursor['done']:,} notes." if cursor else "")
