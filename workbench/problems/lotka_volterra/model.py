"""The priors, the likelihood, the predictions and the paper's sampler."""

import math
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_range
from workbench._typing import Array, Seed
from workbench.engine.coordinates import SideBySide
from workbench.engine.coordinates.bounds import HalfLine
from workbench.engine.mixture import Diagonal, Mixture
from workbench.errors import warn
from workbench.paper.multi_stage import MultiStage
from workbench.problems.datasets import read_once
from workbench.problems.formulas import log_normal
from workbench.problems.lotka_volterra.census import Census, read
from workbench.problems.lotka_volterra.dynamics import Steps, solve, steps_to
from workbench.problems.paper import paper_wgma
from workbench.problems.priors import Distribution, LogNormal, Normal
from workbench.problems.problem import Problem
from workbench.reading import Source

_NAMES = ("alpha", "beta", "gamma", "delta", "hares", "lynxes", "noise_hare", "noise_lynx")
_VIEW_OF_PELTS = [(0.3, 0.8), (0.01, 0.05), (0.5, 1.2), (0.01, 0.04), (22.0, 48.0), (4.0, 8.5)]
_STEP, _POPULATION, _COUPLING = 0.05, 10.0, 0.05
# Three prior sds of a log population, and half of the cycle that the priors expect.
_FURTHEST_FACTOR, _WIDEST_GAP = 20.0, math.pi
_SHORTEST_CYCLE, _LONGEST_CYCLE = 4.0, 15.0  # that the priors expect, in time scales
_FEWEST_TO_SHOW_A_CYCLE, _LEAST_SMOOTHNESS = 10, 0.4


def problem(
    data: "Census | Source | None" = None, *, step: float = _STEP, **options: Any
) -> Problem:
    """The posterior given every count of `data`, by default the pelts.

    Parameters
    ----------
    step
        The solver's longest step, as a share of `time_scale`. The paper takes 0.005. The default
        is right to about 1e-6 over the pelts' posterior.
    **options
        Those of `read`, whose `time_scale` and `count_scale` fit the priors to other units.
    """
    census = read_once(Census, read, data, options)
    _check_scales(census)
    longest = check_range("step", step, high=1.0, above=True) * census.time_scale
    steps, centres = steps_to(census.times - census.times[0], longest), _prior_centres(census)
    _check_cycle(census)
    priors: list[Distribution] = [
        Normal(centre, share * centre, low=0.0)
        for centre, share in zip(centres[:4].tolist(), (0.5, 1.0, 0.5, 1.0), strict=True)
    ]
    priors += [LogNormal(math.log(centre), 1.0) for centre in centres[4:]]
    if data is None:
        view = [*_VIEW_OF_PELTS, (0.1, 0.5), (0.1, 0.5)]
    else:
        view = [tuple(each.to_scipy().ppf([0.005, 0.995])) for each in priors]
    return Problem(
        name="lotka_volterra",
        title="Lynx and hare" if data is None else "Predator and prey",
        names=_NAMES,
        formula=partial(_log_likelihood, np.log(census.counts), steps),
        prior=dict(zip(_NAMES, priors, strict=True)),
        plot_bounds=view,
        paper=partial(_paper_sampler, centres),
    )


def expected(census: Census, draws: ArrayLike, times: ArrayLike | None = None) -> Array:
    """The populations without noise, as (n, times, 2), for n rows of parameters.

    `times` are by default those of the census, and none may precede its first. Parameters far out
    in the prior can make the solver overflow or turn negative.
    """
    elapsed = np.array(census.times if times is None else times, float, ndmin=1) - census.times[0]
    if elapsed.ndim != 1 or not (np.isfinite(elapsed) & (elapsed >= 0)).all():
        raise ValueError(f"times must be a list of finite numbers from {census.times[0]:g} on.")
    rising, places = np.unique(elapsed, return_inverse=True)
    return solve(_rows(draws), steps_to(rising, _STEP * census.time_scale), np)[:, places]


def predict(
    census: Census, draws: ArrayLike, times: ArrayLike | None = None, *, seed: Seed = None
) -> Array:
    """New counts: `expected`, with each row's observation noise."""
    rows = _rows(draws)
    paths = expected(census, rows, times)
    for row in rows[~(np.isfinite(paths) & (paths >= 0)).all(axis=(1, 2))]:
        raise ValueError(f"The parameters {row.tolist()} are negative, or too fast for the solver.")
    return paths * np.random.default_rng(seed).lognormal(0.0, rows[:, None, 6:], paths.shape)


def simulate(point: ArrayLike, times: ArrayLike, *, seed: Seed = None) -> Census:
    """A census at `times` from one point, whose rates are of the order of 1 per unit of time."""
    rising = np.unique(np.asarray(times, float))
    blank = Census(rising, np.ones((len(rising), 2)))
    return replace(blank, counts=predict(blank, np.ravel(point), seed=seed)[0])


def _rows(draws: ArrayLike) -> Array:
    rows = np.array(draws, float, ndmin=2)
    if rows.ndim != 2 or rows.shape[1] != len(_NAMES):
        raise ValueError(f"draws has shape {rows.shape}, but a point is {_NAMES}.")
    return rows


def _prior_centres(census: Census) -> Array:
    rate, (prey, predators) = 1 / census.time_scale, census.count_scale
    rates = [rate, _COUPLING * rate / predators, rate, _COUPLING * rate / prey]
    return np.array([*rates, _POPULATION * prey, _POPULATION * predators, 1 / math.e, 1 / math.e])


def _check_scales(census: Census) -> None:
    """Priors in the wrong units would overrule the counts, and no sampler could tell."""
    fitting = np.exp(np.log(census.counts).mean(axis=0)) / _POPULATION
    for name, ideal, given in zip(census.species, fitting, census.count_scale, strict=True):
        if abs(math.log(ideal / given)) > math.log(_FURTHEST_FACTOR):
            raise ValueError(
                f"The counts of {name!r} are about {ideal * _POPULATION:.3g}, but the priors "
                f"expect about {given * _POPULATION:.3g}. Set count_scale="
                f"{tuple(float(f'{each:.1g}') for each in fitting)}."
            )
    if (gap := np.median(np.diff(census.times))) > _WIDEST_GAP * census.time_scale:
        raise ValueError(
            f"The counts are about {gap:g} apart, too far to show the cycles of about "
            f"{2 * math.pi * census.time_scale:.2g} that the priors expect. Set time_scale to "
            "an eighth of the length of a cycle."
        )


def _check_cycle(census: Census) -> None:
    """n swings between high and low counts take between n - 1 and n + 1 half cycles."""
    offsets = np.log(census.counts) - np.log(census.counts).mean(axis=0)
    squares, products = (offsets**2).sum(axis=0), (offsets[1:] * offsets[:-1]).sum(axis=0)
    # Unless each count resembles the one before, the swings may be mere noise.
    if len(census) < _FEWEST_TO_SHOW_A_CYCLE or (products <= _LEAST_SMOOTHNESS * squares).any():
        return
    sides = (np.sign(each[np.abs(each) > each.std() / 2]) for each in offsets.T)
    fewest, most = sorted(int(np.count_nonzero(np.diff(side))) for side in sides)
    span = np.ptp(census.times)
    at_least, at_most = 2 * span / (most + 1), 2 * span / (fewest - 1) if fewest > 1 else math.inf
    shortest, longest = _SHORTEST_CYCLE * census.time_scale, _LONGEST_CYCLE * census.time_scale
    if at_least > longest or at_most < shortest:
        found = f"at least {at_least:.3g}" if at_least > longest else f"at most {at_most:.3g}"
        warn(
            f"The counts show cycles of {found}, but the priors expect {shortest:.3g} to "
            f"{longest:.3g}, and will pull the rates their way. Set time_scale to an eighth of "
            "the length of a cycle."
        )


def _log_likelihood(log_counts: Array, steps: Steps, x: Any, xp: ModuleType) -> Any:
    with np.errstate(all="ignore"):
        terms = log_normal(log_counts, xp.log(solve(x, steps, xp)), x[..., None, 6:], xp)
        total = xp.sum(terms, axis=(-2, -1))
    return xp.where(xp.isnan(total), -xp.inf, total)


def _paper_sampler(centres: Array, rng: np.random.Generator) -> MultiStage:
    """Two stages of projected descent, on components that are Gaussian in the parameters' logs."""
    sds = np.array([0.28, 0.22, 0.28, 0.24, 0.55, 0.55, 0.22, 0.22])
    means = rng.normal(np.log(centres), sds, (200, len(sds)))
    logs = SideBySide([HalfLine(0.0, 1.0)] * len(sds))
    start = Mixture(means, Diagonal(sds[None] ** 2), coordinates=logs)
    stage = paper_wgma(start, draws=30, iterations=500, step=0.15)
    return MultiStage(stage.replace(density_floor=0.0, target_floor=0.0), preset="paper")
