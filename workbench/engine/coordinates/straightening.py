"""Undo the bend that the probit map puts into a uniform prior, except close to its edges."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.kernels.logspace import LOG_2PI

UNCHANGED = 0.5

_SLOPE = np.exp(-LOG_2PI / 2)
# The length in v of a coordinate that has no margins.
PERIOD = 1 / _SLOPE


class Straightening(Coordinates):
    """Coordinates v that are linear in the prior's quantile Φ(z) between two margins.

    A ridge that is straight for the user stays straight in v. Within a margin of either end, v
    runs off to infinity as z does. A margin of 0.5 leaves z as it is.

    Parameters
    ----------
    margins
        One share of the range per coordinate, in (0, 0.5].
    seams
        For a periodic parameter, the quantile at which its circle is cut open; otherwise 0.
    """

    fills_space = True

    def __init__(self, margins: ArrayLike, seams: ArrayLike | None = None) -> None:
        self.margins = np.array(margins, float)
        self.seams = np.zeros(len(self.margins)) if seams is None else np.array(seams, float)
        self.dimension = self.columns = len(self.margins)
        self._changed = np.flatnonzero((self.margins < UNCHANGED) | (self.seams != 0))
        self._margins = self.margins[self._changed]
        self._corners = (0.5 - self._margins) / _SLOPE

    def to_user(self, z: Array) -> Array:
        if not len(self._changed):
            return z.copy()
        v = z[:, self._changed]
        beyond = (np.abs(v) - self._corners) / (2 * self._margins)
        scores = ndtri(np.maximum(0.5 - _SLOPE * np.abs(v), self._margins))
        if (outer := beyond > 0).any():
            log_widths = np.log(2 * self._margins)[outer.nonzero()[1]]
            scores[outer] = ndtri_exp(log_widths + log_ndtr(-beyond[outer]))
        return self._turned(self._placed(z, np.copysign(scores, v)), 1)

    def from_user(self, x: Array) -> Array:
        x = self._turned(x, -1)
        scores = x[:, self._changed]
        tails = ndtr(-np.abs(scores))
        v = (0.5 - tails) / _SLOPE
        if (outer := tails < self._margins).any():
            margins = self._margins[outer.nonzero()[1]]
            beyond = -ndtri_exp(log_ndtr(-np.abs(scores[outer])) - np.log(2 * margins))
            v[outer] = (0.5 - margins) / _SLOPE + 2 * margins * beyond
        return self._placed(x, np.copysign(v, scores))

    def log_jacobian(self, z: Array) -> Array:
        return self.push_forward(z)[1]

    def push_forward(self, z: Array) -> tuple[Array, Array]:
        x = self.to_user(z)
        return x, self._log_changed_slopes(z, x).sum(1)

    def log_slopes(self, v: Array, z: Array | None = None) -> Array:
        """log dz/dv, for each coordinate. `z` is `to_user(v)`, if that is at hand."""
        z = self.to_user(v) if z is None else z
        return self._placed(np.zeros(v.shape), self._log_changed_slopes(v, z))

    def arguments(self) -> dict[str, Any]:
        return {"margins": self.margins.tolist(), "seams": self.seams.tolist()}

    def _log_changed_slopes(self, v: Array, z: Array) -> Array:
        beyond = np.maximum(np.abs(v[:, self._changed]) - self._corners, 0) / (2 * self._margins)
        return (z[:, self._changed] ** 2 - beyond**2) / 2

    def _placed(self, points: Array, changed: Array) -> Array:
        points = points.copy()
        points[:, self._changed] = changed
        return points

    def _turned(self, z: Array, direction: int) -> Array:
        if not (turned := self.seams != 0).any():
            return z
        z = z.copy()
        quantiles = (ndtr(z[:, turned]) + direction * self.seams[turned]) % 1
        z[:, turned] = ndtri(np.clip(quantiles, 1e-16, 1 - 1e-16))
        return z


def log_quantiles(v: Array, margin: float) -> Array:
    """log Φ(z) for values v of one coordinate."""
    if margin == UNCHANGED:
        return log_ndtr(v)
    return log_ndtr(Straightening([margin]).to_user(v[:, None])[:, 0])
