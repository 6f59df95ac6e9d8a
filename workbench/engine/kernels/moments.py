"""The two halves of an EM step, and a Cholesky factor that survives extreme conditioning."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH

_BLAS_FROM_DIMENSION = 16
_NEGLIGIBLE_SHARE = 1e-10


def responsibilities(log_joint: Array) -> tuple[Array, Array]:
    """From (n, N) values of log w_k + log N_k(x_i): each row normalised, and its log sum."""
    top = log_joint.max(1, keepdims=True)
    # Clamping keeps exp out of the slow subnormal range.
    shares = np.exp(np.maximum(log_joint - top, -300.0))
    totals = shares.sum(1, keepdims=True)
    shares /= totals
    return shares, (top + np.log(totals))[:, 0]


def scatter_matrices(points: Array, masses: Array, centres: Array) -> Array:
    """Σ_i m_ik (x_i - c_k)(x_i - c_k)ᵀ for (n, N) non-negative `masses`; shape (N, d, d)."""
    by_component = np.ascontiguousarray(masses.T)
    floors = _NEGLIGIBLE_SHARE * by_component.max(1)
    if points.shape[1] < _BLAS_FROM_DIMENSION:
        return _scatter_loops(np.ascontiguousarray(points), by_component, centres, floors)
    scatters = np.empty((len(centres), points.shape[1], points.shape[1]))
    for k, mass in enumerate(by_component):
        rows = mass > floors[k]
        scaled = (points[rows] - centres[k]) * np.sqrt(mass[rows, None])
        scatters[k] = scaled.T @ scaled
    return scatters


@kernel(fastmath=SAFE_FASTMATH)
def _scatter_loops(points: Array, masses: Array, centres: Array, floors: Array) -> Array:
    n, dimension = points.shape
    scatters = np.empty((len(centres), dimension, dimension))
    scaled = np.empty((dimension, n))
    for k in range(len(centres)):
        count = 0
        for i in range(n):
            if masses[k, i] > floors[k]:
                root = np.sqrt(masses[k, i])
                for a in range(dimension):
                    scaled[a, count] = root * (points[i, a] - centres[k, a])
                count += 1
        for a in range(dimension):
            for b in range(a + 1):
                total = 0.0
                for i in range(count):
                    total += scaled[a, i] * scaled[b, i]
                scatters[k, a, b] = scatters[k, b, a] = total
    return scatters


def triangular_root(factors: Array) -> Array:
    """The Cholesky factor of F Fᵀ for (..., d, r ≥ d) `factors`, without squaring the condition."""
    upper = np.linalg.qr(np.swapaxes(factors, -1, -2), mode="r")
    signs = np.where(np.diagonal(upper, axis1=-2, axis2=-1) < 0, -1.0, 1.0)
    lower = np.ascontiguousarray(np.swapaxes(upper * signs[..., None], -1, -2))
    # Rounding can leave a zero on the diagonal, which no inverse survives.
    index = np.arange(lower.shape[-1])
    least = 1e-17 * np.abs(lower).max(-1) + 1e-150
    lower[..., index, index] = np.maximum(lower[..., index, index], least)
    return lower


@kernel()
def invert_triangular(lowers: Array) -> Array:
    """Inverses of (N, d, d) lower-triangular matrices, by forward substitution."""
    inverses = np.zeros_like(lowers)
    for n in range(len(lowers)):
        for i in range(lowers.shape[1]):
            inverses[n, i, i] = 1.0
            for k in range(i):
                for j in range(k + 1):
                    inverses[n, i, j] -= lowers[n, i, k] * inverses[n, k, j]
            for j in range(i + 1):
                inverses[n, i, j] /= lowers[n, i, i]
    return inverses


@kernel(fastmath=SAFE_FASTMATH)
def weighted_squares(rows: Array, weights: Array) -> Array:
    """`rows**2 @ weights`, without the table of squares."""
    totals = np.empty(len(rows))
    for k in range(len(rows)):
        total = 0.0
        for i in range(len(weights)):
            total += rows[k, i] * rows[k, i] * weights[i]
        totals[k] = total
    return totals
