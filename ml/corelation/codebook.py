"""A list of codes as tensors of word ids, which is all that the network knows of them.

Shapes: N codes, M synonyms of a code, S distinct synonyms, L words of a synonym, A major codes, B notes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

PADDING, UNKNOWN = 0, 1
# An edge's type is the distance between its ends, up to MAX_DISTANCE. Only a fixed graph lacks any edge.
SELF_LOOP, MAX_DISTANCE, NO_EDGE = 0, 10, 11

Tokens = Sequence[int] | np.ndarray


class Codebook(NamedTuple):
    """A synonym is held once, however many codes share it. A code with fewer than M repeats its first."""

    tokens_SL: Tensor
    rows_NM: Tensor
    numbers_N: Tensor  # among the codes met in training, from 1, or 0 for any other
    encounters_N: Tensor  # that had the code in training
    edges_NA: Tensor

    @classmethod
    def of(
        cls,
        synonyms: Sequence[Sequence[Tokens]],
        numbers: Sequence[int],
        encounters: Sequence[int],
        edges: np.ndarray,
        device: torch.device,
    ) -> "Codebook":
        found: dict[tuple[int, ...], int] = {}
        rows = [[found.setdefault(tuple(synonym), len(found)) for synonym in own] for own in synonyms]
        most = max(map(len, rows))
        return cls(
            padded(list(found), device),
            torch.tensor([own + own[:1] * (most - len(own)) for own in rows], device=device),
            torch.tensor(numbers, device=device),
            torch.tensor(encounters, device=device),
            torch.from_numpy(edges).to(device),
        )

    def select(self, indices: Tensor) -> "Codebook":
        used, rows_NM = self.rows_NM[indices].unique(return_inverse=True)
        return Codebook(self.tokens_SL[used], rows_NM, *(each[indices] for each in self[2:]))

    def every_code(self, notes: int) -> Tensor:
        return torch.arange(len(self.rows_NM), device=self.rows_NM.device).expand(notes, -1)


def padded(texts: Sequence[Tokens], device: torch.device) -> Tensor:
    tokens = np.full((len(texts), max(map(len, texts))), PADDING)
    for row, text in zip(tokens, texts, strict=True):
        row[: len(text)] = text
    return torch.from_numpy(tokens).to(device)


def distinct(numbers_BX: Tensor) -> tuple[Tensor, Tensor]:
    """`unique` for each row: its distinct numbers, padded with zeros, and where each number stands among them."""
    ordered_BX, order_BX = numbers_BX.sort()
    places_BX = (ordered_BX.diff(prepend=ordered_BX[:, :1]) != 0).cumsum(1)
    found = numbers_BX.new_zeros(len(numbers_BX), int(places_BX.max()) + 1).scatter(1, places_BX, ordered_BX)
    return found, torch.empty_like(places_BX).scatter(1, order_BX, places_BX)
