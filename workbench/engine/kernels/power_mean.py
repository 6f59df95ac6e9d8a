"""The power mean of density ratios that are held as logarithms."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel

# Below this order, dividing by it would magnify the rounding of exp and log.
_SMALL_ORDER = 0.01


@kernel()
def _exponents(gaps: Array, alive: Array, order: float) -> tuple[Array, Array, Array]:
    """Each row's least live gap and live count, and a (least - gap), which is -inf where dead."""
    least, counts, exponents = np.zeros(len(gaps)), np.zeros(len(gaps)), np.empty_like(gaps)
    for i in range(len(gaps)):
        low, count = np.inf, 0
        for j in range(gaps.shape[1]):
            low = min(low, gaps[i, j] if alive[i, j] else np.inf)
            count += alive[i, j]
        least[i], counts[i] = low if count else 0.0, count
        for j in range(gaps.shape[1]):
            exponents[i, j] = order * (low - gaps[i, j]) if alive[i, j] else -np.inf
    return least, counts, exponents


def soft_minimum(gaps: Array, alive: Array, order: float) -> Array:
    """-(1/a) log mean exp(-a gap) over the live entries of each row, and 0 for a row with none."""
    least, counts, exponents = _exponents(gaps, alive, order)
    sizes, ones = np.maximum(counts, 1), np.ones(gaps.shape[1])
    if order < _SMALL_ORDER:
        return least - np.log1p((np.expm1(exponents) * alive) @ ones / sizes) / order
    sums = np.exp(exponents, out=exponents) @ ones + (counts == 0)
    return least - np.log(sums / sizes) / order
