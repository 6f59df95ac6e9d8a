"""Watch the function's values for signs of trouble."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.variables import Variable, describe_point

_ENOUGH_TO_TELL = 100
_MANY_ZEROS = 0.05
_NEARLY_ZERO = 1e-20  # far below what rounding leaves of a difference of logarithms
_HIGHEST_STAND_IN = -1e9
_HIGHEST_FLOOR, _FLOOR_DEPTH, _FLOOR_REPEATS = -500.0, 300.0, 3
_LARGEST_FLOATS = float(np.finfo(np.float32).max), float(np.finfo(float).max)


def stands_for_zero(log_likelihood: Array) -> Array:
    """Which values are a constant such as -1e100, which other samplers want in place of -inf.

    Such constants are typed by hand, so they have at most three digits or are the lowest float. A
    computed value that is merely very low has all its digits, and still guides an optimiser.
    """
    found = np.zeros(len(log_likelihood), bool)
    rows = np.flatnonzero((log_likelihood <= _HIGHEST_STAND_IN) & np.isfinite(log_likelihood))
    sizes = -log_likelihood[rows]
    digits = sizes / 10 ** (np.floor(np.log10(sizes)) - 2)
    with np.errstate(over="ignore"):
        single = sizes.astype(np.float32) == sizes
    typed = np.abs(digits - digits.round()) <= np.where(single, 1e-7, 1e-15) * digits
    found[rows] = typed | np.isin(sizes, _LARGEST_FLOATS)
    return found


class Tally:
    """Counts NaNs and tolerated exceptions over one run, and turns them into warnings."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        discrete = [each.discrete for each in variables for _ in each.columns]
        self._visits = {column: Counter[float]() for column in np.flatnonzero(discrete).tolist()}
        self.seen = self._nans = self._failures = self._zeros = self._negatives = 0
        self._first_nan = self._first_failure = ""
        self._varied = False
        self._nan_points = [np.empty((0, len(discrete)))]
        self._lowest, self._highest, self._floor = np.inf, -np.inf, np.nan

    def check(self, points: Array, values: Values) -> Values:
        """Return the values with NaN, and any stand-in for zero density, as -inf."""
        numbers = values.log_likelihood
        for column, visits in self._visits.items():
            visits.update(points[:, column].tolist())
        nans = np.isnan(numbers)
        if nans.any() and not self._nans:
            self._first_nan = describe_point(self._variables, points[nans.argmax()])
        if nans.any():
            self._nan_points.append(points[nans])
        if values.failures and not self._failures:
            row = min(values.failures)
            where = describe_point(self._variables, points[row])
            self._first_failure = f"{values.failures[row]} at {where}"
        positive = numbers[numbers > 0]
        self._varied |= len(positive) > 1 and bool(np.ptp(positive))
        self.seen += len(numbers)
        self._nans += int(nans.sum())
        self._failures += len(values.failures)
        self._zeros += int((np.abs(numbers) < _NEARLY_ZERO).sum())
        self._negatives += int((numbers < 0).sum())
        zero = nans | stands_for_zero(numbers)
        self._look_for_a_floor(points[~zero], numbers[~zero])
        return Values(np.where(zero | (numbers == self._floor), -np.inf, numbers), values.extras)

    def nan_points(self) -> Array:
        return np.concatenate(self._nan_points)

    def nan_shares(self, column: int) -> dict[float, float]:
        """For each value that a discrete column has taken, the share of its calls that gave NaN."""
        nans = Counter(self.nan_points()[:, column].tolist())
        return {value: nans[value] / n for value, n in self._visits.get(column, {}).items()}

    def _look_for_a_floor(self, points: Array, numbers: Array) -> None:
        """Any constant is a stand-in if it is the lowest value by far, at unrelated points."""
        finite = numbers[numbers > -np.inf]
        self._lowest = finite.min(initial=self._lowest)
        self._highest = finite.max(initial=self._highest)
        if self._lowest < min(_HIGHEST_FLOOR, self._highest - _FLOOR_DEPTH):
            on_it, varying = points[numbers == self._lowest], (points != points[:1]).any(0)
            distinct = [len(np.unique(column)) for column in on_it.T[varying]]
            if min(distinct, default=0) >= _FLOOR_REPEATS:
                self._floor = self._lowest

    def notes(self) -> list[str]:
        """What the user should know, though the answer may well be right."""
        notes = []
        if self._nans:
            notes.append(
                f"The function returned NaN at {self._nans:,} of {self.seen:,} points, such as "
                f"{self._first_nan}. They count as zero density. If that is what you mean, return "
                "-inf there; if not, fix the function."
            )
        if self._failures:
            notes.append(
                f"The function raised an error at {self._failures:,} of {self.seen:,} points, "
                f"such as {self._first_failure}. They count as zero density: check that the "
                "posterior has no mass there."
            )
        return notes

    def faults(self) -> list[str]:
        """What makes the answer untrustworthy."""
        enough_zeros = self.seen >= _ENOUGH_TO_TELL and self._zeros >= _MANY_ZEROS * self.seen
        if self._negatives or not self._varied or not enough_zeros:
            return []
        return [
            f"The function was never negative, and below {_NEARLY_ZERO:g} at {self._zeros:,} of "
            f"{self.seen:,} points: it looks like a density, not a log density. Return its "
            "logarithm."
        ]
