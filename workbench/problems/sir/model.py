"""The priors, the likelihood and the predictions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice, check_count
from workbench._typing import Array, Seed
from workbench.paper.lma import LMA
from workbench.problems.datasets import read_once
from workbench.problems.priors import Beta, Distribution, LogNormal
from workbench.problems.problem import Problem
from workbench.problems.sir.cases import Cases, read
from workbench.problems.sir.dynamics import compiled_infections, infections
from workbench.reading import Source

_PRIOR: dict[str, Distribution] = {
    "beta": LogNormal(math.log(0.35), 0.5),
    "gamma": LogNormal(math.log(1 / 7), 0.5),
    "infectious": LogNormal(math.log(100), 1.0),
    "rho": Beta(2.0, 8.0),
    "dispersion": LogNormal(math.log(0.3), 1.0),
}
_NAMES = {"negative_binomial": tuple(_PRIOR), "poisson": tuple(_PRIOR)[:4]}
# Below this the counts are as good as Poisson, and differences of log-gammas would be all rounding.
_LEAST_DISPERSION = 1e-3
_SMALLEST_MEAN = 1e-200


def problem(
    data: "Cases | Source | None" = None,
    *,
    noise: str = "negative_binomial",
    priors: Mapping[str, Distribution] | None = None,
    **options: Any,
) -> Problem:
    """The posterior given the counts. Without data, the raw counts of the paper's three weeks.

    Parameters
    ----------
    noise
        "negative_binomial", or the paper's "poisson", which has no `dispersion`. Real counts
        usually scatter more than Poisson, which then gives intervals that are too narrow. It
        can also force a mode far out in the prior.
    priors
        Replacements by name, from `workbench.problems.priors`. The defaults suit COVID-19 in a
        country: about 7 infectious days, 100 infectious people at first, and one infection in five
        reported. Before an epidemic peaks, the counts fix only beta - gamma, so R0 rests on the
        prior of gamma. The solver suits rates of up to about 3 a day.
    **options
        Those of `read`.
    """
    names = _NAMES[check_choice("noise", noise, _NAMES)]
    cases = read_once(Cases, read, data, options)
    if noise != "poisson" and (cases.counts % 1).any():
        raise ValueError('These counts are not whole numbers, so they need noise="poisson".')
    prior = {name: _PRIOR[name] for name in names} | _checked(priors or {}, names)
    return Problem(
        name="sir",
        title="An SIR epidemic",
        names=names,
        formula=partial(_log_likelihood, cases),
        compiled=partial(_compiled_log_likelihood, cases),
        prior=prior,
        plot_bounds=[tuple(each.to_scipy().ppf([0.005, 0.995])) for each in prior.values()],
        paper=partial(_paper_sampler, prior),
    )


def reproduction_number(draws: ArrayLike) -> Array:
    """R0, for each row of parameters."""
    rows = _rows(draws)
    return rows[:, 0] / rows[:, 1]


def expected(cases: Cases, draws: ArrayLike) -> Array:
    """The mean of each count, as (n, counts), for n rows of parameters."""
    rows = _rows(draws)
    daily = compiled_infections(rows, float(cases.population), int(cases.days[-1]))
    return _reported(cases, daily, rows)


def predict(cases: Cases, draws: ArrayLike, *, seed: Seed = None) -> Array:
    """New counts with their noise, as (n, counts): Poisson if the rows have no `dispersion`."""
    rows, rng = _rows(draws), np.random.default_rng(seed)
    means = expected(cases, rows)
    for row in rows[~(means >= 0).all(axis=1)]:
        raise ValueError(
            f"The parameters {row.tolist()} give no epidemic: a value is negative, a rate is too "
            "fast for the solver, or more people are infectious than there are."
        )
    if rows.shape[1] == len(_PRIOR):
        shape = _shape(rows)
        means = rng.gamma(shape, means / shape)
    return rng.poisson(means).astype(float)


def simulate(
    point: ArrayLike, *, days: int, population: int, start: str = "2020-01-01", seed: Seed = None
) -> Cases:
    """Daily counts from one point: beta, gamma, infectious, rho and, unless Poisson, dispersion."""
    dates = np.datetime64(start, "D") + np.arange(check_count("days", days), dtype="m8[D]")
    blank = Cases(dates, np.zeros(len(dates)), check_count("population", population, 2))
    return replace(blank, counts=predict(blank, np.ravel(point), seed=seed)[0])


def _checked(priors: Mapping[str, Distribution], names: tuple[str, ...]) -> dict[str, Distribution]:
    for name, prior in priors.items():
        check_choice("A key of priors", name, names)
        if not hasattr(prior, "to_scipy"):
            raise TypeError(f"The prior of {name} must come from workbench.problems.priors.")
        low, high = _PRIOR[name].support
        if prior.support[0] < low or prior.support[1] > high:
            raise ValueError(f"The prior of {name} must lie between {low:g} and {high:g}.")
    return dict(priors)


def _rows(draws: ArrayLike) -> Array:
    rows = np.array(draws, float, ndmin=2, order="C")
    if rows.ndim != 2 or rows.shape[1] not in map(len, _NAMES.values()):
        raise ValueError(
            f"draws has shape {rows.shape}, but a point is {tuple(_PRIOR)}, or the first 4."
        )
    return rows


def _reported(cases: Cases, daily: Any, x: Any) -> Any:
    covered = cases.days[:, None] - 1 - np.arange(cases.days_per_count)
    return x[..., 3:4] * daily[..., covered].sum(axis=-1)


def _shape(x: Any) -> Any:
    return 1 / (x[..., 4:] ** 2 + _LEAST_DISPERSION**2)


def _log_gamma(x: Any, xp: ModuleType) -> Any:
    if xp is np:
        from scipy.special import gammaln

        return gammaln(x)
    from jax import lax

    return lax.lgamma(x)


def _score(counts: Array, means: Any, x: Any, xp: ModuleType) -> Any:
    terms = counts * xp.log(means + _SMALLEST_MEAN) - _log_gamma(counts + 1.0, np)
    if x.shape[-1] == len(_PRIOR):
        shape = _shape(x)
        terms += _log_gamma(counts + shape, xp) - _log_gamma(shape, xp) - counts * xp.log(shape)
        terms -= (counts + shape) * xp.log1p(means / shape)
    else:
        terms -= means
    total = xp.sum(terms, axis=-1)
    return xp.where(xp.isnan(total), -xp.inf, total)


def _log_likelihood(cases: Cases, x: Any, xp: ModuleType) -> Any:
    daily = infections(x, float(cases.population), int(cases.days[-1]), xp)
    return _score(cases.counts, _reported(cases, daily, x), x, xp)


def _compiled_log_likelihood(cases: Cases, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return _score(cases.counts, expected(cases, x), x, np)


def _paper_sampler(prior: Mapping[str, Distribution], rng: np.random.Generator) -> LMA:
    """Six climbs from draws of the prior, and standard deviations widened by half."""
    starts = np.column_stack([each.to_scipy().ppf(rng.random(6)) for each in prior.values()])
    return LMA(starts, inflation=1.5, draws=1000)
