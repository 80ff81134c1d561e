"""What CoRelation makes of one text. It is read to its end, and scores the same whatever was read before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from ml.corelation import explanation
from ml.corelation.labels import Label, edge_types
from ml.corelation.model import CodingModel
from ml.corelation.network import Codes, CoRelation, Note, Scores
from ml.suggestion.suggestions import Related, Relation
from ml.terminology.codes import Code
from ml.text.tokens import Span, stems, word_spans

RELATED_SHOWN = 3


@dataclass
class Opinion:
    """The network's scores for some codes in one text, from which it explains any of them."""

    text: str
    labels: Sequence[Label]
    _majors: Sequence[Label]
    _network: CoRelation
    _note: Note
    _codes: Codes
    _scores: Scores

    def probabilities(self, top: int | None = None) -> dict[Code, float]:
        """The likeliest first."""
        best = self._scores.probability_N.topk(min(top or len(self.labels), len(self.labels)))
        return {self.labels[i].key: p for i, p in zip(best.indices.tolist(), best.values.tolist(), strict=True)}

    def title(self, code: Code) -> str:
        return self.labels[self._places[code]].title

    @torch.no_grad()
    def evidence(self, code: Code) -> list[Span]:
        place = self._places[code]
        own = self._codes.select(torch.tensor([place], device=self._codes.rows_NM.device))
        parts = explanation.contributions(self._network, self._note, own)
        return explanation.evidence(
            parts, self._words, self.text, set(stems(" ".join(self.labels[place].descriptions)))
        )

    def relation(self, code: Code) -> Relation:
        """With the major codes that it attended to most. A code outside the graph attended to none."""
        place, scores = self._places[code], self._scores
        attention_A = scores.attention_KA[scores.graph_codes_K == place].flatten()
        top, label = attention_A.topk(min(RELATED_SHOWN, len(attention_A))), self.labels[place]
        related = [
            Related(major.code, major.title, weight, major.system == label.system and major.code in label.lineage)
            for major, weight in zip([self._majors[i] for i in top.indices.tolist()], top.values.tolist(), strict=True)
        ]
        final, direct, gate = (
            float(values[place]) for values in (scores.probability_N, scores.direct_N, scores.gate_N)
        )
        return Relation(final, direct, gate, related)

    @cached_property
    def _places(self) -> dict[Code, int]:
        return {label.key: place for place, label in enumerate(self.labels)}

    @cached_property
    def _words(self) -> list[Span]:
        return word_spans(self.text)


class Predictor:
    """Holds the encoded synonyms, so it must be made again after the model's weights change."""

    @torch.no_grad()
    def __init__(self, model: CodingModel) -> None:
        self.model = model
        model.network.eval()
        self._codes, self._majors = model.encode_labels(), model.encode_majors()

    @torch.no_grad()
    def read(self, text: str) -> Opinion:
        """On every code that it met in training, with the top K in the graph."""
        model = self.model
        note = model.network.encode_note(model.vocabulary.encode(text))
        scores = model.network(note, self._codes, self._majors, model.edge_types)
        return Opinion(text, model.labels, model.majors, model.network, note, self._codes, scores)

    @torch.no_grad()
    def read_with(self, text: str, proposed: Sequence[Label], own: int) -> Opinion:
        """On the proposed codes, which it need not have met, and the likeliest of its own. All go through the graph."""
        model = self.model
        note = model.network.encode_note(model.vocabulary.encode(text))
        likeliest = model.network.direct(note, self._codes).topk(min(own, len(model.labels))).indices.tolist()
        labels = list({label.key: label for label in [*proposed, *(model.labels[i] for i in likeliest)]}.values())
        codes, types = model.encode_other(labels), torch.from_numpy(edge_types(labels, model.majors)).to(model.device)
        scores = model.network(note, codes, self._majors, types, graph_codes=len(labels))
        return Opinion(text, labels, model.majors, model.network, note, codes, scores)
