"""A round that is drawn before an audit, for the workers that the audit's chains leave idle."""

import numpy as np

from workbench.engine.samplers.automatic.fitting.adaptation import OpenRound
from workbench.engine.samplers.automatic.memos import round_memo
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.plan import Plan

# Draws from a poorer fit might be of little use after the audit.
_LEAST_EFFICIENCY = 0.5
_DRAWS_PER_EFFORT = 2.5


def can_draw_early(run: Run) -> bool:
    adaptation = run.adaptation
    settled = run.state.search_settled is not None and not run.many_modes
    return settled and not run.hard and adaptation.efficiency > _LEAST_EFFICIENCY


class EarlyRound(OpenRound):
    """A round whose first points are needed whatever the audit finds, so they can start early."""

    def __init__(self, run: Run, audit_effort: float) -> None:
        adaptation, rng = run.adaptation, run.rng.spawn(1)[0]
        self._run, self._image, size = run, adaptation.image, adaptation.next_size()
        self._memo = round_memo([self._image], False, size, False, rng)
        (proposal,), points = adaptation.draw_in_turn([self._image], False, size, rng)
        super().__init__(adaptation, proposal, points)
        # Transform the points only once, since rounding can depend on the batch.
        self._x, self._log_prior = adaptation.frame.locate(points)
        self._leading = min(size, int(_DRAWS_PER_EFFORT * audit_effort))

    def announce(self) -> Plan[None]:
        sure = min(self._leading, self._run.still_needed(Pool.of(self.before)))
        yield from self._run.announce(self._x[:sure][self._log_prior[:sure] > -np.inf])

    def after_audit(self) -> Plan[OpenRound | None]:
        """This round, if the audit changed nothing. Otherwise it ends with its leading points."""
        run, adaptation = self._run, self._adaptation
        same_fit = adaptation is run.adaptation and adaptation.image is self._image
        goes_on = same_fit and adaptation.balance is self.before and not adaptation.troubled
        if goes_on:
            yield run.memo(drawing=True)
        if adaptation is run.adaptation:
            yield self._memo
        adaptation.count += 1
        if goes_on:
            return self
        self.before = adaptation.balance
        with run.archive.spending_on("draws"):
            yield from self.evaluate(self._leading)
        return None

    def evaluate(self, n: int | None = None) -> Plan[None]:
        first = len(self._x) - self.waiting
        located = self._points[:n], self._x[first:][:n], self._log_prior[first:][:n]
        self.add((yield from self._adaptation.frame.evaluate_located(*located, divisible=True)))
