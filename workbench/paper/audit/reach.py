"""Which points are within a sample's *reach*: those whose importance weight is no outlier."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results.diagnostics import assess
from workbench.engine.results.verdict import MAX_MISSED_SHARE
from workbench.engine.samplers.surface import Evaluated, Surface

# A point is out of reach if one draw there would hold the largest share of the weight that a result
# may miss. A region with that mass then expects at most one draw. In a small sample, where every
# weight is large, the draw must also exceed a typical weight by this factor.
_OUTLYING_RATIO = 3.0
_LOW_QUANTILE = 0.05


class Reach:
    """A sample's importance weight, as a function on the whole of the target's own coordinates.

    Parameters
    ----------
    drawn_in, source
        The sampler's coordinates, and the density there that the sample was drawn from.
    draws, log_ratios
        The sample, and its log importance weights.

    Attributes
    ----------
    surface
        The target in its own coordinates, to which every method's points belong.
    """

    def __init__(
        self, drawn_in: Surface, source: Gaussians, draws: Evaluated, log_ratios: Array
    ) -> None:
        self.surface = Surface(drawn_in.target)
        self._coordinates, self._source, self._draws = drawn_in.coordinates, source, draws
        self._same = self._coordinates == self.surface.coordinates
        importance = assess(log_ratios)
        share = max(MAX_MISSED_SHARE, _OUTLYING_RATIO / importance.ess)
        self.log_evidence = importance.log_evidence
        self._log_limit = self.log_evidence + np.log(share * len(draws))
        self._weights, self._excess = normalise(log_ratios), log_ratios - self._log_limit

    @property
    def outlying_share(self) -> float:
        """The share of the evidence that comes from draws which are themselves out of reach."""
        return float(self._weights[self._excess > 0].sum())

    @cached_property
    def usual(self) -> Evaluated:
        """Some draws that follow the target as far as the sample knows it."""
        return self.sample(256, np.random.default_rng(0))

    @cached_property
    def lowest_usual_height(self) -> float:
        return float(np.quantile(self.usual.log_density, _LOW_QUANTILE))

    def sample(self, n: int, rng: np.random.Generator, least_excess: float = 0.0) -> Evaluated:
        """n draws by their weight, times exp(`excess`) held between `least_excess` and 0."""
        favour = self._weights * np.exp(np.clip(self._excess, least_excess, 0))
        return self.adopted(self._draws.take(stratified(favour / favour.sum(), n, rng)))

    def adopted(self, points: Evaluated) -> Evaluated:
        """The sampler's points that have positive density, in the target's coordinates."""
        points = points.take(points.alive)
        if self._same:
            return points
        with np.errstate(all="ignore"):
            z = self.surface.coordinates.from_user(points.x)
            heights = points.log_likelihood + self.surface.prior.log_density_unconstrained(z)
        return replace(points, z=z, log_density=heights).take(np.isfinite(heights))

    def excess(self, z: Array, heights: Array) -> Array:
        """The log of each point's weight over the largest that is within reach."""
        excess, alive = np.full(len(z), -np.inf), heights > -np.inf
        if alive.any():
            excess[alive] = heights[alive] - self._log_source(z[alive]) - self._log_limit
        return excess

    def _log_source(self, z: Array) -> Array:
        with np.errstate(all="ignore"):
            if self._same:
                values = self._source.log_density(z)
            else:
                x, log_jacobian = self.surface.coordinates.push_forward(z)
                inner = self._coordinates.from_user(x)
                values = self._source.log_density(inner) + log_jacobian
                values -= self._coordinates.log_jacobian(inner)
        return np.where(np.isfinite(values), values, -np.inf)
