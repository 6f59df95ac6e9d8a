"""Maps from the real line to a bounded parameter. No z lands on an edge."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.kernels.logspace import log_standard_normal

_SMALLEST_GAP = 1e-300


def strictly_inside(x: Array, low: float, high: float) -> Array:
    """Move values that rounded onto a finite edge just inside it, so that their mass is kept."""
    if math.isfinite(low):
        x = np.maximum(x, max(math.nextafter(low, high), low + _SMALLEST_GAP))
    if math.isfinite(high):
        x = np.minimum(x, min(math.nextafter(high, low), high - _SMALLEST_GAP))
    return x


class Bounded(Coordinates):
    """A map for one parameter that lies between `low` and `high`."""

    dimension = columns = 1
    low: float
    high: float

    def limits(self) -> Array:
        return np.array([[self.low, self.high]])


class Interval(Bounded):
    """x = low + (high - low) Φ(z), so that a standard normal z gives a uniform x."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)

    def to_user(self, z: Array) -> Array:
        gap = (self.high - self.low) * ndtr(-np.abs(z))
        x = np.where(z < 0, self.low + gap, self.high - gap)
        return strictly_inside(x, self.low, self.high)

    def from_user(self, x: Array) -> Array:
        below, above = x - self.low, self.high - x
        tail = ndtri(np.minimum(below, above) / (self.high - self.low))
        return np.where(below < above, tail, -tail)

    def log_jacobian(self, z: Array) -> Array:
        return log_standard_normal(z) + np.log(self.high - self.low)

    def arguments(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}


class Logit(Interval):
    """x = low + (high - low) / (1 + exp(-z)), the usual choice for Markov chains."""

    def to_user(self, z: Array) -> Array:
        gap = (self.high - self.low) * expit(-np.abs(z))
        x = np.where(z < 0, self.low + gap, self.high - gap)
        return strictly_inside(x, self.low, self.high)

    def from_user(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(x - self.low) - np.log(self.high - x)

    def log_jacobian(self, z: Array) -> Array:
        return (log_expit(z) + log_expit(-z))[:, 0] + np.log(self.high - self.low)


class HalfLine(Bounded):
    """x = edge + direction exp(z), with direction +1 or -1."""

    def __init__(self, edge: float, direction: float) -> None:
        self.edge, self.direction = float(edge), float(direction)
        self.low, self.high = sorted((self.edge, self.direction * np.inf))

    def to_user(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            x = self.edge + self.direction * np.exp(z)
        return strictly_inside(x, self.low, self.high)

    def from_user(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.direction * (x - self.edge))

    def log_jacobian(self, z: Array) -> Array:
        return z[:, 0]

    def arguments(self) -> dict[str, Any]:
        return {"edge": self.edge, "direction": self.direction}
