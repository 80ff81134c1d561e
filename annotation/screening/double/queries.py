"""Looking up a study's seats, and who may be handed each.

The rule that keeps a second abstractor blind is that having seen bars: no one gets a patient on whom they have decided,
or whose status they have been shown since the first decision. The audit log tells, since every page, list, export and
API route that shows a patient's status records that there.

A function that takes a `user` also leaves out the patients whom that user is rating for a gold set.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from annotation.screening.double.comparing import Items, add_missing_results, differences
from annotation.screening.models import Decision, Referral, SecondSeat, Standing
from annotation.studies.models import Study
from webapp import counting
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import people_with
from webapp.audit.models import Entry
from webapp.notes import blinding
from webapp.notes.models import Note, Patient
from webapp.review.claims import claimable_items
from webapp.review.work import WaitingWork

_SHOWINGS = ("patient.list", "patient.export")
# The second abstractor's own desk can show another study's decision. That bars them from every seat but that one.
SHOWING_AT_A_SEAT = "patient.criteria"
# A patient who is back in the queue, or with a physician, has no settled decision to compare with.
IS_SETTLED = Q(candidate__standing__in=[Standing.CASE, Standing.NOT_A_CASE])


class Disagreement(NamedTuple):
    seat: SecondSeat
    labels: list[str]  # of what the abstractors differ on


def visible_seats(user: User, study: Study) -> QuerySet[SecondSeat]:
    seats = SecondSeat.objects.filter(candidate__study=study)
    return blinding.without_hidden_patients(seats, user, patient_field="candidate__patient")


def unseen_by(user: User, seats: QuerySet[SecondSeat]) -> QuerySet[SecondSeat]:
    """Keep the seats of the patients whose decisions the user has neither made nor been shown."""
    own_decisions = Decision.objects.filter(created_by=user)
    patient = OuterRef(OuterRef("candidate__patient"))
    # A showing from before a merge names the patient whom it retired.
    same_person = Patient.objects.filter(Q(pk=patient) | Q(merged_into=patient))
    is_at_another_seat = Q(action=SHOWING_AT_A_SEAT) & ~Q(subject_id=OuterRef("pk"))
    showings = Entry.objects.filter(
        Q(action__in=_SHOWINGS) | is_at_another_seat,
        patient_id__in=same_person.values("pk"),
        user_id=user.pk,
        at__gte=OuterRef("first_decided_at"),
    )
    # Sending a patient for review brings back a rejected one and leaves a case, which would tell the sender which.
    sendings = Referral.objects.filter(
        study=OuterRef("candidate__study"),
        note__patient__in=same_person.values("pk"),
        created_by=user,
        created_at__gte=OuterRef("first_decided_at"),
    )
    return seats.exclude(candidate__in=own_decisions.values("candidate")).filter(~Exists(showings), ~Exists(sendings))


def readable(seats: QuerySet[SecondSeat]) -> QuerySet[SecondSeat]:
    """Keep the seats whose patients have a settled decision, and a note to read."""
    current_notes = Note.objects.filter(patient=OuterRef("candidate__patient"), is_current=True)
    return seats.filter(IS_SETTLED, Exists(current_notes))


def open_to(user: User, study: Study) -> QuerySet[SecondSeat]:
    """Return the seats that the user may record: the unread ones, and their own until the lead has resolved them."""
    is_unread_or_own = Q(second=None) | Q(second__created_by=user, resolution=None)
    return unseen_by(user, readable(visible_seats(user, study).filter(is_unread_or_own)))


def queue(user: User, study: Study) -> QuerySet[SecondSeat]:
    """Return the unread seats that the user can claim, in the order that they were drawn."""
    return claimable_items(user, open_to(user, study).filter(second=None)).order_by("pk")


def count_left_to_no_one(study: Study, unread: QuerySet[SecondSeat]) -> int:
    """Count the unread seats from which every one of the project's abstractors is barred."""
    seat_ids = set(unread.values_list("pk", flat=True))
    for abstractor in people_with(Role.ABSTRACTOR, study.project_id).filter(is_active=True):
        seat_ids.difference_update(unseen_by(abstractor, unread).values_list("pk", flat=True))
    return len(seat_ids)


def pairs(user: User, study: Study) -> QuerySet[SecondSeat]:
    """Return the seats that have both findings, in the order that they were drawn."""
    seats = visible_seats(user, study).filter(second__isnull=False).order_by("pk")
    return seats.select_related("candidate__patient", "candidate__decision", "first", "second")


def pairs_to_compare(user: User, study: Study) -> list[SecondSeat]:
    """Return the `pairs`, with every computed result in both findings."""
    seats = list(pairs(user, study))
    add_missing_results(study, (finding for seat in seats for finding in (seat.first, seat.second)))
    return seats


def to_resolve(items: Items, seats: Iterable[SecondSeat]) -> Iterator[Disagreement]:
    """Yield those of the pairs that are unresolved, and whose decision in force differs from the second finding."""
    for seat in seats:
        decision = seat.candidate.decision
        if seat.resolution_id or seat.candidate.is_waiting or not (decision and seat.second):
            continue
        if keys := differences(items, decision, seat.second):
            yield Disagreement(seat, [items[key].label for key in keys])


def waiting_work(user: User, project: Project) -> Iterator[WaitingWork]:
    """Yield an abstractor's entry on the home page for each study that has patients for them to abstract again."""
    for study in Study.objects.filter(project=project):
        if count := counting.count_up_to_limit(queue(user, study)):
            url = reverse("screening:second_next", args=[project.pk, study.pk])
            yield WaitingWork("Be the second abstractor", study.condition, count, "patient", "to abstract again", url)
