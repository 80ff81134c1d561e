"""Starting the jobs that train a study's models, and importing labels for them to learn from."""

from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from annotation.gold.models import GoldSet
from annotation.screening import queries, sources
from annotation.screening.flagging import flagging_of
from annotation.screening.models import Candidate, Label, LabelSource, setup_of
from annotation.studies.actions import lock_study
from annotation.studies.models import Study
from ml.corpus.labels import read_labels
from ml.errors import InputError
from ml.screening.settings import FEWEST_PATIENTS, decisions_before_learning
from webapp import locks
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.statements import built_once


def start_training(user: User, study: Study, source: str = LabelSource.CODES, gold_set: GoldSet | None = None) -> Job:
    """Start a job that trains each classifier from this `LabelSource`, and tests them on the gold set, if given."""
    require_role(user, study.project_id, Role.LEAD)
    case_count = sources.labelled_notes(study, source).positives.values("patient").distinct().count()
    if case_count < FEWEST_PATIENTS:
        raise InputError(
            f"Training needs at least {FEWEST_PATIENTS} patients who are cases, apart from those in gold sets. "
            f"{LabelSource(source).label} give {case_count}."
        )
    return jobs.start_unless_under_way(
        user,
        study.project,
        kind="train_screening",
        title=f"Train the classifiers for {study}",
        parameters={"study": study.pk, "source": source, "gold_set": gold_set.pk if gold_set else None},
        outcome_url=reverse("screening:classifiers", args=[study.project_id, study.pk]),
    )


@transaction.atomic
def learn_if_due(study: Study) -> None:
    """Start a job that learns a new model from the decisions, if the study does that and has enough new ones.

    It waits until the last model has been through every note, or the oldest notes might never be reached.
    """
    lock_study(study)
    learn_if_due_under_lock(study)


def learn_if_due_under_lock(study: Study) -> None:
    """Do as `learn_if_due` does, for a caller that holds the study's lock."""
    setup = setup_of(study)
    decided_count = _decided(study.pk).count()
    # `learned_from` is how many patients were decided last time. It takes 20 more, or a tenth more if that is greater.
    if decided_count < decisions_before_learning(setup.learned_from):
        return
    if setup.is_paused or not flagging_of(study).is_learning:
        return
    if not Job.objects.filter(project=study.project_id, kind__in=["screen", "learn"]).under_way().exists():
        setup.learned_from = decided_count
        setup.save()
        jobs.start(
            user=None,
            project=study.project,
            kind="learn",
            title=f"Learn from the decisions on {study}",
            parameters={"study": study.pk},
        )


@built_once
def _decided(study_id: int) -> QuerySet[Candidate, Any]:
    # An index has each candidate's standing, so counting by it reads no rows.
    return Candidate.objects.filter(queries.IS_DECIDED, study=study_id).values_list("standing")


def import_labels(user: User, study: Study, path: Path) -> tuple[int, int]:
    """Store a file's labels, and return how many were stored and how many name no note in the project.

    A note's new label replaces its old one.
    """
    require_role(user, study.project_id, Role.LEAD)
    is_case_by_identifier = read_labels(path)
    # `notes_kept` opens a transaction, during which none of the project's notes can be deleted.
    with locks.notes_kept(study.project_id):
        notes = Note.objects.current(study.project_id).values_list("identifier", "pk").iterator()
        labels = [
            Label(study=study, note_id=pk, is_case=is_case_by_identifier[identifier])
            for identifier, pk in notes
            if identifier in is_case_by_identifier
        ]
        if not labels:
            raise InputError(f"{path.name}: no labeled row has the note_id of a note in this project.")
        Label.objects.bulk_create(
            labels, batch_size=1000, update_conflicts=True, unique_fields=["study", "note"], update_fields=["is_case"]
        )
        record_action("labels.import", user, study.project_id, study)
    return len(labels), len(is_case_by_identifier) - len(labels)
