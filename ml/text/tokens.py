"""Words, and where they stand. Offsets count code points, with the end excluded."""

import re
import threading
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import Stemmer

_WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*")
_BRITISH_VOWELS = re.compile(r"[ao]e(?=[a-z]{2}|a$)|[æœ]")
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


class Span(NamedTuple):
    start: int
    end: int


def word_spans(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def stems(text: str) -> list[str]:
    return list(map(stem, words(text)))


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """One form for a word's variants in case, accents, ending and British spelling. Digits are kept."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", word.lower()) if c.isalnum())
    with _stemmer_lock:
        return _stemmer.stemWord(_BRITISH_VOWELS.sub("e", plain)) or word
