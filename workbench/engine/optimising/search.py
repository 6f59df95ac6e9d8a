"""Find the highest of the peaks, and any others that a profile may pass through."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.discrete import ascend, move_on, options
from workbench.engine.optimising.local import STALL, Climber
from workbench.engine.optimising.local_coordinates import LocalCoordinates
from workbench.engine.optimising.objective import Objective, together
from workbench.engine.optimising.peak import CandidateMaximum, highest_first
from workbench.engine.optimising.starts import Starts, starts_of
from workbench.engine.results import Result
from workbench.engine.samplers.automatic.sampler import (
    DEFAULT_ESS,
    MAX_DIMENSION,
    Automatic,
    default_budget,
)
from workbench.engine.samplers.plan import Announcement, Batch, Memo, Plan, Recorded, Step
from workbench.engine.samplers.search.slopes import Probe
from workbench.engine.target import Target
from workbench.errors import ZeroDensityError

_TRIALS, _PER_CATEGORY, _DRAWS_PER_TRIAL, _MOST_DRAWS, _WAVES = 6, 4, 4, 20_000, 8
_STRETCHES = (1.0, 3.0, 1.0, 8.0)
_BETWEEN = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9])
_NEAREST, _LEAST_CHECKED, _MOST_CHECKED = 3, 2, 24


def joined(climber: Climber, end: CandidateMaximum, peaks: list[CandidateMaximum]) -> Probe[bool]:
    """Whether a straight line leads from `end` to a peak that is no lower, with no valley on it."""
    categories, space = climber.space.categories, climber.space
    peaks = [
        peak
        for peak in peaks
        if peak.height > end.height - peak.slack
        and (peak.row[categories] == end.row[categories]).all()
    ]
    peaks.sort(key=lambda peak: float(np.linalg.norm((peak.row - end.row) / space.widths)))
    for peak in peaks[:_NEAREST]:
        if (peak.row[space.integers] != end.row[space.integers]).any():
            continue
        chart = LocalCoordinates(space, end.row, climber.held)
        one, other = chart.to_box(np.array([end.row, peak.row]))
        heights = yield chart.from_box(one + _BETWEEN[:, None] * (other - one))
        path = np.append(end.height, heights)
        if (path > np.maximum.accumulate(path) - peak.slack).all():
            return True
    return False


def trial_points(
    climber: Climber, best: CandidateMaximum | None, count: int, hold: float | None
) -> Probe[list[CandidateMaximum]]:
    """Starting points from across the prior, in each category.

    For a likelihood, some are drawn from a widened prior.
    """
    space, rng = climber.space, climber.rng
    settings: list[tuple[int, float] | None] = [None] * count
    if categories := [column for column in space.categories if column != climber.held]:
        values = {column: options(space, space.centre, column)[:, column] for column in categories}
        settings = [(c, v) for c in categories for v in values[c] for _ in range(_PER_CATEGORY)]
    stretches = np.resize((1.0,) if climber.objective.with_prior else _STRETCHES, len(settings))
    each = _DRAWS_PER_TRIAL
    while True:
        rows = space.draw(len(settings) * each, rng, np.repeat(stretches, each)[:, None])
        groups = rows.reshape(len(settings), each, -1)
        for group, setting in zip(groups, settings, strict=True):
            if setting is not None:
                group[:, setting[0]] = setting[1]
        if hold is not None:
            rows[:, climber.held] = hold
            chart, continuous = (
                LocalCoordinates(space, rows[0], climber.held),
                np.ones(rows.shape[1], bool),
            )
            continuous[list(space.tables)] = False
            rows[:, continuous] = chart.from_box(chart.to_box(rows))[:, continuous]
        heights = (yield rows).reshape(len(settings), each)
        if best is not None or (heights > -np.inf).any() or len(rows) > _MOST_DRAWS / 8:
            break
        each *= 8
    starts = []
    for group, found in zip(groups, heights, strict=True):
        row = group[found.argmax()]
        alike = best is not None and (row[space.categories] == best.row[space.categories]).all()
        shaped = best is not None and alike and best.smooth and not best.flat
        starts.append(
            CandidateMaximum(row, float(found.max()), best.cloud if best and shaped else None)
        )
    return highest_first(starts)


class Search:
    """The search for peaks down to `depth` below the highest.

    Attributes
    ----------
    peaks
        Distinct peaks, highest first.
    doubt
        Why a higher peak may have been missed, or None.
    sample
        What the last result that was used as a start shows about this target.
    """

    def __init__(
        self, target: Target, objective: Objective, rng: np.random.Generator, depth: float
    ) -> None:
        self._target, self._objective, self._rng, self._depth = target, objective, rng, depth
        self.climber, self.stage = Climber(objective, rng, None), "optimising"
        self.peaks: list[CandidateMaximum] = []
        self.doubt: str | None = None
        self.sample = Starts([], objective.space.draws[:0])
        self.climbs = 0

    def plan(self, start: Result | Array | None, report: Callable[[], Step]) -> Plan[None]:
        run, target = self._objective.plan, self._target
        yield from run(self._from(start), report)
        known = self._height()
        yield from run(self._evaluate_trials(), report)
        if not self.peaks:
            raise ZeroDensityError(
                "The target has zero density (-inf, NaN or outside its support) at every point "
                "tried. Give start= a point at which it is positive."
            )
        best = self.peaks[0]
        uneven = self.peaks[-1].height < best.height - best.slack
        # A flat direction may be a plateau, on which a signal's amplitude is zero, say.
        suspect = uneven or (target.prior.proper.all() and (len(self.peaks) > 1 or best.flat))
        if start is None and (target.prior.proper.all() or not best.flat):
            suspect = True
        if suspect and not (self.sample.searched or best.unbounded or best.receding):
            if target.dimension <= MAX_DIMENSION:
                self.stage = "searching for modes"
                yield from run(self._from((yield from self._sampled(report))), report)
                known = self._height()
            if uneven and not self.sample.searched:
                self.doubt = (
                    "The target has several peaks, and the search for modes did not pass its "
                    "checks. Give start= a reliable result of wb.sample for this target."
                )
        if len(self.peaks) > 1 and self._height() > known + best.slack:
            yield from run(self._sample_prior_further(), report)
        yield from run(self.catch_up(), report)

    def add(self, starts: list[CandidateMaximum]) -> Probe[None]:
        """Climb from each start, and keep the ends that are new."""
        climber = self.climber
        self.climbs += len(starts)
        ends = highest_first((yield from together(ascend(climber, start) for start in starts)))
        checked, largest_gain = 0, 0.0
        while ends:
            known = yield from together(joined(climber, end, self.peaks) for end in ends)
            ends = [end for end, old in zip(ends, known, strict=True) if not old]
            if not ends or (self.peaks and self.peaks[0].unbounded):
                return
            # A rough climb may have stalled at a kink or a wall, well below its peak.
            margin = self._depth + STALL + self._target.dimension
            margin = largest_gain if checked >= _MOST_CHECKED else max(margin, largest_gain)
            if checked >= _LEAST_CHECKED and ends[0].height < self._height() - margin:
                self.peaks = highest_first([*self.peaks, *ends])
                return
            rough = ends.pop(0)
            end = yield from climber.finish(rough)
            checked, largest_gain = checked + 1, max(largest_gain, end.height - rough.height)
            # Only the highest peak so far tries the other categories.
            if end.height > self._height():
                end = yield from move_on(climber, end, thorough=True)
            if not (yield from joined(climber, end, self.peaks)):
                below = yield from together(joined(climber, old, [end]) for old in self.peaks)
                kept = [old for old, gone in zip(self.peaks, below, strict=True) if not gone]
                self.peaks = highest_first([*kept, end])

    def catch_up(self) -> Probe[None]:
        """Climb from the highest point evaluated, if that is above every peak."""
        for _ in range(_WAVES):
            fit, best = self._objective.best, self.peaks[0]
            if best.unbounded or not best.converged or fit.height <= best.height + best.slack:
                return
            yield from self.add([CandidateMaximum(fit.row, fit.height)])
        self.peaks[0] = replace(self.peaks[0], converged=False)

    def _height(self) -> float:
        return self.peaks[0].height if self.peaks else -np.inf

    def _from(self, start: Result | Array | None) -> Probe[None]:
        self.stage = "optimising"
        starts = self.sample = yield from starts_of(start, self._objective, self._rng)
        yield from self.add(starts.peaks)
        if len(starts.hints):
            heights = yield starts.hints
            hints = highest_first(list(map(CandidateMaximum, starts.hints, heights)))
            known = yield from together(joined(self.climber, hint, self.peaks) for hint in hints)
            cloud = self.peaks[0].cloud if len(self.peaks) == 1 and self.peaks[0].smooth else None
            pairs = zip(hints, known, strict=True)
            yield from self.add([replace(hint, cloud=cloud) for hint, old in pairs if not old])

    def _evaluate_trials(self) -> Probe[None]:
        self.stage = "sampling the prior"
        if not self.peaks:
            yield from self.add((yield from trial_points(self.climber, None, 2, None))[:1])
        best = self.peaks[0] if self.peaks else None
        if best is None or not best.unbounded:
            yield from self.add((yield from trial_points(self.climber, best, _TRIALS, None)))

    def _sample_prior_further(self) -> Probe[None]:
        """Try more prior draws as starts, since the highest peak is not a mode of the posterior."""
        self.stage, calm = "sampling the prior", 0
        for _ in range(_WAVES):
            best, count = self.peaks[0], len(self.peaks)
            if best.unbounded:
                return
            yield from self.add((yield from trial_points(self.climber, best, 4 * _TRIALS, None)))
            improved = self._height() > best.height + best.slack
            calm = 0 if improved or len(self.peaks) > count + _TRIALS else calm + 1
            if calm == 2:
                return
        self.doubt = (
            f"The highest peak lies outside the posterior's modes, and {self.climbs} searches kept "
            "finding new peaks. Sample under a wider, uniform prior, and start from that result."
        )

    def _sampled(self, report: Callable[[], Step]) -> Plan[Result | None]:
        """A run of the automatic sampler, whose search for modes is far more thorough."""
        plan = Automatic()._plan(self._target, self._rng.spawn(1)[0])
        left, last, reply = default_budget(DEFAULT_ESS, self._target.dimension), None, None
        while left > 0:
            try:
                event, reply = plan.send(reply), None
            except StopIteration:
                return None if last is None else last.result()
            except ZeroDensityError:
                return None
            if isinstance(event, Step):
                last = event
                yield report()
            elif not isinstance(event, Memo | Recorded | Announcement):
                left -= len(event.points) if isinstance(event, Batch) else 0
                reply = yield Batch(event.points) if isinstance(event, Batch) else event
        return None if last is None else replace(last.result(), finished=False)
