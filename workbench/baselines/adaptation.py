"""Warm-up: windows that double in length, after each of which a chain is whitened anew."""

from itertools import pairwise

import numpy as np
from blackjax.adaptation.window_adaptation import build_schedule

from workbench._typing import Array
from workbench.baselines.transitions import ChainState, Preconditioner, Trace

_LAST_STRETCH, _LAST_SHARE = 50, 0.1
_OPENING_LENGTH = 15
# Where the log density is nearly straight, as in an exponential tail, slopes hardly vary.
_LARGEST_WIDENING = 10.0
_DRAWS_TO_TRUST_A_VARIANCE = 2.0


def windows(warmup: int) -> list[tuple[int, int]]:
    """Stan's windows, as (first, end). The stretch after them grows with the warm-up."""
    if not warmup:
        return []
    last_stretch = max(_LAST_STRETCH, int(_LAST_SHARE * warmup))
    slow, closing = np.asarray(build_schedule(warmup, final_buffer_size=last_stretch)).T
    edges = [int(slow.argmax()), *(np.flatnonzero(closing) + 1).tolist()]
    return list(pairwise(edges))


def opening_windows(later: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Short windows before the first of Stan's, in which slopes reveal the scales."""
    ends = range(_OPENING_LENGTH, later[0][0] if later else 0, _OPENING_LENGTH)
    return [(end - _OPENING_LENGTH, end) for end in ends]


def rescaled(
    states: ChainState, frames: Preconditioner, window: Trace
) -> tuple[ChainState, Preconditioner]:
    """Scale each axis of frames that are still diagonal by sqrt(sd of u / sd of its slope).

    For independent normals that is the sd, however little of them the chain has seen. So long
    trajectories are not wasted on finding the parameters' units.
    """
    dense = frames.root.ndim == 3
    scales = np.diagonal(frames.root, axis1=1, axis2=2) if dense else frames.root
    with np.errstate(all="ignore"):
        offsets, slopes = window.z - window.z[-1], window.slopes - window.slopes[-1]
        change = np.sqrt(offsets.std(0) / scales / slopes.std(0))
    change = np.where(np.isfinite(change) & (change > 0), change, 1.0)
    change = np.minimum(change, _LARGEST_WIDENING)
    centred = ChainState(np.zeros_like(change), states.logdensity, change * states.logdensity_grad)
    return centred, Preconditioner(
        window.z[-1], frames.root * (change[:, None] if dense else change)
    )


def whitened(
    states: ChainState, frames: Preconditioner, z: Array, independent_share: float
) -> tuple[ChainState, Preconditioner]:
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
    centred = ChainState(np.zeros_like(z[-1]), states.logdensity, np.array(slopes))
    return centred, Preconditioner(z[-1], np.array(roots))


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
