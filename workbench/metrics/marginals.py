"""Distances between distribution functions along lines: Kolmogorov-Smirnov and Wasserstein."""

from functools import cached_property

import numpy as np

from workbench._checks import check_count
from workbench._typing import Array
from workbench.metrics.samples import Sample, paired

DIRECTIONS = 16


def kolmogorov_smirnov(sample: Sample, reference: Sample) -> float:
    """The largest gap between two empirical distribution functions, from 0 to 1.

    In several dimensions it is the worst over the coordinates, so it cannot see an error in how
    they depend on each other.

    Examples
    --------
    >>> kolmogorov_smirnov([1, 2, 3, 4], [3, 4, 5, 6])
    0.5
    """
    from scipy import stats  # takes a second to import

    rows, trusted = paired(sample, reference)
    with np.errstate(divide="ignore", invalid="ignore"):  # in the p-value, which is not used
        return float(stats.ks_2samp(rows, trusted, method="asymp").statistic.max())


def wasserstein(sample: Sample, reference: Sample, *, directions: int = DIRECTIONS) -> float:
    """The 1-Wasserstein distance: how far mass must move on average, in the draws' own units.

    In several dimensions it is sliced: the mean distance between projections on fixed
    `directions`. That is at most the full distance, and the widest coordinates dominate it.

    Examples
    --------
    >>> wasserstein([0, 1], [3, 4])
    3.0
    """
    from scipy import stats

    rows, trusted = paired(sample, reference)
    lines = slicing_directions(rows.shape[1], directions)
    return float(np.mean([stats.wasserstein_distance(rows @ u, trusted @ u) for u in lines]))


def slicing_directions(dimension: int, count: int) -> Array:
    """Unit vectors as rows: evenly turned in a plane, and from fixed random bases beyond."""
    count = check_count("directions", count)
    if dimension == 1:
        return np.ones((1, 1))
    if dimension == 2:
        angles = np.pi * np.arange(count) / count
        return np.column_stack([np.cos(angles), np.sin(angles)])
    shape = (-(-count // dimension), dimension, min(count, dimension))
    bases = np.linalg.qr(np.random.default_rng(0).standard_normal(shape)).Q
    return np.concatenate(bases.mT)[:count]


class SortedLine:
    """A reference along one line, sorted once.

    It gives SciPy's answers at a cost that grows with the sample alone, where SciPy would sort the
    far larger reference again for each.
    """

    def __init__(self, values: Array) -> None:
        self._centre = values.mean()  # or a large offset would swamp the running sums
        self._values = np.sort(values) - self._centre

    def kolmogorov_smirnov(self, values: Array) -> float:
        values, levels = self._steps(values)
        below, up_to = (
            self._values.searchsorted(values, side) / len(self._values)
            for side in ("left", "right")
        )
        return float(max((levels[1:] - up_to).max(), (below - levels[:-1]).max()))

    def wasserstein(self, values: Array) -> float:
        """The area between the quantile functions, each step split where the two cross."""
        values, levels = self._steps(values)
        low, high = levels[:-1], levels[1:]
        crossing = np.clip(self._values.searchsorted(values) / len(self._values), low, high)
        at_levels = self._integral(levels)
        under_reference = at_levels[:-1] + at_levels[1:] - 2 * self._integral(crossing)
        return max(float(under_reference.sum() + values @ (2 * crossing - low - high)), 0.0)

    def _steps(self, values: Array) -> tuple[Array, Array]:
        return np.sort(values) - self._centre, np.arange(len(values) + 1) / len(values)

    def _integral(self, levels: Array) -> Array:
        """The integral of the quantile function from 0 to each level."""
        count = len(self._values)
        last = np.minimum((levels * count).astype(int), count - 1)
        return (self._sums[last] - (last + 1 - levels * count) * self._values[last]) / count

    @cached_property
    def _sums(self) -> Array:
        return np.cumsum(self._values)
