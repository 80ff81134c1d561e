"""Figures for a yes-or-no classifier."""

import numpy as np


def threshold_for_recall(positive_scores: np.ndarray, recall: float) -> float:
    """The threshold that a new case is expected to reach with this chance.

    A new case falls below the k-th lowest of n known ones with chance k / (n + 1), which is Weibull's quantile.
    Too few cases to reach the target give the lowest one's score.
    """
    return float(np.quantile(positive_scores, 1 - recall, method="weibull"))


def figures(flagged: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float | None]:
    """A weight is the number of notes that a sampled one stands for. The counts are never weighted."""
    each = np.ones(len(labels)) if weights is None else weights

    def share(part: np.ndarray, whole: np.ndarray) -> float | None:
        return float(each[part & whole].sum() / each[whole].sum()) if whole.any() else None

    everything = np.ones_like(labels)
    return {
        "found": int((flagged & labels).sum()),
        "missed": int((~flagged & labels).sum()),
        "false_alarms": int((flagged & ~labels).sum()),
        "recall": share(flagged, labels),
        "precision": share(labels, flagged),
        "specificity": share(~flagged, ~labels),
        "accuracy": share(flagged == labels, everything),
        "share_flagged": share(flagged, everything),
    }
