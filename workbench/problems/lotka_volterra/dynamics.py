"""Fourth-order Runge-Kutta for the two equations, in steps that land on every time asked for."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel

_MOST_STEPS = 200_000
_INPUTS, _NUDGE = 6, 1e-30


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
    return _paths(steps, np.asarray(x, float)) if xp is np else _traced(steps)(x[..., :_INPUTS])


def _paths(steps: Steps, x: Array) -> Array:
    rows = np.ascontiguousarray(x).reshape(-1, x.shape[-1])
    return _solve(rows, *steps).reshape(*x.shape[:-1], len(steps.before), 2)


def _paths_and_slopes(steps: Steps, dtype: Any, packed: Any) -> np.ndarray:
    """A tiny imaginary step in each input gives the solver's own derivatives, to rounding."""
    x = np.ascontiguousarray(packed).view(dtype)[..., 0]
    paths = _paths(steps, x[..., None, :] + 1j * _NUDGE * np.eye(_INPUTS))
    with np.errstate(all="ignore"):
        both = np.concatenate([paths[..., :1, :, :].real, paths.imag / _NUDGE], axis=-3)
        return both.astype(dtype)[..., None].view(np.uint8)


def _traced(steps: Steps) -> Callable[[Any], Any]:
    """The compiled solver with a first derivative for JAX, whose own loop is far slower."""
    import jax
    from jax.lax import bitcast_convert_type

    def call(x: Any) -> Any:
        # As bytes: on a thread of its own, JAX would round doubles to singles.
        shape = (*x.shape[:-1], 1 + _INPUTS, len(steps.before), 2, x.dtype.itemsize)
        packed = jax.pure_callback(
            partial(_paths_and_slopes, steps, x.dtype),
            jax.ShapeDtypeStruct(shape, np.uint8),
            bitcast_convert_type(x, np.uint8),
            vmap_method="broadcast_all",
        )
        both = bitcast_convert_type(packed, x.dtype)
        return both[..., 0, :, :], both[..., 1:, :, :]

    def with_change(points: Any, changes: Any) -> Any:
        paths, slopes = call(*points)
        return paths, (slopes * changes[0][..., None, None]).sum(axis=-3)

    traced: Any = jax.custom_jvp(lambda x: call(x)[0])
    traced.defjvp(with_change)
    return traced


@register_jitable
def _slopes(rates: Any, hares: Any, lynxes: Any) -> Any:
    alpha, beta, gamma, delta = rates
    return (alpha - beta * lynxes) * hares, (delta * hares - gamma) * lynxes


@register_jitable
def _runge_kutta(rates: Any, dt: Any, state: Any) -> Any:
    hares, lynxes = state
    h1, l1 = _slopes(rates, hares, lynxes)
    h2, l2 = _slopes(rates, hares + dt / 2 * h1, lynxes + dt / 2 * l1)
    h3, l3 = _slopes(rates, hares + dt / 2 * h2, lynxes + dt / 2 * l2)
    h4, l4 = _slopes(rates, hares + dt * h3, lynxes + dt * l3)
    return hares + dt / 6 * (h1 + 2 * (h2 + h3) + h4), lynxes + dt / 6 * (l1 + 2 * (l2 + l3) + l4)


@kernel()
def _solve(rows: Array, lengths: Array, before: np.ndarray) -> Array:
    paths = np.empty((len(rows), len(before), 2), rows.dtype)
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
