"""A rising curve through given points, with its inverse and its slope in closed form."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array


class Spline:
    """The rational quadratic spline of Gregory and Delbourgo (1982), straight beyond its ends.

    Parameters
    ----------
    knots, values
        Both strictly rising.
    slopes
        The positive slope of the values at each knot.
    """

    def __init__(self, knots: ArrayLike, values: ArrayLike, slopes: ArrayLike) -> None:
        self.knots, self.values = np.array(knots, float), np.array(values, float)
        self.slopes = np.array(slopes, float)
        self._widths, self._rises = np.diff(self.knots), np.diff(self.values)
        if not all((part > 0).all() for part in (self._widths, self._rises, self.slopes)):
            raise ValueError("A spline's knots and values must rise, with positive slopes.")
        chords = self._rises / self._widths
        self._log_chords = np.log(chords)
        self._first, self._last = self.slopes[:-1] / chords, self.slopes[1:] / chords

    def at(self, x: Array) -> tuple[Array, Array]:
        """The values at x, and the log slope there."""
        spans, inside = _locate(self.knots, x)
        along = (inside - self.knots[spans]) / self._widths[spans]
        up, log_slopes = self._within(spans, along)
        beyond = (x - inside) * self.slopes[np.where(x < inside, 0, -1)]
        return self.values[spans] + self._rises[spans] * up + beyond, log_slopes

    def inverse(self, y: Array) -> tuple[Array, Array]:
        """Where the spline reaches y, and its log slope there."""
        spans, inside = _locate(self.values, y)
        up = (inside - self.values[spans]) / self._rises[spans]
        # The odds of the position in a span solve a quadratic, whose root here cannot cancel.
        lean = self._first[spans] * (1 - up) - self._last[spans] * up
        large = (np.abs(lean) + np.sqrt(lean**2 + 4 * up * (1 - up))) / 2
        along = np.where(lean > 0, up / (up + large), large / (large + 1 - up))
        beyond = (y - inside) / self.slopes[np.where(y < inside, 0, -1)]
        x = self.knots[spans] + self._widths[spans] * along + beyond
        return x, self._within(spans, along)[1]

    def arguments(self) -> dict[str, list[float]]:
        return {name: getattr(self, name).tolist() for name in ("knots", "values", "slopes")}

    def _within(self, spans: Array, along: Array) -> tuple[Array, Array]:
        first, last, left = self._first[spans], self._last[spans], 1 - along
        below, above = along * (along + first * left), left * (left + last * along)
        steepness = last * along**2 + 2 * along * left + first * left**2
        total = below + above
        return below / total, self._log_chords[spans] + np.log(steepness / total**2)


def through(splines: Mapping[int, Spline], points: Array) -> tuple[Array, Array | float]:
    """The points with each spline applied to its column, and the sum of the log slopes."""
    if not splines:
        return points, 0.0
    points, total = points.copy(), np.zeros(len(points))
    for column, spline in splines.items():
        points[:, column], log_slopes = spline.at(points[:, column])
        total += log_slopes
    return points, total


def described(splines: Mapping[int, Spline]) -> list[dict[str, Any]]:
    return [{"column": column, **spline.arguments()} for column, spline in splines.items()]


def _locate(edges: Array, x: Array) -> tuple[Array, Array]:
    """The span of each value, and the value held within the edges."""
    return np.searchsorted(edges[1:-1], x), np.clip(x, edges[0], edges[-1])
