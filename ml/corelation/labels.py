"""The codes that a model knows: their words, their major codes, and the distances between the two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ml.terminology.codes import Code
from ml.terminology.concepts import Terminology
from ml.terminology.wording import without_filler

MAX_DISTANCE = 10


@dataclass(frozen=True)
class Label:
    system: str
    code: str
    title: str
    descriptions: Sequence[str]
    lineage: Sequence[str]  # the code itself, then its ancestors up to the root

    @property
    def key(self) -> Code:
        return Code(self.system, self.code)


def build_labels(codes: Iterable[Code], terminology: Terminology, synonyms: int) -> tuple[list[Label], list[Label]]:
    """The labels, and the major codes above them."""
    ordered = sorted(set(codes))
    majors = sorted({Code(c.system, terminology.concept(c).category or c.code) for c in ordered})
    return [label_for(c, terminology, synonyms) for c in ordered], [label_for(c, terminology, 1) for c in majors]


def label_for(code: Code, terminology: Terminology, synonyms: int) -> Label:
    lineage = terminology.lineage(code)
    described = next((concept for concept in lineage if concept.title), None)
    # A code with no description reads as one word of its own, which training gives a meaning.
    own_word = "code" + code.code.encode().hex()
    written = [described.title, *sorted(described.synonyms, key=len)] if described else [own_word]
    written += sorted(terminology.index_terms.get(code, []), key=len)[:synonyms]
    descriptions = dict.fromkeys(without_filler(text) or text for text in written)
    return Label(*code, lineage[0].title, list(descriptions)[:synonyms], [concept.code for concept in lineage])


def edge_types(labels: Sequence[Label], majors: Sequence[Label]) -> np.ndarray:
    """Hops in the tree from each label to each major code, from 1 to MAX_DISTANCE. Type 0 is the self-loop."""
    nodes = [*labels, *majors]
    columns: dict[tuple[str, str], int] = {}
    cells = [
        (row, columns.setdefault((node.system, ancestor), len(columns)))
        for row, node in enumerate(nodes)
        for ancestor in [*node.lineage, "the root"]
    ]
    ancestry = sparse.csr_array((np.ones(len(cells), dtype=np.int16), tuple(np.array(cells).T)))
    lower, upper = ancestry[: len(labels)], ancestry[len(labels) :]
    shared = (lower @ upper.T).toarray()
    hops = lower.sum(axis=1)[:, None] + upper.sum(axis=1)[None, :] - 2 * shared
    return np.where(shared > 0, hops.clip(1, MAX_DISTANCE), MAX_DISTANCE).astype(np.uint8)
