"""The term spotter: a study's terms in a note, each with its context and section.

A term is a phrase that the study looks for. A context says that a mention is negated, historical, hypothetical or
about a relative.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ml.errors import InputError
from ml.text.context import ParsedNote
from ml.text.phrases import PhraseHit, PhraseMatcher
from ml.text.rules import CONTEXTS_BY_NAME, Context, plain_phrase, rules_with
from ml.text.shared import SharedReading
from ml.text.tokens import Span


class TermMention(NamedTuple):
    """One place where a note has one of the terms."""

    hit: PhraseHit  # which of the note's words it is
    term: str
    context: Context
    section: str  # empty where it is in no known section
    flags_note: bool  # it marks the note for review. False in a left-out section, or if negated ones are hidden.

    @property
    def contexts(self) -> list[str]:
        """Return the names of its contexts, such as "negated"."""
        return [name for name, context in CONTEXTS_BY_NAME.items() if context in self.context]


@lru_cache(maxsize=64)
def _matcher_of(terms: tuple[str, ...]) -> PhraseMatcher:
    """Return the search for these terms, which is kept, since every chunk and every patient's page asks for it."""
    return PhraseMatcher(terms)


class Spotter:
    """A search for one study's terms."""

    def __init__(
        self, terms: Iterable[str], rules: str = "", sections_left_out: Iterable[str] = (), hide_negated: bool = False
    ) -> None:
        """Set up the search, or raise `InputError` if the rules or sections are wrong.

        `rules` is the text of a rule file, which adds section headings, and cues such as "no evidence of", to the
        built-in ones. A mention in a section that is left out, such as "family history", does not flag its note for
        review, and with `hide_negated` nor does a negated one.
        """
        self._matcher = _matcher_of(tuple(terms))
        self.rules = rules_with(rules)  # the built-in rules, with these added
        self.added_rules_text = rules
        self.terms = self._matcher.terms
        # The rules name their sections in lower case with no punctuation, so these are put in the same form.
        self.sections_left_out = set(map(plain_phrase, sections_left_out))
        self.hide_negated = hide_negated
        if unknown := self.sections_left_out - set(self.rules.sections):
            raise InputError(f"“{min(unknown)}” is not a section. The sections are: {', '.join(self.rules.sections)}.")

    def settings(self) -> dict[str, Any]:
        """Return the arguments that make this spotter again, in a form that can be saved as JSON."""
        return {
            "terms": self.terms,
            "rules": self.added_rules_text,
            "sections_left_out": sorted(self.sections_left_out),
            "hide_negated": self.hide_negated,
        }

    def read(self, text: str) -> ParsedNote:
        """Parse a note with this study's terms and rules."""
        return ParsedNote(text, self.rules, self._matcher)

    def read_shared(self, reading: SharedReading) -> ParsedNote:
        """Return what `read` would, from a reading that other studies share."""
        return reading.parsed(self.rules, self._matcher)

    def mentions(self, text: str) -> list[tuple[Span, TermMention]]:
        """Return each mention of a term in a note's text, in order, with its offsets."""
        return self.mentions_in(self.read(text))

    def mentions_in(self, note: ParsedNote) -> list[tuple[Span, TermMention]]:
        """Return what `mentions` would, for a note that `read` or `read_shared` has parsed."""
        return [(note.span(mention.hit.first, mention.hit.stop), mention) for mention in self.spot(note)]

    def spot(self, note: ParsedNote) -> list[TermMention]:
        """Return the mentions in a note that `read` has parsed, including those that flag nothing."""
        mentions = []
        for hit in note.term_hits:
            # A mention has the context and the section of its first word.
            context = note.context_of(hit.first)
            section = note.section_of(hit.first)
            is_hidden = section in self.sections_left_out or (self.hide_negated and Context.NEGATED in context)
            term = self.terms[hit.number]
            mentions.append(TermMention(hit, term, context, section, flags_note=not is_hidden))
        return mentions
