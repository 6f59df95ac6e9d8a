"""Squared Mahalanobis distances from n points to N components, as an (n, N) array."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH, slices

_TILE, _CACHED_ENTRIES = 128, 50_000
_BLAS_FROM_DIMENSION = 24
# Expanding the square loses this many digits when a mean lies far from the others.
_MAX_CANCELLATION = 1e7


def diagonal_distances(points: Array, means: Array, inverse_sds: Array) -> Array:
    """Σ_k ((x_k - μ_k) / σ_k)². `inverse_sds` is (N, d), or (N, 1) if isotropic."""
    if points.shape[1] >= _BLAS_FROM_DIMENSION:
        centre = means.mean(0)
        offsets, precisions = means - centre, inverse_sds**2
        constants = np.einsum("nd,nd->n", offsets * precisions, offsets)
        if constants.max() < _MAX_CANCELLATION:
            centred = points - centre
            squares = centred**2
            if precisions.shape[1] == 1:
                squares = squares.sum(1, keepdims=True)
            distances = squares @ precisions.T - 2 * centred @ (offsets * precisions).T
            return np.maximum(distances + constants, 0.0)
    return _diagonal_loops(np.ascontiguousarray(points.T), means, inverse_sds).T


def full_distances(points: Array, means: Array, whiteners: Array) -> Array:
    """|W (x - μ)|², for lower-triangular `whiteners` W of shape (N, d, d), with WᵀW = Σ⁻¹."""
    if points.shape[1] < _BLAS_FROM_DIMENSION:
        return _full_loops(np.ascontiguousarray(points.T), means, whiteners).T
    distances = np.empty((len(means), len(points)))
    # Those at the origin with no correlations need only the points' squares, which they share.
    simple = ~(means.any(1) | np.tril(whiteners, -1).any((1, 2)))
    precisions = np.diagonal(whiteners[simple], axis1=1, axis2=2) ** 2
    for rows in slices(len(points), _CACHED_ENTRIES // points.shape[1]):
        if simple.any():
            distances[simple, rows] = precisions @ (points[rows] ** 2).T
        for k in np.flatnonzero(~simple):
            white = (points[rows] - means[k]) @ whiteners[k].T
            np.einsum("nd,nd->n", white, white, out=distances[k, rows])
    return distances.T


@kernel(fastmath=SAFE_FASTMATH)
def _diagonal_loops(columns: Array, means: Array, inverse_sds: Array) -> Array:
    dimension, n = columns.shape
    distances = np.zeros((len(means), n))
    for component in range(len(means)):
        row = distances[component]
        for k in range(dimension):
            mean, column = means[component, k], columns[k]
            inverse_sd = inverse_sds[component, min(k, inverse_sds.shape[1] - 1)]
            for i in range(n):
                row[i] += ((column[i] - mean) * inverse_sd) ** 2
    return distances


@kernel(fastmath=SAFE_FASTMATH)
def _full_loops(columns: Array, means: Array, whiteners: Array) -> Array:
    """Points run along the innermost loop, in tiles that stay in cache, so that it vectorises."""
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
                for i in range(size):
                    row[i] += white[i] * white[i]
    return distances
