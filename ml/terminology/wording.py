"""From the wording of a classification to the wording of a note."""

import re

_FILLER = re.compile(
    r"\b(?:NOS|NEC|(?i:unspecified|not elsewhere classified|(?:other )?specified|other|initial encounter))\b"
)
_MAX_TERM_WORDS = 5


def without_filler(description: str) -> str:
    """Leaves out the words of the classification itself, which no clinician writes."""
    return " ".join(_FILLER.sub(" ", description).split()).strip(",")


def searchable_terms(description: str) -> list[str]:
    """The short phrases in a description that a note might use. Square brackets hold another name for it."""
    bare = re.sub(r"\(.*?\)|\[.*?\]", " ", description).partition(",")[0]
    phrases = [without_filler(bare), *re.findall(r"\[([A-Za-z]*[A-Z][A-Za-z]*[A-Z])\]", description)]
    terms = [re.sub(r"^(?:and|or) | (?:and|or|of)$", "", phrase) for phrase in phrases]
    return [term for term in terms if 0 < len(term.split()) <= _MAX_TERM_WORDS]
