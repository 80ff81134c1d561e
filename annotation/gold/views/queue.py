"""The left pane of the rating desk: a rater's progress, their notes, and what they can undo.

A seat holds one rater's work on one note, and a step is one piece of that work: a rating, a mark or a putting off.
"""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from annotation.gold import seats, steps
from annotation.gold.models import Rater, Seat
from annotation.gold.versions import RatedVersion
from ml.evaluation.scale import SCALE
from webapp.statements import built_once

RECENT_SHOWN = 8  # how many rated notes the pane lists beside a new note


class HeldSeat(NamedTuple):
    """What the pane needs to know of one of the rater's seats."""

    pk: int
    revision: int
    worked_at: datetime | None
    put_off_at: datetime | None
    last_step: str | None  # its kind, if there is one to undo
    rating_id: int | None
    value: int | None  # of the rating
    instructions_id: int | None  # of the version that the rating followed
    note_name: str
    note_is_current: bool

    @property
    def state(self) -> str:
        """Return the rating in words. The only unrated seats that the pane lists are those that were put off."""
        return SCALE[self.value] if self.value else "Put off"


class UndoOffer(NamedTuple):
    """The step that the pane's Undo button would take back."""

    seat_id: int
    kind: str
    description: str
    version: RatedVersion
    stays_on_page: bool  # whether only the open note's marks change, so that the page need not be replaced


def queue_context(rater: Rater, open_seat: Seat | None, *, show_all: bool) -> dict[str, Any]:
    """Return the pane's context. It lists the notes that were put off, and then the rated ones, the latest first.

    While the rater has a new note open, only the last few rated ones are listed, unless `show_all` is set.

    `open_seat` is the seat whose note is on the screen, if any.
    """
    held_seats = [HeldSeat(*row) for row in _held_seats(seats.RaterIds.of(rater)).rows()]
    # Ratings' ids rise with time. The `or 0` is only for the type checker.
    rated = sorted((seat for seat in held_seats if seat.rating_id), key=lambda seat: seat.rating_id or 0, reverse=True)
    lists_every_rated = show_all or open_seat is None or open_seat.rating_id is not None
    rated_shown = rated if lists_every_rated else rated[:RECENT_SHOWN]
    # These are the notes that the rater has yet to claim, and still could.
    free_count = seats.count_claimable_notes(rater) if rater.may_rate else 0
    return {
        "done": len(rated),
        "total": len(held_seats) + free_count,
        "last_rated": rated[0] if rated else None,
        "queue": [*(seat for seat in held_seats if seat.put_off_at), *rated_shown],
        "more": len(rated) - len(rated_shown),
        "undo": _offer_undo(held_seats, open_seat) if rater.may_rate else None,
    }


@built_once
def _held_seats(rater: seats.RaterIds) -> QuerySet[Seat, Any]:
    # The columns are in the order of HeldSeat's fields.
    seat_columns = ["pk", "revision", "worked_at", "put_off_at", "last_step"]
    rating_columns = ["rating", "rating__value", "rating__instructions"]
    note_columns = ["sampled__note__identifier", "sampled__note__is_current"]
    held = seats.held_by_ids(rater).annotate(last_step=KT("steps__0__kind"))
    return held.values_list(*seat_columns, *rating_columns, *note_columns)


def _offer_undo(held_seats: list[HeldSeat], open_seat: Seat | None) -> UndoOffer | None:
    """Offer the last step at the note that was worked on last, so that undoing never moves on to another note."""
    by_time = {seat.worked_at: seat for seat in held_seats if seat.worked_at}
    if not by_time:
        return None
    seat = by_time[max(by_time)]
    if seat.last_step is None:
        return None
    is_open = open_seat is not None and open_seat.pk == seat.pk
    return UndoOffer(
        seat_id=seat.pk,
        kind=seat.last_step,
        description=steps.describe_step(seat.last_step, seat.state, seat.note_name),
        version=RatedVersion(seat.revision, seat.note_is_current),
        stays_on_page=is_open and seat.last_step in (steps.StepKind.MARK, steps.StepKind.REMOVAL),
    )
