"""CoRelation (Luo et al., arXiv 2402.15700), numbered by the paper's equations.

Notes go through one at a time and synonyms in groups of one length, so nothing is ever padded.
Shapes: D words of the note, N codes, M synonyms of a code, S synonyms in all, K codes in the graph,
A major codes, W the model's width.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ml.corelation.graph import RelationGraph
from ml.corelation.settings import Settings

# Bounds the memory of attention over a long note.
_MAX_ATTENTION_CELLS = 2**24


class Note(NamedTuple):
    keys_DW: Tensor
    values_DW: Tensor


class Codes(NamedTuple):
    """Encoded synonyms. A code with fewer than M repeats its first, which no maximum notices."""

    synonyms_SW: Tensor
    rows_NM: Tensor

    def select(self, indices: Tensor) -> "Codes":
        used, rows_NM = self.rows_NM[indices].unique(return_inverse=True)
        return Codes(self.synonyms_SW.index_select(0, used), rows_NM)

    def pool(self, vectors_SW: Tensor) -> Tensor:
        gathered_NMW = vectors_SW.index_select(0, self.rows_NM.flatten()).unflatten(0, self.rows_NM.shape)
        return gathered_NMW.max(1).values


class Scores(NamedTuple):
    probability_N: Tensor
    direct_N: Tensor
    gate_N: Tensor
    graph_codes_K: Tensor
    relation_K: Tensor
    attention_KA: Tensor


class CoRelation(nn.Module):
    def __init__(self, settings: Settings, vocabulary_size: int, edge_types: int) -> None:
        super().__init__()
        width = settings.width
        self.graph_codes = settings.graph_codes
        self.words = nn.Embedding(vocabulary_size, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.query, self.key, self.value, self.alpha, self.beta = (_identity(width) for _ in range(5))
        self.graph = RelationGraph(width, settings.graph_heads, edge_types)
        self.gate = nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1))
        # Most codes are absent from a note.
        self.bias = nn.Parameter(torch.tensor(-6.0))
        self.scale = width**-0.5

    def encode(self, tokens: Tensor) -> Tensor:
        """(1). Adding the word's own vector lets a synonym find its words before any training."""
        vectors = self.dropout(self.words(tokens))
        return vectors + self.lstm(vectors)[0]

    def encode_note(self, tokens: Sequence[int]) -> Note:
        words_DW = self.encode(torch.tensor([tokens], device=self.bias.device))[0]
        return Note(self.key(words_DW), self.value(words_DW))

    def encode_codes(self, synonyms_of_codes: Sequence[Sequence[tuple[int, ...]]]) -> Codes:
        """(2), once for each distinct synonym."""
        by_length = defaultdict(list)
        for synonym in dict.fromkeys(s for synonyms in synonyms_of_codes for s in synonyms):
            by_length[len(synonym)].append(synonym)
        device = self.bias.device
        pooled = [self.encode(torch.tensor(group, device=device)).mean(1) for group in by_length.values()]
        row = {s: index for index, s in enumerate(s for group in by_length.values() for s in group)}
        most = max(map(len, synonyms_of_codes))
        rows = [[row[s] for s in own] + [row[own[0]]] * (most - len(own)) for own in synonyms_of_codes]
        return Codes(torch.cat(pooled), torch.tensor(rows, device=device))

    def attention(self, note: Note, synonyms_SW: Tensor) -> Tensor:
        return (self.query(synonyms_SW) * self.scale @ note.keys_DW.T).softmax(-1)

    def contexts(self, note: Note, codes: Codes) -> Tensor:
        """(3) and (4)."""
        chunks = codes.synonyms_SW.split(max(1, _MAX_ATTENTION_CELLS // len(note.keys_DW)))
        return codes.pool(torch.cat([self.attention(note, chunk) @ note.values_DW for chunk in chunks]))

    def direct(self, note: Note, codes: Codes) -> Tensor:
        """(5) and (6) alone, to rank codes for selective training."""
        return self._probability(self.alpha(codes.pool(codes.synonyms_SW)) * self.contexts(note, codes))

    def forward(
        self, note: Note, codes: Codes, majors: Codes, types_NA: Tensor, graph_codes: int | None = None
    ) -> Scores:
        pooled_NW, contexts_NW = codes.pool(codes.synonyms_SW), self.contexts(note, codes)
        activation_NW = self.alpha(pooled_NW) * contexts_NW  # (5)
        direct_N = self._probability(activation_NW)  # (6)

        top_K = direct_N.topk(min(graph_codes or self.graph_codes, len(direct_N))).indices
        related_KW, attention_KA = self.graph(
            contexts_NW[top_K], self.contexts(note, majors), types_NA[top_K].long()
        )  # (7)
        relation_K = self._probability(self.beta(pooled_NW[top_K]) * related_KW)  # (8), (9)

        gate_K = self.gate(activation_NW[top_K]).squeeze(-1).sigmoid()  # (10)
        mixed_K = (1 - gate_K) * direct_N[top_K] + gate_K * relation_K  # (11)
        gate_N = torch.zeros_like(direct_N).index_copy(0, top_K, gate_K)
        probability_N = direct_N.index_copy(0, top_K, mixed_K)
        return Scores(probability_N, direct_N, gate_N, top_K, relation_K, attention_KA)

    def _probability(self, activation_NW: Tensor) -> Tensor:
        return (activation_NW.sum(-1) * self.scale + self.bias).sigmoid()


def _identity(width: int) -> nn.Linear:
    layer = nn.Linear(width, width)
    nn.init.eye_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
