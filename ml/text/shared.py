"""One reading of a note, which every study, criterion and value shares."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ml.text.context import ParsedNote
from ml.text.phrases import PhraseMatcher
from ml.text.rules import Rules

NO_TERMS = PhraseMatcher([])

T = TypeVar("T")


class SharedReading:
    """A note's text, with all that has been worked out from it so far."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._parsed_by_rules: dict[Rules, ParsedNote] = {}
        self._results: dict[Hashable, Any] = {}

    def parsed(self, rules: Rules, terms: PhraseMatcher = NO_TERMS) -> ParsedNote:
        """Return the note as parsed with these rules and terms. Only other rules make it read the text again."""
        if rules not in self._parsed_by_rules:
            self._parsed_by_rules[rules] = ParsedNote(self.text, rules, NO_TERMS)
        return self._parsed_by_rules[rules].with_terms(terms)

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Call `work_out` for the first reader who asks with this key, and give later ones the same result.

        The key must stand for everything but the text that the result depends on.
        """
        if key not in self._results:
            self._results[key] = work_out()
        result: T = self._results[key]
        return result
