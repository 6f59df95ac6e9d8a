"""Predator and prey, fitted to the Hudson's Bay Company's lynx and hare pelts of 1900 to 1920.

    d hares / dt = (alpha - beta lynxes) hares
    d lynxes / dt = (delta hares - gamma) lynxes

The parameters `hares` and `lynxes` are the populations of 1900, in thousands. The log of each
count is normal about the log of the solution, and the likelihood is that of the log counts.
Model and priors are those of B. Carpenter's Stan case study (2018).
"""

import math
from functools import partial
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from workbench._checks import check_count
from workbench._typing import Array
from workbench.coordinates import build_prior
from workbench.mixture import Diagonal, Mixture
from workbench.problems.datasets import read_table
from workbench.problems.formulas import iterate, log_normal, trajectory
from workbench.problems.paper import paper_wgma
from workbench.problems.priors import Distribution, LogNormal, Normal
from workbench.problems.problem import Problem
from workbench.samplers.multi_stage import MultiStage

_STEPS_PER_YEAR = 20
_RATE, _COUPLING = Normal(1.0, 0.5, low=0.0), Normal(0.05, 0.05, low=0.0)
_POPULATION, _NOISE = LogNormal(math.log(10), 1.0), LogNormal(-1.0, 1.0)
_PRIOR: dict[str, Distribution] = {
    "alpha": _RATE,
    "beta": _COUPLING,
    "gamma": _RATE,
    "delta": _COUPLING,
    "hares": _POPULATION,
    "lynxes": _POPULATION,
    "noise_hare": _NOISE,
    "noise_lynx": _NOISE,
}


def problem(data: None = None) -> Problem:
    log_counts = np.log(read_table("lynx_hare")[["hare", "lynx"]].to_numpy())
    rates = [(0.3, 0.8), (0.01, 0.05), (0.5, 1.2), (0.01, 0.04)]
    return Problem(
        name="lotka_volterra",
        title="Lynx and hare",
        names=tuple(_PRIOR),
        formula=partial(_log_likelihood, log_counts),
        compiled=partial(_compiled_log_likelihood, log_counts),
        prior=_PRIOR,
        plot_bounds=[*rates, (22.0, 48.0), (4.0, 8.5), (0.1, 0.5), (0.1, 0.5)],
        paper=_paper_sampler,
    )


def populations(x: ArrayLike, years: int = 20, *, per_year: int = 1) -> Array:
    """Hares and lynxes from year 0 to `years`, for each row of parameters.

    The shape is (n, years * per_year + 1, 2). The solver is fourth-order Runge-Kutta with at least
    20 steps a year. Parameters far out in the prior can make it overflow or turn negative.
    """
    rows = np.array(x, float, ndmin=2, order="C")
    if rows.ndim != 2 or rows.shape[1] != len(_PRIOR):
        raise ValueError(f"x has shape {rows.shape}, but a point is {tuple(_PRIOR)}.")
    years, per_year = check_count("years", years, 0), check_count("per_year", per_year)
    steps = math.ceil(_STEPS_PER_YEAR / per_year)
    return _solve(rows, years * per_year + 1, steps, 1 / (steps * per_year))


@register_jitable
def _slopes(rates: Any, hares: Any, lynxes: Any) -> Any:
    alpha, beta, gamma, delta = rates
    return (alpha - beta * lynxes) * hares, (delta * hares - gamma) * lynxes


@register_jitable
def _runge_kutta(rates: Any, dt: float, state: Any) -> Any:
    """One step. It is plain arithmetic, so that numba, NumPy and JAX all run this one copy."""
    hares, lynxes = state
    h1, l1 = _slopes(rates, hares, lynxes)
    h2, l2 = _slopes(rates, hares + dt / 2 * h1, lynxes + dt / 2 * l1)
    h3, l3 = _slopes(rates, hares + dt / 2 * h2, lynxes + dt / 2 * l2)
    h4, l4 = _slopes(rates, hares + dt * h3, lynxes + dt * l3)
    return hares + dt / 6 * (h1 + 2 * (h2 + h3) + h4), lynxes + dt / 6 * (l1 + 2 * (l2 + l3) + l4)


@numba.njit(nogil=True, cache=True)
def _solve(rows: Array, length: int, steps: int, dt: float) -> Array:
    paths = np.empty((len(rows), length, 2))
    alpha, beta = rows[:, 0].copy(), rows[:, 1].copy()
    gamma, delta = rows[:, 2].copy(), rows[:, 3].copy()
    hares, lynxes = rows[:, 4].copy(), rows[:, 5].copy()
    for time in range(length):
        for i in range(len(rows)):
            paths[i, time, 0], paths[i, time, 1] = hares[i], lynxes[i]
        for _ in range(steps):
            # Innermost, because the rows are independent and the processor takes several at once.
            for i in range(len(rows)):
                rates = alpha[i], beta[i], gamma[i], delta[i]
                hares[i], lynxes[i] = _runge_kutta(rates, dt, (hares[i], lynxes[i]))
    return paths


def _score(log_counts: Array, paths: Any, x: Any, xp: ModuleType) -> Any:
    total = xp.sum(log_normal(log_counts, xp.log(paths), x[..., None, 6:], xp), axis=(-2, -1))
    return xp.where(xp.isnan(total), -xp.inf, total)


def _log_likelihood(log_counts: Array, x: Any, xp: ModuleType) -> Any:
    step = partial(_runge_kutta, tuple(x[..., i] for i in range(4)), 1 / _STEPS_PER_YEAR)
    year = partial(iterate, step, times=_STEPS_PER_YEAR, xp=xp)
    paths = trajectory(year, (x[..., 4], x[..., 5]), len(log_counts) - 1, xp)
    return _score(log_counts, paths, x, xp)


def _compiled_log_likelihood(log_counts: Array, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return _score(log_counts, populations(x, len(log_counts) - 1), x, np)


def _paper_sampler(rng: np.random.Generator) -> MultiStage:
    """The paper's components are Gaussian in the logs of the parameters.

    The run carries each one over to the target's own coordinates, by matching its moments.
    """
    centre = np.log([1, 0.05, 1, 0.05, 10, 10, math.exp(-1), math.exp(-1)])
    sds = np.array([0.28, 0.22, 0.28, 0.24, 0.55, 0.55, 0.22, 0.22])
    logs = build_prior([LogNormal(0.0, 1.0).to_scipy()] * 8, None, None, None, None).coordinates
    start = Mixture(rng.normal(centre, sds, (200, 8)), Diagonal(sds[None] ** 2), coordinates=logs)
    stage = paper_wgma(start, draws=30, iterations=500, step=0.15)
    return MultiStage(stage.replace(density_floor=0.0, target_floor=0.0), preset="paper")
