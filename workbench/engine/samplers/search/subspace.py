"""Climb and measure a peak with some coordinates held fixed."""

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import Shape, measure_shape
from workbench.engine.samplers.search.slopes import Differences, Noise, Outcome, Probe

_TOLERANCE, _HESSIAN_STEP = 0.05, 0.1
_SHORTEST, _LONGEST, _BISECTIONS = 1e-12, 3.0, 8  # lengths are in the prior's sds
_LOPSIDED, _DROP, _MOST_WALLS = 10.0, 1.0, 6


def conditional_peak(
    noise: Noise, z: Array, height: float, root: Array, free: Array, scale: Array, iterations: int
) -> Probe[Shape | None]:
    """The peak over the `free` coordinates, in those alone. `root` is a guess at its shape."""

    def explore() -> Probe[Shape | None]:
        slopes, climb = Differences(noise), Climb(z[free], height, root, scale[free])
        if not (yield from climb.ascend(slopes, _TOLERANCE, iterations, lambda _: False)):
            return None
        guess = root if len(climb.gains) < len(root) else climb.root
        return (
            yield from measure_shape(slopes, climb.z, climb.height, guess, _HESSIAN_STEP, False)
        )

    return holding(explore(), z, free)


def off_the_wall(noise: Noise, z: Array, height: float, scale: Array) -> Probe[Shape | None]:
    """For a climb that ended at a jump in the density: the middle of the region on its high side.

    A Hessian across the jump would give such a peak almost no width or mass. Returns None if there
    is no jump beside z.
    """
    free, root, iterations = np.ones(len(z), bool), np.zeros((len(z), len(z))), 20 + 4 * len(z)
    # Once some coordinates are held, the others can climb on and meet walls of their own.
    for attempt in range(1, _MOST_WALLS + 1):
        ahead, behind = yield from _room(z, height, scale)
        walled = free & (np.maximum(ahead / behind, behind / ahead) > _LOPSIDED)
        if not walled.any():
            break
        # Moves that are each safe can together cross a slanted wall, but their mean cannot.
        middles = z + np.outer([1, 1 / walled.sum()], walled * (ahead - behind) / 2)
        heights = yield middles
        best = int(heights[0] < height - 2 * _DROP * walled.sum())
        if heights[best] == -np.inf:
            break
        root[free] = np.diag((ahead + behind) / 3)[free]
        z, height, free = middles[best], float(heights[best]), free & ~walled
        if not free.any() or attempt == _MOST_WALLS:
            break
        block = np.ix_(free, free)
        shape = yield from conditional_peak(noise, z, height, root[block], free, scale, iterations)
        if shape is not None:
            z[free], height, root[block] = shape.z, shape.height, shape.root
    return None if free.all() else Shape(z, height, root, regular=False)


def _room(z: Array, height: float, scale: Array) -> Probe[Array]:
    """How far each coordinate can move either way before the density drops, as (2, d)."""
    directions = np.concatenate([np.diag(scale), -np.diag(scale)])
    short, long = (np.full(len(directions), length) for length in (_SHORTEST, _LONGEST))
    for _ in range(_BISECTIONS):
        middle = np.sqrt(short * long)
        high = (yield z + middle[:, None] * directions) > height - _DROP
        short, long = np.where(high, middle, short), np.where(high, long, middle)
    return short.reshape(2, -1) * scale


def holding(probe: Probe[Outcome], z: Array, free: Array) -> Probe[Outcome]:
    """Run a probe over the `free` coordinates, with the others as in z."""
    reply = None
    while True:
        try:
            part = probe.send(reply)  # type: ignore[arg-type]
        except StopIteration as end:
            outcome: Outcome = end.value
            return outcome
        points = np.tile(z, (len(part), 1))
        points[:, free] = part
        reply = yield points
