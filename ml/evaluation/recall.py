"""What a random sample of the unflagged patients proves about recall, and when a ranked review has run dry."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from ml.errors import InputError

ALPHA = Fraction(1, 20)
STOPPING_RECALL = Fraction(19, 20)


def most_missed(unflagged: int, sampled: int, cases: int, alpha: Fraction = ALPHA) -> int:
    """The largest number of cases among the unflagged with which finding so few would be no surprise."""
    if not 0 <= cases <= sampled <= unflagged:
        raise InputError("The cases are among the sampled patients, and those among the unflagged. Check the counts.")
    counts = range(cases, unflagged - (sampled - cases) + 1)
    return counts[bisect_left(counts, True, key=lambda missed: _is_rare(unflagged, missed, sampled, cases, alpha)) - 1]


def lower_bound(
    found: int, unflagged: int, sampled: int, cases: int, alpha: Fraction = ALPHA, known: int = 0
) -> Fraction:
    """Recall is at least this, with confidence 1 - alpha. `known` missed cases stand apart from the unflagged."""
    missed = known + most_missed(unflagged, sampled, cases, alpha)
    return Fraction(found, found + missed) if found else Fraction(0)


def sample_needed(
    found: int, unflagged: int, target: Fraction, cases: int = 0, alpha: Fraction = ALPHA, known: int = 0
) -> int | None:
    """The fewest patients to read to show the target, if so many turn out to be cases. None if no number would."""
    too_many = math.floor(found * (1 - target) / target) + 1 - known
    if not found or cases >= too_many or cases > unflagged:
        return None
    if too_many > unflagged:
        return cases
    sizes = range(cases, unflagged + 1)
    return sizes[bisect_left(sizes, True, key=lambda size: _is_rare(unflagged, too_many, size, cases, alpha))]


def stopping_p(decisions: Sequence[bool], total: int) -> float:
    """Callaghan and Müller-Hansen's test that 95% of the cases among `total` are yet to be found.

    It assumes that the unread are no richer in cases than the last ones read, so it is a hint and no proof.
    """
    if not any(decisions):
        return float(len(decisions) < total)
    found = sum(decisions)
    recent, recent_cases = np.arange(1, len(decisions) + 1), np.cumsum(list(reversed(decisions)))
    # The smallest p falls at the end of a run with no case. Leaving some of those out can only raise it.
    ends = np.flatnonzero(np.diff(recent_cases, append=found + 1))
    ends = ends[np.unique(np.geomspace(1, len(ends), 200).round().astype(int)) - 1]
    recent, recent_cases = recent[ends], recent_cases[ends]
    pool = total - len(decisions) + recent
    cases = math.floor(found / STOPPING_RECALL) + 1 - (found - recent_cases)
    # A pool too small to hold that many cases settles it.
    return 0.0 if (cases > pool).any() else float(_at_most(recent_cases, pool, cases, recent).min())


def _is_rare(unflagged: int, missed: int, sampled: int, cases: int, alpha: Fraction) -> bool:
    """Whether P(X <= cases) <= alpha. Where floating point could get it wrong, whole numbers decide."""
    if cases >= min(missed, sampled):
        return False
    chance = float(_at_most(cases, unflagged, missed, sampled))
    if abs(chance - alpha) > 1e-9:
        return chance <= alpha
    few, many = sorted((missed, sampled))
    ways = sum(math.comb(many, k) * math.comb(unflagged - many, few - k) for k in range(cases + 1))
    return Fraction(ways, math.comb(unflagged, few)) <= alpha


def _at_most(cases: ArrayLike, pool: ArrayLike, cases_in_pool: ArrayLike, sampled: ArrayLike) -> np.ndarray:
    # Slow to import, and every server and worker loads this module as it starts.
    from scipy.stats import hypergeom

    return hypergeom.cdf(cases, pool, cases_in_pool, sampled)
