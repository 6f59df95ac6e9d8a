"""A mixture's density and responsibilities from (N, n) squared distances, to six digits."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH

_NEGLIGIBLE = -18.0
_LOWEST = -1e300
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))


@kernel(fastmath=SAFE_FASTMATH, inline="always")
def _relative(term: float, top: float) -> np.float32:
    """exp(term - top), or 0 if that is negligible. Unlike `np.exp` it compiles to vector code."""
    # Far out, rounding can put a term well above the top.
    x, power = np.float32(min(term - top, 0.0) / 32), np.float32(0)
    for coefficient in _TAYLOR:
        power = power * x + coefficient
    for _ in range(5):
        power *= power
    return power if x > _NEGLIGIBLE / 32 else np.float32(0)


@kernel(fastmath=SAFE_FASTMATH)
def _tops(distances: Array, heights: Array, precision: float) -> Array:
    top = np.full(distances.shape[1], _LOWEST)
    for k in range(len(distances)):
        height, row = heights[k], distances[k]
        for i in range(len(top)):
            term = height - precision / 2 * row[i]
            top[i] = term if term > top[i] else top[i]
    return top


@kernel(fastmath=SAFE_FASTMATH)
def log_mixture(distances: Array, heights: Array, precision: float) -> Array:
    """log Σ_k exp(heights_k - precision distances_ki / 2)."""
    top, totals = _tops(distances, heights, precision), np.zeros(distances.shape[1], np.float32)
    for k in range(len(distances)):
        height, row = heights[k], distances[k]
        for i in range(len(top)):
            totals[i] += _relative(height - precision / 2 * row[i], top[i])
    return top + np.log(np.maximum(totals, 1.0))


@kernel(fastmath=SAFE_FASTMATH)
def log_mixture_and_shares(distances: Array, heights: Array) -> tuple[Array, Array]:
    """`log_mixture` at precision 1, and each term's share of it as (N, n)."""
    top, totals = _tops(distances, heights, 1.0), np.zeros(distances.shape[1], np.float32)
    shares = np.empty(distances.shape, np.float32)
    for k in range(len(distances)):
        height, row, terms = heights[k], distances[k], shares[k]
        for i in range(len(top)):
            terms[i] = _relative(height - row[i] / 2, top[i])
        totals += terms
    totals = np.maximum(totals, np.float32(1))
    scales = np.float32(1) / totals
    for k in range(len(shares)):
        terms = shares[k]
        for i in range(len(top)):
            terms[i] *= scales[i]
    return top + np.log(totals), shares
