"""The one rule of blinding. Whatever shows codes, flags or suggestions asks here first.

A user who is rating a note is blind to its patient: they must not see anything that hints at the answer. The rule
covers the whole patient, because a code on another visit gives the answer away as surely as the note's own.

Rating is a physician's labeling of a sample of notes, in a round. The round stores a `Blind` for each rater and note,
and closing it removes them. A flag is screening's finding that a note may show a study's condition.
"""

from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from ml.errors import InputError
from webapp.accounts.models import User
from webapp.notes.models import Blind
from webapp.statements import built_once

AnyModel = TypeVar("AnyModel", bound=Model)


def is_blind(user: User, patient_id: int) -> bool:
    """Say whether this patient's codes, flags and suggestions must be hidden from the user."""
    return Blind.objects.filter(user=user, note__patient=patient_id).exists()


def is_blind_to_anyone(user: User, project_id: int) -> bool:
    return bool(_first_blind_in(user.pk, project_id).rows())


def require_no_hidden_patients(user: User, project_id: int) -> None:
    """Refuse an export to a user who is blind to any patient, since a file could not say that it leaves some out."""
    if is_blind_to_anyone(user, project_id):
        raise InputError(
            "You are rating some of these patients, so this file would be incomplete until the round closes."
        )


def without_hidden_patients(rows: QuerySet[AnyModel], user: User | None, patient_field: str) -> QuerySet[AnyModel]:
    """Leave out the rows about patients to whom the user is blind.

    `patient_field` is the lookup from a row to its patient, such as "encounter__patient". A user of None is a worker,
    who is blind to no one.
    """
    if user is None:
        return rows
    return rows.exclude(**{f"{patient_field}__in": _hidden_patient_ids(user.pk).as_subquery()})


@built_once
def _hidden_patient_ids(user_id: int) -> QuerySet[Blind, Any]:
    """Return a subquery of the ids of the patients to whom the user is blind, in any project."""
    return Blind.objects.filter(user=user_id).values("note__patient")


@built_once
def _first_blind_in(user_id: int, project_id: int) -> QuerySet[Blind, Any]:
    return Blind.objects.filter(user=user_id, note__project=project_id).values_list("pk")[:1]
