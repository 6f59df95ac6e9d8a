"""A polynomial fit to the log density around one mode, and the points that lie far above it."""

import math
from itertools import combinations_with_replacement

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.kernels.threads import slices

_MOST_TERMS, _MOST_DEGREE, _POINTS_PER_TERM, _CHUNK = 130, 8, 10, 2000
# An outlier's residual is this many times the `_USUAL` quantile in its shell of `_SHELL` points.
OUTLYING, _USUAL, _SHELL = 10.0, 0.97, 200
_MOST_FITS = 3


def highest_degree(count: int, dimension: int) -> int:
    """The highest degree that `count` points determine well, and that is quick to fit."""
    most = max(min(_MOST_TERMS, count // _POINTS_PER_TERM), 1)
    return max(k for k in range(_MOST_DEGREE + 1) if math.comb(dimension + k, k) <= most)


class TrimmedPolynomial:
    """A least-squares fit to `values` at `points`, repeated without its positive outliers.

    Attributes
    ----------
    root
        A square root of the points' covariance.
    residuals
        Each value less the polynomial's.
    errors
        The usual size of a residual at each point's distance from the centre, plus `least_error`.
    """

    def __init__(self, points: Array, values: Array, least_error: float) -> None:
        count = len(points)
        self._degree = highest_degree(*points.shape)
        self._centre, self._level = points.mean(0), float(values.mean())
        self.root = triangular_root((points - self._centre).T) / math.sqrt(count)
        # At half the whitened size, high powers stay of the order of one.
        self._whitener = np.linalg.pinv(self.root).T / 2
        radii = self._radii(points)
        self._reach = radii.max()
        rows = np.linspace(0, count - 1, min(count, _POINTS_PER_TERM * _MOST_TERMS)).astype(int)
        for _ in range(_MOST_FITS):
            self._fit(points[rows], values[rows])
            self.residuals = values - self(points)
            self.errors = _usual_sizes(self.residuals, radii) + least_error
            if (inlying := self.residuals[rows] <= OUTLYING * self.errors[rows]).all():
                break
            rows = rows[inlying]

    def __call__(self, points: Array) -> Array:
        chunks = slices(len(points), _CHUNK)
        parts = [self._terms(points[rows]) @ self._coefficients for rows in chunks]
        return self._level + np.concatenate(parts)

    def interpolates(self, points: Array) -> Array:
        """Whether each point is no further from the centre than some point of the fit."""
        return self._radii(points) <= self._reach

    def _radii(self, points: Array) -> Array:
        return np.linalg.norm((points - self._centre) @ self._whitener, axis=1)

    def _fit(self, points: Array, values: Array) -> None:
        # The triangular factor has the same solution, and is far quicker to decompose.
        factor = triangular_root(np.vstack([self._terms(points).T, values - self._level])).T
        self._coefficients = np.linalg.lstsq(factor[:, :-1], factor[:, -1])[0]

    def _terms(self, points: Array) -> Array:
        axes = self._whitener.T @ (points - self._centre).T
        terms: dict[tuple[int, ...], Array] = {(): np.ones(len(points))}
        for degree in range(1, self._degree + 1):
            for key in combinations_with_replacement(range(len(axes)), degree):
                terms[key] = terms[key[:-1]] * axes[key[-1]]
        return np.array(list(terms.values())).T


def _usual_sizes(residuals: Array, radii: Array) -> Array:
    """For each point, a high quantile of the absolute residuals in its shell."""
    sizes = np.empty(len(radii))
    for shell in np.array_split(np.argsort(radii), max(len(radii) // _SHELL, 1)):
        sizes[shell] = np.sort(np.abs(residuals[shell]))[int(_USUAL * (len(shell) - 1))]
    return sizes
