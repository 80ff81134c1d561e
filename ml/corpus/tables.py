"""Rows from CSV, TSV and JSON Lines, with the columns under our own names."""

import csv
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ml.corpus.fields import loosely
from ml.corpus.files import MAX_FILE_BYTES, Lines
from ml.errors import InputError

csv.field_size_limit(MAX_FILE_BYTES)

# Our name for each column, with the other names that exports give it, the most telling first.
Columns = Mapping[str, Sequence[str]]
_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 30
# PostgreSQL stores no NUL, and UTF-8 no lone surrogate. One space for each keeps the offsets.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    file: str
    number: int
    values: dict[str, str]

    def get(self, column: str) -> str:
        return self.values.get(column, "").strip()

    def rejected(self, reason: str) -> "Rejected":
        return Rejected(self.file, self.number, reason)


@dataclass(frozen=True)
class Rejected:
    file: str
    row: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.reason}"


def accepted(items: Iterable[T | Rejected]) -> list[T]:
    return list(each_accepted(items))


def each_accepted(items: Iterable[T | Rejected]) -> Iterator[T]:
    """Every item, for callers that must not go on without one."""
    for item in items:
        if isinstance(item, Rejected):
            raise InputError(str(item))
        yield item


@dataclass(frozen=True)
class Table:
    """Each pass over it reads the rows anew."""

    _read: Callable[[], Iterator[Row | Rejected]]

    def __iter__(self) -> Iterator[Row | Rejected]:
        return self._read()

    def good_rows(self) -> Iterator[Row]:
        return (row for row in self if isinstance(row, Row))


def read_table(path: Path, columns: Columns, required: str, limit: int | None = None) -> Table:
    """Rows are numbered as a spreadsheet shows them, or by line in JSON Lines. Empty rows are skipped."""
    lines = Lines(path, limit)
    first = next((line.lstrip() for line in lines if line.strip()), "")
    if not first:
        raise InputError(f"{path.name}: the file is empty.")
    if re.match(r"\[\s*(\{|$)|\{\s*$", first):
        raise InputError(f"{path.name}: this is one JSON document. JSON Lines has one object on each line.")
    if first.startswith("{") or {".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        rows = Table(partial(_json_rows, path.name, lines, columns))
        if any(isinstance(row, Rejected) or required in row.values for row in rows):
            return rows
    elif header := _find_header(lines, columns, required):
        return Table(partial(_delimited_rows, path.name, lines, columns, *header))
    names = ", ".join([required, *columns[required]])
    raise InputError(f"{path.name}: there is no {required} column. Give it one of these names: {names}.")


def _match_columns(names: Sequence[str], columns: Columns) -> dict[str, int]:
    keys = [loosely(name) for name in names]
    places = {}
    for column, aliases in columns.items():
        if found := next((key for key in map(loosely, [column, *aliases]) if key in keys), None):
            places[column] = keys.index(found)
    return places


def _json_rows(file: str, lines: Lines, columns: Columns) -> Iterator[Row | Rejected]:
    places_by_names: dict[tuple[str, ...], dict[str, int]] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as written, so that the code 428.10 keeps its zero.
            item = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
        except (ValueError, RecursionError):
            item = None
        if not isinstance(item, dict):
            yield Rejected(file, number, "the line is not a complete JSON object.")
            continue
        names, cells = tuple(item), list(item.values())
        if names not in places_by_names:
            places_by_names[names] = _match_columns(names, columns)
        values = {column: cells[place] for column, place in places_by_names[names].items()}
        if nested := [column for column, value in values.items() if isinstance(value, list | dict)]:
            yield Rejected(file, number, f"{nested[0]} holds a list or an object, not one value.")
        else:
            yield Row(file, number, {c: _storable("" if v is None else str(v)) for c, v in values.items()})


def _find_header(lines: Lines, columns: Columns, required: str) -> tuple[int, str] | None:
    """The line and delimiter that name the most columns. Any lines above it are a title."""
    best, most = None, 0
    for index, line in enumerate(islice(lines, _HEADER_SEARCH_LINES)):
        for delimiter in _DELIMITERS:
            names = line.split(delimiter)
            places = _match_columns(names, columns)
            if required in places and len(places) > most:
                best, most = (index, delimiter), len(places)
    return best


def _delimited_rows(
    file: str, lines: Lines, columns: Columns, header_line: int, delimiter: str
) -> Iterator[Row | Rejected]:
    records = _records(islice(lines, header_line, None), delimiter)
    names = next(records)
    if names is None:
        raise InputError(f"{file}, row {header_line + 1}: the header has a quotation mark out of place.")
    places = _match_columns(names, columns)
    keys = [loosely(name) for name in names]
    if repeated := [column for column, place in places.items() if keys.count(keys[place]) > 1]:
        raise InputError(f"{file}: two columns have the name {repeated[0]}. Rename or remove one.")
    width = max(place for place, name in enumerate(names, 1) if name.strip())
    for number, cells in enumerate(records, header_line + 2):
        if cells is None:
            yield Rejected(file, number, "a quotation mark is not closed, or is not doubled inside quotes.")
        elif not "".join(cells).strip() or cells == names:
            continue
        elif len(cells) < width or "".join(cells[len(names) :]).strip():
            yield Rejected(file, number, f"the header has {width} columns, and this row has {len(cells)}.")
        else:
            yield Row(file, number, {column: _storable(cells[place]) for column, place in places.items()})


def _records(lines: Iterator[str], delimiter: str) -> Iterator[list[str] | None]:
    """None stands for a record with broken quoting. Reading resumes on the line after the one it began on,
    so an open quote swallows no other row."""
    waiting, taken = deque([next(lines)]), list[str]()
    # Where the header has a space after each delimiter, so do the rows, and it is no part of a note.
    spaced = waiting[0].count(f"{delimiter} ") == waiting[0].count(delimiter) > 0

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True):
                taken.clear()
                yield cells
            return
        except csv.Error:
            waiting.extendleft(reversed(taken[1:]))
            taken.clear()
            yield None


def _storable(value: str) -> str:
    return _UNSTORABLE.sub(" ", value)
