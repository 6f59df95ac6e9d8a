"""The total variation distance from a reference sample, over a grid of bins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_count, check_fits_in_memory
from workbench._typing import Array, Seed
from workbench.mixture.mixture import as_rows
from workbench.mixture.placement import box

_NOISE_REPEATS = 20


class BinnedReference:
    """Trusted draws, counted in `bins` cells along each axis of `bounds` and one for all outside.

    It suits few dimensions, and cannot see an error finer than a cell.

    Examples
    --------
    >>> reference = BinnedReference([0.2, 0.7], [(0, 1)], bins=2)
    >>> reference.total_variation([0.1, 0.3])
    0.5
    """

    def __init__(self, draws: ArrayLike, bounds: Any, *, bins: int = 20) -> None:
        self._limits, self._bins = box(bounds), check_count("bins", bins)
        cells = float(self._bins) ** len(self._limits)
        check_fits_in_memory(
            f"A grid of {cells:.3g} bins", 32 * _NOISE_REPEATS * cells, "Use fewer bins or columns."
        )
        rows = as_rows("draws", draws)
        self._count, self._shares = len(rows), self._binned(rows)

    def total_variation(self, draws: ArrayLike) -> float:
        """The share of equal-weight `draws` that would have to change cell to match: 0 to 1."""
        return float(np.abs(self._binned(as_rows("draws", draws)) - self._shares).sum() / 2)

    def noise_floor(self, n: int, seed: Seed = 0) -> float:
        """The mean distance of n independent draws from the reference's own distribution.

        It is simulated, and includes the noise of the reference.
        """
        rng = np.random.default_rng(seed)
        sample, reference = (
            rng.multinomial(size, self._shares, _NOISE_REPEATS) / size
            for size in (check_count("n", n), self._count)
        )
        return float(np.abs(sample - reference).sum(1).mean() / 2)

    def _binned(self, rows: Array) -> Array:
        if rows.shape[1] != len(self._limits):
            raise ValueError(
                f"draws has {rows.shape[1]} columns, but bounds has {len(self._limits)} pairs."
            )
        inside = np.histogramdd(rows, self._bins, self._limits.tolist())[0].ravel()
        return np.append(inside, len(rows) - inside.sum()) / len(rows)
