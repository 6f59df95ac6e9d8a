"""Multi-start optimisation: evaluate many trial points, and optimise from the most promising.

A *wave* is one batch of trial points and the local optimisations (climbs) that follow. A
*candidate* is a point, evaluated by any part of the run, that the fit explains poorly.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.cells import has_cells
from workbench.engine.samplers.automatic.explore.climbers import Climbers
from workbench.engine.samplers.automatic.explore.mixed_climbers import MixedClimbers
from workbench.engine.samplers.automatic.explore.moves import Moves
from workbench.engine.samplers.automatic.explore.prior_trials import PriorTrials
from workbench.engine.samplers.automatic.explore.trial_placement import (
    across_the_middle,
    crossed_over,
)
from workbench.engine.samplers.automatic.frame import Frame, SearchFrame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.tuning import MECHANISMS, Tuning
from workbench.engine.samplers.merging import together
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Noise
from workbench.engine.samplers.search.trial_points import FIRST_TRIALS, promising, surprises

_MAX_CLIMBS_PER_WAVE = 256
# The trial points' share of a wave's effort, if the known peaks predict them and if not.
_TRIAL_SHARE_IF_PREDICTED, _TRIAL_SHARE = 0.9, 0.5
# The share of the trial points that redraw a few coordinates of a posterior point.
_REDRAWN, _REDRAWN_IF_RUGGED = 0.15, 0.8
# If this share of the trial points is as predicted, climb only from those clearly higher.
_PLAINLY_PARABOLIC, _SURPRISING, _SURPRISING_SDS = 0.5, 0.05, 4.0
_REMOTE, _ENTRIES_SEEN = 4.0, 400_000
_CHEAP_CLIMBS = 20  # dimensions
_HOPPING, _CROSSED, _PEAKS_CROSSED = 0.4, 0.3, 100
_LEAST_FRESH_TRIALS, _MOST_ADOPTED = 32, 50_000
_OTHER_PURPOSES = ("draws", "stored", *(name for name in MECHANISMS if name != "climbs"))


class Climbs:
    """A trial point costs one evaluation and a climb hundreds, so each wave climbs from only a few.

    Attributes
    ----------
    prior_draws, zero_draws
        How many trial points were plain prior draws, and how many of those had zero density.
    parabolic
        Whether the known peaks' quadratic approximations predicted the latest trial points.
    given
        Some of the user's points in z, where the first fit was made from those.
    """

    name = "climbs"

    def __init__(
        self, plain: Frame, noise: Noise, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._frame, self._rng = SearchFrame(plain.target, plain.archive), rng
        self._plain = plain
        kind = MixedClimbers if has_cells(plain) else Climbers
        self.climbers: Climbers = kind(self._frame, noise, report)
        self.prior_trials = PriorTrials(plain, rng)
        self.waves = self.prior_draws = self.zero_draws = self._bookmark = 0
        self.parabolic, self.crosses = False, True
        self.given = np.empty((0, plain.dimension))
        self._adopted: Points | None = None

    @property
    def has_candidates(self) -> bool:
        """Whether points from outside the run are waiting for a wave."""
        return self._adopted is not None or len(self.given) > 0

    def adopt(self, trial_points: Points, credit: int) -> None:
        """Evaluations from a checkpoint, for the next wave. `credit` of them count as effort."""
        self._adopted = trial_points.take(slice(-_MOST_ADOPTED, None))
        self._plain.archive.costs[self.name] += credit

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        warm = len(self.given) or not len(self.climbers.peaks)
        peaks = (yield from self._begin_warm(known)) if warm else []
        if not self.prior_draws:
            peaks += yield from self._begin_afar(known)
        self.waves += 1
        share = _TRIAL_SHARE_IF_PREDICTED if self.parabolic else _TRIAL_SHARE
        redrawn = int(share * effort * (_REDRAWN_IF_RUGGED if self.climbers.rugged else _REDRAWN))
        count = self._affordable((1 - share) * effort)
        crossed = int(_CROSSED * redrawn) * (self.climbers.rugged and self.crosses)
        far, near = yield from together(
            self._evaluate_trials(int(share * effort) - redrawn),
            self._redraw(known, redrawn - crossed),
        )
        crossovers = yield from self._cross(known, crossed)
        rugged = self.climbers.rugged
        rankings = [*near, *crossovers, *far[-1 if rugged else 0 :]]
        rankings += self._candidates(self._unseen(), known)
        peaks += yield from self._climb_from(self._best(rankings, count), known)
        for points, _ in crossovers:
            high = points.take(points.heights > known.lowest_usual_height)
            high = high.take(self._promising(high, high.heights, count))
            v = self._frame.straightening.from_user(high.z)
            peaks += yield from self.climbers.shapes_at(v, high.heights)
        return peaks

    def climb_from_outliers(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        """Climb from the points of outlying weight that any other part of the run has met."""
        outlying = self._candidates(self._unseen(), known, remote=False)
        return (yield from self._climb_from(self._best(outlying, self._affordable(effort)), known))

    def _begin_warm(self, known: MeasuredFit) -> Plan[list[Peak]]:
        """Find peaks for a fit that came from `start`, so that trial points can be ranked."""
        draws = known.sample(500, self._rng)
        starts = [draws.take(self._promising(draws, draws.heights, 4))]
        if len(self.given):
            z, self.given = self.given[:FIRST_TRIALS], self.given[:0]
            given = Points(z, (yield from self._plain.evaluate(z)).log_density)
            starts.append(given.take(known.excess(given) > known.largest_excess))
        return (yield from self._climb_from(Points.join(starts), None))

    def _begin_afar(self, known: MeasuredFit) -> Plan[list[Peak]]:
        """Make the first prior draws and climbs of a cold start, which a warm start needs too."""
        frame, adopted = self._frame, [] if self._adopted is None else [self._adopted]
        n = max(FIRST_TRIALS - sum(map(len, adopted)), _LEAST_FRESH_TRIALS)
        fair = yield from self.prior_trials.evaluate(n)
        self.count_trials(fair.heights)
        trial_points = Points.join([fair, *adopted])
        rows = self._promising(
            trial_points, trial_points.heights, Tuning().first_climbs(frame.dimension)
        )
        return (yield from self._climb_from(trial_points.take(rows), known))

    def _evaluate_trials(self, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Trial points that the known peaks do not explain, scored by excess and by height."""
        frame, peaks = self._frame, self.climbers.peaks
        notable = [peaks[index] for index in self.climbers.notable()] or list(peaks)[:8]
        adopted, self._adopted = self._adopted, None
        if adopted is not None:
            n = max(n - len(adopted), _LEAST_FRESH_TRIALS)
        # This may be the only wave, and the trial points that are waiting have been announced.
        plain = max(n // 2 if notable else n, self.prior_trials.waiting)
        v = across_the_middle(frame, notable, n - n // 2 if notable else 0, self._rng)
        fair, middle = yield from together(self.prior_trials.evaluate(plain), frame.evaluate(v))
        self.count_trials(fair.heights)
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
            # Trial points that lie on a peak's own slope confirm the peak as well as climbs would.
            for index, trial_points in enumerate(np.bincount(owners[predicted]).tolist()):
                peaks[index].hits += trial_points
        points = Points(z, heights)
        if predicted.mean() > _PLAINLY_PARABOLIC:
            # Climbs cost more in many dimensions, so require a larger excess there.
            sds = _SURPRISING_SDS * max(frame.dimension / _CHEAP_CLIMBS, 1) ** 2
            news = scores > min(_SURPRISING, sds * scores[predicted].std())
            return [(points.take(news), scores[news])]
        points = points.take(~predicted)
        return [(points, scores[~predicted]), (points, points.heights)]

    def _redraw(self, known: MeasuredFit, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Trial points that redraw a few coordinates of a posterior draw.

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
            return self._candidates(points, known)
        # A weak peak on a broad background shows only as a gain on the point that was redrawn.
        apart = known.remoteness(points.z) > 1
        return [(points.take(apart), gains[new.alive][apart]), *self._candidates(points, known)]

    def _cross(self, known: MeasuredFit, n: int) -> Plan[list[tuple[Points, Array]]]:
        """Trial points that join parts of two modes, as when each has one of two signals right."""
        if not n:
            return []
        frame, rng, peaks = self._frame, self._rng, self.climbers.peaks
        highest = np.argsort(-peaks.heights)[:_PEAKS_CROSSED]
        typical = frame.straightening.from_user(known.sample(n, rng).z)
        others = np.concatenate([typical, peaks.positions[rng.choice(highest, n)]])
        v = crossed_over(typical, rng.permutation(others)[:n], rng)
        new = yield from frame.evaluate(v)
        points = Points(frame.straightening.to_user(v), new.log_density).take(new.alive)
        candidates = self._candidates(points, known, remote=False)
        return [(outlying, outlying.heights) for outlying, _ in candidates]

    def _unseen(self) -> Points:
        archive = self._frame.archive
        points, self._bookmark = archive.since(self._bookmark, _OTHER_PURPOSES), len(archive)
        return points

    def _candidates(
        self, points: Points, known: MeasuredFit, remote: bool = True
    ) -> list[tuple[Points, Array]]:
        """Points of outlying weight, and if `remote` those far from the fit, each with a score."""
        points = points.take(np.argsort(-points.heights)[: _ENTRIES_SEEN // points.z.shape[1]])
        if not len(points):
            return []
        excess = known.excess(points)
        outlying = excess > known.tolerance
        candidates = [(points.take(outlying), excess[outlying])]
        if remote and not self.parabolic:
            far = points.take(known.remoteness(points.z) > _REMOTE)
            candidates.append((far, far.heights))
        return candidates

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

    def count_trials(self, fair_heights: Array) -> None:
        self.prior_draws += len(fair_heights)
        self.zero_draws += int((fair_heights == -np.inf).sum())


class ClimbsFromDraws:
    """Multi-start optimisation as a finder that starts only from points already evaluated."""

    name = Climbs.name

    def __init__(self, climbs: Climbs) -> None:
        self.search = climbs.climb_from_outliers
