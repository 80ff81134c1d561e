"""Medicine's Greek and Latin words, spelled one way whether a note has them in English or in Spanish."""

import re

from ml.text.tokens import singular, stem

_SHORTEST = 5  # shorter words are too often alike by chance
_SPANISH_ENDINGS = [("cione?$", "tion"), ("idade?$", "ity"), ("(?<=[ai][lr])e$", ""), ("(?<=ic|iv|at|ad)[oa]$", "")]
_SPELLINGS = [
    *[("^e(?=s[cpt])|^p(?=n)|(?<=[ctr])h", ""), ("ph", "f"), ("y", "i"), ("qu|(?<!c)k", "c"), ("mf", "nf")],
    *[(r"([a-z])\1", r"\1"), (r"(?<=\w{6})(?:[aeio]+|us|um)$", "")],
]


def root(word: str) -> str:
    """The same for "hypertension" and "hipertensión". Unlike a stem, it tells hepatitis from hepatic."""
    if word.lower().endswith(("itis", "ism")):
        found = singular(word)
    else:
        english = _rewritten(singular(word), _SPANISH_ENDINGS if len(word) >= _SHORTEST else [])
        found = stem(word if english == singular(word) else english)
    respelled = _rewritten(found, _SPELLINGS)
    return respelled if len(respelled) >= _SHORTEST else found


def _rewritten(word: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        word = re.sub(pattern, replacement, word)
    return word
