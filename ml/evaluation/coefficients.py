"""Agreement coefficients, each computed for many weightings of the notes at once, which the bootstrap needs.

`counts` is notes by categories: how many raters gave each note each category. `weights` is resamples by notes.
A coefficient that is undefined, because every rating is the same, comes out as NaN.
"""

import numpy as np


def observed(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of pairs of ratings of one note that agree, averaged over the notes."""
    raters = counts.sum(1)
    return weights @ ((counts * (counts - 1)).sum(1) / (raters * (raters - 1))) / weights.sum(1)


def fleiss_kappa(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _beyond_chance(1 - observed(counts, weights), 1 - (_shares(counts, weights) ** 2).sum(1))


def gwet_ac1(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Chance agreement is spread over the categories that the raters used, and at least two."""
    shares, categories = _shares(counts, weights), max(2, int(counts.any(0).sum()))
    return _beyond_chance(1 - observed(counts, weights), 1 - (shares * (1 - shares)).sum(1) / (categories - 1))


def alpha_nominal(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _alpha(counts, weights, 1 - np.eye(counts.shape[1]))


def alpha_ordinal(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Two categories are as far apart as their middle ranks among all the ratings."""
    totals = weights @ counts
    ranks = totals.cumsum(1) - totals / 2
    return _alpha(counts, weights, (ranks[:, :, None] - ranks[:, None, :]) ** 2)


def weighted_kappa(pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cohen's kappa with quadratic weights. Each row of `pairs` holds two raters' ratings of one note."""
    first, second = pairs.T

    def mean(values: np.ndarray) -> np.ndarray:
        return weights @ values / weights.sum(1)

    return _beyond_chance(mean((first - second) ** 2), mean(first**2 + second**2) - 2 * mean(first) * mean(second))


def _alpha(counts: np.ndarray, weights: np.ndarray, distances: np.ndarray) -> np.ndarray:
    # A rating paired with itself is at distance 0, so it need not be taken out of the coincidences.
    coincidences = np.einsum("bn,nc,nk->bck", weights / (counts.sum(1) - 1), counts, counts, optimize=True)
    totals = weights @ counts
    by_chance = totals[:, :, None] * totals[:, None, :] / (totals.sum(1) - 1)[:, None, None]
    return _beyond_chance((coincidences * distances).sum((1, 2)), (by_chance * distances).sum((1, 2)))


def _shares(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (counts / counts.sum(1, keepdims=True)) / weights.sum(1, keepdims=True)


def _beyond_chance(disagreement: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    return 1 - disagreement / np.where(by_chance > 1e-12, by_chance, np.nan)
