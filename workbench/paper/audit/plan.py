"""Add the audit to a sampler's plan, and its outcome to the verdict."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result, verdict
from workbench.engine.samplers.plan import Batch, Outcome, Plan, Step
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.paper.audit.reach import Reach
from workbench.paper.audit.search import search

_MOST_RECALLED = 4096
_MOST_NAMED = 12


@dataclass(frozen=True)
class AuditInput:
    """What a plan hands to the audit.

    Attributes
    ----------
    source, draws, log_ratios
        The density that the final draws came from, those draws, and their log importance weights.
    remedy
        How this sampler can be made to reach further.
    seen
        Other points that the run evaluated, which may lie on a mode that it then lost.
    """

    surface: Surface
    source: Gaussians
    draws: Evaluated
    log_ratios: Array
    remedy: str
    seen: Sequence[Evaluated] = ()


def audited(plan: Plan[AuditInput], enabled: bool, rng: np.random.Generator) -> Plan[None]:
    """Run the plan with its steps marked unreliable, then add a step with the audit's verdict.

    The audit begins once the plan has ended, so it changes no draw. Draws that fail the other
    checks are not worth its cost.
    """
    last: Step | None = None

    def unaudited(step: Step) -> Step:
        nonlocal last
        last = step
        return replace(step, result=lambda: _faulted(step.result(), verdict.NOT_AUDITED))

    sample = yield from _Relay(unaudited).follow(plan)
    assert last is not None
    if not enabled or not (result := last.result()).corrected().reliable:
        return
    reach = Reach(sample.surface, sample.source, sample.draws, sample.log_ratios)
    # Programs count on a run's steps, so the audit shows none of its own until it ends.
    relay = _Relay(lambda step: None)
    missed = yield from relay.follow(search(reach, sample.seen, last, lambda: relay.spent, rng))
    result = replace(result, details=result.details | {"audit_evaluations": relay.spent})
    if missed is not None:
        where = _described(result.names, missed.where)
        result = _faulted(result, verdict.missed_fault(missed.share, where, sample.remedy))
    yield Step("auditing", last.mixture, partial(replace, result))


def recalled(points: Evaluated, log_ratios: Array, count: int = _MOST_RECALLED) -> Evaluated:
    """The part of a bank worth keeping for the audit: its heaviest draws and a spread of others."""
    heaviest = np.argsort(-log_ratios)[: count // 4]
    spread = np.linspace(0, len(points) - 1, count - count // 4).astype(int)
    return replace(points, extras=None).take(np.union1d(heaviest, spread))


def _described(names: Sequence[str], point: Array) -> str:
    parts = [f"{name}={value:.6g}" for name, value in zip(names, point, strict=True)]
    return ", ".join(parts[:_MOST_NAMED]) + (", …" if len(parts) > _MOST_NAMED else "")


def _faulted(result: Result, fault: str) -> Result:
    own, correction = result.weighting, result.correction
    if correction is None or correction.faults:
        return result
    kept = own.faults if fault == verdict.NOT_AUDITED else verdict.uncorrectable(own.faults)
    return replace(
        result,
        weighting=replace(own, faults=(*kept, fault)),
        correction=replace(correction, faults=(fault,)),
    )


class _Relay:
    """Passes a plan's events on, with each step changed or dropped, and counts its evaluations."""

    def __init__(self, change: Callable[[Step], Step | None]) -> None:
        self._change, self.spent = change, 0

    def follow(self, plan: Plan[Outcome]) -> Plan[Outcome]:
        reply = None
        with closing(plan):
            while True:
                try:
                    event, reply = plan.send(reply), None
                except StopIteration as end:
                    return end.value
                if not isinstance(event, Step):
                    self.spent += len(event.points) if isinstance(event, Batch) else 0
                    reply = yield event
                elif (step := self._change(event)) is not None:
                    yield step
