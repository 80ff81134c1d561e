"""How well raters agree: every figure with its interval, or with the reason that there is none."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ml.evaluation import coefficients
from ml.evaluation.intervals import wilson
from ml.evaluation.scale import NEGATIVE, NEITHER, POSITIVE, SCALE, collapse, complete_label, partial_label

RESAMPLES = 2000
MIN_NOTES_FOR_INTERVAL = 10
NO_OVERLAP = "no overlap: no note has two ratings"
NONE_FULLY_RATED = "no note has all of its ratings"
ONE_LABEL = "undefined: every rating is the same, so chance alone would agree"

Ratings = Mapping[str, int]  # of one note, by rater
Figure = dict[str, Any]


def report(notes: Sequence[Ratings], raters_per_note: int) -> dict[str, Any]:
    """Plain data, ready for JSON. Alpha uses every note that has two ratings, and the rest the fully rated ones."""
    values = [list(ratings.values()) for ratings in notes]
    paired = [note for note in values if len(note) >= 2]
    full = [note for note in values if len(note) >= raters_per_note]
    full_paired = [note for note in full if len(note) >= 2]
    why_none = NONE_FULLY_RATED if paired else NO_OVERLAP

    def on_scale(categories: Sequence[Any], category_of: Callable[[int], Any]) -> dict[str, Figure]:
        def counts(chosen: list[list[int]]) -> np.ndarray:
            return np.array([[list(map(category_of, note)).count(c) for c in categories] for note in chosen])

        of_full, of_paired = counts(full_paired), counts(paired)
        return {
            "unanimous": _proportion(sum(row.max() == row.sum() for row in of_full), len(of_full), why_none),
            "agreement": _estimate(coefficients.observed, of_full, why_none),
            "fleiss_kappa": _estimate(coefficients.fleiss_kappa, of_full, why_none),
            "gwet_ac1": _estimate(coefficients.gwet_ac1, of_full, why_none),
            "alpha_nominal": _estimate(coefficients.alpha_nominal, of_paired, NO_OVERLAP),
            "alpha_ordinal": _estimate(coefficients.alpha_ordinal, of_paired, NO_OVERLAP),
        }

    raters = sorted({rater for ratings in notes for rater in ratings})
    return {
        "notes": len(notes),
        "fully_rated": len(full),
        "raters_per_note": raters_per_note,
        "complete": _sides(list(map(complete_label, full))),
        "partial": _sides(list(map(partial_label, full))),
        "five_point": on_scale(list(SCALE), int),
        "collapsed": on_scale([POSITIVE, NEITHER, NEGATIVE], collapse),
        "scale_use": {rater: [sum(n.get(rater) == value for n in notes) for value in SCALE] for rater in raters},
        "pairs": [_pair(notes, *two) for two in combinations(raters, 2)],
    }


def infer_raters_per_note(notes: Sequence[Ratings]) -> int:
    """The most that any note has. Raters who share no note have still not agreed on one."""
    return max(*map(len, notes), min(2, len({rater for ratings in notes for rater in ratings})))


def doubt_about(notes: Sequence[Ratings], raters_per_note: int) -> str:
    """A warning if an inferred number leaves most notes out, as one stray extra rating would."""
    full = sum(len(ratings) >= raters_per_note for ratings in notes)
    if not 0 < full < len(notes) / 2:
        return ""
    return f"Only {full:,} of the {len(notes):,} notes have {raters_per_note} ratings, and the rest would be in no set."


def _sides(labels: list[str | None]) -> dict[str, int]:
    return {side: labels.count(side) for side in (POSITIVE, NEGATIVE)}


def _pair(notes: Sequence[Ratings], first: str, second: str) -> dict[str, Any]:
    pairs = [(ratings[first], ratings[second]) for ratings in notes if first in ratings and second in ratings]
    cells = Counter(pairs)
    return {
        "raters": [first, second],
        "weighted_kappa": _estimate(coefficients.weighted_kappa, np.array(pairs), NO_OVERLAP),
        "confusion": [[cells[row, column] for column in SCALE] for row in SCALE],
    }


def _proportion(count: int, total: int, why_none: str) -> Figure:
    if not total:
        return _figure(0, reason=why_none)
    return _figure(total, int(count) / total, list(wilson(int(count), total))) | {"count": int(count)}


def _estimate(coefficient: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray, why_none: str) -> Figure:
    """With a 95% percentile bootstrap interval over the notes. Notes that were rated alike share one row."""
    if not len(rows):
        return _figure(0, reason=why_none)
    distinct, frequency = np.unique(rows, axis=0, return_counts=True)
    value = float(coefficient(distinct, frequency[None, :])[0])
    if np.isnan(value):
        return _figure(len(rows), reason=ONE_LABEL)
    weights = np.random.default_rng(0).multinomial(len(rows), frequency / len(rows), RESAMPLES)
    low, high = np.nanpercentile(coefficient(distinct, weights), [2.5, 97.5]).tolist()
    # Resamples that cannot differ would claim a certainty that the notes do not give.
    usable = len(rows) >= MIN_NOTES_FOR_INTERVAL and high - low > 1e-9
    return _figure(len(rows), value, [low, high] if usable else None)


def _figure(notes: int, value: float | None = None, interval: list[float] | None = None, reason: str = "") -> Figure:
    return {"value": value, "interval": interval, "notes": notes, "reason": reason or None}
