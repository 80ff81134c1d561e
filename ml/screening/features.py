"""What the classifiers see of a note: MeSH headings, diagnosis categories, the other words, demographics and terms.

A feature is a word's stem, or is named `type:value`. One that is negated, or about a relative, says so in front.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ml.corpus.notes import NoteRecord
from ml.screening.lexicon import Lexicon
from ml.screening.spotter import Spotted, Spotter
from ml.text.rules import Context
from ml.text.stop_words import STOP_STEMS
from ml.text.tokens import Span

_OPENING_WORDS = 25
_WORTH = {Context.NEGATED: 0.05, Context.FAMILY: 0.05, Context.HYPOTHETICAL: 0.4, Context.HISTORICAL: 0.7}
_MARKED = re.compile(rb"([^\0])\1*", re.DOTALL)
# Most of a lasting condition's mentions are historical, so that context sets no feature apart.
_PREFIXES = [
    next((f"{str(c.name).lower()} " for c in Context if c & contexts and c != Context.HISTORICAL), "")
    for contexts in range(2 ** len(Context))
]
_PREFIX = re.compile(f"^({'|'.join(filter(None, set(_PREFIXES)))})")


class NoteFeatures:
    def __init__(self, note: NoteRecord, spotter: Spotter, lexicon: Lexicon) -> None:
        self.reading = reading = spotter.read(note.text)
        self.spotted = [found for found in spotter.spot(reading) if found.section not in spotter.sections_left_out]
        self.has_term = any(found.flags for found in self.spotted)
        self._words = reading.stems.copy()
        for run in _MARKED.finditer(reading.contexts):
            if prefix := _PREFIXES[run[1][0]]:
                first, stop = run.span()
                self._words[first:stop] = [prefix + word for word in self._words[first:stop]]
        left_out = [(first, stop) for first, stop, name in reading.sections() if name in spotter.sections_left_out]
        for first, stop in left_out:
            self._words[first:stop] = [""] * (stop - first)
        self._concepts = [
            (_PREFIXES[reading.contexts[hit.first]] + feature, hit)
            for hit, features in lexicon.find(reading)
            if not (left_out and reading.section_of(hit.first) in spotter.sections_left_out)
            for feature in features
        ]
        self._demographics = list(_demographics(note))

    @property
    def term_strength(self) -> float:
        """Grows with the terms' mentions. A negated one counts for little, and one in the opening words for more."""
        worths = [(_worth(found.context), found.hit.first < _OPENING_WORDS) for found in self.spotted]
        return math.log1p(sum(worth for worth, _ in worths) + 3 * max((w for w, opens in worths if opens), default=0))

    def counts(self, *, with_mapped_words: bool, with_terms: bool = True) -> Counter[str]:
        """The paper drops the words that a heading or a category stands for."""
        concepts = self._concepts
        dropped = [] if with_mapped_words else [hit for _, hit in concepts]
        if not with_terms:
            terms = [found.hit for found in self.spotted]
            in_terms = {word for hit in terms for word in range(hit.first, hit.stop)}
            concepts = [(name, hit) for name, hit in concepts if in_terms.isdisjoint(range(hit.first, hit.stop))]
            dropped += terms
        words = self._words.copy() if dropped else self._words
        for hit in dropped:
            words[hit.first : hit.stop] = [""] * (hit.stop - hit.first)
        counts = Counter(words)
        del counts[""]
        counts.update([feature for feature, _ in concepts] + self._demographics)
        if with_terms:
            counts.update(feature for found in self.spotted for feature in _term_features(found))
        return counts

    def places(self, features: set[str]) -> dict[str, list[Span]]:
        """Where each of these features stands in the text. A demographic stands nowhere."""
        stretches = [(word, place, place + 1) for place, word in enumerate(self._words) if word in features]
        stretches += [(feature, hit.first, hit.stop) for feature, hit in self._concepts if feature in features]
        places = defaultdict(list)
        for feature, first, stop in stretches:
            places[feature].append(self.reading.span(first, stop))
        return places


def parts_of(feature: str) -> tuple[str, str, str]:
    """Its context, its type and its value."""
    rest = without_context(feature)
    kind, colon, value = rest.partition(":")
    return feature.removesuffix(rest).strip(), kind if colon else "word", value if colon else kind


def without_context(feature: str) -> str:
    return _PREFIX.sub("", feature)


def is_stop_word(feature: str) -> bool:
    _, kind, value = parts_of(feature)
    return kind == "word" and (not value or value in STOP_STEMS or value.isdigit())


def _worth(contexts: Context) -> float:
    return min((worth for context, worth in _WORTH.items() if context in contexts), default=1.0)


def _term_features(found: Spotted) -> Iterator[str]:
    prefix = _PREFIXES[found.context]
    yield f"{prefix}term:any"
    yield f"{prefix}term:{found.term.lower()}"
    if Context.HISTORICAL in found.context:
        yield f"{prefix}context:historical term"
    if found.section:
        yield f"{prefix}context:term in {found.section}"


def _demographics(note: NoteRecord) -> Iterator[str]:
    if note.age is not None:
        band = note.age // 5 * 5
        yield "demographic:age " + (f"{band} to {band + 4}" if band < 70 else "70 or over")
    if note.sex:
        yield f"demographic:sex {note.sex}"
    if note.service:
        yield f"demographic:service {note.service.lower()}"
    if note.died is not None:
        yield "demographic:" + ("has died" if note.died else "alive")
