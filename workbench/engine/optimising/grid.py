"""Choose the values at which a profile is computed."""

from collections.abc import Iterator

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.curve import Curve
from workbench.engine.optimising.space import Space

LEVELS = (1.0, 4.0)

_EVERY_VALUE, _STEP, _WIDEST_STEP, _GROWTH = 64, 0.6, 0.9, 3.0
_BEND, _CROSSING, _FINEST = 0.01, 0.002, 1e-4
# In widths of the prior: a profile that has not fallen by here is taken never to fall.
_HORIZON = 1e6


class ProfileGrid:
    """Values of one column, out to where Δχ² passes `depth`, and closer where the curve bends.

    An angle's values span one turn, centred on the best.

    Attributes
    ----------
    low, high
        The least and the greatest value that it may take.
    """

    def __init__(self, space: Space, column: int, best: float, depth: float) -> None:
        self._table, self._depth = space.tables.get(column), depth
        self._width = space.widths[column]
        low, high = space.limits(column)
        horizon = _HORIZON * self._width + 2 * abs(best - space.centre[column])
        self.low = low if np.isfinite(low) and self._table is None else max(low, best - horizon)
        self.high = high if np.isfinite(high) and self._table is None else min(high, best + horizon)
        self.period = 0.0
        if space.prior.periodic[column]:
            self.period = space.prior.high[column] - space.prior.low[column]
            self.low, self.high = best - self.period / 2, best + self.period / 2
        self._complete = self._table is not None and (
            self._table.count <= _EVERY_VALUE or column in space.categories
        )

    def placed(self, values: Array) -> Array:
        """The nearest values that the grid may take."""
        if self.period:
            outside = (values < self.low) | (values > self.high)
            return np.where(outside, self.low + (values - self.low) % self.period, values)
        values = values.clip(self.low, self.high)
        if self._table is None:
            return values
        return self._table.values(self._table.ranks(values.round()).clip(0, self._table.count - 1))

    def around(self, value: float, deviation: float) -> Array:
        """The first values near a peak."""
        if self._table is not None and self._complete:
            return self._table.values(np.arange(self._table.count))
        if not 1e-12 * abs(value) < deviation < 100 * self._width:
            deviation = self._width
        steps = np.arange(1, 4) * _STEP * max(deviation, 0 if self._table is None else 1 / _STEP)
        return self.placed((value + np.append(-steps, steps)).clip(self.low, self.high))

    def refined(self, curve: Curve, noise: float) -> Array:
        """The further values that are needed to resolve the curve."""
        x, delta = curve.values, curve.delta_chi2
        if self._complete or len(x) < 2:
            return np.empty(0)
        ends = [
            self._outwards(x, curve.roots, side) for side in (0, -1) if delta[side] < self._depth
        ]
        gaps = self._divisible(curve)
        wanted = self._new([*ends, *self._within(curve, gaps, noise)], x)
        return wanted if len(wanted) else self._new(self._at_levels(curve, gaps, noise), x)

    def _new(self, values: list[float], known: Array) -> Array:
        return np.setdiff1d(self.placed(np.clip(values, self.low, self.high)), known)

    def _divisible(self, curve: Curve) -> Array:
        """The gaps with an end below `depth`, unless they are already too narrow to subdivide."""
        x, delta, widths = curve.values, curve.delta_chi2, np.diff(curve.values)
        inside = np.minimum(delta[:-1], delta[1:]) < self._depth
        known = np.maximum(delta[:-1], delta[1:]) < self._depth
        total = min(widths[known].sum() or widths[inside].sum(), self._width)
        # Beside a long plateau, scale the resolution to the distance to the nearest dip or limit.
        dips = np.pad(np.minimum(delta[:-2], delta[2:]) > delta[1:-1] + _BEND, 1)
        middles, walled = x[:-1] + widths / 2, ~np.isfinite(delta[:-1] + delta[1:])
        to_dip = np.abs(middles[:, None] - [x[delta.argmin()], *x[dips]]).min(1)
        to_limit = np.minimum(middles - self.low, self.high - middles)
        local = np.minimum(np.where(walled, np.inf, to_dip), to_limit).clip(1e-7 * total, total)
        return np.flatnonzero(
            inside & (widths > np.maximum(_FINEST * local, 1e-13 * np.abs(x[1:])))
        )

    def _within(self, curve: Curve, gaps: Array, noise: float) -> Iterator[float]:
        x, delta, roots = curve.values, curve.delta_chi2, curve.roots
        widths, rises = np.diff(x), np.abs(np.diff(roots))
        bends = np.abs(np.diff(np.diff(roots) / widths)) / (widths[:-1] + widths[1:])
        bends = np.pad(np.where(np.isfinite(bends), bends, 0.0), 1)
        sizes = np.maximum(np.abs(roots[:-1]), np.abs(roots[1:])).clip(max=1)
        errors = np.maximum(bends[:-1], bends[1:]) * widths**2 / 4 * sizes
        coarse = ~(rises < _WIDEST_STEP) | (
            (errors > _BEND + 10 * noise) & (np.abs(np.diff(delta)) > 1e-5)
        )
        if self._table is not None:
            coarse |= np.ptp(self._table.ranks(x[delta < self._depth])) <= _EVERY_VALUE
        before, after = np.append(np.inf, widths[:-1]), np.append(widths[1:], np.inf)
        for gap in gaps:
            from_left = delta[gap] <= delta[gap + 1]
            step = _GROWTH * (before if from_left else after)[gap]
            # Between distant peaks, step on from the end of lower Δχ² instead of bisecting.
            if max(delta[gap : gap + 2]) > self._depth and widths[gap] > 3 * step:
                yield x[gap] + step if from_left else x[gap + 1] - step
            elif coarse[gap]:
                yield x[gap] + widths[gap] / 2

    def _at_levels(self, curve: Curve, gaps: Array, noise: float) -> list[float]:
        """The crossings of `LEVELS`, so that those ends are computed and not interpolated."""
        wanted = []
        for level in LEVELS:
            for gap, crossing in curve.crossings(level).items():
                miss = np.abs(curve.delta_chi2[gap : gap + 2] - level).min()
                if self._table is not None:
                    wanted += [np.floor(crossing), np.floor(crossing) + 1]
                elif gap in gaps and miss > _CROSSING + 10 * noise:
                    wanted.append(crossing)
        return wanted

    def _outwards(self, x: Array, roots: Array, side: int) -> float:
        inner = 1 if side == 0 else -2
        rise = abs(roots[side]) - abs(roots[inner])
        factor = _STEP / rise if rise > _STEP / _GROWTH else _GROWTH
        if self._table is not None:
            factor = max(factor, 1.0)
        return float(x[side] + factor * (x[side] - x[inner]))
