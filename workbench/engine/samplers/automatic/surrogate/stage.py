"""Improve a surrogate on draws from its own posterior, until it predicts fresh ones well."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.engine.samplers.automatic.approximation import Approximation
from workbench.engine.samplers.automatic.explore.first_climbs import CLIMBS_IF_DOUBTFUL
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.noise import noise_at
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.automatic.surrogate.check import (
    Error,
    Trial,
    beyond_the_tails,
    trial,
)
from workbench.engine.samplers.automatic.surrogate.model import Surrogate, SurrogateFrame, sampled
from workbench.engine.samplers.automatic.verdict import weight_faults
from workbench.engine.samplers.plan import Memo, Plan, Recorded, Step
from workbench.engine.samplers.surface import Evaluated

MEMO = "surrogate 1"

_GROWTH, _TRIALS_JUDGED = 0.25, 2
# The ESS and the most rounds of the surrogate's sample, from which the test points are drawn.
_SAMPLE, _ROUGH_SAMPLE, _POOR = (1000, 5), (300, 2), 0.2
_ESS, _LARGEST_MISPLACED, _LARGEST_SHIFT = 4000, 0.07, 0.04
_MASS_BEYOND_TAILS, _MOST_FAILURES, _REPEATS = 0.005, 2, 8
_MOST_UNTESTED, _REFITS_IF_RESTORED = 0.01, 3
_MOST_POINTS, _MOST_DIMENSIONS = 2400, 40
# An exact run spends less on it: this multiple of d + 2 points, and in fewer dimensions.
_POINTS_IF_EXACT, _DIMENSIONS_IF_EXACT = 25, 25
_TRIALS_IF_ORDINARY, _TRIALS_IF_AWKWARD = 3, 11
_HOPELESS = 0.6  # the misplaced share, after the first few trials
_FIRST_TRIALS, _FIRST_TRIALS_IF_EXACT = 8, 2


class Stage:
    """The surrogate stage. A `surrogate=True` run may end here; any other gets its first fit."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._trials: list[Trial] = []
        self._climbs_agree = self._tails_checked = False
        self._failures = 0
        self._fresh: Evaluated | None = None

    def restore(self, content: dict[str, Any]) -> None:
        self._trials = [Trial(*each) for each in content["trials"]]
        self._climbs_agree, self._tails_checked = content["climbs_agree"], content["tails_checked"]

    def reopen(self) -> None:
        """Mark the checks as due again, after further climbs."""
        self._climbs_agree = self._tails_checked = False

    def passes(self) -> Plan[bool]:
        """Whether a surrogate has passed every check."""
        run, dimension = self._run, self._run.target.dimension
        wanted = run.tuning.uses("surrogate") and run.tuning.search == 1
        # A smooth model cannot follow the steps between discrete values.
        if not wanted or dimension > _MOST_DIMENSIONS or run.target.prior.discrete.any():
            return False
        if not (yield from self._goes_on(dimension <= _DIMENSIONS_IF_EXACT)):
            return False
        try:
            while self._climbs_agree or (yield from self._confirm()):
                with run.archive.spending_on("surrogate"):
                    passed = yield from self._improve()
                if self._climbs_agree:
                    return passed
        except np.linalg.LinAlgError:
            pass  # The exact run needs no surrogate.
        return False

    def _confirm(self) -> Plan[bool]:
        """Climb until the modes are agreed on. If they change, the surrogate starts afresh."""
        run, climbs = self._run, self._run.schedule.climbs
        limit, before = run.tuning.first_climbs(run.target.dimension), climbs.climbers.notable()
        with run.archive.spending_on(climbs.name):
            confirm = run.schedule.first.confirm(lambda count: self._goes_on(count < limit))
            self._climbs_agree = yield from confirm
        run.use_peaks()
        if climbs.climbers.notable() != before:
            self._trials = []
            run.update(approximation=None)
        return self._climbs_agree

    def _improve(self) -> Plan[bool]:
        run, peaks = self._run, self._run.schedule.climbs.climbers.heavy_peaks()
        frame = run.plain.suited_to(peaks)
        surrogate = Surrogate.around(peaks, frame, run.archive.everything())
        tested, fit = surrogate, Fit.of(frame.gaussians_on(peaks))
        fit, pool = self._sampled(frame, surrogate, fit)
        for _ in range(_REFITS_IF_RESTORED if self._trials else 0):
            tested, surrogate = surrogate, surrogate.refitted(run.archive.everything(), pool)
            fit, pool = self._sampled(frame, surrogate, fit)
        while pool.ess:
            worthwhile = self._spent < _POINTS_IF_EXACT * (frame.dimension + 2)
            if self._trials:
                error = Error.of(self._trials[-_TRIALS_JUDGED:])
                latest = Approximation(
                    frame, fit, surrogate, tested, error, run.ess, run.state.seed
                )
                yield self._step(latest, pool)
                accurate = self._is_accurate(error, pool)
                if accurate and (yield from self._passes_last_checks(latest, pool)):
                    if run.surrogate and self._is_enough(latest):
                        run.update(approximation=latest)
                        return True
                    if not (yield from self._goes_on(False)):
                        return False
                    # The next trial will test any spurious peak that the large sample has reached.
                    fit, pool = latest.sample
                if run.schedule.first.require(self._climbs_due):
                    self._climbs_agree = False
                    return False
                lost = self._is_hopeless(_FIRST_TRIALS) or self._failures > _MOST_FAILURES
                if lost or self._spent > _MOST_POINTS:
                    return False
                worthwhile &= not self._is_hopeless(_FIRST_TRIALS_IF_EXACT)
            if not (yield from self._goes_on(worthwhile)):
                return False
            size = max(16 + 2 * frame.dimension, int(_GROWTH * self._spent))
            outcome, self._fresh = yield from trial(frame, surrogate, pool, size, run.rng)
            self._trials.append(outcome)
            self._tails_checked = False
            tested, surrogate = surrogate, surrogate.refitted(run.archive.everything(), pool)
            fit, pool = self._sampled(frame, surrogate, fit)
        return False

    def _sampled(self, frame: Frame, surrogate: Surrogate, fit: Fit) -> tuple[Fit, Pool]:
        """Sample the surrogate's posterior, only roughly while the surrogate is poor."""
        run = self._run
        ess, rounds = _ROUGH_SAMPLE if self._is_poor else _SAMPLE
        return sampled(SurrogateFrame(frame, surrogate), fit, ess, rounds, run.tuning, run.rng)

    @property
    def _is_poor(self) -> bool:
        return not self._trials or Error.of(self._trials[-1:]).total_variation > _POOR

    @property
    def _climbs_due(self) -> int:
        """The climbs to require. A surrogate that is slow to converge suggests a false optimum."""
        if len(self._trials) >= _TRIALS_IF_AWKWARD:
            return 2 * CLIMBS_IF_DOUBTFUL - 1
        return CLIMBS_IF_DOUBTFUL * (len(self._trials) == _TRIALS_IF_ORDINARY and self._is_poor)

    @property
    def _spent(self) -> int:
        return sum(len(each.found) for each in self._trials)

    def _is_hopeless(self, patience: int) -> bool:
        """Whether the error has always been large. A spurious peak spoils only a few trials."""
        ends = range(_TRIALS_JUDGED, len(self._trials) + 1)
        windows = (Error.of(self._trials[end - _TRIALS_JUDGED : end]) for end in ends)
        return len(self._trials) > patience and all(e.total_variation > _HOPELESS for e in windows)

    def _is_accurate(self, error: Error, pool: Pool) -> bool:
        """Whether the errors are small and the evidence, which new tails would shift, is stable."""
        judged = self._trials[-_TRIALS_JUDGED:]
        evidences = [pool.log_evidence, error.log_evidence, *(each.log_evidence for each in judged)]
        return (
            len(judged) == _TRIALS_JUDGED
            and error.ess >= _ESS
            and error.total_variation <= _LARGEST_MISPLACED
            and np.ptp(evidences) <= _LARGEST_SHIFT
        )

    def _passes_last_checks(self, latest: Approximation, pool: Pool) -> Plan[bool]:
        """Look for what small residuals cannot show: a slab under the peak, and noise."""
        run, parts = self._run, (latest.frame, latest.fit, latest.surrogate, pool.log_evidence)
        if self._tails_checked:
            return True
        if (yield from beyond_the_tails(*parts, run.rng)) > _MASS_BEYOND_TAILS:
            self._failures += 1
            return False
        if self._fresh is not None:
            run.note_noise((yield from noise_at(self._fresh, _REPEATS, run.schedule.noise)))
        self._tails_checked = True
        yield self._memo()
        return True

    def _is_enough(self, latest: Approximation) -> bool:
        """Whether the sample that would be returned passes too, and has the ESS asked for."""
        if latest.error.ess < self._run.ess:
            return False
        pool = latest.sample[1]
        sound = self._is_accurate(latest.error, pool) and not weight_faults(pool)
        return sound and latest.untested_mass <= _MOST_UNTESTED and latest.ess >= self._run.ess

    def _goes_on(self, worthwhile_if_exact: bool) -> Plan[bool]:
        """Whether to go on training. An exact run does if its checkpoint did, to reuse that."""
        if goes_on := self._run.surrogate or worthwhile_if_exact or (yield Recorded(MEMO)):
            yield self._memo()
        return goes_on

    def _memo(self) -> Memo:
        def content() -> dict[str, Any]:
            trials = [(each.predicted, each.found, each.log_evidence) for each in self._trials]
            own = {
                "trials": trials,
                "climbs_agree": self._climbs_agree,
                "tails_checked": self._tails_checked,
            }
            return own | self._run.search_progress()

        return Memo(MEMO, content)

    def _step(self, approximation: Approximation, pool: Pool) -> Step:
        run, error = self._run, approximation.error
        row = {"components": len(approximation.fit), "ess": error.ess}
        row |= {"log_evidence": pool.log_evidence, "log_evidence_error": max(error.ess, 1) ** -0.5}
        before = run.state.approximation
        # A refit may have added a spurious peak. Report the older surrogate until it is tested.
        jump = abs(pool.log_evidence - error.log_evidence) - error.total_variation
        if before is not None and (jump > _LARGEST_SHIFT or error.ess < before.error.ess / 10):
            approximation = before
        run.update(
            frame=approximation.frame,
            fit=approximation.fit,
            approximation=approximation,
            records=(*run.state.records, row),
            details=run.state.details | run.schedule.details(),
        )
        return replace(run.step("fitting a surrogate"), record=row)
