"""Pieces of log densities that work with `xp` as `numpy` or as `jax.numpy`."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.mixture import Mixture


def log_normal(x: Any, mean: Any, sd: Any, xp: ModuleType = np) -> Any:
    with np.errstate(over="ignore"):
        return -0.5 * (((x - mean) / sd) ** 2 + LOG_2PI) - xp.log(sd)


def log_mixture(mixture: Mixture, x: Any, xp: ModuleType) -> Any:
    """`mixture.logpdf` for full covariances, in a form that JAX can differentiate."""
    offsets = x[..., None, :] - mixture.means
    precisions = np.linalg.inv(mixture.covariances)
    distances = xp.einsum("...ki,kij,...kj->...k", offsets, precisions, offsets)
    terms = np.log(mixture.weights) + mixture.gaussians.log_peaks - distances / 2
    top = xp.max(terms, axis=-1)
    return top + xp.log(xp.sum(xp.exp(terms - top[..., None]), axis=-1))


def iterate(step: Callable[[Any], Any], state: Any, times: int, xp: ModuleType) -> Any:
    """Apply `step` repeatedly. JAX gets a loop of its own, as it would unroll Python's."""
    if xp is np:
        for _ in range(times):
            state = step(state)
        return state
    from jax import lax

    return lax.fori_loop(0, times, lambda _, current: step(current), state)


def trajectory(step: Callable[[Any], Any], state: Any, times: int, xp: ModuleType) -> Any:
    """`state`, a tuple of like arrays, and where `times` steps take it: (..., times + 1, parts)."""
    first = xp.stack(state, axis=-1)[None]
    if xp is np:
        later = [np.stack(state := step(state), axis=-1)[None] for _ in range(times)]
    else:
        from jax import lax

        _, parts = lax.scan(lambda current, _: (step(current),) * 2, state, length=times)
        later = [xp.stack(parts, axis=-1)]
    return xp.moveaxis(xp.concatenate([first, *later]), 0, -2)
