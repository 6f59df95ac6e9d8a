"""The objective function, and the adapter from the optimiser's probes to the driver's plan."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.space import Space
from workbench.engine.samplers.plan import Batch, GradientBatch, Plan, Step
from workbench.engine.samplers.search.slopes import GradientRequest, Probe

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class EvaluatedRow:
    """One evaluated row."""

    row: Array
    height: float
    log_likelihood: float
    extras: Any = None


class Objective:
    """The log-likelihood within the prior's support, or the log posterior density.

    Attributes
    ----------
    best, latest
        The highest row so far, and the highest of the last batch.
    """

    def __init__(self, space: Space, with_prior: bool, has_gradient: bool) -> None:
        self.space, self.with_prior, self.use_gradient = space, with_prior, has_gradient
        self.best = self.latest = EvaluatedRow(np.full(len(space.centre), np.nan), -np.inf, -np.inf)
        self.wrong_gradient = False

    def prior_term(self, rows: Array) -> Array:
        """What is added to the log-likelihood. It is -inf outside the support."""
        inside = self.space.contains(rows)
        terms = np.where(inside, 0.0, -np.inf)
        if self.with_prior and inside.any():
            terms[inside] = self.space.log_prior(rows[inside])
        return terms

    def plan(self, probe: Probe[Outcome], report: Callable[[], Step]) -> Plan[Outcome]:
        """Answer a probe's requests, with a step after each batch."""
        reply = None
        while True:
            try:
                request = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            if isinstance(request, GradientRequest):
                reply = yield from self._gradients(request.z)
            else:
                reply = yield from self._heights(request)
                yield report()

    def _heights(self, rows: Array) -> Plan[Array]:
        terms, heights = self.prior_term(rows), np.full(len(rows), -np.inf)
        inside = np.flatnonzero(terms > -np.inf)
        while len(inside):
            values = yield Batch(rows[inside, : self.space.size], divisible=True)
            # After a batch that was cut short, asking for the rest ends the run.
            done, inside = inside[: len(values)], inside[len(values) :]
            heights[done] = values.log_likelihood + terms[done]
            top = int(heights[done].argmax())
            self.latest = EvaluatedRow(
                rows[done[top]],
                float(heights[done[top]]),
                float(values.log_likelihood[top]),
                None if values.extras is None else values.extras[top],
            )
            if self.latest.height > self.best.height:
                self.best = self.latest
        return heights

    def _gradients(self, rows: Array) -> Plan[Array]:
        gradients, inside = np.zeros((len(rows), self.space.size)), self.space.contains(rows)
        if inside.any():
            gradients[inside] = yield GradientBatch(rows[inside, : self.space.size])
        return gradients


def together(probes: Iterable[Probe[Outcome]]) -> Probe[list[Outcome]]:
    """One probe that runs them all, with their requests joined so that workers can share them."""
    listed = list(probes)
    outcomes: dict[int, Outcome] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(listed)))
    waiting: dict[int, Any] = {}
    while True:
        for index, reply in replies.items():
            try:
                waiting[index] = listed[index].send(reply)
            except StopIteration as end:
                outcomes[index] = end.value
        if not waiting:
            return [outcomes[index] for index in range(len(listed))]
        gradients = [index for index in waiting if isinstance(waiting[index], GradientRequest)]
        due = sorted(gradients or waiting)
        parts = [waiting.pop(index).z if gradients else waiting.pop(index) for index in due]
        joined = np.concatenate(parts)
        answers = yield GradientRequest(joined) if gradients else joined
        ends = np.cumsum([len(part) for part in parts])
        replies = dict(zip(due, np.split(answers, ends[:-1]), strict=True))
