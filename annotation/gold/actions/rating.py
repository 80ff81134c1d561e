"""What a rater does: rate a note, put it off, mark the words that decided it, and undo any of those.

A seat is one of the ratings that a sampled note needs. A rater's claim on a seat lapses after a while, until they save
some work in it, and from then on it is theirs for good. `version_seen` is the version of the seat that was on their
screen. A change is refused if that is out of date, and is not checked if it is None.

A step is one saved piece of work, and a seat lists its steps with the latest first. A mark is the start and end offsets
of some words in the note's text. A rating's `value` is from 1 (confirmed) to 5 (definitely not).
"""

from django.db import transaction
from django.utils import timezone

from annotation.gold import seats, versions
from annotation.gold.models import Rater, Rating, Seat
from annotation.gold.steps import SeatStep, StepKind
from annotation.gold.versions import RatedVersion
from annotation.studies.models import Instructions
from ml.errors import InputError
from ml.evaluation.scale import SCALE
from ml.text.tokens import Span
from webapp import locks
from webapp.accounts.models import Role
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.review.claims import claim_first, claim_first_kept

MAX_MARKS = 20  # in one note
STEPS_KEPT = 30  # how many of the latest steps at a seat can be undone


@transaction.atomic
def next_seat(rater: Rater) -> Seat | None:
    """Claim and return the seat that the rater should rate next, or None if they have finished."""
    _lock_rater(rater)
    return _claim_next_seat(rater)


@transaction.atomic
def rate(
    rater: Rater,
    seat_id: int,
    value: int,
    comment: str = "",
    instructions_number: int | None = None,
    version_seen: RatedVersion | None = None,
) -> Seat | None:
    """Save the rating, once however often it is sent, and return the next seat.

    `instructions_number` is the version of the instructions that was on the screen, or None for the latest.
    """
    if value not in SCALE:
        raise InputError("A rating is one of the five on the scale.")
    seat = _lock_seat(rater, seat_id)
    instructions = _instructions_numbered(rater, instructions_number)
    # A repeat carries the version from before its first sending, so the version is checked only for a new rating.
    saved = seat.rating
    is_repeat = saved and saved.value == value and saved.comment == comment and saved.instructions_id == instructions.pk
    if is_repeat:
        # Undo is offered for the note that was worked on last, which this one now is.
        seat.worked_at = timezone.now()
        seat.save(update_fields=["worked_at"])
        return _claim_next_seat(rater)
    versions.require_seat_as_seen(rater.account, seat, version_seen)
    _remember_for_undo(seat, StepKind.RATING)
    seat.comment = comment
    seat.put_off_at = None
    _save_rating(rater, seat, value, instructions)
    return _claim_next_seat(rater)


@transaction.atomic
def put_off(rater: Rater, seat_id: int, comment: str = "", version_seen: RatedVersion | None = None) -> Seat | None:
    """Send the note to the back of the rater's queue, and return the next seat."""
    seat = _lock_seat(rater, seat_id, version_seen)
    if seat.rating_id:
        raise InputError("You have already rated this note.")
    _remember_for_undo(seat, StepKind.PUTTING_OFF)
    seat.comment = comment
    seat.put_off_at = timezone.now()
    _save_seat(rater, seat, audit_action="seat.put_off")
    return _claim_next_seat(rater)


@transaction.atomic
def mark(rater: Rater, seat_id: int, span: Span, version_seen: RatedVersion | None = None) -> None:
    """Mark words that decided the rating. Marks that overlap become one."""
    seat = _lock_seat(rater, seat_id, version_seen)
    if not 0 <= span.start < span.end <= len(seat.sampled.note.text):
        raise InputError("Those words are not in this note.")
    overlapping = [[start, end] for start, end in seat.marks if start < span.end and span.start < end]
    other_marks = [offsets for offsets in seat.marks if offsets not in overlapping]
    if len(other_marks) >= MAX_MARKS:
        raise InputError(f"A note can have {MAX_MARKS} marks. Remove one first.")
    to_join = [span, *overlapping]
    joined = [min(start for start, _ in to_join), max(end for _, end in to_join)]
    _remember_for_undo(seat, StepKind.MARK)
    _set_marks(rater, seat, sorted([*other_marks, joined]))


@transaction.atomic
def unmark(rater: Rater, seat_id: int, start: int, version_seen: RatedVersion | None = None) -> None:
    """Remove the mark that begins at the offset `start` in the note's text."""
    seat = _lock_seat(rater, seat_id, version_seen)
    _remember_for_undo(seat, StepKind.REMOVAL)
    _set_marks(rater, seat, [[mark_start, end] for mark_start, end in seat.marks if mark_start != start])


@transaction.atomic
def undo(rater: Rater, seat_id: int, kind: StepKind, version_seen: RatedVersion | None = None) -> None:
    """Take back the last step at this seat, which must be of this kind. The rating before it, if any, counts again."""
    seat = _lock_seat(rater, seat_id, version_seen)
    if not seat.steps or seat.steps[0]["kind"] != kind:
        raise InputError("That has already been taken back.")
    step = seat.steps.pop(0)
    # `rating_before` is None if the seat had no rating before the step, and then no row matches.
    seat.rating = Rating.objects.filter(pk=step["rating_before"]).first()
    seat.marks = step["marks_before"]
    if seat.rating:
        # The earlier rating brings back its comment. With no rating, the rater keeps what they typed.
        seat.comment = seat.rating.comment
    if kind == StepKind.PUTTING_OFF:
        seat.put_off_at = None
    _save_seat(rater, seat, audit_action="rating.undo" if kind == StepKind.RATING else "seat.undo")


def _claim_next_seat(rater: Rater) -> Seat | None:
    """Return the seat that the rater has open, or else a new one, or else the one that was put off longest ago."""
    ids = seats.RaterIds.of(rater)
    unrated = seats.unrated(ids).instances()
    for seat in unrated:
        if seat.put_off_at is None:
            renewed = _renew_claim(rater, seat)
            if renewed:
                return renewed
    # The seats are sorted by when they were put off, the earliest first.
    longest_put_off = next((seat for seat in unrated if seat.put_off_at), None)
    return claim_first_kept(rater.account, ids.project_id, seats.first_claimable(ids)) or longest_put_off


def _renew_claim(rater: Rater, seat: Seat) -> Seat | None:
    """Return the seat with its claim renewed, or None if another rater has taken it."""
    if seat.claimed_until is None:  # It has work in it, and so is held for good.
        return seat
    # The rater may have one seat locked already, and waiting for a second could deadlock. `claim_first` skips a locked
    # row instead of waiting.
    return claim_first(rater.account, _project_id(rater), Seat.objects.filter(pk=seat.pk))


def _instructions_numbered(rater: Rater, number: int | None) -> Instructions:
    """Return this version of the study's instructions, or the latest if `number` is None."""
    study = rater.round.study
    if number is None or number == study.instructions.number:
        return study.instructions
    if earlier := study.instruction_versions.filter(number=number).first():
        return earlier
    raise InputError("This study has no such version of its instructions.")


def _remember_for_undo(seat: Seat, kind: StepKind) -> None:
    """Put the seat's rating and marks at the front of its steps, before a step of this kind changes them."""
    step = SeatStep(kind=kind, rating_before=seat.rating_id, marks_before=seat.marks)
    seat.steps = [step, *seat.steps][:STEPS_KEPT]


def _set_marks(rater: Rater, seat: Seat, marks: list[list[int]]) -> None:
    """Save the seat's marks. A rating never changes, so if the seat has one, a copy with these marks replaces it."""
    seat.marks = marks
    if seat.rating and seat.rating.marks != marks:
        _save_rating(rater, seat, seat.rating.value, seat.rating.instructions)
    else:
        _save_seat(rater, seat, audit_action="seat.mark")


def _save_rating(rater: Rater, seat: Seat, value: int, instructions: Instructions | None) -> None:
    """Store a new rating with the seat's comment and marks, and make it the one that counts."""
    seat.rating = Rating.objects.create(
        sampled_id=seat.sampled_id,
        rater=rater,
        value=value,
        comment=seat.comment,
        marks=seat.marks,
        instructions=instructions,
        replaces=seat.rating,
    )
    _save_seat(rater, seat, audit_action="rating.save")


def _save_seat(rater: Rater, seat: Seat, audit_action: str) -> None:
    """Save the seat as its next revision, and make it the rater's for good."""
    seat.claimed_until = None
    seat.revision += 1
    seat.worked_at = timezone.now()
    work_fields = ["rating", "put_off_at", "comment", "marks", "steps"]
    seat.save(update_fields=["claimed_until", "revision", "worked_at", *work_fields])
    record_action(audit_action, rater.user, _project_id(rater), seat)


def _lock_seat(rater: Rater, seat_id: int, version_seen: RatedVersion | None = None) -> Seat:
    """Lock and return one of the rater's seats. Refuse if it is no longer theirs, or is not at `version_seen`."""
    _lock_rater(rater)
    held_seats = seats.held_by(rater).select_related("sampled__note").defer("sampled__note__text")
    seat = held_seats.select_for_update(of=["self"]).filter(pk=seat_id).first()
    if seat is None:
        raise InputError(f"{seats.NO_LONGER_HELD} Choose “Next to rate” to go on.")
    versions.require_seat_as_seen(rater.account, seat, version_seen)
    return seat


def _lock_rater(rater: Rater) -> None:
    """Let one of a rater's requests through at a time, and none once they have left or the round has closed."""
    # No note of the project can be deleted until this transaction ends.
    locks.keep_notes(_project_id(rater))
    require_role(rater.account, _project_id(rater), Role.PHYSICIAN)
    # The update changes no value. It locks the rater's row, and matches it only if they may still rate.
    may_still_rate = Rater.objects.filter(pk=rater.pk, may_rate=True).update(may_rate=True)
    if not may_still_rate:
        rater.refresh_from_db(fields=["left_at"])
        if rater.left_at:
            raise InputError("The lead has taken you off this round.")
        raise InputError("This round is closed, so its ratings can no longer change.")


def _project_id(rater: Rater) -> int:
    return rater.round.study.project_id
