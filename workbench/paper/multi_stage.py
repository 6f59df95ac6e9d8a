"""Multi-stage GMA: run WGMA, place narrower components where the weight went, and run again."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from workbench._checks import check_choice, check_range
from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.kernels.resampling import RESAMPLERS
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result
from workbench.engine.results.diagnostics import clip_largest
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step, history_of
from workbench.engine.samplers.starts import adopt
from workbench.engine.samplers.surface import Evaluated
from workbench.engine.target import Target
from workbench.paper.audit.plan import AuditInput, audited, recalled
from workbench.paper.bank import Bank
from workbench.paper.wgma import WGMA

_STRONGEST_SHRINK = 0.6
_LEAST_OVERLAP = 6.0
_REACH_REMEDY = "Start with more components, over that region too, or use wb.sample."


@dataclass(frozen=True, eq=False)
class MultiStage(Sampler):
    """Progressive refinement of WGMA. The history gains a `stage` column.

    Parameters
    ----------
    sampler
        The WGMA of the first stage, whose settings apply to every stage. Only the last stage is
        audited.
    stages
        The number of WGMA runs. Each costs as much as the first.
    shrink
        ρ: the ratio of each stage's standard deviations to those of the stage before. By default
        0.6, or nearer 1 where narrower components would leave gaps in the target.
    centres
        Where new components go: on "draws" of the last stage, resampled to follow a tempered
        target, or on the "components" themselves, resampled by their fitted weight.
    keep
        The share of the components, heaviest first, from which new components may be derived.
    jitter
        ζ: the scatter added to each new centre, in the new standard deviations.
    preset
        "paper": new components come from the heaviest fifth, with ρ = 0.35 and ζ = 0.15. Give
        `sampler` its own preset.
    """

    sampler: WGMA
    _: KW_ONLY
    stages: int = 2
    shrink: float | None = None
    centres: str = "draws"
    keep: float = 1.0
    jitter: float = 1.5
    preset: str | None = None

    _presets: ClassVar = {
        "paper": {"shrink": 0.35, "centres": "components", "keep": 0.2, "jitter": 0.15}
    }

    def _check(self) -> None:
        if not isinstance(self.sampler, WGMA):
            raise TypeError(
                f"sampler must be a WGMA, as in wb.WGMA(start), not {type(self.sampler).__name__}."
            )
        self._check_counts(stages=1)
        if self.shrink is not None:
            check_range("shrink", self.shrink, 0, 1, above=True)
        check_choice("centres", self.centres, ("draws", "components"))
        check_range("keep", self.keep, 0, 1, above=True)
        check_range("jitter", self.jitter)

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        return audited(self._fit(target, rng), self.sampler.audit, rng)

    def _fit(self, target: Target, rng: np.random.Generator) -> Plan[AuditInput]:
        surface, gaussians = adopt(target, self.sampler.start)
        records: list[dict[str, float]] = []
        seen: list[Evaluated] = []
        for stage in range(1, self.stages + 1):
            plan = self.sampler.fit_weights(surface, gaussians, rng)
            bank, log_shares = yield from _as_stage(plan, stage, records)
            if stage < self.stages:
                seen.append(recalled(bank.evaluated, bank.log_ratios.ravel()))
                gaussians = self._offspring(bank, normalise(log_shares), rng)
        return replace(bank.sample(seen), remedy=_REACH_REMEDY)

    def _offspring(self, bank: Bank, shares: Array, rng: np.random.Generator) -> Gaussians:
        gaussians, count = bank.gaussians, len(shares)
        fertile = np.zeros(count, bool)
        fertile[np.argsort(-shares)[: max(1, round(self.keep * count))]] = True
        resample = RESAMPLERS[self.sampler.resampling]
        # A fixed number of points covers p best at density p^(d / (d + 2)), which keeps the tails.
        flattened = bank.log_target * gaussians.dimension / (gaussians.dimension + 2)
        if self.centres == "components":
            parents = resample(shares * fertile, count, rng)
            centres = gaussians.means[parents]
        else:
            log_ratios = np.where(fertile[:, None], flattened - bank.log_source, -np.inf).ravel()
            picks = resample(clip_largest(log_ratios, int(np.sqrt(count))), count, rng)
            parents, centres = picks // bank.alive.shape[1], bank.evaluated.z[picks]
        form = gaussians.form.take(parents, self.shrink or _shrink_without_gaps(bank, flattened))
        scatter = self.jitter * form.offsets(np.arange(count), gaussians.dimension, rng)
        return Gaussians(centres + scatter, form, np.full(count, 1 / count))


def _shrink_without_gaps(bank: Bank, log_placement: Array) -> float:
    """The strongest shrink factor at which the new components still overlap enough.

    Of N components placed with density c, about N c / (their peak density) overlap at a point.
    """
    gaussians, weights = bank.gaussians, normalise(bank.log_ratios)
    log_total = log_sum((log_placement - bank.log_source).ravel()) - np.log(weights.size)
    log_depths = log_placement - log_total - gaussians.log_peaks[:, None]
    log_overlap = np.log(len(gaussians)) + weights[bank.alive] @ log_depths[bank.alive]
    log_shrink = (np.log(_LEAST_OVERLAP) - log_overlap) / gaussians.dimension
    return max(float(np.exp(min(log_shrink, 0.0))), _STRONGEST_SHRINK)


def _as_stage(
    plan: Plan[tuple[Bank, Array]], stage: int, records: list[dict[str, float]]
) -> Plan[tuple[Bank, Array]]:
    """Pass a stage's plan on, with its steps labelled and their history joined to the earlier."""
    reply = None
    while True:
        try:
            event = plan.send(reply)
        except StopIteration as end:
            return end.value
        reply = None
        if not isinstance(event, Step):
            reply = yield event
        elif event.record:
            records.append({"stage": stage, **event.record})
            result = partial(_with_history, event, records, len(records))
            yield replace(event, stage=f"stage {stage}", record=records[-1], result=result)
        elif stage == 1:
            yield event


def _with_history(step: Step, records: list[dict[str, float]], length: int) -> Result:
    return replace(step.result(), history=history_of(records[:length]))
