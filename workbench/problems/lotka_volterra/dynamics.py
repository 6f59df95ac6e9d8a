"""Fourth-order Runge-Kutta for the two equations, in steps that land on every time asked for."""

from types import ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable

from workbench._typing import Array

_MOST_STEPS = 200_000


class Steps(NamedTuple):
    """Each step's length, and how many steps lie before each time."""

    lengths: Array
    before: np.ndarray


def steps_to(elapsed: Array, longest: float) -> Steps:
    """Cut the way from 0 through the rising times `elapsed` into steps of at most `longest`."""
    gaps = np.diff(elapsed, prepend=0.0)
    counts = np.ceil(gaps / longest * (1 - 1e-9))
    if counts.sum() > _MOST_STEPS:
        raise ValueError(
            f"A span of {elapsed[-1]:g} takes {counts.sum():,.0f} steps of {longest:g}, above the "
            f"limit of {_MOST_STEPS:,}. Check the times and time_scale."
        )
    whole = counts.astype(np.int64)
    return Steps(np.repeat(gaps / np.maximum(whole, 1), whole), np.cumsum(whole))


def solve(x: Any, steps: Steps, xp: ModuleType) -> Any:
    """Both populations at each time, as (..., times, 2), for parameters of shape (..., d)."""
    if xp is np:
        rows = np.ascontiguousarray(x, float).reshape(-1, x.shape[-1])
        return _solve(rows, *steps).reshape(*x.shape[:-1], len(steps.before), 2)
    from jax import lax

    # One array for both species lets XLA compile a step and its gradient as few, small loops.
    def advance(state: Any, dt: Any) -> tuple[Any, Any]:
        return xp.stack(_runge_kutta(rates, dt, state)), state

    rates = tuple(x[..., i] for i in range(4))
    last, earlier = lax.scan(advance, xp.moveaxis(x[..., 4:6], -1, 0), xp.asarray(steps.lengths))
    return xp.moveaxis(xp.concatenate([earlier, last[None]])[steps.before], (0, 1), (-2, -1))


@register_jitable
def _slopes(rates: Any, hares: Any, lynxes: Any) -> Any:
    alpha, beta, gamma, delta = rates
    return (alpha - beta * lynxes) * hares, (delta * hares - gamma) * lynxes


@register_jitable
def _runge_kutta(rates: Any, dt: Any, state: Any) -> Any:
    """One step. It is plain arithmetic, so that numba and JAX run this one copy."""
    hares, lynxes = state
    h1, l1 = _slopes(rates, hares, lynxes)
    h2, l2 = _slopes(rates, hares + dt / 2 * h1, lynxes + dt / 2 * l1)
    h3, l3 = _slopes(rates, hares + dt / 2 * h2, lynxes + dt / 2 * l2)
    h4, l4 = _slopes(rates, hares + dt * h3, lynxes + dt * l3)
    return hares + dt / 6 * (h1 + 2 * (h2 + h3) + h4), lynxes + dt / 6 * (l1 + 2 * (l2 + l3) + l4)


@numba.njit(nogil=True, cache=True)
def _solve(rows: Array, lengths: Array, before: np.ndarray) -> Array:
    paths = np.empty((len(rows), len(before), 2))
    alpha, beta = rows[:, 0].copy(), rows[:, 1].copy()
    gamma, delta = rows[:, 2].copy(), rows[:, 3].copy()
    hares, lynxes = rows[:, 4].copy(), rows[:, 5].copy()
    for time in range(len(before)):
        for dt in lengths[before[time - 1] if time else 0 : before[time]]:
            # Innermost, because the rows are independent and the processor takes several at once.
            for i in range(len(rows)):
                rates = alpha[i], beta[i], gamma[i], delta[i]
                hares[i], lynxes[i] = _runge_kutta(rates, dt, (hares[i], lynxes[i]))
        for i in range(len(rows)):
            paths[i, time, 0], paths[i, time, 1] = hares[i], lynxes[i]
    return paths
