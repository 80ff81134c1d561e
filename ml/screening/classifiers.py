"""Every classifier is linear, so each is kept as weights and an intercept."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB


class Linear(NamedTuple):
    weights: np.ndarray
    intercept: float

    def score(self, vectors: sparse.csr_array) -> np.ndarray:
        """Above zero, the classifier calls the note a case."""
        return vectors @ self.weights + self.intercept


def naive_bayes(
    vectors: sparse.csr_array, labels: np.ndarray, smoothing: float = 0.1, weights: np.ndarray | None = None
) -> Linear:
    fitted = MultinomialNB(alpha=smoothing).fit(vectors, labels, weights)
    return Linear(np.diff(fitted.feature_log_prob_, axis=0)[0], float(np.diff(fitted.class_log_prior_)[0]))


def perceptron(vectors: sparse.csr_array, labels: np.ndarray) -> Linear:
    """Averaged over its updates, which steadies the scores that a threshold is chosen on."""
    fitted = SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1.0,
        max_iter=20,
        tol=None,
        average=True,
        random_state=0,
    ).fit(vectors, labels)
    return Linear(fitted.coef_[0], float(fitted.intercept_[0]))


def logistic(
    vectors: sparse.csr_array, labels: np.ndarray, freedom: float, weights: np.ndarray | None = None
) -> Linear:
    """The cases together weigh as much as the other notes."""
    fitted = LogisticRegression(C=freedom, class_weight="balanced", solver="liblinear", random_state=0)
    fitted.fit(vectors, labels, weights)
    return Linear(fitted.coef_[0], float(fitted.intercept_[0]))


def logistic_with_naive_bayes(vectors: sparse.csr_array, labels: np.ndarray, weights: np.ndarray) -> Linear:
    """Their mean, on the regression's scale. Naive Bayes trusts rare words more, which catches unusual cases."""
    first, second = logistic(vectors, labels, 1.0, weights), naive_bayes(vectors, labels, 0.03, weights)
    wanted, given = first.score(vectors), vectors @ second.weights
    stretch = wanted.std() / given.std() if given.std() > 1e-9 else 0.0
    intercept = first.intercept + wanted.mean() - stretch * given.mean()
    return Linear((first.weights + stretch * second.weights) / 2, float(intercept / 2))
