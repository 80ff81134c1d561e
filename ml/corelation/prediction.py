"""Suggestions for one text. It is read to its end, and scores the same whatever was read before it."""

from dataclasses import dataclass

import torch

from ml.corelation import explanation
from ml.corelation.model import CodingModel
from ml.corelation.network import Note, Scores
from ml.terminology.codes import Code
from ml.text.tokens import Span, stems, word_spans

RELATED_SHOWN = 3


@dataclass(frozen=True)
class Related:
    code: str
    title: str
    weight: float
    same_family: bool


@dataclass(frozen=True)
class Suggestion:
    system: str
    code: str
    title: str
    probability: float
    suggested: bool
    direct_probability: float
    gate: float
    evidence: list[Span]
    related: list[Related]


class Predictor:
    """Holds the encoded synonyms, so it must be made again after the model's weights change."""

    @torch.no_grad()
    def __init__(self, model: CodingModel) -> None:
        self.model = model
        model.network.eval()
        self._codes, self._majors = model.encode_labels(), model.encode_majors()

    def probabilities(self, text: str, top: int) -> dict[Code, float]:
        _, scores = self._read(text)
        return {self.model.labels[index].key: p for index, p in _best(scores, top)}

    @torch.no_grad()
    def suggest(self, text: str, top: int) -> list[Suggestion]:
        note, scores = self._read(text)
        words = word_spans(text)
        suggestions = []
        for index, probability in _best(scores, top):
            label = self.model.labels[index]
            code = self._codes.select(torch.tensor([index], device=self.model.device))
            parts = explanation.contributions(self.model.network, note, code)
            suggestions.append(
                Suggestion(
                    *label.key,
                    title=label.title,
                    probability=probability,
                    suggested=probability >= self.model.threshold,
                    direct_probability=float(scores.direct_N[index]),
                    gate=float(scores.gate_N[index]),
                    evidence=explanation.evidence(parts, words, text, set(stems(" ".join(label.descriptions)))),
                    related=self._related(index, scores),
                )
            )
        return suggestions

    @torch.no_grad()
    def _read(self, text: str) -> tuple[Note, Scores]:
        note = self.model.network.encode_note(self.model.vocabulary.encode(text))
        return note, self.model.network(note, self._codes, self._majors, self.model.edge_types)

    def _related(self, index: int, scores: Scores) -> list[Related]:
        """The major codes that it attended to most. A code outside the top K attended to none."""
        attention_A = scores.attention_KA[scores.graph_codes_K == index].flatten()
        top = attention_A.topk(min(RELATED_SHOWN, len(attention_A)))
        label, majors = self.model.labels[index], [self.model.majors[i] for i in top.indices.tolist()]
        return [
            Related(major.code, major.title, weight, major.system == label.system and major.code in label.lineage)
            for major, weight in zip(majors, top.values.tolist(), strict=True)
        ]


def _best(scores: Scores, top: int) -> list[tuple[int, float]]:
    best = scores.probability_N.topk(min(top, len(scores.probability_N)))
    return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))
