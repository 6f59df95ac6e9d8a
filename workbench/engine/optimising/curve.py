"""Interpolate a profile between its computed values, and find where it crosses a level."""

import numpy as np

from workbench._typing import Array


class Curve:
    """Δχ² against a parameter. Its signed square root, a line for a Gaussian, is interpolated."""

    def __init__(self, values: Array, delta_chi2: Array) -> None:
        from scipy.interpolate import PchipInterpolator

        self.values, self.delta_chi2 = values, delta_chi2
        self.finite = np.isfinite(delta_chi2)
        self.signs = np.where(np.arange(len(values)) < delta_chi2.argmin(), -1, 1)
        self.roots = self.signs * np.sqrt(np.maximum(delta_chi2, 0.0))
        self._spline = None
        if self.finite.sum() > 1:
            self._spline = PchipInterpolator(values[self.finite], self.roots[self.finite], 0, False)

    def __call__(self, values: Array) -> Array:
        """The interpolated Δχ², which is NaN beyond the ends and beside a value of zero density."""
        if self._spline is None:
            return np.full(np.shape(values), np.nan)
        gaps = (np.searchsorted(self.values, values) - 1).clip(0, len(self.values) - 2)
        known = (self.finite[gaps] & self.finite[gaps + 1]) | np.isin(
            values, self.values[self.finite]
        )
        return np.where(known, self._spline(values) ** 2, np.nan)

    def crossings(self, level: float) -> dict[int, float]:
        """The values at which Δχ² crosses `level`, keyed by the index of the preceding value.

        At a boundary of zero density, the crossing is the last value of positive density.
        """
        inside, found = self.delta_chi2 <= level, {}
        for gap in np.flatnonzero(inside[:-1] != inside[1:]):
            low, high = self.values[gap : gap + 2]
            if self._spline is not None and self.finite[gap : gap + 2].all():
                for _ in range(50):
                    middle = (low + high) / 2
                    as_low = (self._spline(middle) ** 2 <= level) == inside[gap]
                    low, high = (middle, high) if as_low else (low, middle)
            found[int(gap)] = float(low if inside[gap] else high)
        return found
