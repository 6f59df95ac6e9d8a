"""The mass that the fit already accounts for, as the mode search needs to know it."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum
from workbench.samplers.automatic.fit import Fit
from workbench.samplers.automatic.frame import Frame


@dataclass(frozen=True)
class Known:
    """`tolerance` is the log of how far the target may exceed the fit at a point that it covers."""

    frame: Frame
    fit: Fit
    log_evidence: float
    modes: int
    tolerance: float = 2.5

    def covers(self, z: Array, heights: Array) -> Array:
        """Whether each point lies where the fit draws, and is no higher than the fit expects."""
        gaussians, straightening = self.fit.gaussians, self.frame.straightening
        v = straightening.from_user(z)
        u, log_jacobian = self.fit.pull_back(v)
        distances = gaussians.distances(u)
        log_fit = log_sum(gaussians.log_joint(u)) - log_jacobian
        excess = heights + straightening.log_jacobian(v) - self.log_evidence - log_fit
        typical = gaussians.dimension + 4 * np.sqrt(2 * gaussians.dimension)
        return (distances.min(1) < typical) & (excess < self.tolerance)
