"""Advance many probes together, so that all their points go out as one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.slopes import GradientRequest, Probe
from workbench.engine.samplers.surface import Surface

Outcome = TypeVar("Outcome")

_MOST_ENTRIES = 4_000_000


def in_lockstep(
    surface: Surface, probes: Sequence[Probe[Outcome]], report: Callable[[], Step]
) -> Plan[list[Outcome]]:
    """Run the probes to their ends, yielding `report()` after each batch of the function.

    Requests for points wait until no probe needs a gradient, which keeps the batches large.
    """
    outcomes: dict[int, Outcome] = {}
    replies: Mapping[int, Array | None] = dict.fromkeys(range(len(probes)))
    for_values: dict[int, Array] = {}
    while True:
        for_gradients: dict[int, Array] = {}
        for index, reply in replies.items():
            try:
                request = probes[index].send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                outcomes[index] = end.value
                continue
            if isinstance(request, GradientRequest):
                for_gradients[index] = request.z
            else:
                for_values[index] = request
        if for_gradients:
            gradients = yield from surface.gradients(_joined(for_gradients))
            replies = _shared_out(gradients, for_gradients)
        elif for_values:
            due = {index: for_values.pop(index) for index in _first_to_fit(for_values)}
            evaluated = yield from surface.evaluate(_joined(due))
            replies = _shared_out(evaluated.log_density, due)
            yield report()
        else:
            return [outcomes[index] for index in range(len(probes))]


def _first_to_fit(requests: dict[int, Array]) -> list[int]:
    """The first requests that fit in one batch. Several large Hessians would take gigabytes."""
    indices = sorted(requests)
    totals = np.cumsum([requests[index].size for index in indices])
    return indices[: max(int((totals <= _MOST_ENTRIES).sum()), 1)]


def _joined(requests: dict[int, Array]) -> Array:
    return np.concatenate([requests[index] for index in sorted(requests)])


def _shared_out(answers: Array, requests: dict[int, Array]) -> dict[int, Array]:
    replies, start = {}, 0
    for index in sorted(requests):
        replies[index] = answers[start : start + len(requests[index])]
        start += len(requests[index])
    return replies
