"""The left pane of the abstractors' desk, and the claiming of the first patient in its queue.

Each save at the desk runs all of these queries, so they are `built_once` for an abstractor and a study.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import F, QuerySet, prefetch_related_objects
from django.db.models.functions import Now

from annotation.screening import queries
from annotation.screening.models import Candidate, Outcome, Standing, setup_of
from annotation.studies.models import Study
from webapp import counting
from webapp.accounts.models import User
from webapp.notes import readings
from webapp.notes.models.people import shown_identifier
from webapp.review import claims
from webapp.review.work import QUEUE_ROWS_SHOWN
from webapp.statements import built_once

_RECENT_SHOWN = 3


class ListedPatient(NamedTuple):
    """One row of the pane."""

    url: str
    name: str
    status: str  # empty for a patient who is simply waiting for a first decision
    waiting_since: datetime | None  # None for a patient who is decided
    is_open: bool  # whether this is the patient on the screen


class LastDecided(NamedTuple):
    """The abstractor's latest decision, which the pane offers to change."""

    url: str
    name: str
    outcome: str  # in words


def claim_next_candidate(user: User, study: Study) -> Candidate | None:
    """Claim and return the first patient in the user's queue, or return None if none is free."""
    candidate = claims.claim_first_kept(user, study.project_id, _first_free(user.pk, study.pk))
    if candidate:
        candidate.study = study  # This spares a query for the study.
    return candidate


def queue_context(user: User, study: Study, desk_url: str, open_id: int | None) -> dict[str, Any]:
    """Return the pane's context: the queue, what is overdue, and the user's last decisions and open questions.

    `open_id` is that of the candidate on the screen, if there is one.
    """
    setup = setup_of(study)
    queue = _first_in_queue(user.pk, study.pk).instances()
    latest_decided: list[Any] = _latest_decided(user.pk, study.pk).instances()
    with_physician = _with_a_physician(user.pk, study.pk).instances()
    # The status of a patient who has come back hints at their last decision.
    if returned := [candidate for candidate in queue if candidate.decision_id]:
        readings.record_patients_shown(user, study.project_id, [candidate.patient_id for candidate in returned])
    if with_decisions := [*returned, *with_physician]:
        prefetch_related_objects(with_decisions, "decision__question")

    recent = [candidate for candidate in reversed(latest_decided) if not candidate.is_waiting]
    context = {
        "study": study,
        "desk_url": desk_url,
        "deadline": setup.deadline,
        "waiting_count": counting.limited(_waiting(user.pk, study.pk).count()),
        "listed_patients": [_as_listed(each, desk_url, open_id) for each in [*recent, *queue, *with_physician]],
    }
    if overdue := _overdue(user.pk, study.pk, setup.deadline_hours).rows():
        [oldest_id] = overdue[0]
        context |= {"overdue_count": counting.limited(len(overdue)), "oldest_url": f"{desk_url}{oldest_id}/"}
    if latest_decided and latest_decided[0].pk != open_id:
        last = latest_decided[0]
        name = shown_identifier(last.identifier)
        context["last_decided"] = LastDecided(f"{desk_url}{last.pk}/", name, Outcome(last.decided_as).label)
    return context


def _as_listed(candidate: Any, desk_url: str, open_id: int | None) -> ListedPatient:
    is_simply_waiting = candidate.standing == Standing.WAITING and not candidate.decision_id
    return ListedPatient(
        url=f"{desk_url}{candidate.pk}/",
        name=shown_identifier(candidate.identifier),
        status="" if is_simply_waiting else candidate.status,
        waiting_since=candidate.waiting_since if candidate.is_waiting else None,
        is_open=candidate.pk == open_id,
    )


def _queue(user_id: int, study_id: int) -> QuerySet[Candidate]:
    return queries.queue(User(pk=user_id), Study(pk=study_id))


def _decided_by(user_id: int, study_id: int) -> QuerySet[Candidate]:
    candidates = queries.visible_candidates(User(pk=user_id), Study(pk=study_id))
    # Without the first condition, PostgreSQL would walk past every undecided patient on its way to the latest decision.
    theirs = candidates.filter(decision__isnull=False, decision__created_by=user_id)
    return theirs.annotate(identifier=F("patient__identifier"))


@built_once
def _first_free(user_id: int, study_id: int) -> QuerySet[Candidate]:
    return claims.first_unlocked(_queue(user_id, study_id))


@built_once
def _first_in_queue(user_id: int, study_id: int) -> QuerySet[Candidate]:
    return _queue(user_id, study_id).annotate(identifier=F("patient__identifier"))[:QUEUE_ROWS_SHOWN]


@built_once
def _waiting(user_id: int, study_id: int) -> QuerySet[Candidate, Any]:
    return counting.ids_up_to_limit(_queue(user_id, study_id))


@built_once
def _overdue(user_id: int, study_id: int, deadline_hours: int) -> QuerySet[Candidate, Any]:
    """Return the ids of the overdue patients, from the one who has waited longest."""
    overdue = _queue(user_id, study_id).filter(waiting_since__lt=Now() - timedelta(hours=deadline_hours))
    return counting.ids_up_to_limit(overdue.order_by("waiting_since", "-score"))


@built_once
def _latest_decided(user_id: int, study_id: int) -> QuerySet[Candidate]:
    decided = _decided_by(user_id, study_id).annotate(decided_as=F("decision__outcome"))
    return decided.order_by("-decision_id")[:_RECENT_SHOWN]


@built_once
def _with_a_physician(user_id: int, study_id: int) -> QuerySet[Candidate]:
    return _decided_by(user_id, study_id).filter(queries.WITH_A_PHYSICIAN).order_by("decision_id")[:QUEUE_ROWS_SHOWN]
