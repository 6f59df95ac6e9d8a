"""Local optimisations (climbs), which find the modes that lie apart from the sample."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates
from workbench.engine.coordinates.probing import evenly_spread
from workbench.engine.coordinates.straightening import UNCHANGED, Straightening
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import fit_axes, ridge_shape
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak, Peaks
from workbench.engine.samplers.search.slopes import Noise, Probe, slopes_for
from workbench.engine.samplers.starts import MAX_DIMENSION_MADE_FULL
from workbench.engine.samplers.surface import Surface
from workbench.engine.target import Target
from workbench.paper.audit.reach import Reach
from workbench.paper.audit.trial_points import StartingPoints

_MARGIN = 0.02
_TOLERANCE, _ITERATIONS = 0.02, 40
# Of the prior's width. A longer one can leap from a narrow mode's flank to a broad mode.
_FIRST_STEP = 0.1
_VALLEY_DEPTH = 1.0
# Not the midpoint, which among evenly spaced modes is often a third one.
_BETWEEN = 0.382
_NEGLIGIBLE_DEPTH, _DEPTH_PER_DIMENSION = 10.0, 3.0


class _Fenced(Surface):
    """The target within a box. Without it, a climb down a funnel's neck would overflow."""

    def __init__(self, target: Target, coordinates: Coordinates, around: Array) -> None:
        super().__init__(target, coordinates)
        self._middle, self._half_width = around.mean(0), np.ptp(around, axis=0)

    def locate(self, z: Array) -> tuple[Array, Array]:
        x, log_prior = super().locate(z)
        return x, np.where(
            (np.abs(z - self._middle) <= self._half_width).all(1), log_prior, -np.inf
        )


class AuditClimbs:
    """Climbs in coordinates v, in which a uniform prior is straight and a peak near a parabola.

    Parameters
    ----------
    z, heights
        The points from which they may start.

    Attributes
    ----------
    peaks
        One peak for each mode that a climb has reached, in v.
    finds
        The peaks, in z, that are out of the sample's reach and high enough to hold mass.
    """

    def __init__(
        self, reach: Reach, z: Array, heights: Array, waiting: Step, exhausted: Callable[[], bool]
    ) -> None:
        target, dimension = reach.surface.target, reach.surface.dimension
        self._reach, self._waiting, self._exhausted = reach, waiting, exhausted
        self._straight = Straightening(np.where(evenly_spread(target.prior), _MARGIN, UNCHANGED))
        v = self._straight.from_user(z)
        self._candidates = StartingPoints(
            v, heights + self._straight.log_slopes(v, z).sum(1), target.prior.scale
        )
        self._surface = _Fenced(target, Chain(self._straight, target.coordinates), v)
        self._slopes = slopes_for(self._surface, Noise.judged_from(reach.usual.log_likelihood))
        depth = _NEGLIGIBLE_DEPTH + _DEPTH_PER_DIMENSION * dimension
        self._floor = reach.lowest_usual_height - depth
        self._ends: dict[bool, list[Climb]] = {True: [], False: []}
        self.peaks = Peaks(dimension)
        self.finds: list[Peak] = []

    def climb(self, count: int) -> Plan[None]:
        scale = _FIRST_STEP * self._surface.prior.scale
        starts = zip(*self._candidates.take(count, self.peaks), strict=True)
        probes = [self._explore(Climb(*start, np.diag(scale), scale)) for start in starts]
        yield from in_lockstep(self._surface, probes, lambda: self._waiting)

    def _explore(self, climb: Climb) -> Probe[None]:
        yield from climb.ascend(self._slopes, _TOLERANCE, _ITERATIONS, self._gives_up)
        if climb.height == -np.inf:
            return
        z, log_jacobian = self._straight.push_forward(climb.z[None])
        height = climb.height - log_jacobian
        outside = bool(self._reach.excess(z, height)[0] > 0 and height[0] > self._floor)
        if not (yield from _joins_if_new(climb, self._ends[outside])):
            return
        peak = yield from self._measured(climb)
        self.peaks.add(peak.z, peak.height, peak.root)
        if outside:
            self.finds.append(self._unstraightened(peak))

    def _unstraightened(self, peak: Peak) -> Peak:
        log_slopes = self._straight.log_slopes(peak.z[None])
        z = self._straight.to_user(peak.z[None])[0]
        return Peak(z, peak.height - log_slopes.sum(), peak.root * np.exp(log_slopes.T))

    def _measured(self, climb: Climb) -> Probe[Peak]:
        if len(climb.z) > MAX_DIMENSION_MADE_FULL:
            root = (yield from fit_axes(climb.z, climb.height, climb.root, 1.0, slack=1.2))[0]
            return Peak(climb.z, climb.height, root)
        shape = yield from ridge_shape(self._slopes, climb.z, climb.height, climb.root)
        return Peak(shape.z, shape.height, shape.root)

    def _gives_up(self, climb: Climb) -> bool:
        return self._exhausted() or bool((self.peaks.distances(climb.z) < 1).any())


def _joins_if_new(climb: Climb, ends: list[Climb]) -> Probe[bool]:
    """Add a climb to `ends` if a valley separates it from all, including any added meanwhile."""
    compared = 0
    while others := ends[compared:]:
        compared += len(others)
        between = yield climb.z + _BETWEEN * (np.array([other.z for other in others]) - climb.z)
        lower = np.minimum([other.height for other in others], climb.height)
        if (between > lower - _VALLEY_DEPTH).any():
            return False
    ends.append(climb)
    return True
