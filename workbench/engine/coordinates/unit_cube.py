"""A prior given as the user's own function from the unit cube."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.coordinates.bounds import strictly_inside

_STEP = 1e-5
_NEWTON_STEPS = 60
_TOLERANCE = 1e-8
_REACH = 8.2  # Φ(z) rounds to 1 beyond this


class UnitCube(Coordinates):
    """x = transform(Φ(z)), where `transform` takes one point of the unit cube.

    Sampling needs only this direction. The inverse and the Jacobian, which `logpdf` and warm
    starts need, are found numerically, and so only for a smooth transform.
    """

    def __init__(self, transform: Callable[[Array], Any], dimension: int) -> None:
        self.transform = transform
        self.dimension = self.columns = dimension

    def to_user(self, z: Array) -> Array:
        x = np.empty(z.shape)
        for row, point in zip(x, strictly_inside(ndtr(z), 0.0, 1.0), strict=True):
            returned = self.transform(point)
            # PyMultiNest's transforms change the cube in place and return nothing.
            value = np.ravel(point if returned is None else returned)
            if value.shape != row.shape:
                raise ValueError(
                    f"The prior transform returned {value.size} values for {self.dimension} "
                    "names. It must return one value for each name."
                )
            row[:] = value
        return x

    def from_user(self, x: Array) -> Array:
        z = np.zeros(x.shape)
        moving = np.flatnonzero(np.isfinite(x).all(1))
        solved = np.zeros(len(x), bool)
        for _ in range(_NEWTON_STEPS):
            jacobians = self._jacobians(z[moving])
            regular = np.isfinite(np.linalg.slogdet(jacobians)[1])
            moving, jacobians = moving[regular], jacobians[regular]
            gaps = x[moving] - self.to_user(z[moving])
            steps = np.linalg.solve(jacobians, gaps[..., None])[..., 0]
            sizes = np.abs(steps).max(1, initial=0.0)
            z[moving] = np.clip(z[moving] + steps / np.maximum(sizes, 1)[:, None], -_REACH, _REACH)
            solved[moving[sizes < _TOLERANCE]] = True
            moving = moving[sizes >= _TOLERANCE]
            if not len(moving):
                break
        return np.where(solved[:, None], z, np.nan)

    def log_jacobian(self, z: Array) -> Array:
        return np.linalg.slogdet(self._jacobians(z))[1]

    def arguments(self) -> dict[str, Any]:
        return {"transform": self.transform, "dimension": self.dimension}

    def _jacobians(self, z: Array) -> Array:
        shifts = _STEP * np.eye(self.dimension)
        slopes = [self.to_user(z + shift) - self.to_user(z - shift) for shift in shifts]
        return np.stack(slopes, axis=-1) / (2 * _STEP)
