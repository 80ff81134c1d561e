"""From counted features to the rows of a matrix."""

from array import array
from collections import Counter
from collections.abc import Mapping
from itertools import repeat

import numpy as np
from scipy import sparse


class CountRows:
    """Counts, kept compactly as they are added. A feature with no column is dropped."""

    def __init__(self, columns: Mapping[str, int]) -> None:
        self._columns = columns
        self._places, self._counts, self._ends = array("i"), array("i"), array("i", [0])

    def add(self, counts: Counter[str], *, growing: bool = False) -> None:
        """With `growing`, the columns are a defaultdict that numbers each new feature."""
        columns = self._columns
        places = map(columns.__getitem__, counts) if growing else map(columns.get, counts, repeat(-1))
        self._places.fromlist(list(places))
        self._counts.fromlist(list(counts.values()))
        self._ends.append(len(self._places))

    def matrix(self) -> sparse.csr_array:
        # Dropped features gather in a first column, which is then cut off.
        cells = np.array(self._counts), np.array(self._places) + 1, np.array(self._ends)
        return sparse.csr_array(cells, shape=(len(self._ends) - 1, len(self._columns) + 1))[:, 1:]


def weighted(counts: sparse.csr_array, importance: np.ndarray) -> sparse.csr_array:
    """Damped counts, scaled to unit length so that a long note does not score high for its length."""
    values = (1 + np.log(counts.data)) * importance[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
