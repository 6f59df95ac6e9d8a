"""Whether a peak is too flat for its curvature to give its width."""

from contextlib import suppress

import numpy as np
from scipy.linalg import null_space

from workbench._typing import Array
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Differences, Noise, Probe

VALLEY = 0.2

# Distances in standard deviations, where a Gaussian drops by 2 and 1 / 32, and drops that are too
# much there. The near one serves a peak on a background, which limits the far drop.
_FAR, _NEAR = 2.0, 0.25
_TOO_STEEP = {_FAR: 8.0, _NEAR: 1.0}
_LEVEL, _NEARLY_LEVEL = 0.05, 0.5
_NUDGE, _HELD_IN_TURN = 1e-2, 2
_ITERATIONS, _TOLERANCE = 30, 1e-2
_ALONG_A_LINE, _OUTWARD = np.linspace(0, 1, 17), 2 ** (np.arange(-24, 1) / 2)


def is_flat(peak: Peak, scale: Array, noise: Noise) -> Probe[bool]:
    """True if the density ends well inside the peak's Gaussian, or the peak is a plateau's edge."""
    around, unit = _Around(peak, scale, noise), np.eye(len(scale))
    for distance, limit in _TOO_STEEP.items():
        sides = (yield from around.drops(distance * np.concatenate([unit, -unit]))).reshape(2, -1)
        gentler, steeper = np.sort(sides, axis=0)
        if distance == _FAR and (np.abs(gentler) < _LEVEL).any():
            return True
        edge = (distance == _FAR) & (steeper > limit) & (gentler < _NEARLY_LEVEL)
        for axis in np.flatnonzero((gentler > limit) | edge):
            point = distance * unit[axis] * (1 if sides[0, axis] == steeper[axis] else -1)
            if (yield from around.ends_before(point, limit, (1,) if edge[axis] else (1, -1))):
                return True
    return False


def joined(first: Array, second: Array) -> Probe[bool]:
    """Whether the line between two points crosses no valley."""
    heights = yield first + _ALONG_A_LINE[:, None] * (second - first)
    before, after = np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
    return not (heights < np.minimum(before, after) - VALLEY).any()


def principal_axes(root: Array, scale: Array) -> Array:
    """Another root of the same covariance, whose columns are orthogonal in units of `scale`."""
    axes, lengths, _ = np.linalg.svd(root / scale[:, None])
    return scale[:, None] * axes * np.maximum(lengths, 1e-16 * lengths[0])


class _Around:
    """The density near a peak, at points given in standard deviations along its axes."""

    def __init__(self, peak: Peak, scale: Array, noise: Noise) -> None:
        self._peak, self._root, self._noise = peak, principal_axes(peak.root, scale), noise

    def drops(self, points: Array) -> Probe[Array]:
        return self._peak.height - (yield self._peak.z + points @ self._root.T)

    def ends_before(self, point: Array, limit: float, signs: tuple[int, ...]) -> Probe[bool]:
        """Whether the steep drop at `point` is the end of the peak, and not a bend in a ridge."""
        distance, unit = np.linalg.norm(point), np.eye(len(point))
        nearby = yield from self.drops(point + _NUDGE * distance * np.concatenate([unit, -unit]))
        if not np.isfinite(nearby).all():
            return True
        # The flat direction need not be an axis: take it from the slope in excess of a Gaussian's.
        excess = (nearby[: len(point)] - nearby[len(point) :]) / (2 * _NUDGE * distance) - point
        excess /= np.abs(excess).max()
        across = distance * excess / np.linalg.norm(excess)
        for sign in signs:
            if (yield from self._high_point(sign * across, across, limit)) is not None:
                return False
        return not (yield from self._winds(_FAR * point / distance))

    def _winds(self, end: Array) -> Probe[bool]:
        """Whether a ridge that sets out for `end` can be followed round a corner."""
        points = _OUTWARD[:, None] * end
        limits = (points**2).sum(1) / 2 + 1
        left = np.logical_or.accumulate((yield from self.drops(points)) > limits)
        # A ridge is often a function of one parameter: hold those that change most along the line.
        changes = np.abs(self._root @ end) / np.linalg.norm(self._root, axis=1)
        for normal in (end, *self._root[np.argsort(-changes)[:_HELD_IN_TURN]]):
            for point, limit in zip(points[left], limits[left], strict=True):
                found = yield from self._high_point(point, normal, limit)
                if found is None:
                    break
                if not (yield from joined(self._peak.z, found)):
                    return True
        return False

    def _high_point(self, point: Array, normal: Array, limit: float) -> Probe[Array | None]:
        """A z that drops by less than `limit`, sought by climbing in a plane through `point`."""
        origin, within = self._peak.z + self._root @ point, self._root @ null_space(normal[None])
        floor, count = self._peak.height - limit, within.shape[1]
        climb = Climb(np.zeros(count), (yield origin[None])[0], np.eye(count), np.ones(count))
        if count and -np.inf < climb.height <= floor:
            slopes = Differences(self._noise)
            ascent = climb.ascend(slopes, _TOLERANCE, _ITERATIONS, lambda c: c.height > floor)
            with suppress(StopIteration):
                steps = next(ascent)
                while True:
                    steps = ascent.send((yield origin + np.asarray(steps) @ within.T))
        return origin + within @ climb.z if climb.height > floor else None
