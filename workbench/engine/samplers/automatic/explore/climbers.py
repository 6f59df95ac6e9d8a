"""Run many local optimisations at once, and keep the peaks that are new and may hold mass."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.paths import Paths
from workbench.engine.samplers.automatic.frame import SearchFrame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import fit_axes, measure_shape, ridge_shape
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak, Peaks
from workbench.engine.samplers.search.slopes import Noise, Probe, slopes_for
from workbench.engine.samplers.search.subspace import off_the_wall

_TOLERANCE = 0.02
# An axis of a peak ends at a wall if the density drops by less than this on its other side.
_LEVEL = 0.1
_HESSIAN_STEP, _TAIL_STEP = 0.1, 1.7
_LOG_NOTABLE, LOG_WORTH_KEEPING = np.log(2e-3), np.log(1e-6)
_MAX_PEAKS_KEPT, _EDGE = 400, 5.0
_MOST_DIMENSIONS_FOR_PATHS = 40
_WITHIN_A_PEAK = 16.0  # a squared distance in its sds
_PEAKS_NOTED, _ENTRIES_NOTED = 100, 20_000
_DEEPEST_FOREST, _GAIN_OF_A_CLIFF = 1e8, 1e18
# Among many peaks a climb may start under a broad component, and needs some steps to rise above it.
_STEPS_OF_GRACE = 6
_LONELY_ENDS_IF_RUGGED, _FOCUS = 8, 0.75


class Climbers:
    """All the climbs of one run. A climb stops early once it cannot lead to a new peak.

    Attributes
    ----------
    peaks
        Every distinct peak reached, in the search frame.
    lonely_ends
        The number of climbs that ended where no other did, outside the fit and not extremely low.
    count, cost
        The climbs begun, and their evaluations.
    """

    def __init__(self, frame: SearchFrame, noise: Noise, report: Callable[[Array], Step]) -> None:
        self._frame, self._report = frame, report
        self._slopes = slopes_for(frame, noise)
        self.peaks = Peaks(frame.dimension)
        self._known: MeasuredFit | None = None
        self.count = self.cost = self.lonely_ends = self._earlier_lonely_ends = self._first_new = 0
        self._abandoned_at: list[float] = []
        self._log_masses: list[float] = []
        self._latest: list[Climb] = []
        self._paths = Paths()
        self._moving: set[Climb] = set()
        self._stopped: set[Climb] = set()
        self._crossings: dict[Climb, Peak] = {}

    @property
    def rugged(self) -> bool:
        """Whether many climbs end on a peak that no other climb has reached.

        The share of such climbs is the Good-Turing estimate of the chance that the next finds a new
        peak.
        """
        return self.lonely_ends > max(_LONELY_ENDS_IF_RUGGED, min(0.25 * self.count, 60))

    def focus(self) -> Array:
        """A probability of redrawing each coordinate, highest where peaks are narrow but far apart.

        That singles out a period or a position, along which further peaks are to be found.
        """
        dimension, measured = self._frame.dimension, np.isfinite(self._log_masses)
        scores = np.ones(dimension)
        if self.rugged and measured.sum() > 2:
            widths = np.linalg.norm([peak.root for peak in compress(self.peaks, measured)], axis=2)
            spread = self.peaks.positions[measured].std(0)
            scores = spread / np.quantile(widths, 0.25, axis=0) + 1e-9
        return (1 - _FOCUS) / dimension + _FOCUS * scores / scores.sum()

    def heavy_peaks(self, log_least: float = _LOG_NOTABLE) -> list[Peak]:
        """The peaks with over exp(`log_least`) of the Laplace evidence, heaviest first, in z."""
        masses = np.array([-np.inf, *self._log_masses])
        order = np.argsort(-masses[1:])[:_MAX_PEAKS_KEPT]
        heavy = order[masses[1:][order] > log_sum(masses) + log_least]
        heavy = heavy[~self._stalled()[heavy]]
        return [self._frame.peak_to_z(self.peaks[index]) for index in heavy]

    def _stalled(self) -> Array:
        """Mask of stalled climbs: peaks of little mass whose Gaussian holds the heaviest peak."""
        masses = np.array(self._log_masses)
        if not np.isfinite(masses).any():
            return np.zeros(len(masses), bool)
        holds = self.peaks.distances(self.peaks[int(masses.argmax())].z) < _WITHIN_A_PEAK
        return holds & np.isfinite(masses) & (masses < log_sum(masses) + _LOG_NOTABLE)

    def highest_climb(self) -> Peak | None:
        """The latest climbs' best point in z, with the shape that its climb has learnt."""
        if not (alive := [climb for climb in self._latest if climb.height > -np.inf]):
            return None
        best = max(alive, key=lambda climb: climb.height)
        return self._frame.peak_to_z(Peak(best.z, best.height, triangular_root(best.root)))

    def peaks_in_z(self) -> tuple[Peak, ...]:
        """The highest peaks, however light."""
        highest = np.argsort(-self.peaks.heights)[:_MAX_PEAKS_KEPT]
        return tuple(self._frame.peak_to_z(self.peaks[index]) for index in highest)

    def progress(self) -> dict[str, Any]:
        """For a checkpoint: the counts, and the highest peaks."""
        most = 1 + _ENTRIES_NOTED // self._frame.dimension**2
        rows = np.argsort(-self.peaks.heights)[: min(most, _PEAKS_NOTED)].tolist()
        peaks = [(self.peaks[row], self._log_masses[row]) for row in rows]
        return {
            "counts": (self.count, self.cost, self.lonely_ends),
            "peaks": [(peak.z, peak.height, peak.root, log_mass) for peak, log_mass in peaks],
        }

    def restore(self, progress: dict[str, Any]) -> None:
        self.count, self.cost, self.lonely_ends = progress["counts"]
        self._earlier_lonely_ends = self.lonely_ends
        for z, height, root, log_mass in progress["peaks"]:
            # Add a hit, so that a peak reached only once is not counted in `lonely_ends` again.
            self.peaks[self.peaks.add(z, height, root)].hits += 1
            self._log_masses.append(log_mass)

    def notable(self) -> list[int]:
        """The peaks whose mass would show in the answer."""
        return np.flatnonzero(self._log_shares() > _LOG_NOTABLE).tolist()

    def climb_from(self, v: Array, heights: Array, known: MeasuredFit | None) -> Plan[list[Peak]]:
        """The new peaks that may hold mass, heaviest first, in z."""
        pairs = zip(v, heights, strict=True)
        return self._run([self._climb(at, h, self._first_root(at)) for at, h in pairs], known)

    def _run(self, climbs: list[Climb], known: MeasuredFit | None) -> Plan[list[Peak]]:
        self._known, self._first_new = known, len(self.peaks)

        def report() -> Step:
            self._stop_those_covered(climbs)
            return self._report(self._in_z(climbs).z)

        self.count += len(climbs)
        self._latest = climbs
        self._moving, self._stopped, self._crossings = set(climbs), set(), {}
        self._stop_those_covered(climbs)
        yield from in_lockstep(self._frame, [self._until_stopped(c) for c in climbs], report)
        for index in self._paths.peaks_of_followers():
            self.peaks[index].hits += 1
        self.lonely_ends = self._earlier_lonely_ends + self._count_lonely_ends()
        order = self._first_new + np.argsort(-np.array(self._log_masses[self._first_new :]))
        least = max(self._log_evidence + LOG_WORTH_KEEPING, -np.finfo(float).max)
        kept = [index for index in order[:_MAX_PEAKS_KEPT] if self._log_masses[index] >= least]
        ridges = yield from self._shapes(list(self._crossings.values()))
        return [self._frame.peak_to_z(self.peaks[index]) for index in kept] + ridges

    def lift(self, v: Array, heights: Array) -> Plan[tuple[Array, Array]]:
        """The points and their heights after one step uphill."""
        scale, nowhere = self._frame.prior.scale, v[:0]
        climbs = [self._climb(at, h, np.diag(scale)) for at, h in zip(v, heights, strict=True)]
        probes = [climb.ascend(self._slopes, _TOLERANCE, 1, lambda _: True) for climb in climbs]
        yield from in_lockstep(self._frame, probes, lambda: self._report(nowhere))
        return np.reshape([c.z for c in climbs], v.shape), np.array([c.height for c in climbs])

    def shapes_at(self, v: Array, heights: Array) -> Plan[list[Peak]]:
        """A Gaussian in z for each point, for a fraction of the cost of a climb."""
        pairs = zip(v, heights, strict=True)
        return self._shapes([Peak(point, h, self._first_root(point)) for point, h in pairs])

    def _climb(self, point: Array, height: float, root: Array) -> Climb:
        return Climb(point, height, root, self._frame.prior.scale)

    def _is_bound(self, climb: Climb) -> bool:
        """Whether a climb is confined to part of the space, and must go on to that part's peak."""
        return False

    def _reachable(self, climb: Climb) -> Array:
        """Mask of the known peaks that this climb could reach."""
        return np.ones(len(self.peaks), bool)

    def _shapes(self, places: list[Peak]) -> Plan[list[Peak]]:
        frame, nowhere = self._frame, np.empty((0, self._frame.dimension))
        probes = [ridge_shape(self._slopes, each.z, each.height, each.root) for each in places]
        shapes = yield from in_lockstep(frame, probes, lambda: self._report(nowhere))
        peaks = [Peak(s.z, s.height, triangular_root(s.root), regular=False) for s in shapes]
        return [frame.peak_to_z(peak) for peak in peaks]

    def _count_lonely_ends(self) -> int:
        if self._known is None:
            return 0
        peaks, floor = self.peaks, self._log_evidence - _DEEPEST_FOREST
        lonely = np.array([peak.hits < 2 for peak in peaks], bool) & (peaks.heights > floor)
        lonely &= ~self._stalled()
        # An end point of far higher density than the draws lies in a funnel's neck.
        lonely &= peaks.heights < self._known.usual_height + 5 + 2 * self._frame.dimension
        z = self._frame.straightening.to_user(peaks.positions)
        # At the very edge of a prior, rounding stalls a climb.
        lonely &= (np.abs(z[:, self._frame.prior.proper]) < _EDGE).all(1)
        outside = ~self._known.covers(Points(z, peaks.heights).take(lonely))
        return int(outside.sum()) + sum(height > floor for height in self._abandoned_at)

    @property
    def _log_evidence(self) -> float:
        if self._known is None:
            return float(log_sum(np.array([-np.inf, *self._log_masses])))
        new = self._log_masses[self._first_new :]
        return float(log_sum(np.array([self._known.log_evidence, *new])))

    def _log_shares(self) -> Array:
        return np.array(self._log_masses) - self._log_evidence

    def _in_z(self, climbs: list[Climb]) -> Points:
        z = self._frame.straightening.to_user(np.array([climb.z for climb in climbs]))
        return Points(z, np.array([climb.height for climb in climbs]))

    def _covered(self, climbs: list[Climb]) -> Array:
        if self._known is None or not climbs:
            return np.zeros(len(climbs), bool)
        return self._known.covers(self._in_z(climbs))

    def _stop_those_covered(self, climbs: list[Climb]) -> None:
        """Stop climbs that the fit covers. Note where others reach high, uncovered density."""
        grace, known = _STEPS_OF_GRACE * self.rugged, self._known
        moving = [climb for climb in climbs if climb in self._moving and not self._is_bound(climb)]
        if known is None or not moving:
            return
        points = self._in_z(moving)
        covered = known.covers(points)
        self._stopped.update(c for c in compress(moving, covered) if len(c.gains) >= grace)
        high = ~covered & (points.heights > known.lowest_usual_height)
        high[high] = known.excess(points.take(high)) > known.largest_excess
        for climb in compress(moving, high):
            self._crossings.setdefault(climb, Peak(climb.z, climb.height, climb.root))
        self._moving -= self._stopped

    def _first_root(self, point: Array) -> Array:
        """A climb's first covariance root. Taking it from the nearest peak speeds up BFGS."""
        if not len(self.peaks):
            return np.diag(self._frame.prior.scale)
        return 3 * self.peaks[int(self.peaks.distances(point).argmin())].root

    def _until_stopped(self, climb: Climb) -> Probe[None]:
        probe, reply = self._explore(climb), None
        while climb not in self._stopped:
            try:
                points = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration:
                return
            self.cost += len(points)
            reply = yield points

    def _explore(self, climb: Climb) -> Probe[None]:
        iterations = 60 + 6 * self._frame.dimension
        arrived = yield from climb.ascend(self._slopes, _TOLERANCE, iterations, self._gives_up)
        if arrived and sum(climb.gains) > _GAIN_OF_A_CLIFF:
            # Reset the curvature: after a very steep rise, BFGS takes any gentle slope for a peak.
            climb.root, climb.gains = np.diag(self._frame.prior.scale), [_GAIN_OF_A_CLIFF]
            arrived = yield from climb.ascend(self._slopes, _TOLERANCE, iterations, self._gives_up)
        self._moving.discard(climb)
        if not arrived or self._pointless(climb):
            return
        if not self._is_bound(climb) and self._covered([climb])[0]:
            return
        # Registered at once, though narrow, so that other climbs stop here during the Hessian.
        index = self.peaks.add(climb.z, climb.height, climb.root * 0.1)
        self._log_masses.append(-np.inf)
        self._paths.note_end(climb, index)
        root, z, height = climb.root, climb.z, climb.height
        if not self.rugged:
            self._crossings.pop(climb, None)
        if self._may_matter(height):
            z, height, root = yield from self._shape_of(climb)
        self.peaks.revise(index, z, height, root)
        level = np.abs(self.peaks.heights - height) < 0.5
        twins = (self.peaks.distances(z) < 1) & level & np.isfinite(self._log_masses)
        twins &= self._reachable(climb)
        if twins.any():
            self.peaks[int(twins.argmax())].hits += 1
        elif self._may_matter(height):
            self._log_masses[index] = self._frame.peak_to_z(self.peaks[index]).log_mass

    def _shape_of(self, climb: Climb) -> Probe[tuple[Array, float, Array]]:
        return self._measure(climb.z, climb.height, climb.root, self._frame.prior.scale)

    def _measure(
        self, z: Array, height: float, root: Array, scale: Array
    ) -> Probe[tuple[Array, float, Array]]:
        slopes = self._slopes
        shape = yield from measure_shape(slopes, z, height, root, _HESSIAN_STEP, False)
        z, height = shape.z, shape.height
        # Along a curved ridge the Hessian overestimates the width.
        root, ahead, behind = yield from fit_axes(z, height, shape.root, _TAIL_STEP, slack=1.6)
        walled = np.minimum(ahead, behind).min() < _LEVEL or np.isinf(ahead + behind).any()
        if walled and (inside := (yield from off_the_wall(slopes.noise, z, height, scale))):
            return inside.z, inside.height, inside.root
        return z, height, root

    def _may_matter(self, height: float) -> bool:
        """Whether a peak this high could hold mass, even if it were as wide as the prior."""
        prior = self._frame.prior
        widest = np.log(prior.scale * np.where(prior.proper, 2.5, 100.0)).sum()
        return bool(height + widest >= self._log_evidence + LOG_WORTH_KEEPING)

    def _gives_up(self, climb: Climb) -> bool:
        """Whether to stop a climb early. Only the first few climbs test for joining a path."""
        if self._pointless(climb):
            return True
        first = self._known is None and self._frame.dimension <= _MOST_DIMENSIONS_FOR_PATHS
        return first and not self._is_bound(climb) and self._paths.joins_another(climb)

    def _pointless(self, climb: Climb) -> bool:
        """Whether a climb has entered a known peak, or is levelling off far too low."""
        peaks, dimension = self.peaks, self._frame.dimension
        if not len(peaks):
            return False
        distances = peaks.distances(climb.z)
        errors = np.abs(peaks.heights - climb.height - distances / 2)
        near = (distances < 4 + 2 * dimension) & (errors < 0.3 + 0.25 * distances)
        near &= self._reachable(climb)
        if near.any():
            index = int(np.where(near, distances, np.inf).argmin())
            peaks[index].hits += 1
            self._paths.note_end(climb, index)
            return True
        if self._is_bound(climb):
            return False
        hope = climb.height + 10 * sum(climb.gains[-dimension - 2 :])
        hopeless = len(climb.gains) > dimension + 2 and not self._may_matter(hope)
        if hopeless and sum(climb.gains) < _DEEPEST_FOREST:
            self._abandoned_at.append(climb.height)
        return hopeless
