"""A *climb*: one local maximisation of the log density by BFGS.

The inverse Hessian is held as a factor, which resolves far thinner ridges. A point's *height* is
its log density.
"""

import math
from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.search.slopes import Differences, Probe

_LADDER = np.array([0.25, 1.0, 4.0])
_MAX_LADDERS = 8
_FIRST_REACH = 1.0
_SHARPEST_UPDATE, _COLLAPSED, _MAX_FRESH_STARTS = 1e24, 1e-10, 4
_STEEP_GAIN, _MAX_OVERTIME = 100.0, 5


class Climb:
    """The state of one local optimisation.

    Attributes
    ----------
    z, height
        The current point, and the log density there.
    root
        R with R Rᵀ near the inverse of the negative Hessian.
    gains
        How much each iteration rose.
    """

    def __init__(self, z: Array, height: float, root: Array, scale: Array) -> None:
        self.z, self.height, self.root = z, float(height), root
        self.gains: list[float] = []
        self._scale = scale
        self._reach = _FIRST_REACH * math.sqrt(len(z))

    def ascend(
        self,
        slopes: Differences,
        tolerance: float,
        max_iterations: int,
        give_up: Callable[["Climb"], bool],
    ) -> Probe[bool]:
        """Climb until less than `tolerance` is left to gain. Returns False if it gave up."""
        arrived = yield from self._ascend(slopes, tolerance, max_iterations, give_up)
        for _ in range(_MAX_FRESH_STARTS):
            if not (arrived and self._collapsed()):
                break
            # Restart: the curvature learnt on an exponentially steep slope is wrong near the peak.
            root, height, self.root = self.root, self.height, np.diag(self._scale)
            gains, self.gains = self.gains, []
            arrived = yield from self._ascend(slopes, tolerance, max_iterations, give_up)
            if self.height < height + 1:
                self.root, self.gains = root, gains
                break
        return arrived

    def _collapsed(self) -> bool:
        relative = self.root / self._scale[:, None]
        return bool(np.isfinite(relative).all() and np.linalg.norm(relative, -2) < _COLLAPSED)

    def _ascend(
        self,
        slopes: Differences,
        tolerance: float,
        max_iterations: int,
        give_up: Callable[["Climb"], bool],
    ) -> Probe[bool]:
        self.height, slope = yield from slopes.height_and_slope(self.z, self.root, self.height)
        trusted, restarted = False, False
        while self._has_time(max_iterations) and self.height > -np.inf:
            with np.errstate(over="ignore"):
                rise = float(slope @ slope)
            if not 0 < rise < np.inf:
                break
            small = max(tolerance, 2 * slopes.noise.at(self.height))
            if self.gains and max(rise / 2, self.gains[-1] / 4) < small:
                break
            move = yield from self._move(slopes, slope, rise, trusted)
            if move is None:
                # The finite-difference step may be too long, so shorten it, once.
                if restarted or rise / 2 < small:
                    break
                self.root, restarted, trusted = self.root / 100, True, False
                _, slope = yield from slopes.height_and_slope(self.z, self.root, self.height)
                continue
            length, height, new_slope = move
            step = length * slope
            offset = self.root @ step
            self._reach = max(self._reach, 2 * _norm(offset / self._scale))
            self.gains.append(height - self.height)
            self.z, self.height = self.z + offset, height
            trusted = 0.5 < length < 2 and 0.25 < self.gains[-1] / (length * rise) < 0.8
            slope = self._learn(step, slope, new_slope)
            if give_up(self):
                return False
        return self.height > -np.inf

    def _has_time(self, max_iterations: int) -> bool:
        """Whether iterations remain. Steep climbs get more, as they may need one per e-fold."""
        steep = bool(self.gains) and self.gains[-1] > _STEEP_GAIN
        return len(self.gains) < max_iterations * (_MAX_OVERTIME if steep else 1)

    def _move(
        self, slopes: Differences, slope: Array, rise: float, trusted: bool
    ) -> Probe[tuple[float, float, Array] | None]:
        """The step length taken, with the height and slope there; None if nothing is higher."""
        direction = self.root @ slope
        length = min(1.0, self._reach / max(_norm(direction / self._scale), 1e-300))
        if self.gains and not trusted:
            length = min(length, 16 * self.gains[-1] / rise)

        def measure(at: float) -> Probe[tuple[float, Array]]:
            return slopes.height_and_slope(self.z + at * direction, self.root, self.height)

        if trusted:
            height, new_slope = yield from measure(length)
            if height > self.height + 0.1 * length * rise:
                return length, height, new_slope
            length /= 4
        found = yield from self._best_rung(direction, length, rise)
        if found is None:
            return None
        rung, gain = found
        length = float(np.clip(_vertex(rung, gain, rise), rung / 2.5, rung * 2.5))
        height, new_slope = yield from measure(length)
        if height < self.height + gain / 2:
            length = rung
            height, new_slope = yield from measure(length)
        return (length, height, new_slope) if height > self.height else None

    def _best_rung(
        self, direction: Array, length: float, rise: float
    ) -> Probe[tuple[float, float] | None]:
        """Try a few step lengths at once, moving the ladder until the best is well inside it."""
        best: tuple[float, float] | None = None
        for _ in range(_MAX_LADDERS):
            rungs = length * _LADDER
            gains = (yield self.z + rungs[:, None] * direction) - self.height
            top = int(gains.argmax())
            if best is not None and gains[top] <= best[1]:
                break
            if gains[top] <= 0:
                vertex = _vertex(rungs[0], gains[0], rise) if gains[0] > -np.inf else rungs[0]
                length = float(np.clip(vertex, rungs[0] / 1000, rungs[0] / 10))
                continue
            best = float(rungs[top]), float(gains[top])
            if top < len(rungs) - 1 or gains[top] < 0.8 * rungs[top] * rise:
                break
            length *= 64
        return best

    def _learn(self, step: Array, slope: Array, new_slope: Array) -> Array:
        """The BFGS update in product form. Returns the new slope along the new root."""
        change = slope - new_slope
        curvature = float(step @ change)
        if not 1e-10 * _norm(step) * _norm(change) < curvature < np.inf:
            return new_slope
        # A sharper update would cancel a column of the root to exactly zero.
        if (excess := curvature / (_SHARPEST_UPDATE * _norm(step)) / _norm(step)) > 1:
            change, curvature = change / excess, curvature / excess
        twist = step / (_norm(step) * math.sqrt(curvature)) - change / curvature
        self.root = self.root + (self.root @ step)[:, None] * twist
        return new_slope + twist * (step @ new_slope)


def _norm(vector: Array) -> float:
    return math.hypot(*vector.tolist())


def _vertex(length: float, gain: float, rise: float) -> float:
    """The top of the parabola that starts with slope `rise` and gains `gain` over `length`."""
    shortfall = rise * length - gain
    return length * (rise * length) / (2 * shortfall) if shortfall > 0 else np.inf
