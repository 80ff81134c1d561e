"""Figures for code suggestion. A true code that the model cannot produce counts as a miss."""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import TypeVar

import numpy as np

C = TypeVar("C", bound=Hashable)


def best_threshold(scores: Sequence[Mapping[C, float]], truths: Sequence[Set[C]]) -> float:
    """The one threshold, for all codes, that gives the best micro F1."""
    pairs = [(p, code in truth) for s, truth in zip(scores, truths, strict=True) for code, p in s.items()]
    probability, correct = np.array(sorted(pairs, reverse=True)).T
    f1 = 2 * correct.cumsum() / (np.arange(1, len(pairs) + 1) + sum(map(len, truths)))
    # A cut cannot fall between equal probabilities.
    f1[:-1][probability[:-1] == probability[1:]] = -1
    last = int(f1.argmax())
    return float(probability[last : last + 2].mean())


def figures(scores: Sequence[Mapping[C, float]], truths: Sequence[Set[C]], threshold: float) -> dict[str, float]:
    suggested = [{code for code, p in s.items() if p >= threshold} for s in scores]
    hits = sum(len(codes & truth) for codes, truth in zip(suggested, truths, strict=True))
    made, wanted = sum(map(len, suggested)), sum(map(len, truths))
    return {
        "micro_f1": 2 * hits / (made + wanted),
        "micro_precision": hits / made if made else 0.0,
        "micro_recall": hits / wanted,
        "map": float(np.mean([_average_precision(s, t) for s, t in zip(scores, truths, strict=True)])),
    }


def _average_precision(scores: Mapping[C, float], truth: Set[C]) -> float:
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    ranks = [rank for rank, code in enumerate(ranked, 1) if code in truth]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(truth)
