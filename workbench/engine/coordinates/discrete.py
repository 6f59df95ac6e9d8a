"""Integers as step functions of a standard normal z, which is known as dequantisation.

Each value owns a *cell*: the interval of z whose normal probability is the value's own.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, log_ndtr, ndtri_exp

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.coordinates.quantiles import Ascending, scipy_family
from workbench.engine.kernels.logspace import log_standard_normal, log_sum

LARGEST = 2.0**50

_LOG_SMALLEST, _LOST_MASS = -750.0, 1e-3
# Far from the centre, values share their probability in blocks of this relative width.
_BLOCK_WIDTH = 1e-4
_FIRST_BLOCKS, _NOTABLE_EDGE = 64, np.log(1e-6)


class Discrete(Coordinates):
    """x = F⁻¹(Φ(z)) for a distribution on whole numbers.

    It is given as blocks of consecutive, equally likely values. A value's *rank* is the number
    of possible values below it.

    Attributes
    ----------
    count
        The number of possible values.
    is_uniform
        Whether they are equally likely.
    cuts
        The last values of the table, where the distribution itself goes further.
    """

    dimension = columns = 1
    has_cells = True
    cuts: tuple[float, ...] = ()

    def __init__(self, starts: Array, widths: Array, log_masses: Array) -> None:
        kept = log_masses > -np.inf
        self._starts, self._widths = starts[kept], widths[kept]
        self._log_masses = log_masses[kept] - log_sum(log_masses[kept])
        self._first_ranks = np.cumsum(self._widths) - self._widths
        self.count = int(self._widths.sum())
        self.is_uniform = bool(np.ptp(self._log_masses - np.log(self._widths)) < 1e-9)
        self.low, self.high = self._starts[0] - 0.5, self._starts[-1] + self._widths[-1] - 0.5
        # The mass on either side of each block, each summed from its own tail.
        self._below = np.logaddexp.accumulate(np.append(-np.inf, self._log_masses[:-1]))
        self._above = np.logaddexp.accumulate(np.append(-np.inf, self._log_masses[:0:-1]))[::-1]
        self._edges = _scores(self._below, np.logaddexp(self._above, self._log_masses))[1:]

    def to_user(self, z: Array) -> Array:
        blocks = np.searchsorted(self._edges, z, side="right")
        steps, widths = 0.0, self._widths[blocks]
        if (widths > 1).any():
            log_mass, beyond = self._log_masses[blocks], log_ndtr(-np.abs(z))
            outer = np.where(z < 0, self._below[blocks], self._above[blocks])
            share = np.exp(beyond - log_mass) - np.exp(outer - log_mass)
            steps = np.clip(np.floor(widths * np.where(z < 0, share, 1 - share)), 0, widths - 1)
        return np.where(np.isnan(z), np.nan, self._starts[blocks] + steps)

    def from_user(self, x: Array) -> Array:
        """The median of each value's cell."""
        return self.within_cells(x, np.full(x.shape, 0.5))

    def within_cells(self, x: Array, positions: Array) -> Array:
        blocks, possible = self._blocks_of(x)
        widths, log_mass = self._widths[blocks], self._log_masses[blocks]
        steps = np.where(possible, x - self._starts[blocks], np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            before, after = steps + positions, widths - steps - positions
            return _scores(
                np.logaddexp(self._below[blocks], log_mass + np.log(before / widths)),
                np.logaddexp(self._above[blocks], log_mass + np.log(after / widths)),
            )

    def log_jacobian(self, z: Array) -> Array:
        """Defined so that the prior's density in x is the value's probability."""
        return log_standard_normal(z) - self.log_probability(self.to_user(z))[:, 0]

    def log_probability(self, x: Array) -> Array:
        blocks, possible = self._blocks_of(x)
        return np.where(possible, (self._log_masses - np.log(self._widths))[blocks], -np.inf)

    def ranks(self, x: Array) -> Array:
        blocks = self._blocks_of(x)[0]
        return self._first_ranks[blocks] + x - self._starts[blocks]

    def values(self, ranks: Array) -> Array:
        """NaN for a rank that no value has."""
        blocks = np.searchsorted(self._first_ranks, ranks, side="right") - 1
        values = self._starts[blocks] + ranks - self._first_ranks[blocks]
        return np.where((ranks >= 0) & (ranks < self.count), values, np.nan)

    def out_of_reach(self, z: Array) -> Array:
        """For each row, whether it lies on one of the `cuts`."""
        return np.isin(self.to_user(z)[:, 0], self.cuts)

    def limits(self) -> Array:
        """Half a unit beyond the outermost values, so that those lie strictly inside."""
        return np.array([[self.low, self.high]])

    def _blocks_of(self, x: Array) -> tuple[Array, Array]:
        blocks = np.maximum(np.searchsorted(self._starts, x, side="right") - 1, 0)
        steps = x - self._starts[blocks]
        return blocks, (steps >= 0) & (steps < self._widths[blocks]) & (x == np.round(x))


class Tabulated(Discrete):
    """Whole numbers in ascending order, each with its probability."""

    def __init__(self, numbers: ArrayLike, probabilities: ArrayLike) -> None:
        self._numbers, self._probabilities = np.array([numbers, probabilities], float)
        with np.errstate(divide="ignore"):
            super().__init__(
                self._numbers, np.ones(len(self._numbers)), np.log(self._probabilities)
            )

    def arguments(self) -> dict[str, Any]:
        return {"numbers": self._numbers.tolist(), "probabilities": self._probabilities.tolist()}


class Integers(Discrete):
    """A discrete scipy.stats distribution, tabulated from its probabilities alone.

    SciPy's own quantiles lose an upper tail beyond 1e-16, and exhaust the memory in a heavy one.
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        low, high = map(float, distribution.support())
        with np.errstate(all="ignore"):
            near_low = high - low < 1 / _BLOCK_WIDTH or distribution.logpmf(low) > _NOTABLE_EDGE
            centre = low if near_low and np.isfinite(low) else float(distribution.median())
            if not (abs(centre) < LARGEST and centre == round(centre)):
                raise ValueError(f"its values must be whole numbers of at most {LARGEST:.0e}")
            lower = self._tabulate(centre - 1, max(low, -LARGEST), -1)[:, ::-1]
            upper = self._tabulate(centre, min(high, LARGEST), 1)
        starts, widths, log_masses = np.hstack([lower, upper])
        if not abs(total := np.exp(log_sum(log_masses)) - 1) < _LOST_MASS:
            raise ValueError(
                f"its probabilities up to {LARGEST:.0e} sum to {1 + total:.3g}: truncate it"
            )
        log_masses[log_masses < _LOG_SMALLEST] = -np.inf
        super().__init__(starts, widths, log_masses)
        self.cuts = tuple(
            value
            for value, end in ((self.low + 0.5, low), (self.high - 0.5, high))
            if value != end and self.log_probability(np.array(value)) < _LOG_SMALLEST / 2
        )
        self.low, self.high = low - 0.5, high + 0.5

    def arguments(self) -> dict[str, Any]:
        return {"distribution": scipy_family(self.distribution) or self.distribution}

    def _tabulate(self, first: float, last: float, sign: int) -> Array:
        """Rows of starts, widths and log masses, from `first` outwards until the mass ends."""
        parts, done, size = [np.empty((3, 0))], 0.0, _FIRST_BLOCKS
        length = sign * (last - first) + 1
        while done < length:
            width = max(np.floor(_BLOCK_WIDTH * done), 1)
            ends = np.unique(np.minimum(done + width * np.arange(size + 1), length))
            widths = np.diff(ends)
            starts = first + ends[:-1] if sign > 0 else first - ends[1:] + 1
            log_masses = self.distribution.logpmf(starts + widths // 2) + np.log(widths)
            parts.append(np.array([starts, widths, np.nan_to_num(log_masses, nan=-np.inf)]))
            if done > 1 / _BLOCK_WIDTH and not (log_masses > _LOG_SMALLEST).any():
                break
            done, size = ends[-1], min(2 * size, int(0.5 / _BLOCK_WIDTH))
        return np.hstack(parts)


class SortedDiscrete(Coordinates):
    """Independent draws from one discrete distribution, in ascending order. Ties can occur."""

    has_cells = True

    def __init__(self, single: Discrete, count: int) -> None:
        self.single, self._ascending = single, Ascending(count)
        self.dimension = self.columns = count

    def to_user(self, z: Array) -> Array:
        return self.single.to_user(self._ascending.to_user(z))

    def from_user(self, x: Array) -> Array:
        same = x[:, :, None] == x[:, None]
        return self.within_cells(x, np.tril(same).sum(2) / (same.sum(2) + 1))

    def within_cells(self, x: Array, positions: Array) -> Array:
        scores = np.sort(self.single.within_cells(x, positions))
        ordered = (np.diff(x) >= 0).all(1, keepdims=True) & np.isfinite(scores).all(1)[:, None]
        return np.where(ordered, self._ascending.from_user(scores), np.nan)

    def log_jacobian(self, z: Array) -> Array:
        x = self.to_user(z)
        repeats = np.maximum(np.tril(x[:, :, None] == x[:, None]).sum(2), 1)
        log_orders = gammaln(self.dimension + 1) - np.log(repeats).sum(1)
        return log_standard_normal(z) - log_orders - self.single.log_probability(x).sum(1)

    def out_of_reach(self, z: Array) -> Array:
        scores = self._ascending.to_user(z)
        return np.any([self.single.out_of_reach(column[:, None]) for column in scores.T], 0)

    def limits(self) -> Array:
        return np.tile(self.single.limits(), (self.columns, 1))

    def arguments(self) -> dict[str, Any]:
        return {"single": self.single, "count": self.dimension}


def _scores(log_below: Array, log_above: Array) -> Array:
    """The z with these masses on its two sides, from the smaller one."""
    scores = ndtri_exp(np.minimum(log_below, log_above))
    return np.where(log_below < log_above, scores, -scores)
