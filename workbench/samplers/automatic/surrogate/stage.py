"""Improve a surrogate on draws from its own posterior, until it predicts fresh ones well."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.samplers.automatic.approximation import Approximation
from workbench.samplers.automatic.fitting.fit import Fit
from workbench.samplers.automatic.frame import Frame
from workbench.samplers.automatic.noise import noise_at
from workbench.samplers.automatic.pooling import Pool
from workbench.samplers.automatic.run import Run
from workbench.samplers.automatic.surrogate.check import Error, Trial, beyond_the_tails, trial
from workbench.samplers.automatic.surrogate.model import Surrogate, SurrogateFrame, sampled
from workbench.samplers.automatic.verdict import weight_faults
from workbench.samplers.plan import Memo, Plan, Recorded, Step
from workbench.samplers.surface import Evaluated

MEMO = "surrogate 1"

_GROWTH, _POOL_ESS, _TRIALS_JUDGED = 0.25, 1000, 2
_ESS, _LARGEST_MISPLACED, _LARGEST_SHIFT = 4000, 0.07, 0.04
_MASS_BEYOND_TAILS, _MOST_FAILURES, _REPEATS = 0.005, 2, 12
_REFITS_IF_RESTORED = 2
_MOST_POINTS, _MOST_DIMENSIONS = 2400, 40
# An exact run spends less on it: this many points per parameter and two more, and fewer dimensions.
_POINTS_IF_EXACT, _DIMENSIONS_IF_EXACT = 25, 25
_HOPELESS = 0.6  # the misplaced share, after the first few trials
_FIRST_TRIALS, _FIRST_TRIALS_IF_EXACT = 8, 2


class Stage:
    """A run with `surrogate=True` may end here. Any other leaves it early, with a better first fit.

    Attributes
    ----------
    confirmed
        Whether the first climbs have settled on a few modes.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._trials: list[Trial] = []
        self.confirmed = self._verified = False
        self._failures = 0
        self._latest: Evaluated | None = None

    def restore(self, content: dict[str, Any]) -> None:
        self._trials = [Trial(*each) for each in content["trials"]]
        self.confirmed, self._verified = content["confirmed"], content["verified"]

    def passes(self) -> Plan[bool]:
        """Whether a surrogate has passed every check."""
        run, dimension = self._run, self._run.target.dimension
        if (
            dimension > _MOST_DIMENSIONS
            or run.tuning.search > 1
            or not run.tuning.uses("surrogate")
        ):
            return False
        if not (yield from self._goes_on(dimension <= _DIMENSIONS_IF_EXACT)):
            return False
        if not self.confirmed:
            limit = run.tuning.first_climbs(dimension)
            with run.ledger.spending_on(run.schedule.climbs.name):
                confirm = run.schedule.first.confirm(lambda count: self._goes_on(count < limit))
                self.confirmed = yield from confirm
            run.use_peaks()
        if not self.confirmed:
            return False
        try:
            with run.ledger.spending_on("surrogate"):
                return (yield from self._improve())
        except np.linalg.LinAlgError:
            return False

    def _improve(self) -> Plan[bool]:
        run, peaks = self._run, self._run.schedule.climbs.climbers.heavy_peaks()
        frame = run.plain.suited_to(peaks)
        surrogate = Surrogate.around(peaks, frame, run.ledger.everything())
        fit = Fit.of(frame.gaussians_on(peaks))
        fit, pool = self._sampled(frame, surrogate, fit)
        for _ in range(_REFITS_IF_RESTORED if self._trials else 0):
            surrogate = surrogate.refitted(run.ledger.everything(), pool)
            fit, pool = self._sampled(frame, surrogate, fit)
        while pool.ess:
            worthwhile = self._spent < _POINTS_IF_EXACT * (frame.dimension + 2)
            if self._trials:
                error = Error.of(self._trials[-_TRIALS_JUDGED:])
                approximation = Approximation(frame, fit, surrogate, error, run.state.seed)
                yield self._step(approximation, pool)
                if self._is_accurate(error, pool.log_evidence):
                    if not (yield from self._goes_on(False)):
                        return False
                    # Its large sample may reach a false peak that the small one has not.
                    fit, pool = approximation.sample
                    if error.ess >= run.ess and (yield from self._is_verified(approximation)):
                        return True
                lost = self._is_hopeless(error, _FIRST_TRIALS) or self._failures > _MOST_FAILURES
                if lost or self._spent > _MOST_POINTS:
                    return False
                worthwhile &= not self._is_hopeless(error, _FIRST_TRIALS_IF_EXACT)
            if not (yield from self._goes_on(worthwhile)):
                return False
            size = max(16 + 2 * frame.dimension, int(_GROWTH * self._spent))
            latest, self._latest = yield from trial(frame, surrogate, pool, size, run.rng)
            self._trials.append(latest)
            self._verified = False
            surrogate = surrogate.refitted(run.ledger.everything(), pool)
            fit, pool = self._sampled(frame, surrogate, fit)
        return False

    def _sampled(self, frame: Frame, surrogate: Surrogate, fit: Fit) -> tuple[Fit, Pool]:
        run = self._run
        return sampled(SurrogateFrame(frame, surrogate), fit, _POOL_ESS, run.tuning, run.rng)

    @property
    def _spent(self) -> int:
        return sum(len(each.found) for each in self._trials)

    def _is_hopeless(self, error: Error, patience: int) -> bool:
        return len(self._trials) > patience and error.total_variation > _HOPELESS

    def _is_accurate(self, error: Error, log_evidence: float) -> bool:
        """A surrogate that is still gaining mass has tails that the fresh points may have missed."""
        judged = self._trials[-_TRIALS_JUDGED:]
        evidences = [log_evidence, error.log_evidence, *(each.log_evidence for each in judged)]
        return (
            len(judged) == _TRIALS_JUDGED
            and error.ess >= _ESS
            and error.total_variation <= _LARGEST_MISPLACED
            and np.ptp(evidences) <= _LARGEST_SHIFT
        )

    def _is_verified(self, approximation: Approximation) -> Plan[bool]:
        """Look for what small residuals cannot show: a slab under the peak, and noise."""
        run, (fit, pool) = self._run, approximation.sample
        if not self._is_accurate(approximation.error, pool.log_evidence) or weight_faults(pool):
            return False
        if not self._verified:
            parts = approximation.frame, fit, approximation.surrogate
            if (
                yield from beyond_the_tails(*parts, pool.log_evidence, run.rng)
            ) > _MASS_BEYOND_TAILS:
                self._failures += 1
                return False
            if self._latest is not None:
                run.note_noise((yield from noise_at(self._latest, _REPEATS, run.schedule.noise)))
            self._verified = True
            yield self._memo()
        return True

    def _goes_on(self, worthwhile_if_exact: bool) -> Plan[bool]:
        """An exact run also follows a checkpoint that went on, so as to lose none of it."""
        if goes_on := self._run.surrogate or worthwhile_if_exact or (yield Recorded(MEMO)):
            yield self._memo()
        return goes_on

    def _memo(self) -> Memo:
        def content() -> dict[str, Any]:
            trials = [(each.predicted, each.found, each.log_evidence) for each in self._trials]
            own = {"trials": trials, "confirmed": self.confirmed, "verified": self._verified}
            return own | self._run.search_progress()

        return Memo(MEMO, content)

    def _step(self, approximation: Approximation, pool: Pool) -> Step:
        run, error = self._run, approximation.error
        row = {"components": len(approximation.fit), "ess": error.ess}
        row |= {"log_evidence": pool.log_evidence, "log_evidence_error": max(error.ess, 1) ** -0.5}
        run.update(
            frame=approximation.frame,
            fit=approximation.fit,
            approximation=approximation,
            records=(*run.state.records, row),
            details=run.state.details | run.schedule.details(),
        )
        return replace(run.step("fitting a surrogate"), record=row)
