"""The reader of measurements, which finds each value in a note with its evidence.

For each definition, `names` finds where the note names the value, and `cutting` cuts the text there into `pieces`.
Then `tables`, `pairs` and `linking` say which amounts are the name's. `measures` converts them, `exclusions` leaves out
goals and relatives' values, and `timing` dates the rest.
"""

import datetime
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ml.errors import InputError
from ml.text.context import ParsedNote
from ml.text.rules import rules_with
from ml.text.shared import SharedReading
from ml.text.tokens import Span
from ml.values.cutting import Cutter
from ml.values.dates import WrittenDate
from ml.values.definitions import STANDARD_VALUES, ValueDefinition, check_definition
from ml.values.exclusions import is_a_relatives, without_hypotheticals
from ml.values.linking import Link, is_look_alike, link_before, link_of_loose_name, links_after
from ml.values.measures import measure_of
from ml.values.names import NameFinder, NameGate
from ml.values.pairs import paired_links
from ml.values.pieces import Piece, PieceRole, any_plays, piece_at
from ml.values.tables import cells_under, dates_above
from ml.values.timing import Timing, timings_of


@dataclass(frozen=True)
class FoundValue:
    """One measurement in a note. Offsets count code points in the note as it was written."""

    name: str  # its definition's
    low: float  # equal to `high` for a single number
    high: float
    unit: str  # its definition's, whatever the note wrote
    past: bool  # whether it is an earlier measurement, and not the present one
    date: datetime.date | None  # the first day of the month or year, where the note gives only that
    start: int  # these two hold the number
    end: int
    quote_start: int  # these two hold the name and the number
    quote_end: int


class _TimedValue(NamedTuple):
    value: FoundValue
    timing: Timing


class ValueFinder:
    """A search for some values. Make one and keep it, as that takes far longer than reading a note."""

    def __init__(self, definitions: Iterable[ValueDefinition] = STANDARD_VALUES) -> None:
        """Prepare the search, or raise `InputError` if a definition is bad or two have one name."""
        self.definitions = tuple(definitions)
        for definition in self.definitions:
            check_definition(definition)
        for name, count in Counter(definition.name for definition in self.definitions).items():
            if count > 1:
                raise InputError(f"Two values are called “{name}”. Give each a short name of its own.")
        self._gate = NameGate(self.definitions)
        self._readers = list(map(_ValueReader, self.definitions))

    def find(self, text: str, note_date: datetime.date | None = None) -> list[FoundValue]:
        """Return a note's values, in order. `note_date` places dates such as "3 months ago"."""
        return self.find_shared(SharedReading(text), note_date)

    def find_shared(self, reading: SharedReading, note_date: datetime.date | None = None) -> list[FoundValue]:
        """Return what `find` would, from a reading that others share."""
        if not self._gate.may_have_a_name(reading.text):
            return []
        return self.find_in(reading.parsed(rules_with()), note_date)

    def find_in(self, note: ParsedNote, note_date: datetime.date | None = None) -> list[FoundValue]:
        """Return the values of a note that is already parsed, in order."""
        values = [value for reader in self._readers for value in reader.read(note, note_date)]
        return sorted(values, key=lambda value: value.start)


@lru_cache(maxsize=128)
def finder_of(definitions: tuple[ValueDefinition, ...]) -> ValueFinder:
    """Return a finder for these definitions. It is kept, as making one takes a tenth of a second."""
    return ValueFinder(definitions)


class _ValueReader:
    """The search for one value, which does not depend on what others are sought."""

    def __init__(self, definition: ValueDefinition) -> None:
        self._definition = definition
        self._names = NameFinder(definition)
        self._cutter = Cutter(definition)

    def read(self, note: ParsedNote, note_date: datetime.date | None) -> list[FoundValue]:
        """Return this value's measurements in a note, in order."""
        names = self._names.find(note)
        if not names:
            return []
        found_by_start: dict[int, _TimedValue] = {}
        for pieces in self._cutter.passages(note, names, note_date):
            # Where a name and a loose name share a number, the name comes first and keeps it.
            for role in (PieceRole.NAME, PieceRole.LOOSE_NAME):
                for name in (index for index, piece in enumerate(pieces) if piece.plays(role)):
                    for found in self._read_name(note, pieces, name, note_date):
                        found_by_start.setdefault(found.value.start, found)
        return _with_superseded_as_past([found_by_start[start] for start in sorted(found_by_start)])

    def _read_name(
        self, note: ParsedNote, pieces: list[Piece], name: int, note_date: datetime.date | None
    ) -> Iterator[_TimedValue]:
        """Yield the values of the name at an index."""
        if is_look_alike(pieces, name) or is_a_relatives(note, pieces, name):
            return
        in_column = self._links_in_column(note, pieces, name, note_date)
        for link, timing in in_column or self._links_in_line(note, pieces, name, note_date):
            amount = pieces[link.place]
            value = FoundValue(
                name=self._definition.name,
                low=link.measure.low,
                high=link.measure.high,
                unit=self._definition.unit,
                past=timing.is_past,
                date=timing.day,
                start=amount.start,
                end=amount.end,
                quote_start=min(pieces[name].start, amount.start),
                quote_end=max(pieces[name].end, amount.end),
            )
            yield _TimedValue(value, timing)

    def _links_in_column(
        self, note: ParsedNote, pieces: list[Piece], name: int, note_date: datetime.date | None
    ) -> list[tuple[Link, Timing]]:
        """Return the amounts under a name that heads a table's column."""
        if not pieces[name].plays(PieceRole.NAME):
            return []
        unit = next((piece.text for piece in pieces[name + 1 : name + 3] if piece.plays(PieceRole.UNIT)), "")
        timed_links = []
        for cell in cells_under(note.text, Span(pieces[name].start, pieces[name].end), note_date):
            index = bisect_left(pieces, cell.span.start, key=lambda piece: piece.start)
            while piece_at(pieces, index).plays(PieceRole.BREAK) and index < len(pieces):
                index += 1
            piece = piece_at(pieces, index)
            if piece.start < cell.span.end and (measure := measure_of(piece, self._definition, unit)):
                timed_links.append((Link(index, measure), _timing_of_date(cell.date)))
        return timed_links

    def _links_in_line(
        self, note: ParsedNote, pieces: list[Piece], name: int, note_date: datetime.date | None
    ) -> list[tuple[Link, Timing]]:
        """Return the amounts beside a name, in prose or along a table's row."""
        links = without_hypotheticals(note, pieces, name, self._links_beside(pieces, name))
        if not links:
            return []
        timings = timings_of(pieces, name, [link.place for link in links], note_date)
        is_row = len(links) > 1 and not any_plays(
            pieces[name : links[-1].place], PieceRole.DATE, PieceRole.JOIN, PieceRole.CHANGE
        )
        if is_row and (dates := dates_above(note.text, pieces[name].start, len(links), note_date)):
            timings = list(map(_timing_of_date, dates))
        return list(zip(links, timings, strict=True))

    def _links_beside(self, pieces: list[Piece], name: int) -> list[Link]:
        if pieces[name].plays(PieceRole.LOOSE_NAME):
            return link_of_loose_name(pieces, name, self._definition)
        paired = paired_links(pieces, name, self._definition)
        if paired is not None:
            return paired
        after = links_after(pieces, name, self._definition)
        is_direct = bool(after) and not any_plays(
            pieces[name : after[0].place], PieceRole.JOIN, PieceRole.BREAK, PieceRole.UNKNOWN
        )
        before = [] if is_direct else link_before(pieces, name, self._definition)
        # In "Hgb, 9.1 creatinine, 1.2" only the second is the creatinine.
        has_unit = any(pieces[link.place].has_unit for link in before)
        return before + after if has_unit or not after else after


def _timing_of_date(written: WrittenDate | None) -> Timing:
    return Timing(written.day, written.is_long_ago) if written else Timing()


def _with_superseded_as_past(found: list[_TimedValue]) -> list[FoundValue]:
    """Mark a note's values of one kind as past where another has a later date, or follows an early one."""
    latest_day = max((value.date for value, _ in found if value.date), default=None)
    values = []
    last_settled: FoundValue | None = None
    for value, timing in reversed(found):
        has_later_date = value.date is not None and latest_day is not None and value.date < latest_day
        has_sequel = last_settled is not None and (last_settled.low, last_settled.high) != (value.low, value.high)
        both_are_dated = value.date is not None and last_settled is not None and last_settled.date is not None
        if has_later_date or (timing.is_early and has_sequel and not both_are_dated):
            value = replace(value, past=True)
        if not value.past and last_settled is None:
            last_settled = value
        values.append(value)
    return values[::-1]
