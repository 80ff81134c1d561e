"""What a rater does."""

from django.db import transaction

from annotation.gold import seats
from annotation.gold.models import Rater, Rating, Round, Seat
from ml.errors import InputError
from ml.evaluation.scale import SCALE
from webapp.accounts.models import Role
from webapp.accounts.permissions import require
from webapp.audit.actions import record
from webapp.review.claims import claim_first


@transaction.atomic
def next_seat(rater: Rater) -> Seat | None:
    _take_turn(rater)
    project_id = rater.round.study.project_id
    unrated = seats.held(rater).filter(rating=None)
    return claim_first(rater.user, project_id, unrated) or claim_first(rater.user, project_id, seats.free(rater))


@transaction.atomic
def rate(rater: Rater, seat_id: int, value: int, comment: str = "") -> Rating:
    """The same rating sent twice is saved once."""
    if value not in SCALE:
        raise InputError("A rating is one of the five on the scale.")
    seat = _own_seat(rater, seat_id)
    if seat.rating and (seat.rating.value, seat.rating.comment) == (value, comment):
        return seat.rating
    seat.rating = Rating.objects.create(
        sampled_id=seat.sampled_id,
        rater=rater,
        value=value,
        comment=comment,
        instructions=rater.round.study.instructions,
        replaces=seat.rating,
    )
    seat.claimed_until = None
    seat.save()
    record("rating.save", rater.user, rater.round.study.project_id, seat.rating)
    return seat.rating


def _own_seat(rater: Rater, seat_id: int) -> Seat:
    _take_turn(rater)
    seat = seats.held(rater).select_for_update(of=["self"]).filter(pk=seat_id).first()
    if seat is None:
        raise InputError("This note was left open so long that it went to another rater.")
    return seat


def _take_turn(rater: Rater) -> None:
    """One request of a rater's at a time, and none once the round has closed."""
    require(rater.user, rater.round.study.project_id, Role.PHYSICIAN)
    Rater.objects.select_for_update().get(pk=rater.pk)
    if not Round.objects.open().filter(pk=rater.round_id).exists():
        raise InputError("This round is closed, so its ratings can no longer change.")
