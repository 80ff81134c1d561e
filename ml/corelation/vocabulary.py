from collections import Counter
from collections.abc import Iterable

from ml.text.tokens import stems

UNKNOWN = 0


class Vocabulary:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ids = {word: index for index, word in enumerate(words, UNKNOWN + 1)}

    @classmethod
    def build(cls, notes: Iterable[str], descriptions: Iterable[str]) -> "Vocabulary":
        """Every word that describes a code, and each other word that two notes use."""
        counts = Counter(word for note in notes for word in set(stems(note)))
        described = {word for description in descriptions for word in stems(description)}
        return cls(sorted(described | {word for word, count in counts.items() if count >= 2}))

    def __len__(self) -> int:
        return len(self.words) + 1

    def encode(self, text: str) -> list[int]:
        """One id for each word. A text with no words reads as one unknown word."""
        return [self._ids.get(word, UNKNOWN) for word in stems(text)] or [UNKNOWN]
