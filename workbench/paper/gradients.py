"""Estimates of the gradient of a divergence with respect to the mixture weights.

For KL(q ‖ p), g_i = 1 + E[log q(s) - log p(s)] for s drawn from component i.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log
from workbench.engine.kernels.power_mean import soft_minimum
from workbench.engine.mixture.table import DensityTable
from workbench.engine.samplers.plan import Plan
from workbench.paper.bank import Bank

GRADIENTS = ("monte_carlo", "density_weighted", "single_draw", "mean_draw", "mini_batch")

# The floors are relative to the bank's own density at each draw. In high dimension every draw lies
# far below any peak, so one absolute floor would swamp both densities.
_RELATIVE_DENSITY_FLOOR, _RELATIVE_TARGET_FLOOR = 1e-9, 1e-12


@dataclass(frozen=True)
class Shaping:
    """How one iteration alters the densities inside its gradient. See `WGMA`."""

    tempering: float
    standardise: float
    density_floor: float | None
    target_floor: float | None


class Gradient:
    """Averages log q - log p over all live draws, or over `batch_size` of them at a time."""

    def __init__(
        self, bank: Bank, batch_size: int | None, exact_entropy: bool, rng: np.random.Generator
    ) -> None:
        self._bank, self._batch_size, self._rng = bank, batch_size, rng
        self._alive, self._log_target = bank.alive, bank.log_target
        self._log_source = bank.log_source
        self._finite_target = np.where(bank.alive, bank.log_target, 0.0)
        self._averaging = bank.alive / np.maximum(bank.live_counts, 1)[:, None]
        self._entropy_noise: Array | None = None
        if exact_entropy:
            expected = bank.gaussians.log_peaks - bank.gaussians.dimension / 2
            whole = bank.alive.all(1, keepdims=True)
            self._entropy_noise = whole * (bank.log_own - expected[:, None])

    def measure(self, log_shares: Array) -> float:
        """Evaluate the mixture for the next gradient, and return KL(q ‖ p) - log evidence."""
        self._draws = None if self._batch_size is None else self._batch(self._batch_size)
        self._log_mixture = self._mixture_at(log_shares)
        gaps = self._average(self._log_mixture - self._chosen(self._finite_target))
        return float(np.exp(log_shares) @ gaps)

    @property
    def scale(self) -> float:
        """Roughly how many times larger than the true gradient the estimate is."""
        return 1.0

    def estimate(self, shaping: Shaping) -> Array:
        """The gradient at the weights last measured."""
        log_mixture, log_target = self._log_mixture, self._shaped_target(shaping)
        if shaping.density_floor is None:
            floor = self._chosen(self._log_source) + np.log(_RELATIVE_DENSITY_FLOOR)
            log_mixture = np.logaddexp(log_mixture, floor)
        elif shaping.density_floor:
            log_mixture = np.logaddexp(log_mixture, np.log(shaping.density_floor))
        return self._from_gaps(log_mixture - self._chosen(log_target))

    def _from_gaps(self, gaps: Array) -> Array:
        return 1 + self._average(gaps)

    @cached_property
    def _live_first(self) -> Array:
        return np.argsort(~self._alive, axis=1, kind="stable")

    def _batch(self, size: int) -> Array:
        """The same random positions in every component, wrapped around its live draws."""
        positions = self._rng.choice(self._alive.shape[1], size, replace=False)
        wrapped = positions % np.maximum(self._bank.live_counts, 1)[:, None]
        return np.take_along_axis(self._live_first, wrapped, axis=1)

    def _chosen(self, values: Array) -> Array:
        return values if self._draws is None else np.take_along_axis(values, self._draws, axis=1)

    def _mixture_at(self, log_shares: Array) -> Array:
        return self._bank.log_mixture(log_shares, self._draws)

    def _average(self, values: Array) -> Array:
        if self._entropy_noise is not None:
            values = values - self._chosen(self._entropy_noise)
        if self._draws is not None:
            return values.mean(1)
        return np.einsum("nm,nm->n", self._averaging, values)

    def _shaped_target(self, shaping: Shaping) -> Array:
        values = self._finite_target
        if shaping.target_floor is None:
            top = (self._log_target - self._log_source).max()
            floor = self._log_source + top + np.log(_RELATIVE_TARGET_FLOOR)
            values = np.logaddexp(values, floor)
        elif shaping.target_floor:
            values = np.logaddexp(values, log(shaping.target_floor))
        if not shaping.standardise:
            return values if shaping.tempering == 1 else shaping.tempering * values
        living = values[self._alive]
        sd = living.std() or 1.0
        return (shaping.tempering * values - living.mean()) / sd**shaping.standardise


class PowerMeanGradient(Gradient):
    """1 - (1/a) log mean (p/q)^a over each component's live draws, for an order a in (0, 1].

    It is equal across components where the mixture maximises ∫ p^a q^(1-a), and tends to the
    Monte Carlo gradient as a → 0. A draw where p is tiny adds nothing to this mean, whereas in the
    mean of log(q/p) it can condemn its whole component.
    """

    def __init__(
        self, bank: Bank, order: float, exact_entropy: bool, rng: np.random.Generator
    ) -> None:
        super().__init__(bank, None, exact_entropy, rng)
        self._order = order

    def _from_gaps(self, gaps: Array) -> Array:
        if self._entropy_noise is not None:
            gaps = gaps - self._entropy_noise
        return 1 + soft_minimum(gaps, self._alive, self._order)


class DensityWeightedGradient(Gradient):
    """1 + Σ_j N_i(s_ij) (log q - log p), the sum as Algorithm 1 of the paper prints it.

    The draws already follow N_i, so this counts that density twice and depends on the target's
    constant. It is here to be studied; the paper's experiments use the Monte Carlo average.
    """

    @cached_property
    def _densities(self) -> Array:
        return np.exp(np.minimum(self._bank.log_own, 600.0)) * self._alive

    @property
    def scale(self) -> float:
        return max(float(self._densities.sum(1).max()), 1.0)

    def _from_gaps(self, gaps: Array) -> Array:
        return 1 + np.einsum("nm,nm->n", self._densities, gaps)


class MeanDrawGradient(Gradient):
    """log q - log p at one point per component: the mean of its live draws."""

    def prepare(self, cutoff: float) -> Plan[None]:
        bank = self._bank
        living = bank.live_counts > 0
        points = bank.gaussians.means.copy()
        points[living] = np.einsum("nm,nmd->nd", self._averaging, bank.draws)[living]
        values = np.full(len(points), -np.inf)
        values[living] = (yield from bank.surface.evaluate(points[living])).log_density
        # Where the support is not convex, a mean can fall outside it.
        lost, best = np.flatnonzero(living & (values == -np.inf)), bank.log_target.argmax(1)
        points[lost], values[lost] = bank.draws[lost, best[lost]], bank.log_target[lost, best[lost]]
        self._table = DensityTable(bank.gaussians, points[:, None], cutoff, precompute=True)
        self._log_source = self._table.log_mixture(np.full(len(points), -np.log(len(points))))
        self._alive, self._log_target = living[:, None], values[:, None]
        self._finite_target = np.where(self._alive, self._log_target, 0.0)
        self._averaging, self._entropy_noise = self._alive.astype(float), None

    def _mixture_at(self, log_shares: Array) -> Array:
        return self._table.log_mixture(self._bank.log_whole_weights(log_shares))
