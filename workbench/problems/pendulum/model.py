"""The likelihood and the predictions."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_fits_in_memory
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.problems.datasets import read_once
from workbench.problems.formulas import log_normal
from workbench.problems.pendulum.exact import PendulumPosterior
from workbench.problems.pendulum.laws import Law, law_named
from workbench.problems.pendulum.measurements import Groups, Measurements, checked_lengths, read
from workbench.problems.pendulum.published import paper_sampler
from workbench.problems.problem import Problem
from workbench.reading import Source


def problem(
    data: "Measurements | Source | None" = None, *, law: str = "power", **options: Any
) -> Problem:
    """The posterior of one law's parameters, with its exact draws and evidence.

    `law` is "linear", "power" or "exponential". Without data it is that of the paper's simulated
    timings. The `options` are those of `read`.
    """
    chosen = law_named(law)
    measurements = read_once(Measurements, read, data, options)
    exact = PendulumPosterior(chosen, measurements)
    view = np.quantile(exact.draw(2000, np.random.default_rng(0)), [0.001, 0.999], axis=0)
    return Problem(
        name="pendulum",
        title=f"Pendulum: {chosen.title.lower()}",
        names=chosen.names,
        formula=partial(_log_likelihood, chosen, measurements.groups()),
        prior=chosen.prior,
        plot_bounds=list(map(tuple, view.T.tolist())),
        draw=exact.draw,
        log_evidence=exact.log_evidence,
        paper=partial(paper_sampler, law),
    )


def predict(
    law: str, draws: ArrayLike, lengths: ArrayLike, *, noise: bool = True, seed: Seed = None
) -> Array:
    """A new timing at each length for each draw, as (draws, lengths), in seconds and metres.

    Without `noise` it is the law's curve, whose band is too narrow for a measurement.
    """
    chosen, lengths = law_named(law), checked_lengths(lengths)
    rows = _checked_draws(chosen, draws, len(lengths))
    curves = chosen.periods(rows, lengths)
    return np.random.default_rng(seed).normal(curves, rows[:, -1:]) if noise else curves


def pointwise_log_likelihood(law: str, draws: ArrayLike, measurements: Measurements) -> Array:
    """The log density of each timing under each draw, as (draws, timings)."""
    curves = predict(law, draws, measurements.length, noise=False)
    return log_normal(measurements.period, curves, np.asarray(draws)[:, -1:], np)


def exact_leave_one_out(law: str, measurements: Measurements) -> Array:
    """log p(timing | all the others) for each timing, as the ratio of two exact evidences."""
    chosen, rows = law_named(law), np.arange(len(measurements))
    without = [
        PendulumPosterior(chosen, measurements.subset(rows != row)).log_evidence for row in rows
    ]
    return PendulumPosterior(chosen, measurements).log_evidence - np.array(without)


def _checked_draws(law: Law, draws: ArrayLike, columns: int) -> Array:
    rows = np.asarray(draws, float)
    if rows.ndim != 2 or rows.shape[1] != len(law.names):
        raise ValueError(f"draws has shape {rows.shape}, but each row must be {law.names}.")
    check_fits_in_memory("The predictions", 32.0 * len(rows) * columns, "Give fewer draws.")
    return rows


def _log_likelihood(law: Law, groups: Groups, x: Any, xp: ModuleType) -> Any:
    sigma, count = x[..., -1], groups.counts.sum()
    squares = (law.periods(x, groups.lengths, xp) - groups.means) ** 2 @ groups.counts
    return -((squares + groups.scatter) / sigma**2 + count * LOG_2PI) / 2 - count * xp.log(sigma)
