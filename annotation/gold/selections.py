"""The notes behind each count on a round's page. The count's link names them in its query string, in one of three ways.

?show=disputed                                     a selection that has a name
?set=complete&label=positive                       the notes with one label in one set
?rater=7&rater_gave=1&other=8&other_gave=2         the notes that one or two raters rated, with or without the values

A set is one of the three rules that turn ratings into a label: complete, partial or adjudicated. `rater` and `other`
are the ids of raters, and a value is a point on the scale, from 1 (confirmed) to 5 (definitely not). A sampled note is
`coded` if it had one of the study's codes at the draw, and `spotted` if it had one of its terms.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from annotation.gold.models import Round
from annotation.gold.results import SET_TITLES, RatedNote, set_titles_of
from ml.evaluation.scale import NEGATIVE, POSITIVE, SCALE, side_of_rating


class NoteSelection(NamedTuple):
    """The title of a list of notes, and the test that puts a note on it."""

    title: str
    includes: Callable[[RatedNote], bool]


def _has_one_rating_from_all(note: RatedNote) -> bool:
    """Say whether the note has all of its ratings, and they are the same point on the scale."""
    return note.fully_rated and len(set(note.values)) == 1


def _has_one_side_from_all(note: RatedNote) -> bool:
    """Say whether the ratings are all positive, all negative or all indeterminate."""
    return note.fully_rated and len({side_of_rating(value) for value in note.values}) == 1


def _has_neither_code_nor_term(note: RatedNote) -> bool:
    # Both are None in an imported round, whose notes are in no pool.
    return note.sampled.coded is False and note.sampled.spotted is False


_NAMED_SELECTIONS = {
    "all": NoteSelection("All notes", lambda note: True),
    "fully_rated": NoteSelection("Notes with all their ratings", lambda note: note.fully_rated),
    "paired": NoteSelection("Notes with two ratings or more", lambda note: len(note.ratings) >= 2),
    "disputed": NoteSelection("Notes in dispute", lambda note: note.is_disputed),
    "all_indeterminate": NoteSelection("Notes rated only Indeterminate", lambda note: note.is_all_indeterminate),
    "changed": NoteSelection("Notes that have since been amended or withdrawn", lambda note: bool(note.change)),
    "awaiting_ruling": NoteSelection("Notes that await a ruling", lambda note: note.awaits_ruling),
    "same_rating": NoteSelection("Notes that all rated alike", _has_one_rating_from_all),
    "same_side": NoteSelection(
        "Notes that all rated positive, all negative or all Indeterminate", _has_one_side_from_all
    ),
    "coded": NoteSelection("Sampled notes with one of the study’s codes", lambda note: bool(note.sampled.coded)),
    "spotted": NoteSelection("Sampled notes with one of the study’s terms", lambda note: bool(note.sampled.spotted)),
    "rest": NoteSelection("Sampled notes with neither", _has_neither_code_nor_term),
}
# A rater's value as a query string writes it. With none, any value will do.
_VALUE_WRITTEN_AS = {"": None, **{str(value): value for value in SCALE}}


def parse_selection(round: Round, query: Mapping[str, str]) -> NoteSelection:
    """Return the selection that the query string names. An unknown name, rater or value raises KeyError."""
    if query.get("set") in SET_TITLES and query.get("label") in (POSITIVE, NEGATIVE):
        return _select_by_label(round, query["set"], query["label"])
    if "rater" in query:
        return _select_by_raters(round, query)
    return _NAMED_SELECTIONS[query.get("show", "all")]


def _select_by_label(round: Round, set_name: str, label: str) -> NoteSelection:
    title = (SET_TITLES | set_titles_of(round))[set_name]
    # A rated note has a property, named after each set, that gives its label there.
    return NoteSelection(f"{title}: {label}", lambda note: getattr(note, set_name) == label)


def _select_by_raters(round: Round, query: Mapping[str, str]) -> NoteSelection:
    """Select the notes that the query's one or two raters rated, with the values that it names, if any."""
    name_by_id = {str(rater.pk): rater.name for rater in round.raters.all()}
    wanted_values = {}
    for parameter in ("rater", "other"):
        if parameter in query:
            rater_name = name_by_id[query[parameter]]
            wanted_values[rater_name] = _VALUE_WRITTEN_AS[query.get(f"{parameter}_gave", "")]

    def has_wanted_values(note: RatedNote) -> bool:
        actual = note.value_by_rater
        return all(name in actual and (value is None or value == actual[name]) for name, value in wanted_values.items())

    rater_phrases = [f"{name} ({SCALE[value].lower()})" if value else name for name, value in wanted_values.items()]
    return NoteSelection(f"Rated by {' and '.join(rater_phrases)}", has_wanted_values)
