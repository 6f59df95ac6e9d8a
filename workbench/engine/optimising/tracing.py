"""Trace a profile: at each value of one column, the maximum over all the others."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.curve import Curve
from workbench.engine.optimising.discrete import ascend, move_on
from workbench.engine.optimising.grid import LEVELS, ProfileGrid
from workbench.engine.optimising.local import STALL, Climber
from workbench.engine.optimising.local_coordinates import LocalCoordinates
from workbench.engine.optimising.objective import together
from workbench.engine.optimising.peak import CandidateMaximum, highest_first
from workbench.engine.optimising.search import Search, joined, trial_points
from workbench.engine.samplers.search.slopes import Probe

_ROUNDS, _MOST_VALUES, _TRIALS, _MOST_BRANCHES = 200, 1000, 4, 6
_ABOVE_THE_CURVE, _FAR_BELOW = 0.05, 20


class Tracing:
    """Optimises each value from both its neighbours, and from every peak that may matter.

    A better branch that is found at one value thus spreads to all those at which it is better.

    Attributes
    ----------
    nodes
        The best peak at each value so far.
    resolved
        Whether the curve is complete.
    """

    def __init__(self, search: Search, column: int, depth: float, wanted: Array) -> None:
        self._search, self._column, self._depth, self._wanted = search, column, depth, wanted
        free = search.climber
        self._space, self._climber = free.space, Climber(free.objective, free.rng, column)
        self.nodes: dict[float, CandidateMaximum] = {}
        self.grid: ProfileGrid | None = None
        self.resolved = False
        self._tried: set[tuple[float, CandidateMaximum]] = set()
        self._restarted: set[float] = set()
        self._suspected: set[int] = set()

    def curve(self) -> Curve:
        values = sorted(self.nodes)
        heights = np.array([self.nodes[value].height for value in values])
        return Curve(np.array(values), 2 * (heights.max() - heights))

    def trace(self) -> Probe[None]:
        search, column = self._search, self._column
        self._climber.noise, self._climber.ripple = search.climber.noise, search.climber.ripple
        grid = self.grid = ProfileGrid(
            self._space, column, search.peaks[0].row[column], self._depth
        )
        wanted, seen = [self.wanted()], set[CandidateMaximum]()
        for _ in range(_ROUNDS):
            best = search.peaks[0]
            if best.unbounded or len(self.nodes) > _MOST_VALUES:
                return
            for peak in (peak for peak in self._branches() if peak not in seen):
                seen.add(peak)
                value = float(grid.placed(peak.row[[column]])[0])
                if value not in self.nodes or peak.height > self.nodes[value].height:
                    self.nodes[value] = peak
                wanted.append(grid.around(value, peak.cloud.deviation(column) if peak.cloud else 0))
            jobs = self._from_neighbours(np.concatenate(wanted))
            jobs = jobs or self._from_neighbours(grid.refined(self.curve(), best.noise))
            jobs = jobs or self._from_the_sample() or (yield from self._from_trials())
            if not jobs:
                self.resolved = True
                return
            yield from together(self._solve(value, starts) for value, starts in jobs.items())
            yield from search.catch_up()
            wanted = [np.empty(0)]

    def wanted(self) -> Array:
        """The user's values, as the grid holds them."""
        if self.grid is None or not self.grid.period:
            return self._wanted
        return self.grid.placed(self._wanted)

    def relevant(self) -> dict[float, CandidateMaximum]:
        """The nodes that an interval may depend on, and those that the user asked for."""
        nodes, wanted = self.nodes, self.wanted()
        lowest = max((node.height for node in nodes.values()), default=0.0) - self._depth / 2
        return {at: node for at, node in nodes.items() if node.height > lowest or at in wanted}

    def limits(self) -> tuple[float, float]:
        """The prior's limits, or the ends of an angle's turn. NaN until the nodes reach them."""
        prior, column, grid = self._space.prior, self._column, self.grid
        if grid is None or not self.nodes:
            return np.nan, np.nan
        ends, inset = np.array([grid.low, grid.high]), 0.5 * prior.discrete[column]
        limits = np.array([prior.low[column] + inset, prior.high[column] - inset])
        # A transform's limits are known only from the values that it has returned.
        found = np.isinf(limits) & (ends == self._space.limits(column))
        limits = np.where(found | bool(grid.period), ends, limits)
        reached = min(self.nodes) <= grid.low, max(self.nodes) >= grid.high
        return tuple(np.where(reached, limits, np.nan))

    def _branches(self) -> list[CandidateMaximum]:
        lowest = self._search.peaks[0].height - self._depth / 2
        return [peak for peak in self._search.peaks if peak.height > lowest]

    def _from_neighbours(self, new: Array) -> dict[float, list[CandidateMaximum]]:
        known, jobs = np.array(sorted(self.nodes)), {}
        lowest = self._search.peaks[0].height - self._depth / 2
        for value in np.union1d(known, new).tolist():
            sides = [*known[known < value][-1:], *known[known > value][:1]]
            sources = [self.nodes[side] for side in sides]
            if value not in self.nodes:
                deep = value in self.wanted() or self._column in self._space.tables
                others = self._search.peaks if deep else self._branches()
                gaps = [abs(peak.row[self._column] - value) for peak in others]
                nearest = np.argsort(gaps, kind="stable")[:_MOST_BRANCHES]
                sources += [others[index] for index in nearest if len(others) > 1]
            elif max(peak.height for peak in [self.nodes[value], *sources]) < lowest:
                continue
            fresh = [s for s in dict.fromkeys(sources) if (value, s) not in self._tried]
            self._tried |= {(value, source) for source in fresh}
            if (fresh := highest_first(fresh)) or value not in self.nodes:
                jobs[value] = fresh or self._search.peaks[:1]
        return jobs

    def _from_the_sample(self) -> dict[float, list[CandidateMaximum]]:
        """Restart from a sampled point above the profile, which reveals a missed branch."""
        sample, curve, best = self._search.sample, self.curve(), self._search.peaks[0]
        if sample.points is None or sample.heights is None or self.grid is None:
            return {}
        values = self.grid.placed(sample.points[:, self._column])
        drawn = np.minimum(np.nan_to_num(curve(values), nan=np.inf), self._depth)
        excess = drawn / 2 - (best.height - sample.heights)
        excess[list(self._suspected)] = 0
        if not excess.max() > _ABOVE_THE_CURVE + best.slack:
            return {}
        self._suspected.add(index := int(excess.argmax()))
        row = self._space.rows_of(sample.points[[index]])[0]
        return {float(values[index]): [CandidateMaximum(row, sample.heights[index])]}

    def _from_trials(self) -> Probe[dict[float, list[CandidateMaximum]]]:
        """Fresh starts where the intervals end, at the curve's ends, and in each category."""
        curve = self.curve()
        beyond = [
            gap + int(curve.delta_chi2[gap + 1] > level)
            for level in (LEVELS[-1], self._depth)
            for gap in curve.crossings(level)
        ]
        values = {
            *curve.values[[0, -1, *beyond]].tolist(),
            *self.wanted()[:: max(len(self._wanted) // 4, 1)].tolist(),
        }
        if self._column in self._space.categories:
            values = set(self.nodes)
        fresh = sorted(values - self._restarted)
        self._restarted |= values
        starts = yield from together(
            trial_points(self._climber, self.nodes[value], _TRIALS, self._wrapped(value))
            for value in fresh
        )
        return {value: found for value, found in zip(fresh, starts, strict=True) if found}

    def _solve(self, value: float, sources: list[CandidateMaximum]) -> Probe[None]:
        climber, node = self._climber, self.nodes.get(value)
        ends = yield from together(self._climb_from(source, value) for source in sources)
        if node is None and not highest_first(ends):
            ends += yield from trial_points(climber, sources[0], _TRIALS, self._wrapped(value))
        reported = value in self.wanted() or self._column in self._space.categories
        lowest = -np.inf if reported else self._search.peaks[0].height - _FAR_BELOW * self._depth
        for end in sorted(ends, key=lambda end: -end.height):
            # On a rough function, the end of a climb says little of the height of its branch.
            if node is not None and end.height <= node.height + node.slack:
                hopeless = end.smooth or not end.height > max(node.height - STALL, lowest)
                if hopeless or (yield from joined(climber, end, [node])):
                    continue
            if end.height > lowest or not end.smooth:
                end = yield from move_on(climber, (yield from climber.finish(end)), thorough=True)
            if node is None or end.height > node.height + node.slack:
                node = self.nodes[value] = end

    def _climb_from(self, source: CandidateMaximum, value: float) -> Probe[CandidateMaximum]:
        """Optimise at `value`, from the source or from an extrapolation along its ridge."""
        column, space = self._column, self._space
        guesses = [source.row]
        if source.cloud is not None and source.checked:
            guesses.append(source.cloud.moved(column, value))
        if len(line := self._nearest_two(source, value)) == 2:
            (first, one), (second, other) = line
            guesses.append(one.row + (value - first) / (second - first) * (other.row - one.row))
        anchor = source.row.copy()
        anchor[column] = self._wrapped(value)
        chart = LocalCoordinates(space, anchor, column)
        rows = chart.from_box(chart.to_box(np.array(guesses)))
        heights = yield rows
        if heights.max() == -np.inf and chart.dimension:
            rows, heights = yield from self._off_the_wall(chart, rows[0], source)
        cloud = None if column in space.categories else source.cloud
        start = CandidateMaximum(rows[heights.argmax()], float(heights.max()), cloud)
        return replace((yield from ascend(self._climber, start)), smooth=source.smooth)

    def _off_the_wall(
        self, chart: LocalCoordinates, row: Array, source: CandidateMaximum
    ) -> Probe[tuple[Array, Array]]:
        """Rows around one of zero density, with their heights."""
        sizes = np.resize(np.geomspace(1e-4, 3, 12), 48 + 12 * chart.dimension)[:, None]
        normals = sizes * self._climber.rng.standard_normal((len(sizes), chart.dimension))
        offsets = np.vstack([normals * chart.scale, normals @ chart.root(source.cloud).T])
        u = chart.from_rows(row[None]) + offsets
        heights = yield chart.to_rows(u)
        if heights.max() == -np.inf:
            return chart.to_rows(u), heights
        # On a plateau, the middle of the points that tie is the best start for the next value.
        rows = chart.to_rows(np.array([u[heights == heights.max()].mean(0), u[heights.argmax()]]))
        return rows, (yield rows)

    def _nearest_two(
        self, source: CandidateMaximum, value: float
    ) -> list[tuple[float, CandidateMaximum]]:
        """The source's own node and the one that is nearest to it, for a secant."""
        own = [(at, node) for at, node in self.nodes.items() if node is source and at != value]
        if not own or self._column in self._space.categories:
            return []
        others: Iterable[tuple[float, CandidateMaximum]] = (
            (at, node)
            for at, node in self.nodes.items()
            if at not in (value, own[0][0]) and node.height > -np.inf
        )
        return own[:1] + sorted(others, key=lambda pair: abs(pair[0] - own[0][0]))[:1]

    def _wrapped(self, value: float) -> float:
        prior, column = self._space.prior, self._column
        if not prior.periodic[column]:
            return value
        return prior.low[column] + (value - prior.low[column]) % (prior.high - prior.low)[column]
