"""Finding terms in text, whatever their case, endings and line breaks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ml.text.tokens import Tokens, stem, stems, words

# Abbreviations that are also everyday words. As terms, they match only in capitals.
_EVERYDAY = frozenset("AIDS ALL AM AN AS AT CAP HE IN IS IT MAT ME MEN OR PAD SO TEN TIPS US".split())  # noqa: SIM905


class Hit(NamedTuple):
    """Words `first` to `stop` spell the phrase of this number."""

    first: int
    stop: int
    number: int


class Mention(NamedTuple):
    start: int
    end: int
    term: str


class SequenceFinder:
    """Finds runs of words among words, which `spaced` has joined."""

    def __init__(self, phrases: Sequence[Sequence[str]]) -> None:
        self._lengths = list(map(len, phrases))
        # The faster automaton would take hundreds of megabytes for a whole terminology.
        kind = Implementation.DFA if len(phrases) < 5000 else None
        self._automaton = BytesAhoCorasick(map(spaced, phrases), implementation=kind) if phrases else None

    def find(self, haystack: bytes) -> list[Hit]:
        """Every hit, overlapping or not, in order and with the longest first."""
        if self._automaton is None:
            return []
        found = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        hits, first, counted_to, lengths, count = [], 0, 0, self._lengths, haystack.count
        for position, _, number in sorted([(start, -end, number) for number, start, end in found]):
            first += count(b" ", counted_to, position)
            counted_to = position
            # This is Hit(...), without the cost of its constructor.
            hits.append(tuple.__new__(Hit, (first, first + lengths[number], number)))
        return hits


class PhraseMatcher:
    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = [term for term in terms if words(term)]
        self._finder = SequenceFinder([stems(term) for term in self.terms])
        self._abbreviations = [_abbreviations(term) for term in self.terms]

    def find(self, text: str) -> list[Mention]:
        tokens = Tokens(text)
        return [Mention(*tokens.span(hit.first, hit.stop), self.terms[hit.number]) for hit in self.hits(tokens)]

    def hits(self, tokens: Tokens) -> list[Hit]:
        """In order. One that lies inside a longer one is left out."""
        return outermost(self._every_hit(tokens))

    def terms_in(self, text: str) -> set[str]:
        return {self.terms[hit.number] for hit in self._every_hit(Tokens(text))}

    def _every_hit(self, tokens: Tokens) -> list[Hit]:
        return [
            hit
            for hit in self._finder.find(spaced(tokens.stems))
            if not (wanted := self._abbreviations[hit.number])
            or all(_is_written(word, tokens.words[hit.first + place]) for place, word in wanted)
        ]


def outermost(hits: Iterable[Hit]) -> list[Hit]:
    kept, reached = [], 0
    for hit in hits:
        if hit.stop > reached:
            kept.append(hit)
            reached = hit.stop
    return kept


def spaced(forms: Sequence[str]) -> bytes:
    """No form may hold a space."""
    return f" {' '.join(forms)} ".encode()


def _abbreviations(term: str) -> list[tuple[int, str]]:
    """The short words in capitals that a stem cannot tell from another word, as "AIDS" from "aid"."""
    return [
        (place, word)
        for place, word in enumerate(words(term))
        if word.isupper() and len(word) <= 5 and (word in _EVERYDAY or stem(word) != word.lower())
    ]


def _is_written(abbreviation: str, seen: str) -> bool:
    return abbreviation == (seen if abbreviation in _EVERYDAY else seen.upper())
