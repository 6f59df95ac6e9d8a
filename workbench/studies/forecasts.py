"""Summaries of what a posterior predicts, and how they fare against data that it has not seen."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array

_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
_SIMULATIONS = 6000


class Spread(NamedTuple):
    """The median, within the ends of the central 50% and then of the central 95%."""

    low: Array
    lower_quartile: Array
    median: Array
    upper_quartile: Array
    high: Array

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """Over the first axis, which runs through equally weighted draws."""
        return cls(*np.quantile(np.asarray(values, float), _LEVELS, axis=0))

    def covers(self, observed: ArrayLike) -> np.ndarray:
        """For each value, whether it lies in its central 95%."""
        values = np.asarray(observed, float)
        return (self.low <= values) & (values <= self.high)


def repeated(draws: Array) -> Array:
    """The first draws, equally often, in enough rows that noise leaves a band's edges smooth."""
    return np.tile(draws[:_SIMULATIONS], (-(-_SIMULATIONS // len(draws)), 1))


def finer(x: Array, parts: int) -> Array:
    """Rising `x` with each gap cut into equal parts, so that `finer(x, n)[::n]` is `x`."""
    return np.interp(np.arange((len(x) - 1) * parts + 1) / parts, np.arange(len(x)), x)


def misses(positions: Array, truth: Array) -> Array:
    """How far each of (..., places, 2) positions lies from its true place."""
    return np.linalg.norm(positions - truth, axis=-1)
