"""The likelihood, the predictions and the paper's sampler."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.mixture import Mixture
from workbench.paper.wgma import WGMA
from workbench.problems.datasets import read_once
from workbench.problems.paper import paper_wgma
from workbench.problems.priors import Distribution, Normal
from workbench.problems.problem import Problem
from workbench.problems.radon.exact import COEFFICIENT, COUNTY_SCALE, NOISE, RadonPosterior
from workbench.problems.radon.survey import Survey, Totals, read
from workbench.reading import Source

SHARED = ("gamma_0", "gamma_1", "beta", "sigma_alpha", "sigma_y")
"""The parameters that all counties share."""


def problem(data: "Survey | Source | None" = None, **options: Any) -> Problem:
    """The posterior given every home of `data`, with its exact draws and evidence.

    Without data it is that of the paper's training homes. The `options` are those of `read`.
    """
    survey = read_once(Survey, read, data, options)
    survey = survey.split()[0] if data is None else survey
    shared: list[Distribution] = [COEFFICIENT, COEFFICIENT, COEFFICIENT, COUNTY_SCALE, NOISE]
    prior = dict(zip(SHARED, shared, strict=True))
    prior |= {f"epsilon_{j}": Normal(0.0, 1.0) for j in range(1, len(survey.counties) + 1)}
    exact = RadonPosterior(survey)
    view = np.quantile(exact.draw(2000, np.random.default_rng(0)), [0.001, 0.999], axis=0)
    return Problem(
        name="radon",
        title="Radon in homes",
        names=tuple(prior),
        formula=partial(_log_likelihood, survey, survey.totals()),
        prior=prior,
        plot_bounds=list(map(tuple, view.T.tolist())),
        draw=exact.draw,
        log_evidence=exact.log_evidence,
        paper=partial(_paper_sampler, len(prior)),
    )


def intercepts(survey: Survey, x: Any) -> Any:
    """Each county's alpha, as (..., counties), for parameters of shape (..., d)."""
    return x[..., :1] + x[..., 1:2] * survey.log_uranium + x[..., 3:4] * x[..., len(SHARED) :]


def predict(survey: Survey, draws: Array) -> Array:
    """The posterior mean of each home's log radon."""
    return intercepts(survey, draws).mean(axis=0)[survey.county] + draws[:, 2].mean() * survey.floor


def _log_likelihood(survey: Survey, totals: Totals, x: Any, xp: ModuleType) -> Any:
    (homes, means, scatter), slope, noise = totals, x[..., 2], x[..., 4]
    gaps = means[:, 1] - slope[..., None] * means[:, 0] - intercepts(survey, x)
    gaps = xp.where(homes > 0, gaps, 0.0)  # or a square that overflows, times no homes, is NaN
    squares = gaps**2 @ homes + scatter[1, 1] + slope * (slope * scatter[0, 0] - 2 * scatter[0, 1])
    return -(squares / noise**2 + len(survey) * LOG_2PI) / 2 - len(survey) * xp.log(noise)


def _paper_sampler(dimension: int, rng: np.random.Generator) -> WGMA:
    """The paper's centres may have a negative scale, and then get no weight. These are mirrored."""
    centres = rng.normal(0.0, np.sqrt(5), (1500, dimension))
    centres[:, 3:5] = np.abs(centres[:, 3:5])
    sampler = paper_wgma(Mixture(centres, 1e-4), draws=100, iterations=1500, step=0.1)
    return sampler.replace(target_floor=0.0)
