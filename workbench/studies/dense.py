"""The paper's WGMA on a dense table: the yardstick for `WGMA`'s sparse one."""

import time
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from workbench._checks import check_choice, check_fits_in_memory
from workbench._typing import Array, Seed
from workbench.engine.kernels import simplex
from workbench.engine.kernels.logspace import log
from workbench.engine.mixture.table import own_log_densities
from workbench.engine.target import Target
from workbench.paper.schedules import value_at
from workbench.paper.wgma import WGMA

_SCHEDULES = ("step_size", "density_floor", "target_floor")
_FREE = (*_SCHEDULES, "start", "draws_per_component", "iterations", "gradient", "precompute")
# Products of smaller entries with small weights are subnormal, which would slow BLAS down.
_LOG_SMALLEST_ENTRY = -600.0


@dataclass(frozen=True)
class DenseRun:
    """The last weights, the (N, M, d) bank, and the processor seconds of the table and the loop."""

    weights: Array
    bank: Array
    table_seconds: float
    loop_seconds: float


def dense_descent(sampler: WGMA, target: Target, *, seed: Seed = None) -> DenseRun:
    """Projected descent with all N M × N densities, on the bank that `sampler` draws for `seed`.

    The table holds densities, not logs, as in the paper, so this is for a few dimensions only.
    Entries below exp(-600) are raised to that, which keeps log q finite without a floor.

    Parameters
    ----------
    sampler
        A `WGMA` with `preset="paper"`. Its sizes, step size and floors may be changed. So may
        `precompute` and `gradient`, "monte_carlo" or "density_weighted", whose four combinations
        are the paper's Algorithms 1, 4, 5 and 6.
    target
        It must have positive density at every draw.
    """
    _check(sampler)
    gaussians = sampler.start.gaussians
    count, draws = len(gaussians), sampler.draws_per_component
    check_fits_in_memory("The dense table", 24.0 * count**2 * draws, "Use fewer components.")
    bank = sampler.replace(iterations=1, audit=False).run(target, seed=seed, progress=False).points
    if len(bank) < count * draws:
        raise ValueError("The dense algorithm needs a target of positive density at every draw.")
    log_target, by_component = target.log_density(bank), bank.reshape(count, draws, -1)

    def tabulate() -> tuple[Array, Array | float]:
        logs = gaussians.log_components(bank)
        table = np.exp(np.maximum(logs, _LOG_SMALLEST_ENTRY, out=logs), out=logs)
        if sampler.precompute:  # BLAS multiplies a table that is stored by rows faster
            table = np.ascontiguousarray(table)
        if sampler.gradient == "monte_carlo":
            return table, 1 / draws
        return table, np.exp(own_log_densities(gaussians, by_component))

    @lru_cache(maxsize=1)
    def floored(floor: float) -> Array:
        return np.logaddexp(log_target, log(floor))

    started = time.process_time()
    kept = tabulate() if sampler.precompute else None
    tabulated = time.process_time()
    weights = gaussians.weights
    for iteration in range(1, sampler.iterations + 1):
        step, density_floor, target_floor = (
            value_at(getattr(sampler, name), iteration) for name in _SCHEDULES
        )
        table, factors = kept or tabulate()
        weights = _step(weights, table, floored(target_floor), step, density_floor, factors)
    return DenseRun(weights, by_component, tabulated - started, time.process_time() - tabulated)


def _step(
    weights: Array,
    table: Array,
    log_target: Array,
    step: float,
    density_floor: float,
    factors: Array | float,
) -> Array:
    """One projected step down 1 + Σ_m factor (log(q + floor) - log p), over each component's draws.

    `table` is (N M, N), with each component's M rows together. Monte Carlo has the factor 1 / M.
    """
    gaps = log(table @ weights + density_floor) - log_target
    gradient = 1 + (factors * gaps.reshape(len(weights), -1)).sum(1)
    return simplex.project(weights - step * gradient)


def _check(sampler: WGMA) -> None:
    paper = WGMA(sampler.start, preset="paper")
    for name in (field.name for field in fields(paper) if field.name != "audit"):
        value = getattr(sampler, name)
        if value is None if name in _FREE else value != getattr(paper, name):
            raise ValueError(
                f"The dense algorithm cannot follow {name}={value!r}. Start from preset='paper'."
            )
    check_choice("gradient", sampler.gradient, ("monte_carlo", "density_weighted"))
    if not np.array_equal(sampler.start.centres, sampler.start.means):
        raise ValueError("The mixture must be Gaussian in the coordinates of the target.")
