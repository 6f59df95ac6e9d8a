"""Warm-up: windows that double in length, after each of which a chain is whitened anew."""

import numpy as np
from blackjax.adaptation.window_adaptation import build_schedule

from workbench._typing import Array
from workbench.baselines.transitions import Frame, State

_LAST_STRETCH, _LAST_SHARE = 50, 0.1
_DRAWS_TO_TRUST_A_VARIANCE = 2.0


def windows(warmup: int) -> list[tuple[int, int]]:
    """Stan's windows, as (first, end). The stretch after them grows with the warm-up."""
    if not warmup:
        return []
    last_stretch = max(_LAST_STRETCH, int(_LAST_SHARE * warmup))
    slow, closing = np.asarray(build_schedule(warmup, final_buffer_size=last_stretch)).T
    edges = [int(slow.argmax()), *(np.flatnonzero(closing) + 1).tolist()]
    return list(zip(edges, edges[1:], strict=False))


def whitened(
    states: State, frames: Frame, z: Array, independent_share: float
) -> tuple[State, Frame]:
    """Centre each chain where it stands, and scale it by its own draws `z`, (n, chains, d).

    Chains are not pooled, as they may lie in modes of different shapes.
    """
    roots, slopes = [], []
    for draws, root, slope in zip(
        z.swapaxes(0, 1), frames.root, states.logdensity_grad, strict=True
    ):
        offsets, size = draws - draws[-1], independent_share * len(draws)
        if root.ndim == 1:
            change = _sds(offsets / root, size)
            roots.append(root * change)
            slopes.append(change * slope)
        else:
            change = _root(np.linalg.solve(root, offsets.T).T, size)
            roots.append(root @ change)
            slopes.append(change.T @ slope)
    centred = State(np.zeros_like(z[-1]), states.logdensity, np.array(slopes))
    return centred, Frame(z[-1], np.array(roots))


def _sds(u: Array, size: float) -> Array:
    """Shrunk towards their geometric mean, so that no unit of measurement is favoured."""
    with np.errstate(all="ignore"):
        logs = np.log(u.std(0))
    if not np.isfinite(logs).all():
        return np.ones(u.shape[1])
    trust = size / (size + _DRAWS_TO_TRUST_A_VARIANCE)
    return np.exp(trust * logs + (1 - trust) * logs.mean())


def _root(u: Array, size: float) -> Array:
    """The correlations are shrunk towards none, which in u means towards the last window's."""
    dimension = u.shape[1]
    with np.errstate(all="ignore"):
        correlations = np.atleast_2d(np.corrcoef(u.T))
    if not np.isfinite(correlations).all():
        return np.eye(dimension)
    trust = size / (size + dimension)
    shrunk = trust * correlations + (1 - trust) * np.eye(dimension)
    return _sds(u, size)[:, None] * np.linalg.cholesky(shrunk)
