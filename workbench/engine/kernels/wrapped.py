"""Offsets from Gaussians whose last coordinates are periodic.

Each such coordinate is taken on the turn that lies nearest to its conditional mean, given the
earlier coordinates. So one component can follow a thin ridge several times round a torus.
"""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH

_TILE = 128


@kernel(fastmath=SAFE_FASTMATH)
def wrapped_distances(columns: Array, means: Array, whiteners: Array, periods: Array) -> Array:
    """Squared Mahalanobis distances as (N, n), for points as (d, n). A period of 0 is none."""
    dimension, n = columns.shape
    distances = np.zeros((len(means), n))
    offsets, white = np.empty((dimension, _TILE)), np.empty(_TILE)
    for first in range(0, n, _TILE):
        size = min(_TILE, n - first)
        for component in range(len(means)):
            row = distances[component, first : first + size]
            for k in range(dimension):
                mean, column = means[component, k], columns[k, first : first + size]
                for i in range(size):
                    offsets[k, i] = column[i] - mean
                    white[i] = 0.0
                for j in range(k + 1):
                    entry = whiteners[component, k, j]
                    for i in range(size):
                        white[i] += entry * offsets[j, i]
                if periods[k] > 0:
                    period, turn = periods[k], periods[k] * whiteners[component, k, k]
                    for i in range(size):
                        turns = np.floor(white[i] / turn + 0.5)
                        white[i] -= turns * turn
                        offsets[k, i] -= turns * period
                for i in range(size):
                    row[i] += white[i] * white[i]
    return distances


@kernel(fastmath=SAFE_FASTMATH)
def unwrap(offsets: Array, whitener: Array, order: Array, periods: Array) -> None:
    """Move (n, d) offsets from one component onto its turns, in place.

    `whitener` and `periods` are for the coordinates in this `order`.
    """
    for k in range(len(order)):
        if periods[k] > 0:
            for i in range(len(offsets)):
                white = 0.0
                for j in range(k + 1):
                    white += whitener[k, j] * offsets[i, order[j]]
                turns = np.floor(white / (periods[k] * whitener[k, k]) + 0.5)
                offsets[i, order[k]] -= turns * periods[k]
