"""Weighted least squares, with forward selection among many features."""

from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import weighted_squares

# A feature must raise the log-likelihood of the effective sample by this many nats.
EVIDENCE_PER_TERM = 7.0
_MAX_TERMS = 16
_COLLINEAR = 1e-13


class SparseRegression:
    """Regressions on all rows of `always` and a few of `features`, which share one weighting."""

    def __init__(self, always: Array, features: Array, weights: Array) -> None:
        self._features, self._root = features, np.sqrt(weights / weights.sum())
        self._always = always * self._root
        gram = self._always @ self._always.T
        sizes = np.sqrt(np.diag(gram)) + 1e-150
        values, axes = np.linalg.eigh(gram / sizes / sizes[:, None])
        kept = values > _COLLINEAR * values[-1]
        self._whitener = (axes[:, kept] / np.sqrt(values[kept])).T / sizes

    def explained_share(self, y: Array) -> float:
        """The share of y's mean square that the rows of `always` explain."""
        y = y * self._root
        along = self._whitener @ (self._always @ y)
        return float(along @ along / (y @ y + 1e-300))

    def select(self, y: Array, least_gain: float) -> tuple[list[int], Array]:
        """Add the best feature while it gains `least_gain` nats a point.

        Returns the chosen rows, and the coefficients of `always` followed by theirs.
        """
        features, root, count = self._features, self._root, len(self._basis)
        # Each row of `basis` is the sum of regressors that the same row of `recipes` gives.
        basis = np.empty((count + _MAX_TERMS, len(y)))
        recipes = np.zeros((len(basis), len(self._always) + _MAX_TERMS))
        basis[:count], recipes[:count, : len(self._always)] = self._basis, self._whitener
        left, along = _without(self._basis, y * root)
        coefficients = along @ recipes[:count]
        pulls, norms = features @ (root * left), self._norms.copy()
        chosen: list[int] = []
        while len(features) and len(chosen) < _MAX_TERMS:
            falls = pulls**2 / np.where(norms > 1e-9 * self._sizes, norms, np.inf)
            best = int(falls.argmax())
            if not falls[best] > 2 * least_gain * (left @ left):
                break
            unit, along = _without(basis[:count], features[best] * root)
            length = np.sqrt(unit @ unit)
            unit /= length
            step = unit @ left
            left -= step * unit
            # A high power can owe its whole gain to a few outliers, which this noise reveals.
            noise = unit * left
            if not step**2 > 2 * EVIDENCE_PER_TERM * (noise @ noise):
                break
            basis[count], recipes[count] = unit, -along @ recipes[:count] / length
            recipes[count, len(self._always) + len(chosen)] = 1 / length
            coefficients += step * recipes[count]
            chosen.append(best)
            count += 1
            overlaps = features @ (root * unit)
            pulls -= step * overlaps
            norms -= overlaps**2
        return chosen, coefficients[: len(self._always) + len(chosen)]

    @cached_property
    def _basis(self) -> Array:
        return self._whitener @ self._always

    @cached_property
    def _sizes(self) -> Array:
        return weighted_squares(self._features, self._root**2)

    @cached_property
    def _norms(self) -> Array:
        """The mean square of each feature that `always` leaves unexplained."""
        return self._sizes - (((self._basis * self._root) @ self._features.T) ** 2).sum(0)


def _without(basis: Array, vector: Array) -> tuple[Array, Array]:
    """The part of `vector` orthogonal to the orthonormal rows, and its coordinates along them.

    The second pass removes what rounding leaves of the first, which matters on a thin ridge.
    """
    along = basis @ vector
    vector = vector - np.dot(along, basis)
    again = basis @ vector
    return vector - np.dot(again, basis), along + again
