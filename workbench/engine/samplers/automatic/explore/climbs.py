"""Multi-start optimisation: evaluate many trial points, and optimise from the most promising.

A *wave* is one batch of trial points (scouts) and the local optimisations (climbs) that follow. A
*lead* is a point, evaluated by any part of the run, that the fit explains poorly.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.coverage import MeasuredFit
from workbench.engine.samplers.automatic.explore.cells import has_cells
from workbench.engine.samplers.automatic.explore.climbers import Climbers
from workbench.engine.samplers.automatic.explore.mixed_climbers import MixedClimbers
from workbench.engine.samplers.automatic.explore.moves import Moves
from workbench.engine.samplers.automatic.explore.prior_scouts import PriorScouts
from workbench.engine.samplers.automatic.explore.scouts import across_the_middle, crossed_over
from workbench.engine.samplers.automatic.frame import Frame, SearchFrame
from workbench.engine.samplers.automatic.ledger import Points
from workbench.engine.samplers.automatic.tuning import MECHANISMS, Tuning
from workbench.engine.samplers.merging import together
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.scouting import FIRST_SCOUTS, promising, surprises
from workbench.engine.samplers.search.slopes import Noise

_MAX_CLIMBS_PER_WAVE = 256
# The scouts' share of a wave's effort, where the known peaks predict them and where they do not.
_SCOUTING_PREDICTED, _SCOUTING = 0.9, 0.5
# The share of the scouts that redraw a few coordinates of a posterior point.
_REDRAWN, _REDRAWN_IF_RUGGED = 0.15, 0.8
# If this share of the scouts is as predicted, climb only from those clearly above the prediction.
_PLAINLY_PARABOLIC, _SURPRISING, _SURPRISING_SDS = 0.5, 0.05, 4.0
_REMOTE, _ENTRIES_SEEN = 4.0, 400_000
_CHEAP_CLIMBS = 20  # dimensions
_HOPPING, _CROSSED, _PEAKS_CROSSED = 0.4, 0.3, 100
_LEAST_FRESH_SCOUTS, _MOST_ADOPTED = 32, 50_000
_OTHER_PURPOSES = ("draws", "stored", *(name for name in MECHANISMS if name != "climbs"))


class Climbs:
    """A scout costs one evaluation and a climb hundreds, so each wave climbs from only a few.

    Attributes
    ----------
    prior_draws, zero_draws
        How many scouts were plain draws from the prior, and how many of those had zero density.
    parabolic
        Whether the known peaks' quadratic approximations predicted the latest scouts.
    given
        Some of the user's points in z, where the first fit was made from those.
    """

    name = "climbs"

    def __init__(
        self, plain: Frame, noise: Noise, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._frame, self._rng = SearchFrame(plain.target, plain.ledger), rng
        self._plain = plain
        kind = MixedClimbers if has_cells(plain) else Climbers
        self.climbers: Climbers = kind(self._frame, noise, report)
        self.prior_scouts = PriorScouts(plain, rng)
        self.waves = self.prior_draws = self.zero_draws = self._bookmark = 0
        self.parabolic, self.crosses = False, True
        self.given = np.empty((0, plain.dimension))
        self._adopted: Points | None = None

    @property
    def has_leads(self) -> bool:
        """Whether points from outside the run are waiting for a wave."""
        return self._adopted is not None or len(self.given) > 0

    def adopt(self, scouts: Points, credit: int) -> None:
        """Evaluations from a checkpoint, for the next wave. `credit` of them count as effort."""
        self._adopted = scouts.take(slice(-_MOST_ADOPTED, None))
        self._plain.ledger.costs[self.name] += credit

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        warm = len(self.given) or not len(self.climbers.peaks)
        peaks = (yield from self._begin_warm(known)) if warm else []
        if not self.prior_draws:
            peaks += yield from self._begin_afar(known)
        self.waves += 1
        share = _SCOUTING_PREDICTED if self.parabolic else _SCOUTING
        redrawn = int(share * effort * (_REDRAWN_IF_RUGGED if self.climbers.rugged else _REDRAWN))
        count = self._affordable((1 - share) * effort)
        crossed = int(_CROSSED * redrawn) * (self.climbers.rugged and self.crosses)
        far, near = yield from together(
            self._scout(int(share * effort) - redrawn), self._redraw(known, redrawn - crossed)
        )
        crossovers = yield from self._cross(known, crossed)
        rugged = self.climbers.rugged
        rankings = [*near, *crossovers, *far[-1 if rugged else 0 :]]
        rankings += self._leads(self._unseen(), known)
        peaks += yield from self._climb_from(self._best(rankings, count), known)
        for points, _ in crossovers:
            high = points.take(points.heights > known.lowest_usual_height)
            high = high.take(self._promising(high, high.heights, count))
            v = self._frame.straightening.from_user(high.z)
            peaks += yield from self.climbers.shapes_at(v, high.heights)
        return peaks

    def follow_leads(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        """Climb from the points of outlying weight that any other part of the run has met."""
        outlying = self._leads(self._unseen(), known, remote=False)
        return (yield from self._climb_from(self._best(outlying, self._affordable(effort)), known))

    def _begin_warm(self, known: MeasuredFit) -> Plan[list[Peak]]:
        """Find peaks for a fit that came from `start`, since ranking the scouts needs them."""
        draws = known.sample(500, self._rng)
        starts = [draws.take(self._promising(draws, draws.heights, 4))]
        if len(self.given):
            z, self.given = self.given[:FIRST_SCOUTS], self.given[:0]
            given = Points(z, (yield from self._plain.evaluate(z)).log_density)
            starts.append(given.take(known.excess(given) > known.largest_excess))
        return (yield from self._climb_from(Points.join(starts), None))

    def _begin_afar(self, known: MeasuredFit) -> Plan[list[Peak]]:
        """Make the first prior draws and climbs of a cold start, which a warm start needs too."""
        frame, adopted = self._frame, [] if self._adopted is None else [self._adopted]
        n = max(FIRST_SCOUTS - sum(map(len, adopted)), _LEAST_FRESH_SCOUTS)
        fair = yield from self.prior_scouts.evaluate(n)
        self.count_scouts(fair.heights)
        scouts = Points.join([fair, *adopted])
        rows = self._promising(scouts, scouts.heights, Tuning().first_climbs(frame.dimension))
        return (yield from self._climb_from(scouts.take(rows), known))

    def _scout(self, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Scouts that the known peaks do not explain, scored by surprise and by height."""
        frame, peaks = self._frame, self.climbers.peaks
        notable = [peaks[index] for index in self.climbers.notable()] or list(peaks)[:8]
        adopted, self._adopted = self._adopted, None
        if adopted is not None:
            n = max(n - len(adopted), _LEAST_FRESH_SCOUTS)
        # This may be the only wave, and the scouts that are waiting have been announced.
        plain = max(n // 2 if notable else n, self.prior_scouts.waiting)
        v = across_the_middle(frame, notable, n - n // 2 if notable else 0, self._rng)
        fair, middle = yield from together(self.prior_scouts.evaluate(plain), frame.evaluate(v))
        self.count_scouts(fair.heights)
        v = np.concatenate([frame.straightening.from_user(fair.z), v])
        heights = np.concatenate([fair.heights, middle.log_density])
        if adopted is not None:
            v = np.concatenate([v, frame.straightening.from_user(adopted.z)])
            heights = np.concatenate([heights, adopted.heights])
        v, heights = v[heights > -np.inf], heights[heights > -np.inf]
        if not len(v):
            return []
        z, linear = frame.straightening.to_user(v), frame.without_margins(v)
        # The density of z falls away at a uniform prior's edges, as no parabola would predict.
        evened = heights + (z**2 - linear**2).sum(1) / 2
        scores, predicted, owners = surprises(peaks, linear, evened)
        self.parabolic = bool(predicted.mean() > 0.4)
        if self.parabolic:
            # Scouts that lie on a peak's own slope confirm the peak as well as climbs would.
            for index, scouts in enumerate(np.bincount(owners[predicted]).tolist()):
                peaks[index].hits += scouts
        points = Points(z, heights)
        if predicted.mean() > _PLAINLY_PARABOLIC:
            # Climbs cost more in many dimensions, so require a larger excess there.
            sds = _SURPRISING_SDS * max(frame.dimension / _CHEAP_CLIMBS, 1) ** 2
            news = scores > min(_SURPRISING, sds * scores[predicted].std())
            return [(points.take(news), scores[news])]
        points = points.take(~predicted)
        return [(points, scores[~predicted]), (points, points.heights)]

    def _redraw(self, known: MeasuredFit, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Scouts that redraw a few coordinates of a posterior draw.

        Unlike draws from the whole prior, these stay informative if one parameter dominates.
        """
        moves = Moves(self._plain, self._rng, focus=self.climbers.focus())
        old, frame = known.sample(max(n, 1), self._rng), self._frame
        hops = int(_HOPPING * len(old)) * self.climbers.rugged
        z = np.concatenate([moves.hop(old.z[:hops])[0], moves.redraw(old.z[hops:])[0]])
        new = yield from frame.evaluate(frame.straightening.from_user(z))
        gains = new.log_likelihood - old.heights + frame.prior.log_density_unconstrained(old.z)
        points = Points(z, new.log_density).take(new.alive)
        if not self.climbers.rugged:
            return self._leads(points, known)
        # A weak peak on a broad background shows only as a gain on the point that was redrawn.
        apart = known.remoteness(points.z) > 1
        return [(points.take(apart), gains[new.alive][apart]), *self._leads(points, known)]

    def _cross(self, known: MeasuredFit, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Scouts that join parts of two modes, as when each has one of two signals right."""
        if not n:
            return []
        frame, rng, peaks = self._frame, self._rng, self.climbers.peaks
        highest = np.argsort(-peaks.heights)[:_PEAKS_CROSSED]
        typical = frame.straightening.from_user(known.sample(n, rng).z)
        others = np.concatenate([typical, peaks.positions[rng.choice(highest, n)]])
        v = crossed_over(typical, rng.permutation(others)[:n], rng)
        new = yield from frame.evaluate(v)
        points = Points(frame.straightening.to_user(v), new.log_density).take(new.alive)
        leads = self._leads(points, known, remote=False)
        return [(outlying, outlying.heights) for outlying, _ in leads]

    def _unseen(self) -> Points:
        ledger = self._frame.ledger
        points, self._bookmark = ledger.since(self._bookmark, _OTHER_PURPOSES), len(ledger)
        return points

    def _leads(
        self, points: Points, known: MeasuredFit, remote: bool = True
    ) -> list[tuple[Points, Array]]:
        """Points of outlying weight, and if `remote` those far from the fit, each with a score."""
        points = points.take(np.argsort(-points.heights)[: _ENTRIES_SEEN // points.z.shape[1]])
        if not len(points):
            return []
        excess = known.excess(points)
        outlying = excess > known.tolerance
        leads = [(points.take(outlying), excess[outlying])]
        if remote and not self.parabolic:
            far = points.take(known.remoteness(points.z) > _REMOTE)
            leads.append((far, far.heights))
        return leads

    def _best(self, rankings: list[tuple[Points, Array]], count: int) -> Points:
        """Up to `count` distinct points, taken from each ranking in turn."""
        chosen = [points.take(self._promising(points, by, count)) for points, by in rankings]
        joined = Points.join([Points(np.empty((0, self._frame.dimension)), np.empty(0)), *chosen])
        places = np.concatenate([[], *(np.arange(len(points)) for points in chosen)])
        joined = joined.take(np.argsort(places, kind="stable"))
        return joined.take(np.sort(np.unique(joined.z, axis=0, return_index=True)[1])[:count])

    def _promising(self, points: Points, scores: Array, count: int) -> Array:
        v = self._frame.straightening.from_user(points.z)
        return promising(v, scores, count, self._frame.prior.scale)

    def _affordable(self, effort: float) -> int:
        climbers = self.climbers
        cost = climbers.cost / climbers.count if climbers.cost else (self._frame.dimension + 4) ** 2
        return int(np.clip(effort / cost, 2, _MAX_CLIMBS_PER_WAVE))

    def _climb_from(self, points: Points, known: MeasuredFit | None) -> Plan[list[Peak]]:
        v = self._frame.straightening.from_user(points.z)
        return (yield from self.climbers.climb_from(v, points.heights, known))

    def count_scouts(self, fair_heights: Array) -> None:
        self.prior_draws += len(fair_heights)
        self.zero_draws += int((fair_heights == -np.inf).sum())


class ClimbsFromDraws:
    """Multi-start optimisation as a finder that starts only from points already evaluated."""

    name = Climbs.name

    def __init__(self, climbs: Climbs) -> None:
        self.search = climbs.follow_leads
