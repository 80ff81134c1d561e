"""What a rater does."""

from django.db import transaction
from django.utils import timezone

from annotation.gold import seats
from annotation.gold.models import Rater, Rating, Seat
from annotation.studies.models import Instructions
from ml.errors import InputError
from ml.evaluation.scale import SCALE
from ml.text.tokens import Span
from webapp.accounts.models import Role
from webapp.accounts.permissions import require
from webapp.audit.actions import record
from webapp.review.claims import claim, claim_first

MAX_MARKS = 20


@transaction.atomic
def next_seat(rater: Rater) -> Seat | None:
    _take_turn(rater)
    return _next_seat(rater)


@transaction.atomic
def rate(rater: Rater, seat_id: int, value: int, comment: str = "", instructions: int | None = None) -> Seat | None:
    """Saves the rating, once however often it is sent, and returns the next seat.

    `instructions` is the version that was on the screen.
    """
    if value not in SCALE:
        raise InputError("A rating is one of the five on the scale.")
    seat, latest = _own_seat(rater, seat_id), rater.round.study.instructions
    versions = rater.round.study.instruction_versions
    shown = latest if instructions in (None, latest.number) else versions.filter(number=instructions or 0).first()
    if shown is None:
        raise InputError("This study has no such version of its instructions.")
    seat.comment, seat.put_off_at = comment, None
    _save_rating(rater, seat, value, shown)
    return _next_seat(rater)


@transaction.atomic
def put_off(rater: Rater, seat_id: int, comment: str = "") -> Seat | None:
    """Returns the next seat."""
    seat = _own_seat(rater, seat_id)
    if seat.rating_id:
        raise InputError("You have already rated this note.")
    seat.comment, seat.put_off_at = comment, timezone.now()
    _save(rater, seat, "seat.put_off")
    return _next_seat(rater)


@transaction.atomic
def undo(rater: Rater, rating_id: int) -> Seat:
    """Takes back a rating. The one before it, if any, counts again."""
    _take_turn(rater)
    seat = seats.held(rater).filter(rating=rating_id).select_related("rating__replaces").first()
    if seat is None or seat.rating is None:
        raise InputError("That rating has already been taken back or changed.")
    seat.rating = seat.rating.replaces
    if seat.rating:
        seat.comment, seat.marks = seat.rating.comment, seat.rating.marks
    _save(rater, seat, "rating.undo")
    return seat


@transaction.atomic
def mark(rater: Rater, seat_id: int, span: Span) -> None:
    """Marks words that decided the rating. Marks that overlap become one."""
    seat = _own_seat(rater, seat_id)
    if not 0 <= span.start < span.end <= len(seat.sampled.note.text):
        raise InputError("Those words are not in this note.")
    touching = [span, *(m for m in seat.marks if m[0] < span.end and span.start < m[1])]
    kept = [m for m in seat.marks if m not in touching]
    if len(kept) >= MAX_MARKS:
        raise InputError(f"A note can have {MAX_MARKS} marks. Remove one first.")
    _set_marks(rater, seat, sorted([*kept, [min(m[0] for m in touching), max(m[1] for m in touching)]]))


@transaction.atomic
def unmark(rater: Rater, seat_id: int, start: int) -> None:
    seat = _own_seat(rater, seat_id)
    _set_marks(rater, seat, [m for m in seat.marks if m[0] != start])


def _next_seat(rater: Rater) -> Seat | None:
    """The note that the rater has open, or else a new one, or else the one that was put off longest ago."""
    unrated = list(seats.held(rater).filter(rating=None).order_by("put_off_at"))
    for seat in unrated:
        if seat.put_off_at is None and (seat.claimed_until is None or claim(rater.account, _project_id(rater), seat)):
            return seat
    put_off = next((seat for seat in unrated if seat.put_off_at), None)
    return claim_first(rater.account, _project_id(rater), seats.free(rater)) or put_off


def _set_marks(rater: Rater, seat: Seat, marks: list[list[int]]) -> None:
    seat.marks = marks
    if seat.rating:
        _save_rating(rater, seat, seat.rating.value, seat.rating.instructions)
    else:
        _save(rater, seat, "seat.mark")


def _save_rating(rater: Rater, seat: Seat, value: int, instructions: Instructions | None) -> None:
    content = {"value": value, "comment": seat.comment, "marks": seat.marks, "instructions": instructions}
    if seat.rating and all(getattr(seat.rating, name) == new for name, new in content.items()):
        return
    seat.rating = Rating.objects.create(sampled_id=seat.sampled_id, rater=rater, replaces=seat.rating, **content)
    _save(rater, seat, "rating.save")


def _save(rater: Rater, seat: Seat, action: str) -> None:
    seat.claimed_until = None
    seat.save(update_fields=["claimed_until", "rating", "put_off_at", "comment", "marks"])
    record(action, rater.user, _project_id(rater), seat)


def _own_seat(rater: Rater, seat_id: int) -> Seat:
    _take_turn(rater)
    seat = seats.held(rater).select_for_update(of=["self"]).filter(pk=seat_id).first()
    if seat is None:
        raise InputError("This note was left open so long that it went to another rater.")
    return seat


def _take_turn(rater: Rater) -> None:
    """One request of a rater's at a time, and none once they have left or the round has closed."""
    require(rater.account, _project_id(rater), Role.PHYSICIAN)
    # The update changes nothing, and locks the row.
    if not Rater.objects.filter(pk=rater.pk, may_rate=True).update(may_rate=True):
        rater.refresh_from_db(fields=["left_at"])
        if rater.left_at:
            raise InputError("The lead has taken you off this round.")
        raise InputError("This round is closed, so its ratings can no longer change.")


def _project_id(rater: Rater) -> int:
    return rater.round.study.project_id
