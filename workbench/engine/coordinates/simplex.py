"""Shares that sum to one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betainccinv, betaincinv, gammaln, ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.coordinates.bounds import strictly_inside
from workbench.engine.kernels.logspace import log_standard_normal

_SUM_TOLERANCE = 1e-6


class Dirichlet(Coordinates):
    """Stick breaking: K - 1 standard normals give K shares with a Dirichlet distribution.

    Densities are those of the first K - 1 shares, as in SciPy.
    """

    def __init__(self, alpha: ArrayLike) -> None:
        self.alpha = np.array(alpha, float)
        self.columns, self.dimension = len(self.alpha), len(self.alpha) - 1
        self._own, self._rest = self.alpha[:-1], np.cumsum(self.alpha[:0:-1])[::-1]

    def to_user(self, z: Array) -> Array:
        # The part taken and the part left are found apart, so that either can be tiny.
        taken = _beta_quantile(self._own, self._rest, z)
        left = np.where(taken < 0.5, 1 - taken, np.nan)
        rows, columns = np.nonzero(taken >= 0.5)
        left[rows, columns] = _beta_quantile(
            self._rest[columns], self._own[columns], -z[rows, columns]
        )
        ones = np.ones((len(z), 1))
        x = np.hstack([taken, ones]) * np.hstack([ones, np.cumprod(left, axis=1)])
        return strictly_inside(x, 0.0, 1.0)

    def from_user(self, x: Array) -> Array:
        sticks = np.cumsum(x[:, ::-1], axis=1)[:, ::-1]
        with np.errstate(all="ignore"):
            below = betainc(self._own, self._rest, x[:, :-1] / sticks[:, :-1])
            above = betainc(self._rest, self._own, sticks[:, 1:] / sticks[:, :-1])
            z = np.where(below < above, ndtri(below), -ndtri(above))
        return np.where(np.abs(sticks[:, :1] - 1) < _SUM_TOLERANCE, z, np.nan)

    def log_jacobian(self, z: Array) -> Array:
        log_norm = gammaln(self.alpha.sum()) - gammaln(self.alpha).sum()
        return log_standard_normal(z) - log_norm - np.log(self.to_user(z)) @ (self.alpha - 1)

    def limits(self) -> Array:
        return np.tile([0.0, 1.0], (self.columns, 1))

    def arguments(self) -> dict[str, Any]:
        return {"alpha": self.alpha.tolist()}


def _beta_quantile(a: Array, b: Array, z: Array) -> Array:
    values, tail = np.full(z.shape, np.nan), ndtr(-np.abs(z))
    betaincinv(a, b, tail, out=values, where=z < 0)
    betainccinv(a, b, tail, out=values, where=z >= 0)
    return values
