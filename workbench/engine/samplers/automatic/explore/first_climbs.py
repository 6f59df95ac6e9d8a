"""The first local optimisations: just enough for some confidence that no major mode is missing.

Three climbs from well-separated trial points must agree. More start from points whose density
exceeds the known peaks' quadratic approximations, from those that a valley separates from the
peaks, and from mirror images of the highest peak.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.climbs import Climbs
from workbench.engine.samplers.automatic.explore.symmetries import Symmetries
from workbench.engine.samplers.automatic.explore.valleys import parted
from workbench.engine.samplers.automatic.frame import Frame, SearchFrame
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.trial_points import FIRST_TRIALS, promising, surprises

# The numbers of trial points are multiples of d + 2. More are drawn where quadratics predict them.
_TRIALS, _TRIALS_IF_PARABOLIC, _PARABOLIC, _SURPRISING = 12, 30, 0.15, 0.05
# Valleys are sought from the highest trial points, and the most surprising after a step uphill.
_VALLEY_TESTS, _LIFTED = 4, 3
_AT_ONCE, CLIMBS_IF_DOUBTFUL, _MOST_CLIMBS = 2, 6, 12
MOST_MODES = 4


def few_trials(dimension: int) -> int:
    return min(_TRIALS * (dimension + 2), FIRST_TRIALS)


class FirstClimbs:
    """The first local optimisations of a run. All points are in z.

    Attributes
    ----------
    trial_points
        The draws from the prior that no climb has started from.
    """

    def __init__(
        self, plain: Frame, climbs: Climbs, symmetries: Symmetries, rng: np.random.Generator
    ) -> None:
        self._plain, self._frame = plain, SearchFrame(plain.target, plain.archive)
        self._climbs, self._climbers = climbs, climbs.climbers
        self._symmetries, self._rng, self._required = symmetries, rng, 0
        self._examined: list[int] = []
        self.trial_points = Points(np.empty((0, plain.dimension)), np.empty(0))

    def add(self, trial_points: Points, fair: int | None = None) -> None:
        """Add evaluated trial points, of which the first `fair` are plain draws from the prior."""
        self._climbs.count_trials(trial_points.heights[:fair])
        self.trial_points = Points.join([self.trial_points, trial_points])

    def sample_prior_up_to(self, total: int) -> Plan[None]:
        if (n := total - self._climbs.prior_draws) > 0:
            self.add((yield from self._climbs.prior_trials.evaluate(n)))

    def climb_from(self, starts: Points) -> Plan[None]:
        starts = starts.take(starts.heights > -np.inf)
        v = self._frame.straightening.from_user(starts.z)
        if len(v):
            yield from self._climbers.climb_from(v, starts.heights, None)

    def best(self, points: Points, count: int) -> Points:
        return points.take(self._promising(points, points.heights, count))

    def take_trials(self, count: int, scores: Array | None = None) -> Points:
        scores = self.trial_points.heights if scores is None else scores
        return self._taken(self._promising(self.trial_points, scores, count) if count > 0 else [])

    def confirm(self, goes_on: Callable[[int], Plan[bool]]) -> Plan[bool]:
        """Whether the climbs have settled on a few modes. `goes_on` is told their number so far."""
        climbers, valleys = self._climbers, self.trial_points.take(slice(0))
        while 0 < len(notable := climbers.notable()) <= MOST_MODES:
            starts = yield from self._surprising_trials()
            if notable != self._examined:
                self._examined = notable
                valleys = yield from self._beyond_valleys_and_mirrors()
                starts = Points.join([starts, valleys.take(slice(_AT_ONCE))])
                valleys = valleys.take(slice(_AT_ONCE, None))
            if not len(starts):
                if self._is_confirmed(notable):
                    return True
                wanted = max(_AT_ONCE, self._required - climbers.count)
                starts, valleys = valleys.take(slice(1)), valleys.take(slice(1, None))
                starts = Points.join([starts, self.take_trials(wanted - len(starts))])
            if not len(starts) or climbers.count >= _MOST_CLIMBS:
                break
            if not (yield from goes_on(climbers.count)):
                break
            yield from self.climb_from(starts)
        return False

    def require(self, climbs: int) -> bool:
        """Require this many climbs in all. Returns whether some are still to be made."""
        self._required = max(self._required, climbs)
        return self._climbers.count < self._required

    def _is_confirmed(self, notable: list[int]) -> bool:
        arrivals = self._arrivals(notable)
        # A climb that ended elsewhere shows that the peaks reached may all be false optima.
        wanting = self.require(CLIMBS_IF_DOUBTFUL * (arrivals < self._climbers.count))
        return not wanting and arrivals >= 2 * len(notable)

    def _arrivals(self, notable: list[int]) -> int:
        peaks = self._climbers.peaks
        lowest = peaks.heights[notable].min() - 1
        return min(sum(peak.hits for peak in peaks if peak.height > lowest), self._climbers.count)

    def _surprising_trials(self) -> Plan[Points]:
        scores, predicted, _ = self._surprises()
        if predicted.sum() > _PARABOLIC * (self.trial_points.heights > -np.inf).sum():
            yield from self.sample_prior_up_to(_TRIALS_IF_PARABOLIC * (self._plain.dimension + 2))
            scores, predicted, _ = self._surprises()
            # Where there is any doubt, the scores of points on a skewed peak form a continuum.
            borderline = ~predicted & (np.abs(scores) < 3 * _SURPRISING)
            if borderline.sum() < predicted.sum():
                return self.take_trials(_AT_ONCE, np.where(scores > _SURPRISING, scores, -np.inf))
        return self.trial_points.take(slice(0))

    def _surprises(self) -> tuple[Array, Array, Array]:
        alive, frame = self.trial_points.heights > -np.inf, self._frame
        scores, predicted = np.full(len(alive), -np.inf), np.zeros(len(alive), bool)
        owners, z = np.zeros(len(alive), int), self.trial_points.z[alive]
        if alive.any():
            linear = frame.without_margins(frame.straightening.from_user(z))
            evened = self.trial_points.heights[alive] + (z**2 - linear**2).sum(1) / 2
            found = surprises(self._climbers.peaks, linear, evened)
            scores[alive], predicted[alive], owners[alive] = found
        return scores, predicted, owners

    def _beyond_valleys_and_mirrors(self) -> Plan[Points]:
        """Starts for climbs, highest first."""
        frame, peaks = self._frame, self._climbers.peaks
        scores, predicted, owners = self._surprises()
        by_height, by_surprise = np.where(predicted, -np.inf, [self.trial_points.heights, scores])
        lifted = self._promising(self.trial_points, by_surprise, _LIFTED)
        by_height[lifted] = -np.inf
        rows = np.append(lifted, self._promising(self.trial_points, by_height, _VALLEY_TESTS))
        v, heights = (
            frame.straightening.from_user(self.trial_points.z[rows]),
            self.trial_points.heights[rows],
        )
        # The test detects a valley only from a point that is higher than the valley's floor.
        some = slice(len(lifted))
        v[some], heights[some] = yield from self._climbers.lift(v[some], heights[some])
        ends = peaks.positions[owners[rows]]
        top, near = peaks[int(peaks.heights.argmax())], 5 + frame.dimension
        apart, v, heights = yield from parted(frame, v, heights, ends, top.height)
        self._taken(rows[apart])
        self.require(CLIMBS_IF_DOUBTFUL * (len(apart) > 0))

        images = self._symmetries.images_of(frame.straightening.to_user(top.z[None]))
        images = frame.straightening.from_user(images)
        images = images[peaks.all_distances(images).min(1) > 4 * near] if len(images) else images
        mirrored = yield from frame.evaluate(images)
        mirrored = mirrored.take(mirrored.log_density > top.height - near)
        z = frame.straightening.to_user(np.concatenate([v, mirrored.z]))
        heights = np.concatenate([heights, mirrored.log_density])
        return Points(z, heights).take(np.argsort(-heights))

    def _taken(self, rows: Array | list[int]) -> Points:
        taken = self.trial_points.take(np.asarray(rows, int))
        self.trial_points = self.trial_points.take(
            np.setdiff1d(np.arange(len(self.trial_points)), rows)
        )
        return taken

    def _promising(self, points: Points, scores: Array, count: int) -> Array:
        v = self._frame.straightening.from_user(points.z)
        return promising(v, scores, count, self._frame.prior.scale)
