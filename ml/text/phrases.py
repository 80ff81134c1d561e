"""Finding terms in text, whatever their case, endings and line breaks."""

from collections.abc import Iterable
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from ml.text.tokens import stem, stems, word_spans, words


class Mention(NamedTuple):
    start: int
    end: int
    term: str


class PhraseMatcher:
    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = [term for term in terms if words(term)]
        self._automaton = AhoCorasick([_padded(stems(term)) for term in self.terms])

    def find(self, text: str) -> list[Mention]:
        """The mentions in order. One that lies inside a longer one is left out."""
        if not self.terms:
            return []
        haystack = _padded(stems(text))
        hits = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        spans = word_spans(text) if hits else []
        mentions: list[Mention] = []
        first = counted_to = 0
        for index, position, _ in sorted(hits, key=lambda hit: (hit[1], -hit[2])):
            first += haystack.count(" ", counted_to, position)
            counted_to = position
            term = self.terms[index]
            start, end = spans[first].start, spans[first + len(words(term)) - 1].end
            if _abbreviations_match(term, text[start:end]) and not (mentions and end <= mentions[-1].end):
                mentions.append(Mention(start, end, term))
        return mentions


def _padded(forms: list[str]) -> str:
    return f" {' '.join(form.replace(' ', '') for form in forms)} "


def _abbreviations_match(term: str, found: str) -> bool:
    """A short word in capitals must appear whole, or "AIDS" would match "aid"."""
    return all(
        seen.upper() == wanted
        for wanted, seen in zip(words(term), words(found), strict=True)
        if wanted.isupper() and len(wanted) <= 5 and stem(wanted) != wanted.lower()
    )
