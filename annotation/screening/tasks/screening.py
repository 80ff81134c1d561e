from functools import lru_cache

from django.db import transaction

from annotation.screening import queries
from annotation.screening.actions.screening import store_results
from annotation.screening.actions.training import learn_if_due
from annotation.screening.models import setup_of
from annotation.studies.models import Study
from ml.errors import InputError
from ml.screening.model import ScreeningModel
from webapp.jobs.runner import Run

CHUNK = 250
_load = lru_cache(maxsize=8)(ScreeningModel.load)


def screen_notes(run: Run) -> None:
    """One chunk for each study. The newest notes go first, so that an arrival never waits behind a backlog."""
    studies = [study for study in Study.objects.filter(project=run.job.project) if not setup_of(study).is_paused]
    if not sum(_screen_chunk(run, study) for study in studies):
        if unloadable := [study for study in studies if f"{study.pk}:stopgap" in run.job.cursor]:
            raise InputError(
                f"The model of {unloadable[0]} is missing or damaged, so new notes were flagged by its terms alone. "
                "Put another model to use, or ask the operator to restore this one."
            )
        run.finish(f"Screened {run.job.cursor['done']:,} notes." if run.job.cursor else "")
        for study in studies:
            learn_if_due(study)


def _screen_chunk(run: Run, study: Study) -> int:
    # A new model or new terms start again from the newest note.
    place, left = f"{study.pk}:{study.revision}", queries.unscreened(study)
    below = left.filter(pk__lt=run.job.cursor[place]) if place in run.job.cursor else left
    if notes := list(below.with_people().order_by("-pk")[:CHUNK]):
        version, spotter = queries.version_in_use(study), study.spotter
        model, stopgap = ScreeningModel(spotter), False
        try:
            model = _load(version.path).at_recall(setup_of(study).recall) if version else model
        except InputError:
            version, stopgap = None, True
            run.job.cursor[f"{study.pk}:stopgap"] = True
        screened = model.screen([note.as_record() for note in notes], spotter)
        with transaction.atomic():
            store_results(study, version, notes, screened, stopgap=stopgap)
            run.save_chunk(place, notes[-1].pk, len(notes), left.filter(pk__lt=notes[-1].pk), "notes")
    return len(notes)
