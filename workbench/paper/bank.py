"""WGMA's bank: a fixed set of draws from each component, evaluated once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import gammainccinv

from workbench._checks import check_fits_in_memory
from workbench._typing import Array
from workbench.engine.kernels.logspace import log, normalise
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.table import DensityTable, own_log_densities
from workbench.engine.results import Result, verdict
from workbench.engine.results.diagnostics import Importance, assess
from workbench.engine.samplers.assembly import evaluated_result, weighting
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.paper.audit.plan import AuditInput, recalled

_COPIES_HELD, _NUMBERS_PER_DRAW = 3, 12
_REMEDY = "Cover the target with more or wider components, or take more draws per component."
_SPILL_REMEDY = "Spread the components over a larger region, or let EMGMA move them."
_REACH_REMEDY = "Spread the components over that region too, or use wb.sample."
_FRINGE_SHARE = 0.1


class Bank:
    """M draws from each of N components, with the target's and the components' densities there.

    Where the target has zero density, every component is cut to the support. A component's
    *share* is the mass of what remains of it; its live draws divide that share equally, and its
    weight as a whole Gaussian is the share over its fraction of live draws. So no draw falls
    outside the support, and a component that straddles an edge is not penalised for it.

    Attributes
    ----------
    log_target, alive
        The log density at each draw and whether it is finite, as (N, M).
    live_counts
        The number of live draws of each component.
    """

    def __init__(
        self, surface: Surface, gaussians: Gaussians, evaluated: Evaluated, table: DensityTable
    ) -> None:
        self.surface, self.gaussians, self.evaluated = surface, gaussians, evaluated
        self._table = table
        self.log_target = evaluated.log_density.reshape(len(gaussians), -1)
        self.alive = self.log_target > -np.inf
        self.live_counts = self.alive.sum(1)
        self._log_live_fractions = np.log(np.maximum(self.live_counts, 1) / self.alive.shape[1])

    @property
    def draws(self) -> Array:
        return self.evaluated.z.reshape(*self.alive.shape, -1)

    def log_whole_weights(self, log_shares: Array) -> Array:
        return log_shares - self._log_live_fractions

    def log_mixture(self, log_shares: Array, draws: Array | None = None) -> Array:
        """The log density of the cut mixture at the bank, or at some draws of each component."""
        return self._table.log_mixture(self.log_whole_weights(log_shares), draws)

    def fitted(self, log_shares: Array) -> Gaussians:
        return self.gaussians.reweighted(normalise(self.log_whole_weights(log_shares)))

    @cached_property
    def log_own(self) -> Array:
        return own_log_densities(self.gaussians, self.draws)

    @cached_property
    def log_source(self) -> Array:
        """The density that the bank as a whole was drawn from: the equal-weight mixture."""
        count = len(self.gaussians)
        return self._table.log_mixture(np.full(count, -np.log(count)))

    @cached_property
    def log_ratios(self) -> Array:
        return self.log_target - self.log_source

    @cached_property
    def importance(self) -> Importance:
        return assess(self.log_ratios)

    @cached_property
    def fringe_masses(self) -> tuple[float, float]:
        """The target's mass at the fringe, and what it would be if shaped like the components.

        A draw is at the fringe if all components together are thinner there than its own
        component is over its outermost tenth.
        """
        gaussians = self.gaussians
        contours = gaussians.log_peaks - gammainccinv(gaussians.dimension / 2, _FRINGE_SHARE)
        fringe = self.alive & (self.log_source + np.log(len(gaussians)) < contours[:, None])
        weights = normalise(self.log_ratios)
        expected = weights.sum(1) @ (fringe.sum(1) / np.maximum(self.live_counts, 1))
        return float(weights[fringe].sum()), float(expected)

    def sample(self, seen: Sequence[Evaluated] = ()) -> AuditInput:
        """The bank as the audit takes it. Its own draws may lie on the flank of a narrow mode."""
        count, log_ratios = len(self.gaussians), self.log_ratios.ravel()
        source = self.gaussians.reweighted(np.full(count, 1 / count))
        seen = [*seen, recalled(self.evaluated, log_ratios)]
        return AuditInput(self.surface, source, self.evaluated, log_ratios, _REACH_REMEDY, seen)

    def result(
        self, log_shares: Array, history: dict[str, Array], resampling: str, seed: int
    ) -> Result:
        alive, size = self.alive, self.alive.size
        faults = verdict.importance_faults(self.importance, _REMEDY)
        if faults:
            # A full fringe names a likely cause, but proves nothing alone: the audit measures that.
            faults += verdict.spill_faults(*self.fringe_masses, _SPILL_REMEDY)
        log_fit = (self.log_mixture(log_shares) - self.log_source)[alive]
        distance = verdict.total_variation(log_fit, self.log_ratios[alive])
        moving = "Move and reshape the components with EMGMA, or use wb.sample."
        own_faults = verdict.fit_faults(distance, not faults, moving) + faults
        if own_faults:
            target_masses = normalise(self.log_ratios).sum(1)
            own_faults = verdict.collapse_faults(normalise(log_shares), target_masses) + own_faults
        log_weights = np.repeat(self.log_whole_weights(log_shares), self.live_counts)
        return evaluated_result(
            self.surface,
            self.evaluated if alive.all() else self.evaluated.take(alive.ravel()),
            self.importance,
            weighting=weighting(log_weights, size, seed, own_faults, resampling),
            correction=weighting(self.log_ratios[alive], size, seed, faults),
            mixture=self.surface.mixture(self.fitted(log_shares)),
            history=history,
            details={"total_variation": distance},
        )

    def first_log_shares(self) -> Array:
        """The starting mixture's weights. A weight of zero is raised, so that it can recover."""
        weights = self.gaussians.weights
        shares = np.maximum(weights, 1e-8 * weights.max()) * self.live_counts
        return log(shares / shares.sum())


def draw_bank(
    surface: Surface,
    gaussians: Gaussians,
    draws_per_component: int,
    cutoff: float,
    precompute: bool,
    rng: np.random.Generator,
) -> Plan[Bank]:
    """Draw and evaluate a bank. A density table that is too large is refused beforehand."""
    count, dimension = len(gaussians), gaussians.dimension
    check_fits_in_memory(
        f"A bank of {count:,} x {draws_per_component:,} draws in {dimension:,} dimensions",
        8.0 * count * draws_per_component * (_COPIES_HELD * dimension + _NUMBERS_PER_DRAW),
        "Use fewer components or fewer draws per component.",
    )
    z = gaussians.draw_from(np.repeat(np.arange(count), draws_per_component), rng)
    table = DensityTable(gaussians, z.reshape(count, -1, dimension), cutoff, precompute)
    evaluated = yield from surface.evaluate(z)
    surface.require_density(evaluated, "Place the components where the density is positive.")
    return Bank(surface, gaussians, evaluated, table)
