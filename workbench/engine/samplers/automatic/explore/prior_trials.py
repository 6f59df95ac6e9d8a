"""The search's plain draws from the prior. They depend on nothing, so the first are drawn early."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.plan import Plan


class PriorTrials:
    """Trial points in z, which are evaluated in the order in which they were drawn."""

    def __init__(self, plain: Frame, rng: np.random.Generator) -> None:
        self._plain, self._rng = plain, rng
        self._z = np.empty((0, plain.dimension))
        self._x, self._log_prior = np.empty((0, len(plain.target.names))), np.empty(0)

    @property
    def waiting(self) -> int:
        return len(self._z)

    def draw_ahead(self, n: int) -> None:
        """Have n points waiting. Each is transformed once, as rounding can depend on the batch."""
        if (missing := n - self.waiting) > 0:
            normals = sobol_normals(missing, self._plain.dimension, self._rng)
            z = self._plain.prior.spread(normals, self._rng)
            x, log_prior = self._plain.locate(z)
            self._z, self._x = np.concatenate([self._z, z]), np.concatenate([self._x, x])
            self._log_prior = np.concatenate([self._log_prior, log_prior])

    @property
    def requests(self) -> Array:
        """The waiting points, as the function will get them."""
        return self._x[self._log_prior > -np.inf]

    def evaluate(self, n: int) -> Plan[Points]:
        """Evaluate the next n trial points."""
        self.draw_ahead(n)
        parts: list[Array] = [self._z, self._x, self._log_prior]
        self._z, self._x, self._log_prior = (part[n:] for part in parts)
        z, x, log_prior = (part[:n] for part in parts)
        return Points(z, (yield from self._plain.evaluate_located(z, x, log_prior)).log_density)
