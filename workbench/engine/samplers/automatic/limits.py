"""Faults of the target itself: noise, no finite integral, or mass beyond floating point."""

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates, Prior, SideBySide
from workbench.engine.coordinates.bounds import Interval, strictly_inside
from workbench.engine.coordinates.discrete import Discrete, SortedDiscrete
from workbench.engine.coordinates.quantiles import Quantile, TruncatedNormal
from workbench.engine.coordinates.simplex import Dirichlet
from workbench.engine.coordinates.tails import FULL_REACH
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.results.moments import mean_and_sd

_HARMLESS_NOISE = 0.05
_SUSPICIOUSLY_WIDE = 1e6
_MAX_ON_THE_EDGE = 1e-3
_LEAST_SPREAD_IN_ULPS = 1000
_REACH_OF_THE_CUBE, _MAX_OUT_OF_REACH = 7.8, 0.01


def noise_messages(sd: float) -> tuple[list[str], list[str]]:
    """Faults and notes for a function whose values scatter by `sd` at one and the same point."""
    if not sd:
        return [], []
    message = (
        f"The function is not deterministic: repeated calls at one point scatter by about "
        f"{sd:.2g}. The result is for the average of exp(fn), which is the likelihood only if "
        "that estimate is unbiased. Fix the function's random seed, or average more simulations."
    )
    return ([message], []) if sd > _HARMLESS_NOISE else ([], [message])


def improper_message(names: list[str], sure: bool) -> str:
    return (
        f"The target {'is' if sure else 'may be'} improper: its density does not fall away along "
        f"{', '.join(names)}, so it has no evidence and no posterior. Give finite bounds or a "
        "prior."
    )


def runaway_faults(prior: Prior, x: Array) -> list[str]:
    """For a run that has already failed: a fault if its draws diverged under an improper prior."""
    if prior.proper.all():
        return []
    guess = prior.coordinates.to_user(prior.centre[None])[0]
    reach = np.abs(np.nan_to_num(x, nan=0.0) - guess).max(0) / np.where(guess, np.abs(guess), 1.0)
    reach[np.isfinite(prior.high - prior.low)] = 0.0
    lost = np.array(prior.names)[reach > _SUSPICIOUSLY_WIDE].tolist()
    return [improper_message(lost, sure=False)] if lost else []


def resolution_faults(prior: Prior, x: Array, z: Array, weights: Array) -> list[str]:
    """Whether a mode, with points x or z, is too narrow for floating-point numbers."""
    blurred = [
        sd < _LEAST_SPREAD_IN_ULPS * np.spacing(np.abs(mean))
        for mean, sd in (mean_and_sd(x, weights), mean_and_sd(z, weights))
    ]
    continuous = prior.free & ~prior.discrete
    if not (blurred[0] & continuous).any() and not blurred[1].any():
        return []
    names = np.array(prior.names)[blurred[0] & continuous].tolist() or ["one parameter"]
    return [
        f"The posterior of {', '.join(names)} is too narrow to resolve in floating point, or is a "
        "single value. Fix it, or sample its offset from the peak under a much narrower prior."
    ]


def reach_faults(prior: Prior, z: Array, weights: Array) -> list[str]:
    """Whether the mass lies as deep in a prior's tail as its quantile function can go."""
    layout = SideBySide([factor.coordinates for factor in prior.factors]).layout()
    names = [
        name
        for factor, (part, inner, _) in zip(prior.factors, layout, strict=True)
        if weights @ _out_of_reach(part, z[:, inner]) > _MAX_OUT_OF_REACH
        for name in factor.names
    ]
    if not names:
        return []
    return [
        f"The posterior of {', '.join(names)} lies too far out in the prior's tail, where that "
        "distribution cannot be computed accurately. The data contradict the prior: check the "
        "units and the function's sign, or widen the prior."
    ]


def _out_of_reach(coordinates: Coordinates, z: Array) -> Array:
    if isinstance(coordinates, Chain):
        with np.errstate(all="ignore"):
            between = coordinates.inner.to_user(z)
        return _out_of_reach(coordinates.inner, z) | _out_of_reach(coordinates.outer, between)
    if isinstance(coordinates, SideBySide):
        layout = coordinates.layout()
        return np.any([_out_of_reach(part, z[:, inner]) for part, inner, _ in layout], 0)
    if isinstance(coordinates, Quantile | Discrete | SortedDiscrete):
        return coordinates.out_of_reach(z)
    if isinstance(coordinates, UnitCube):
        return np.abs(z).max(1) > _REACH_OF_THE_CUBE
    reach = np.inf
    if isinstance(coordinates, Interval | TruncatedNormal | Dirichlet):
        reach = FULL_REACH
    return np.abs(z).max(1, initial=0.0) > reach


def edge_faults(prior: Prior, x: Array, weights: Array, prior_draws: Array) -> list[str]:
    """Whether mass piles up on the last float before a limit, where the prior puts none.

    The likelihood then has a pole there, and the mass still closer to it cannot be reached.
    """
    poles = []
    for column in np.flatnonzero(prior.free):
        limits = np.array([prior.low[column], prior.high[column]])
        for last in strictly_inside(limits, *limits)[np.isfinite(limits)]:
            expected = np.mean(prior_draws[:, column] == last)
            if not expected and weights @ (x[:, column] == last) > _MAX_ON_THE_EDGE:
                poles.append(prior.names[column])
    if not poles:
        return []
    return [
        f"The posterior of {', '.join(dict.fromkeys(poles))} lies closer to a limit than floating "
        "point can follow. Sample the logarithm of its distance from that limit instead."
    ]


def edge_notes(prior: Prior, x: Array, weights: Array, prior_draws: Array) -> list[str]:
    """Name the limits beside which the posterior is dense, and far denser than the prior."""
    strips, pressed = mean_and_sd(x, weights)[1] / 4, []
    for column in np.flatnonzero(prior.free & ~prior.periodic & ~prior.discrete):
        for side, limit in (("lower", prior.low[column]), ("upper", prior.high[column])):
            mass = weights @ (np.abs(x[:, column] - limit) < strips[column])
            expected = np.mean(np.abs(prior_draws[:, column] - limit) < strips[column])
            if mass > max(0.025, 2 * expected):
                pressed.append(f"{prior.names[column]} at its {side} limit {limit:g}")
    if not pressed:
        return []
    return [
        f"The posterior presses on the prior's edge: {', '.join(pressed)}. The answer is right for "
        "this prior; if the limit is not a natural one, widen it, or check the function's sign."
    ]
