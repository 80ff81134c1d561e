"""Whether one classifier beats another over repeated random splits."""

import math
import statistics
from collections.abc import Sequence

from scipy.stats import t as student


def paired_tests(differences: Sequence[float], test_share: float) -> dict[str, float | None]:
    """Two-sided p-values: the paired t-test, and Nadeau and Bengio's correction for splits that overlap.

    Where every split gives the same difference there is no spread to test against, and both are None.
    """
    count, mean, variance = len(differences), statistics.fmean(differences), statistics.variance(differences)

    def p_value(factor: float) -> float | None:
        return float(2 * student.sf(abs(mean) / math.sqrt(variance * factor), count - 1)) if variance > 1e-18 else None

    return {"p": p_value(1 / count), "corrected_p": p_value(1 / count + test_share / (1 - test_share))}
