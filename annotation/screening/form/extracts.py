"""Reading one note for the measurements and terms that a study's form and criteria ask about.

What that finds is the note's extract. Proposals and trends are made from the extracts of all a patient's notes.
"""

import datetime
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from annotation.screening.form.spec import FieldSpec
from annotation.studies.models import Study
from ml.criteria.kinds import ValueCriterion
from ml.screening.keeping import reading_key
from ml.screening.spotter import Spotter
from ml.text.ever_had import EverHad, ever_had, sentence_around
from ml.text.shared import SharedReading
from ml.text.tokens import stems
from ml.values.finder import finder_of

# A term's quote is its sentence, cut to this many words on each side.
_WORDS_AROUND = 8


class ExtractedValue(NamedTuple):
    """One measurement. `FoundValue` describes its fields."""

    name: str
    low: float
    high: float
    past: bool
    day: int | None  # the ordinal of its own date
    start: int
    quote_start: int
    quote_end: int


class ExtractedTerm(NamedTuple):
    """A mention of a field's term that is about the patient, and the place of its quote."""

    key: str  # as `key_of_term` gives it
    is_denied: bool
    quote_start: int
    quote_end: int
    is_cut_before: bool  # whether its sentence begins before the quote
    is_cut_after: bool


class NoteExtract(NamedTuple):
    note_id: int
    note_date: datetime.date | None
    values: list[ExtractedValue]
    terms: list[ExtractedTerm]

    def as_json(self) -> list[Any]:
        return [self.values, self.terms]

    @classmethod
    def from_json(cls, note_id: int, note_date: datetime.date | None, found: list[Any]) -> "NoteExtract":
        values, terms = found
        return cls(note_id, note_date, list(map(ExtractedValue._make, values)), list(map(ExtractedTerm._make, terms)))


@lru_cache(maxsize=4096)
def key_of_term(term: str) -> str:
    """Return what a term shares with its other spellings."""
    return " ".join(stems(term))


class Extractor:
    """A search for what one study's form and criteria ask about."""

    def __init__(self, study: Study, specs: Collection[FieldSpec]) -> None:
        """`specs` are the form's fields."""
        names = {spec.proposed_from_value for spec in specs}
        names.update(criterion.name for criterion in study.parsed_criteria.of_kind(ValueCriterion))
        self.definitions = tuple(definition for definition in study.value_definitions if definition.name in names)
        self._terms = tuple(sorted({term for spec in specs for term in spec.proposed_from_terms}))
        self._rules = study.rules

    @property
    def asks_anything(self) -> bool:
        return bool(self.definitions or self._terms)

    @cached_property
    def digest(self) -> str:
        """Return a hash of all that the extracts depend on, apart from their notes. That includes the readers' code."""
        return str(reading_key([definition.as_json() for definition in self.definitions], self._terms, self._rules))

    def extract(self, note_id: int, note_date: datetime.date | None, reading: SharedReading) -> NoteExtract:
        return NoteExtract(note_id, note_date, list(self._values_in(reading, note_date)), list(self._terms_in(reading)))

    def _values_in(self, reading: SharedReading, note_date: datetime.date | None) -> Iterator[ExtractedValue]:
        if not self.definitions:
            return
        for each in finder_of(self.definitions).find_shared(reading, note_date):
            day = each.date.toordinal() if each.date else None
            yield ExtractedValue(
                each.name, each.low, each.high, each.past, day, each.start, each.quote_start, each.quote_end
            )

    def _terms_in(self, reading: SharedReading) -> Iterator[ExtractedTerm]:
        if not self._terms:
            return
        spotter = Spotter(self._terms, self._rules)
        parsed = spotter.read_shared(reading)
        for mention in spotter.spot(parsed):
            said = ever_had(parsed, mention.hit.first, mention.hit.stop)
            if said == EverHad.NOT_SAID:
                continue
            sentence_first, sentence_stop = sentence_around(parsed, mention.hit.first, mention.hit.stop)
            first = max(sentence_first, mention.hit.first - _WORDS_AROUND)
            stop = min(sentence_stop, mention.hit.stop + _WORDS_AROUND)
            quote = parsed.span(first, stop)
            yield ExtractedTerm(
                key_of_term(mention.term),
                is_denied=said == EverHad.NO,
                quote_start=quote.start,
                quote_end=quote.end,
                is_cut_before=first > sentence_first,
                is_cut_after=stop < sentence_stop,
            )
