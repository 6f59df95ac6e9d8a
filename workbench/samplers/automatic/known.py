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
        straightening, dimension = self.frame.straightening, self.frame.dimension
        v = straightening.from_user(z)
        nearest = [p.gaussians.distances(p.pull_back(v)[0]).min(1) for p in self.fit.pieces]
        log_expected = self.log_evidence + log_sum(self.fit.log_pieces(v))
        excess = heights + straightening.log_jacobian(v) - log_expected
        typical = dimension + 4 * np.sqrt(2 * dimension)
        return (np.min(nearest, axis=0) < typical) & (excess < self.tolerance)
