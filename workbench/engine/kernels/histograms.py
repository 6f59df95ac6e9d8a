"""Weighted histograms of every pair of columns."""

import numpy as np
from numba import njit

from workbench._typing import Array

_BLOCK = 16_384  # rows, so that their weights stay in the cache from pair to pair


@njit(nogil=True, cache=True)
def pair_histograms(bins: Array, weights: Array, size: int) -> Array:
    """One (size, size) table for each pair of rows of `bins`, in the order of `np.tril_indices`.

    `bins` is (columns, points), and holds whole numbers below `size`.
    """
    columns, n = bins.shape
    tables = np.zeros((columns * (columns - 1) // 2, size * size))
    for start in range(0, n, _BLOCK):
        part, pair = weights[start : start + _BLOCK], 0
        for row in range(columns):
            first = bins[row, start : start + _BLOCK]
            for column in range(row):
                second, table = bins[column, start : start + _BLOCK], tables[pair]
                for i in range(len(part)):
                    table[np.uint64(first[i] * size + second[i])] += part[i]
                pair += 1
    return tables.reshape(len(tables), size, size)
