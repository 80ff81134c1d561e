"""Figures for a yes-or-no classifier."""

import math

import numpy as np


def threshold_for_recall(positive_scores: np.ndarray, recall: float) -> float:
    """The highest threshold that a new case is expected to reach with at least this chance.

    A new case falls below the k-th lowest of n known ones with chance k / (n + 1). Too few cases to reach the
    target give the lowest one's score.
    """
    k = math.floor(round((1 - recall) * (len(positive_scores) + 1), 9))
    return float(np.sort(positive_scores)[min(max(k, 1), len(positive_scores)) - 1])


def figures(flagged: np.ndarray, labels: np.ndarray, negative_weight: float = 1.0) -> dict[str, float | None]:
    """Each drawn negative stands for `negative_weight` notes, which restores the true prevalence."""
    found, positives = int((flagged & labels).sum()), int(labels.sum())
    false_alarms = int((flagged & ~labels).sum()) * negative_weight
    negatives = int((~labels).sum()) * negative_weight
    return {
        "found": found,
        "recall": found / positives,
        "precision": found / (found + false_alarms) if flagged.any() else None,
        "specificity": 1 - false_alarms / negatives,
        "accuracy": (found + negatives - false_alarms) / (positives + negatives),
        "share_flagged": (found + false_alarms) / (positives + negatives),
    }
