from collections import Counter
from collections.abc import Iterable

from ml.corelation.codebook import UNKNOWN

MOST_FROM_NOTES = 100_000


class Vocabulary:
    """Its words are stems. The first ids, for padding and for any other word, have none."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ids = {word: index for index, word in enumerate(words) if index > UNKNOWN}

    @classmethod
    def build(cls, notes_with: Counter[str], described: Iterable[str]) -> "Vocabulary":
        """Every word that describes a code, and the other words that two notes use."""
        common = sorted((-count, word) for word, count in notes_with.items() if count >= 2)[:MOST_FROM_NOTES]
        return cls([""] * (UNKNOWN + 1) + sorted({*described, *(word for _, word in common)}))

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, stems: Iterable[str]) -> list[int]:
        """A text with no words reads as one unknown word."""
        return [self._ids.get(word, UNKNOWN) for word in stems] or [UNKNOWN]
