"""Which seats a rater holds, and which they could still claim.

A seat is one of the ratings that a sampled note needs. A claim on a seat with no work in it lapses after a while, and
another rater can then take it.

A rater is one physician's part in a round, and a round is a sample of notes to be rated.
"""

from typing import Any, NamedTuple

from django.db.models import F, QuerySet

from annotation.gold.models import SHUFFLE_MODULUS, Rater, Round, SampledNote, Seat
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import people_with
from webapp.notes.models import Withdrawal
from webapp.review.claims import claimable_items, first_unlocked
from webapp.statements import built_once

NO_LONGER_HELD = (
    "This note is no longer yours. It was left open so long that it went to another rater, or it was erased."
)


class RaterIds(NamedTuple):
    """All that decides which seats a rater holds or could claim, and in what order. None of it ever changes."""

    user_id: int
    round_id: int
    project_id: int
    shuffle_key: int

    @classmethod
    def of(cls, rater: Rater) -> "RaterIds":
        return cls(rater.account.pk, rater.round_id, rater.round.study.project_id, rater.shuffle_key)


def held_by(rater: Rater) -> QuerySet[Seat]:
    return held_by_ids(RaterIds.of(rater))


def held_by_ids(rater: RaterIds) -> QuerySet[Seat]:
    return Seat.objects.filter(round=rater.round_id, claimed_by=rater.user_id)


@built_once
def unrated(rater: RaterIds) -> QuerySet[Seat]:
    """Return the rater's seats that have no rating. Those that were put off are in the order of that."""
    return held_by_ids(rater).filter(rating=None).order_by("put_off_at")


@built_once
def first_claimable(rater: RaterIds) -> QuerySet[Seat]:
    """Lock and return the first seat that the rater could claim, in the rater's own order.

    At one note, an empty seat comes before a lapsed one, whose rater may only be at lunch.
    """
    # Multiplying by the rater's key, modulo a prime, puts the notes in another order for each rater.
    place_in_shuffle = F("sampled__shuffle_key") * rater.shuffle_key % SHUFFLE_MODULUS
    return first_unlocked(_claimable(rater).order_by(place_in_shuffle, F("claimed_by").asc(nulls_first=True), "pk"))


def count_claimable_notes(rater: Rater) -> int:
    """Count the notes that the rater could still claim, apart from those that they hold already."""
    return _claimable_notes(RaterIds.of(rater)).count()


def count_lacking(round: Round) -> int:
    """Count the notes that still lack a rating."""
    return round.seats.filter(rating=None).values("sampled").distinct().count()


def raters_present(round: Round) -> QuerySet[Rater]:
    """Return the raters who have not been replaced, and are still physicians in the project."""
    return round.raters.filter(left_at=None, user__in=people_with(Role.PHYSICIAN, round.study.project_id))


def withdrawn_notes(round: Round) -> QuerySet[SampledNote]:
    """Return the round's sampled notes that an import has since withdrawn."""
    return _withdrawn_from(round.pk, round.study.project_id)


def _withdrawn_from(round_id: int, project_id: int) -> QuerySet[SampledNote]:
    withdrawn = Withdrawal.objects.filter(project=project_id).values("identifier")
    return SampledNote.objects.filter(round=round_id, note__identifier__in=withdrawn)


def _claimable(rater: RaterIds) -> QuerySet[Seat]:
    """Return the round's empty and lapsed seats, except at notes that are withdrawn or where the rater has one."""
    seats = Seat.objects.filter(round=rater.round_id).exclude(sampled__in=held_by_ids(rater).values("sampled"))
    seats = seats.exclude(sampled__in=_withdrawn_from(rater.round_id, rater.project_id))
    return claimable_items(User(pk=rater.user_id), seats)


@built_once
def _claimable_notes(rater: RaterIds) -> QuerySet[Seat, Any]:
    return _claimable(rater).values_list("sampled").distinct()
