"""Codes with their words and their place in a tree."""

from collections.abc import Iterable
from dataclasses import dataclass

from ml.terminology.codes import ICD9CM, ICD9PROC, ICD10CM, ICD10PCS, Code


@dataclass(frozen=True)
class Concept:
    system: str
    code: str
    title: str
    parent: str = ""
    category: str = ""
    synonyms: tuple[str, ...] = ()


class Terminology:
    def __init__(self, concepts: Iterable[Concept]) -> None:
        self._concepts = {Code(concept.system, concept.code): concept for concept in concepts}

    def concept(self, code: Code) -> Concept:
        """A code that no release holds gets no title, and hangs under its longest known prefix."""
        if code in self._concepts:
            return self._concepts[code]
        parent = next((p for p in prefixes(code) if Code(code.system, p) in self._concepts), "")
        return Concept(code.system, code.code, "", parent, _category_by_spelling(code))

    def lineage(self, code: Code) -> list[Concept]:
        """The code's concept, then each ancestor up to the root."""
        line = [self.concept(code)]
        while line[-1].parent and all(line[-1].parent != seen.code for seen in line):
            line.append(self.concept(Code(code.system, line[-1].parent)))
        return line


def prefixes(code: Code) -> list[str]:
    """The broader codes that an ICD code's spelling implies, longest first."""
    shortest = len(_category_by_spelling(code))
    return [code.code[:n] for n in range(len(code.code) - 1, shortest - 1, -1) if code.code[n - 1] != "."]


def _category_by_spelling(code: Code) -> str:
    if code.system in (ICD10CM, ICD9CM, ICD9PROC):
        return code.code.partition(".")[0]
    return code.code[:3] if code.system == ICD10PCS else code.code
