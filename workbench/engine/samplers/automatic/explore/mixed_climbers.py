"""The climbs of a run whose prior has integers or categories."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.explore.cells import DiscreteCells
from workbench.engine.samplers.automatic.explore.climbers import Climbers
from workbench.engine.samplers.automatic.explore.mixed_climb import MixedClimb
from workbench.engine.samplers.automatic.frame import SearchFrame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Differences, Noise, Probe
from workbench.engine.samplers.search.subspace import holding

_LOG_WORTH_NEIGHBOURS, _MOST_NEIGHBOURS = np.log(2e-4), 400


class MixedClimbers(Climbers):
    """Climbers that also optimise at neighbouring integers, if those have peaks with mass.

    Attributes
    ----------
    separate
        For each discrete coordinate, whether neighbouring values were seen to have separate peaks.
    """

    def __init__(self, frame: SearchFrame, noise: Noise, report: Callable[[Array], Step]) -> None:
        super().__init__(frame, noise, report)
        self.cells, self._slopes = DiscreteCells(frame), Differences(noise)
        self.separate = np.zeros(len(self.cells.axes), bool)
        self._unexpanded: list[MixedClimb] = []
        self._visited: set[bytes] = set()

    def climb_from(
        self, v: Array, heights: Array, known: MeasuredFit | None, held: Array | None = None
    ) -> Plan[list[Peak]]:
        """`held` has a row for each climb, which marks the discrete values that it must keep."""
        free = np.zeros((len(v), len(self.cells.axes)), bool)
        peaks = yield from self._run_holding(free if held is None else held, v, heights, known)
        while len(starts := self._neighbours()):
            first = len(self.peaks)
            every = np.ones((len(starts), len(self.cells.axes)), bool)
            heights = (yield from self._frame.evaluate(starts)).log_density
            peaks += yield from self._run_holding(every, starts, heights, known)
            for peak in list(self.peaks)[first:]:
                peak.hits += 1  # A targeted start says nothing about the number of unseen peaks.
        return sorted(peaks, key=lambda peak: -peak.log_mass)

    def _run_holding(
        self, held: Array, v: Array, heights: Array, known: MeasuredFit | None
    ) -> Plan[list[Peak]]:
        rows = zip(v, heights, held, strict=True)
        climbs = [self._climb(at, height, self._first_root(at), mask) for at, height, mask in rows]
        return self._run(climbs, known)

    def _neighbours(self) -> Array:
        cells, starts = self.cells, [np.empty((0, self._frame.dimension))]
        climbs, self._unexpanded = self._unexpanded, []
        for climb in climbs:
            log_mass = self._frame.peak_to_z(Peak(climb.z, climb.height, climb.root)).log_mass
            ranks = cells.ranks(climb.z[None])
            self._visited.add(ranks.tobytes())
            if log_mass < self._log_evidence + _LOG_WORTH_NEIGHBOURS:
                continue
            steps = np.eye(len(cells.axes))[self.separate]
            for row in ranks + np.concatenate([steps, -steps]):
                if row.tobytes() not in self._visited and len(self._visited) < _MOST_NEIGHBOURS:
                    self._visited.add(row.tobytes())
                    starts.append(cells.placed(climb.z[None], row[None]))
        joined = np.concatenate(starts)
        return joined[np.isfinite(joined).all(1)]

    def _climb(self, point: Array, height: float, root: Array, held: Array | None = None) -> Climb:
        held = np.zeros(len(self.cells.axes), bool) if held is None else held
        scale = self._frame.prior.scale
        if not self.rugged:
            # With the shape of another category's narrow peak, a gentle slope would seem level.
            root = np.diag(scale)
        return MixedClimb(point, height, root, scale, self.cells, held)

    def _shape_of(self, climb: Climb) -> Probe[tuple[Array, float, Array]]:
        assert isinstance(climb, MixedClimb)
        free, block = self.cells.continuous, climb.block
        if free.any():
            probe = self._measure(climb.z[free], climb.height, block, self._frame.prior.scale[free])
            z = climb.z.copy()
            z[free], climb.height, block = yield from holding(probe, climb.z, free)
            climb.z = z
        climb.root = climb.whole_root(block)
        self._unexpanded.append(climb)
        self.separate |= climb.separate
        return climb.z, climb.height, climb.root

    def _is_bound(self, climb: Climb) -> bool:
        return isinstance(climb, MixedClimb) and bool(climb.held.any())

    def _reachable(self, climb: Climb) -> Array:
        assert isinstance(climb, MixedClimb)
        ranks = self.cells.ranks(np.vstack([climb.z, self.peaks.positions]))
        return (ranks[1:] == ranks[0])[:, climb.held | ~self.cells.ordinal].all(1)
