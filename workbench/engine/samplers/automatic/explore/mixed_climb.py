"""A climb over continuous and discrete parameters.

BFGS on the continuous ones alternates with a pattern search on the discrete ones. An integer that
trades off against other parameters is moved along its profile: each trial value is refitted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.samplers.automatic.explore.cells import DiscreteCells
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.slopes import Differences, Probe
from workbench.engine.samplers.search.subspace import holding

_MOST_SWEEPS, _MOST_TRIALS, _REFIT_ITERATIONS, _GROWTH = 6, 40, 10, 3
# The drops in log density between which a step shows the width of a peak.
_LEAST_DROP, _MOST_DROP = 0.2, 2.0
# Peaks at neighbouring integers are separate if they lie this many sds apart.
_SEPARATE = 3.0


@dataclass(frozen=True)
class _Place:
    """A point in the middle of its cell. Its `score` includes the probability of that cell."""

    v: Array
    ranks: Array
    height: float
    score: float


class MixedClimb(Climb):
    """A climb with discrete parameters. `held` masks those that keep their values.

    Attributes
    ----------
    separate
        For each discrete coordinate, whether the next value has a peak of its own in the
        continuous ones.
    """

    def __init__(
        self, z: Array, height: float, root: Array, scale: Array, cells: DiscreteCells, held: Array
    ) -> None:
        super().__init__(z, height, root, scale)
        self._cells, self.held, self._free = cells, held, cells.continuous
        self._block = triangular_root(root[self._free]) if self._free.any() else np.empty((0, 0))
        self._ridges = np.zeros((len(z), len(held)))
        self._steps = np.ones(len(held))
        self.separate = np.zeros(len(held), bool)

    def ascend(
        self,
        slopes: Differences,
        tolerance: float,
        max_iterations: int,
        give_up: Callable[[Climb], bool],
    ) -> Probe[bool]:
        self._slopes, self._tolerance = Differences(slopes.noise), tolerance
        [self._here] = yield from self._visit(self.z[None], self._cells.ranks(self.z[None]))
        self._move_to(self._here)
        moving = np.flatnonzero(~self.held)
        for _ in range(min(_MOST_SWEEPS, max_iterations)):
            if not (yield from self._climb_continuous(max_iterations, give_up)):
                return False
            before = self._here
            for axis in moving.tolist():
                self._move_to((yield from self._line_search(self._here, axis, np.inf)))
            if self._here.score > before.score + _MOST_DROP:
                self._block = np.diag(self._scale[self._free])
                continue
            if give_up(self):
                return False
            for axis in moving[self._cells.ordinal[moving]]:
                yield from self._follow_profile(axis)
            if self._here.score < before.score + _LEAST_DROP and (
                self._here is before or not self._free.any()
            ):
                break
        self.root = self.whole_root(self._block)
        return self.height > -np.inf

    def whole_root(self, block: Array) -> Array:
        """The shape over all coordinates, given that over the continuous ones within the cell."""
        within = np.zeros((len(self.z),) * 2)
        within[np.ix_(self._free, self._free)] = block
        within[self._cells.axes, self._cells.axes] = self._cells.sds(self.z)
        return triangular_root(np.hstack([within, self._ridges[:, ~self.separate]]))

    @property
    def block(self) -> Array:
        """The shape over the continuous coordinates, with the discrete ones held."""
        return self._block

    def _move_to(self, place: _Place) -> None:
        if place.score > self._here.score:
            self.gains.append(place.score - self._here.score)
        self._here, self.z, self.height = place, place.v, place.height

    def _climb_continuous(self, iterations: int, give_up: Callable[[Climb], bool]) -> Probe[bool]:
        if not self._free.any() or self.height == -np.inf:
            return self.height > -np.inf
        start = self._here

        def follow(inner: Climb) -> bool:
            self._move_to(self._at(start, inner))
            self._block = inner.root
            self.root = self.whole_root(inner.root)
            return give_up(self)

        inner = Climb(start.v[self._free], start.height, self._block, self._scale[self._free])
        probe = inner.ascend(self._slopes, self._tolerance, iterations, follow)
        arrived = yield from holding(probe, start.v, self._free)
        self._block = inner.root
        self._move_to(self._at(start, inner))
        return arrived

    def _at(self, start: _Place, inner: Climb) -> _Place:
        v = start.v.copy()
        v[self._free] = inner.z
        return _Place(v, start.ranks, inner.height, start.score + inner.height - start.height)

    def _visit(self, v: Array, ranks: Array) -> Probe[list[_Place]]:
        """Evaluate the cells that exist among `ranks`, at the continuous coordinates of v."""
        v = self._cells.placed(np.broadcast_to(v, (len(ranks), len(self.z))), ranks)
        possible = np.isfinite(v).all(1)
        v, ranks = v[possible], ranks[possible]
        heights = (yield v) if len(v) else np.empty(0)
        scores = heights + self._cells.log_volumes(v)
        return [_Place(*each) for each in zip(v, ranks, heights, scores, strict=True)]

    def _shifted(self, place: _Place, axis: int, offsets: Array) -> Array:
        targets = np.clip(place.ranks[axis] + offsets, 0, self._cells.counts[axis] - 1)
        targets = np.setdiff1d(targets, place.ranks[axis])
        ranks = np.tile(place.ranks, (len(targets), 1))
        ranks[:, axis] = targets
        return ranks

    def _line_search(self, place: _Place, axis: int, reach: float) -> Probe[_Place]:
        """The best value nearby for one parameter, with all others as they are."""
        cells = self._cells
        reach = min(reach, cells.spans[axis])
        for _ in range(_MOST_TRIALS):
            if cells.ordinal[axis]:
                ladder = float(_GROWTH) ** np.arange(1 + np.log(reach) // np.log(_GROWTH))
                offsets = np.append(ladder, -ladder)
            else:
                offsets = np.arange(cells.counts[axis]) - place.ranks[axis]
            trials = yield from self._visit(place.v, self._shifted(place, axis, offsets))
            best = max(trials, key=lambda each: each.score, default=place)
            if best.score <= place.score + self._tolerance or not cells.ordinal[axis]:
                break
            reach, place = _GROWTH * abs(best.ranks[axis] - place.ranks[axis]) + 0.5, best
        lengths = np.array([abs(each.ranks[axis] - place.ranks[axis]) for each in trials])
        drops = place.score - np.array([each.score for each in trials])
        if cells.ordinal[axis] and place.ranks[axis] == self._here.ranks[axis]:
            self._steps[axis] = max(lengths[drops < _MOST_DROP], default=1)
        return best if best.score > place.score else place

    def _follow_profile(self, axis: int) -> Probe[None]:
        step, shrunk = self._steps[axis], False
        slope = np.zeros(len(self.z))
        for _ in range(_MOST_TRIALS):
            here, ends = self._here, []
            for sign in (1, -1):
                for end in (yield from self._refitted(axis, sign * step, slope)):
                    ends.append(end)
                    slope = (end.v - here.v) / (end.ranks[axis] - here.ranks[axis])
            drops = here.score - np.array([end.score for end in ends])
            if len(ends) and drops.min() < -self._tolerance:
                self._move_to(ends[int(drops.argmin())])
                step *= 1 if shrunk else _GROWTH
            elif len(ends) and drops.mean() < _LEAST_DROP and not shrunk:
                if step > self._cells.spans[axis]:
                    break
                step *= _GROWTH
            elif step > 1 and (not len(ends) or drops.mean() > _MOST_DROP):
                step, shrunk = max(step // _GROWTH, 1), True
            else:
                break
        if ends:
            offset = ends[int(drops.argmin())].v - here.v
            offset /= np.sqrt(2 * max(drops.mean(), _LEAST_DROP))
            shifts = np.array([end.v - here.v for end in ends])[:, self._free]
            lengths = [abs(end.ranks[axis] - here.ranks[axis]) for end in ends]
            sds = np.linalg.norm(np.linalg.lstsq(self._block, shifts.T)[0], axis=0)
            self.separate[axis] = (sds / lengths).min() > _SEPARATE
            widest = np.abs(offset / self._scale).max()
            self._ridges[:, axis] = offset / max(widest, 1.0)

    def _refitted(self, axis: int, offset: float, slope: Array) -> Probe[list[_Place]]:
        """The best place with one integer moved by `offset`, if there is any."""
        here = self._here
        ranks = self._shifted(here, axis, np.array([offset]))
        guess = here.v + slope * (ranks[:, axis] - here.ranks[axis])[:, None]
        places = yield from self._visit(guess, ranks)
        if not places or places[0].height == -np.inf:
            return []
        [place] = places
        for other in np.flatnonzero(~self.held & self._cells.ordinal).tolist():
            if other != axis and place.score < here.score - _MOST_DROP:
                place = yield from self._line_search(place, other, abs(offset) + 0.5)
        if not self._free.any():
            return [place]
        inner = Climb(place.v[self._free], place.height, self._block, self._scale[self._free])
        probe = inner.ascend(self._slopes, self._tolerance, _REFIT_ITERATIONS, lambda _: False)
        yield from holding(probe, place.v, self._free)
        return [self._at(place, inner)]
