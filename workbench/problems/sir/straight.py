"""Coordinates in which the posterior of a growing epidemic is nearly Gaussian.

Early counts fix the growth rate beta - gamma and the level rho beta infectious, and little else.
In the parameters, or in their logs, that leaves a thin and curved ridge. With those two as axes,
the ridge is straight.
"""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.target import Target
from workbench.problems.problem import Problem

_NAMES = ("growth", "log_beta_gamma", "log_level", "logit_rho", "log_dispersion")


def straightened(problem: Problem) -> Target:
    """The same posterior and evidence, over unbounded coordinates that `unstraighten` undoes.

    They are beta - gamma, log(beta gamma), log(rho beta infectious), logit rho and log dispersion.
    """
    if problem.name != "sir" or problem.prior is None:
        raise ValueError(f"These coordinates are for the SIR model, not {problem.name!r}.")
    beta, gamma, infectious, rho, *rest = (p.to_scipy().median() for p in problem.prior.values())
    guess = [beta - gamma, *np.log([beta * gamma, rho * beta * infectious, rho / (1 - rho), *rest])]
    target = Target(
        partial(_compiled_log_density, problem.target()),
        x0=guess,
        names=_NAMES[: len(guess)],
        vectorized=True,
    )
    target.formula = partial(_log_density, problem)
    return target


def unstraighten(z: Array) -> Array:
    """The model's parameters, for points (..., d) of a `straightened` target."""
    return _parameters(np.asarray(z, float), np)[0]


def _parameters(z: Any, xp: ModuleType) -> tuple[Any, Any]:
    """The parameters, and the log of the Jacobian determinant."""
    middle = xp.exp(z[..., 1] / 2)
    root_r0 = xp.exp(xp.arcsinh(z[..., 0] / (2 * middle)))
    beta, gamma, rho = middle * root_r0, middle / root_r0, 1 / (1 + xp.exp(-z[..., 3]))
    infectious = xp.exp(z[..., 2]) / (rho * beta)
    x = xp.concatenate([xp.stack([beta, gamma, infectious, rho], -1), xp.exp(z[..., 4:])], -1)
    return x, xp.log(x).sum(axis=-1) + xp.log1p(-rho) - xp.log(beta + gamma)


def _with_jacobian(log_density: Any, z: Any, xp: ModuleType) -> Any:
    with np.errstate(all="ignore"):
        x, log_jacobian = _parameters(z, xp)
        sound = xp.isfinite(log_jacobian)
        values = log_density(xp.where(sound[..., None], x, 0.5))
        return xp.where(sound, values + log_jacobian, -xp.inf)


def _log_density(problem: Problem, z: Any, xp: ModuleType = np) -> Any:
    return _with_jacobian(partial(problem.log_density, xp=xp), xp.asarray(z, dtype=float), xp)


def _compiled_log_density(target: Target, z: Array) -> Array:
    return _with_jacobian(target.log_density, z, np)
