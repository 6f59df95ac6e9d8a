"""The posterior of a new line, as a `Problem`."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from workbench.paper.lma import LMA
from workbench.problems.datasets import read_once
from workbench.problems.dose_design.fitting import fit_prior
from workbench.problems.dose_design.posterior import Posterior
from workbench.problems.dose_design.prior import NAMES, Prior
from workbench.problems.dose_design.screen import PAPER_NEW_LINE, Screen, read
from workbench.problems.formulas import log_mixture
from workbench.problems.problem import Problem
from workbench.reading import Source


def problem(
    data: "Screen | Source | None" = None,
    *,
    new_line: str | None = None,
    components: int | None = None,
    **options: Any,
) -> Problem:
    """The curve of `new_line`, given its wells and the prior that the other lines of `data` give.

    Without `new_line` it is the curve of a line not yet tested, which is the prior itself. Without
    data it is that of the paper's held-out line. `components` is as in `fit_prior`, and the
    `options` are those of `read`.
    """
    screen = read_once(Screen, read, data, options)
    if data is None and new_line is None:
        new_line = PAPER_NEW_LINE
    if new_line is None:
        past, outcome = screen, (np.zeros(len(screen.doses)),) * 2
    else:
        past, outcome = screen.without(new_line), screen.outcome(new_line)
    exact = Posterior(fit_prior(past, components=components), *outcome)
    view = np.quantile(exact.sample(4000, seed=0), [0.001, 0.999], axis=0)
    return Problem(
        name="dose_design",
        title=f"Dose response of {'an untested line' if new_line is None else new_line}",
        names=NAMES,
        formula=partial(_log_density, exact),
        plot_bounds=list(map(tuple, view.T.tolist())),
        draw=exact.sample,
        log_evidence=exact.log_evidence,
        paper=partial(_paper_sampler, exact.prior),
    )


def _log_density(exact: Posterior, x: Any, xp: ModuleType) -> Any:
    return exact.wells.log_likelihood(x, xp) + log_mixture(exact.prior.mixture, x, xp)


def _paper_sampler(prior: Prior, rng: np.random.Generator) -> LMA:
    """The nearest sampler to the paper's update: one Laplace step, from the prior's mean."""
    return LMA(prior.moment_matched().mixture.means)
