"""What the automatic sampler fits."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.coordinates.warp import Warp
from workbench.mixture.gaussians import Gaussians


@dataclass(frozen=True)
class Fit:
    """Gaussians in a frame's coordinates, or in a warp of them."""

    gaussians: Gaussians
    warp: Warp | None = None

    def pull_back(self, v: Array) -> tuple[Array, Array]:
        """The points where the fit is Gaussian, and log |dv/du| there."""
        if self.warp is None:
            return v, np.zeros(len(v))
        with np.errstate(all="ignore"):
            u, log_jacobian = self.warp.pull_back(v)
        lost = ~(np.isfinite(log_jacobian) & (np.abs(u) < 1e100).all(1))
        u[lost], log_jacobian[lost] = 1e100, 0.0
        return u, log_jacobian

    def push_forward(self, u: Array) -> Array:
        with np.errstate(all="ignore"):
            return u if self.warp is None else self.warp.to_user(u)

    def log_density(self, v: Array) -> Array:
        u, log_jacobian = self.pull_back(v)
        return self.gaussians.log_density(u) - log_jacobian
