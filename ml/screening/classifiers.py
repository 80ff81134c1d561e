"""The paper's two classifiers. Both are linear, so each is kept as weights and an intercept."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB


class Linear(NamedTuple):
    weights: np.ndarray
    intercept: float

    def score(self, vectors: sparse.csr_array) -> np.ndarray:
        """Above zero, the classifier calls the note a case."""
        return vectors @ self.weights + self.intercept


def _naive_bayes(vectors: sparse.csr_array, labels: np.ndarray) -> Linear:
    fitted = MultinomialNB(alpha=0.1).fit(vectors, labels)
    return Linear(np.diff(fitted.feature_log_prob_, axis=0)[0], float(np.diff(fitted.class_log_prior_)[0]))


def _perceptron(vectors: sparse.csr_array, labels: np.ndarray) -> Linear:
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


CLASSIFIERS: dict[str, Callable[[sparse.csr_array, np.ndarray], Linear]] = {
    "naive_bayes": _naive_bayes,
    "perceptron": _perceptron,
}
