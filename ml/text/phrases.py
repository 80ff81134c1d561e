"""Finding terms in text, whatever their case, endings and line breaks."""

from collections.abc import Iterable, Iterator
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
        mentions: list[Mention] = []
        for mention in self._every_mention(text):
            if not (mentions and mention.end <= mentions[-1].end):
                mentions.append(mention)
        return mentions

    def terms_in(self, text: str) -> set[str]:
        return {mention.term for mention in self._every_mention(text)}

    def _every_mention(self, text: str) -> Iterator[Mention]:
        if not self.terms:
            return
        haystack = _padded(stems(text))
        hits = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
        spans = word_spans(text) if hits else []
        first = counted_to = 0
        for index, position, _ in sorted(hits, key=lambda hit: (hit[1], -hit[2])):
            first += haystack.count(" ", counted_to, position)
            counted_to = position
            term = self.terms[index]
            start, end = spans[first].start, spans[first + len(words(term)) - 1].end
            if _abbreviations_match(term, text[start:end]):
                yield Mention(start, end, term)


def _padded(forms: list[str]) -> str:
    return f" {' '.join(forms)} "


def _abbreviations_match(term: str, found: str) -> bool:
    """A short word in capitals must appear whole, or "AIDS" would match "aid"."""
    return all(
        seen.upper() == wanted
        for wanted, seen in zip(words(term), words(found), strict=True)
        if wanted.isupper() and len(wanted) <= 5 and stem(wanted) != wanted.lower()
    )
