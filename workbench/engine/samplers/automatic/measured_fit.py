"""The test, shared by all search methods, of whether the fit covers a point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.kernels.threads import slices
from workbench.engine.results.diagnostics import clip_largest
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.automatic.symmetry import Symmetry

_CHUNK, _FRINGE_CHOICE = 1000, 12
_SPREADS, _SLACK = 5.0, 0.2


@dataclass(frozen=True)
class MeasuredFit:
    """A fit, with the draws that estimate the evidence.

    Attributes
    ----------
    largest_excess
        An upper limit on `tolerance`.
    group
        The symmetries under which the fit is invariant, without the identity.
    """

    balance: BalanceHeuristic
    fit: Fit
    largest_excess: float
    group: Sequence[Symmetry] = ()

    @property
    def frame(self) -> Frame:
        return self.balance.frame

    @property
    def log_evidence(self) -> float:
        return self.balance.robust_log_evidence

    @cached_property
    def usual_height(self) -> float:
        """The mean log density in z under the target."""
        return float(self._typical.heights.mean())

    @property
    def lowest_usual_height(self) -> float:
        return self.usual_height - 1 - float(np.sqrt(self.frame.dimension))

    @cached_property
    def tolerance(self) -> float:
        """The largest `excess` of a covered point. It is smaller for a more accurate fit."""
        middle, high = np.quantile(self.excess(self._typical), [0.5, 0.98])
        return float(np.fmin(high + _SPREADS * (high - middle) + _SLACK, self.largest_excess))

    @cached_property
    def _typical(self) -> Points:
        return self.sample(500, np.random.default_rng(0))

    def sample(self, n: int, rng: np.random.Generator) -> Points:
        """n of the recent points, picked to follow the target as far as it is known."""
        balance = self.balance
        rows = stratified(clip_largest(balance.log_target - balance.log_source, 3), n, rng)
        return self.frame.to_z(balance.v[rows], balance.log_target[rows])

    def fringe(self, n: int, rng: np.random.Generator) -> tuple[Points, Array]:
        """A `sample` that favours poorly covered points, and weights that make up for that."""
        many = self.sample(_FRINGE_CHOICE * n, rng)
        favour = np.exp(np.clip(self.excess(many), 0.0, self.tolerance))
        rows = stratified(favour / favour.sum(), n, rng)
        return many.take(rows), 1 / favour[rows] / (1 / favour[rows]).sum()

    @cached_property
    def proposal(self) -> Proposal:
        return Proposal(self.frame, self.fit)

    def excess(self, points: Points) -> Array:
        """The log importance weight that each point would have, where the mean weight is 1."""
        v, log_target = self.frame.from_z(points)
        log_proposal = self.proposal.log_density(v, self.frame.log_prior_density(v))
        return np.where(
            log_target > -np.inf, log_target - self.log_evidence - log_proposal, -np.inf
        )

    def remoteness(self, z: Array) -> Array:
        """The squared distance from the nearest component, where 1 is the edge of its draws."""
        v, dimension = self.frame.straightening.from_user(z), self.frame.dimension
        nearest = np.full(len(v), np.inf)
        for piece in self.fit.pieces:
            for rows in slices(len(v), _CHUNK):
                distances = piece.gaussians.distances(piece.pull_back(v[rows])[0])
                nearest[rows] = np.fmin(nearest[rows], distances.min(1))
        return nearest / (dimension + 4 * np.sqrt(2 * dimension))

    def covers(self, points: Points) -> Array:
        """Whether each point is within reach of a component, and its weight is no outlier."""
        covered = self.remoteness(points.z) < 1
        if covered.any():
            covered[covered] = self.excess(points.take(covered)) < self.tolerance
        return covered
