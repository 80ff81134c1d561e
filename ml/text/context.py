"""Which words of a note are negated, historical, hypothetical or about a relative, and in which section.

A cue reaches to the edge of its sentence, or to a word that ends it, as in the ConText algorithm.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise

from ml.text.phrases import Hit, outermost
from ml.text.rules import Context, Cue, Rules
from ml.text.sections import find_sections
from ml.text.tokens import Tokens, singular, words

# How many words a cue reaches over. A list of denials can be long, but a cue that follows is close to its subject.
REACH_FORWARD, REACH_BACKWARD = 40, 6
_NOT_AFTER = ("of", "for", "or", "and", "no", "not", "with", "without", "denies", "denied", "any", "had", "has", "out")
_BREAK = re.compile(
    r"""[.!?;\n](?:
        (?<!\n) (?=[\s)"]) (?<!\b[DM]r\.) (?<!\bMrs\.) (?<!\bMs\.) (?<!\bvs\.)
        (?<!\.[a-z]\.) (?<!\s[A-Z]\.(?=\ [a-z])) \s*+
      | (?<=\n) [ \t\r]*+ \n
      # Notes are often wrapped, so a line ends a sentence only if the next looks like a new one.
      | (?<=\n) (?=[ \t]*+[A-Z0-9*•-])
    )""",
    re.VERBOSE,
)
_CONTINUES = re.compile(rf"(?:[,:/]|\b(?:{'|'.join(_NOT_AFTER)}))[ \t\r]*$", re.IGNORECASE)


class Reading(Tokens):
    """`contexts` holds each word's `Context` flags."""

    def __init__(self, text: str, rules: Rules) -> None:
        self._sections = find_sections(text, rules)
        offsets = sorted({len(text), *(section.start for section in self._sections), *_breaks(text)})
        sentences = [words(text[start:end]) for start, end in pairwise(offsets)]
        super().__init__(text, list(chain.from_iterable(sentences)))
        self.singulars = list(map(singular, self.words))
        self.contexts = bytearray(len(self.words))
        self._breaks = [0, *accumulate(map(len, sentences))]
        self._section_starts = [self._breaks[bisect_left(offsets, section.start)] for section in self._sections]
        for first, stop, name in self.sections():
            self._mark(first, stop, rules.section_contexts.get(name, 0))
        found = rules.cue_finder.find(self.singulars)
        hits = outermost(hit for hit in found if hit.stop <= self._sentence(hit.first)[1])
        cues = [(hit, rules.cues[hit.number]) for hit in hits]
        for place in range(len(cues)):
            self._spread(cues, place)

    def sections(self) -> Iterator[tuple[int, int, str]]:
        stops = [*self._section_starts[1:], len(self.words)]
        return zip(self._section_starts, stops, (section.name for section in self._sections), strict=True)

    def section_of(self, word: int) -> str:
        return self._sections[bisect_right(self._section_starts, word) - 1].name

    def context_of(self, word: int) -> Context:
        return Context(self.contexts[word])

    def _sentence(self, word: int) -> tuple[int, int]:
        place = bisect_right(self._breaks, word)
        return self._breaks[place - 1], self._breaks[place]

    def _spread(self, cues: list[tuple[Hit, Cue]], place: int) -> None:
        hit, cue = cues[place]
        if contexts := cue.forward:
            edge, limit = hit.first + 1, min(self._sentence(hit.first)[1], hit.stop + REACH_FORWARD)
            for other, ending in cues[place + 1 : place + 1 + REACH_FORWARD]:
                if other.first >= limit:
                    break
                self._mark(edge, other.first, contexts)
                edge, contexts = other.first, contexts & ~ending.ends
            self._mark(edge, limit, contexts)
        if contexts := cue.backward:
            edge, limit = hit.first, max(self._sentence(hit.first)[0], hit.first - REACH_BACKWARD)
            for other, ending in reversed(cues[max(0, place - REACH_BACKWARD) : place]):
                if other.stop <= limit:
                    break
                self._mark(other.stop, edge, contexts)
                edge, contexts = other.stop, contexts & ~ending.ends
            self._mark(limit, edge, contexts)

    def _mark(self, first: int, stop: int, contexts: int) -> None:
        if contexts:
            self.contexts[first:stop] = self.contexts[first:stop].translate(_WITH[contexts])


# For each set of contexts, the table that adds it to a byte.
_WITH = [bytes(held | added for held in range(256)) for added in range(2 ** len(Context))]


def _breaks(text: str) -> Iterator[int]:
    for match in _BREAK.finditer(text):
        if not (match[0] == "\n" and _CONTINUES.search(text, max(0, match.start() - 12), match.start())):
            yield match.end()
