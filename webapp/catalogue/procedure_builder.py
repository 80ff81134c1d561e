"""Building an ICD-10-PCS code one character at a time, as a coder does from the code set's tables.

A code has seven characters. Each is a value on one axis, such as the approach, and its label is the value's name, such
as "Open". A start is a code's first characters, and the first three are its table. A release is the code set on a day.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ml.codebook import procedure_axes as axes
from ml.codebook.procedure_axes import CODE_LENGTH, TABLE_LENGTH, UNNAMED
from ml.codebook.procedures import find_procedure
from ml.terminology.codes import ICD10PCS
from webapp.catalogue.code_set import CodeEntry, Release

_NEW_TECHNOLOGY = "X"


class ChosenValue(NamedTuple):
    """One character of the start."""

    axis: str
    character: str
    label: str


class BuilderOption(NamedTuple):
    """A value that the next character may have."""

    character: str
    label: str
    start: str  # the start that choosing it makes
    entry: CodeEntry | None  # the whole code, if this is its seventh character


class BuilderStep(NamedTuple):
    """What has been chosen, and what may be chosen next."""

    chosen: list[ChosenValue]
    axis: str  # that of the next character
    options: list[BuilderOption]


class _Labelled(NamedTuple):
    """A code, or a heading of up to three characters, with a label for each of its characters."""

    entry: CodeEntry
    labels: Sequence[str]


def next_step(release: Release, start: str) -> BuilderStep | None:
    """Return the choices for the character after `start`, or None if no code that is valid on the day begins so."""
    start = start.strip().upper()
    if release.system != ICD10PCS or len(start) >= CODE_LENGTH:
        return None
    below = _labelled_below(release, start)
    if not below:
        return None
    chosen = [
        ChosenValue(axes.axis_name(start[:position]), character, _label_at(position, below))
        for position, character in enumerate(start)
    ]
    by_character = defaultdict(list)
    for labelled in below:
        by_character[labelled.entry.code[len(start)]].append(labelled)
    options = [_option(start, character, by_character[character]) for character in sorted(by_character)]
    return BuilderStep(chosen, axes.axis_name(start), options)


def _option(start: str, character: str, below: Sequence[_Labelled]) -> BuilderOption:
    """Make the option that leads to these codes or headings."""
    position = len(start)
    label = _label_at(position, below)
    if position < CODE_LENGTH - 1:
        return BuilderOption(character, label, start + character, entry=None)
    if start[0] == _NEW_TECHNOLOGY:
        # The last character is only a year's group, and the sixth stands for another technology in each group.
        label = f"{label}: {_label_at(position - 1, below)}"
    return BuilderOption(character, label, start + character, entry=below[0].entry)


def _label_at(position: int, below: Sequence[_Labelled]) -> str:
    """Return the label that these codes have at a position. Where one value has several meanings, give them all."""
    return " / ".join(dict.fromkeys(labelled.labels[position] for labelled in below))


def _labelled_below(release: Release, start: str) -> list[_Labelled]:
    """Return the headings that are one character longer than `start`, or from a table on, the codes that start so."""
    if len(start) < TABLE_LENGTH:
        return [_Labelled(entry, _heading_labels(release, entry.code)) for entry in release.children(start)]
    entries = [entry for entry in release.starting_with(start) if len(entry.code) == CODE_LENGTH]
    labels = {entry.code: _shipped_labels(release, entry) for entry in entries}
    if unknown := [code for code in labels if not labels[code]]:
        table = start[:TABLE_LENGTH]
        of_the_table = _heading_labels(release, table)
        reader = axes.TitleReader({entry.code: entry.title for entry in release.children(table)})
        titles = {entry.code: entry.title for entry in entries}
        for code in unknown:
            labels[code] = [*of_the_table, *(label or titles[code] for label in reader.labels(code))]
    return [_Labelled(entry, labels[entry.code]) for entry in entries]


def _shipped_labels(release: Release, entry: CodeEntry) -> Sequence[str]:
    """Return a code's shipped labels, or none if the site's own release may know better, as its title differs."""
    procedure = find_procedure(entry.code)
    is_the_same = procedure is not None and (release.is_shipped or procedure.title == entry.title)
    return procedure.labels if procedure and is_the_same else ()


def _heading_labels(release: Release, heading: str) -> Sequence[str]:
    """Return the labels of a section, a body system or a table: the shipped ones, or else those in a table's title."""
    shipped_heading = find_procedure(heading)
    if shipped_heading and (release.is_shipped or not any(UNNAMED in label for label in shipped_heading.labels)):
        return shipped_heading.labels
    table = release.entry(heading)
    while table and len(table.code) < TABLE_LENGTH:
        table = next(iter(release.children(table.code)), None)
    labels = axes.table_labels(table.code, table.title) if table else [""] * TABLE_LENGTH
    return [label or axes.unnamed_label(heading[: at + 1]) for at, label in enumerate(labels[: len(heading)])]
