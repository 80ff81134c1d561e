import numpy as np
import pytest

from ml.evaluation import binary, multilabel
from ml.evaluation.intervals import wilson


def test_wilson_interval():
    assert wilson(19, 20) == pytest.approx((0.7639, 0.9911), abs=1e-4)


def test_drawn_negatives_are_weighted_back():
    figures = binary.figures(np.array([1, 0, 1, 0, 0, 0], bool), np.array([1, 1, 0, 0, 0, 0], bool), 10)
    assert figures == pytest.approx(
        {
            "found": 1,
            "recall": 0.5,
            "precision": 1 / 11,
            "specificity": 0.75,
            "accuracy": 31 / 42,
            "share_flagged": 11 / 42,
        }
    )


def test_the_threshold_reaches_the_target_recall_on_new_cases():
    rng = np.random.default_rng(0)
    reached = [1 - binary.threshold_for_recall(rng.random(120), 0.95) for _ in range(2000)]
    assert 0.949 <= np.mean(reached) <= 0.96


def test_with_few_cases_the_threshold_keeps_them_all():
    assert binary.threshold_for_recall(np.array([3.0, 1.0, 2.0]), 0.98) == 1.0


def test_a_code_that_the_model_cannot_give_is_a_miss():
    scores, truths = [{"a": 0.9, "b": 0.6, "c": 0.2}], [{"a", "c", "unseen"}]
    assert multilabel.figures(scores, truths, 0.5) == pytest.approx(
        {"micro_f1": 0.4, "micro_precision": 0.5, "micro_recall": 1 / 3, "map": (1 + 2 / 3) / 3}
    )


def test_the_best_threshold_falls_between_scores():
    assert multilabel.best_threshold([{"a": 0.9, "b": 0.7, "c": 0.3, "d": 0.1}], [{"a", "b"}]) == pytest.approx(0.5)
