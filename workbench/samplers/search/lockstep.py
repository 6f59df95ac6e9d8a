"""Advance many probes together, so that all their points go out as one batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from workbench._typing import Array
from workbench.samplers.plan import Plan, Step
from workbench.samplers.search.slopes import Probe
from workbench.samplers.surface import Surface

Outcome = TypeVar("Outcome")


def in_lockstep(
    surface: Surface, probes: Sequence[Probe[Outcome]], report: Callable[[], Step]
) -> Plan[list[Outcome]]:
    """Run the probes to their ends, yielding `report()` after each batch."""
    outcomes: dict[int, Outcome] = {}
    replies: dict[int, Array | None] = dict.fromkeys(range(len(probes)))
    while True:
        requests = {}
        for index, reply in replies.items():
            try:
                requests[index] = probes[index].send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                outcomes[index] = end.value
        if not requests:
            return [outcomes[index] for index in range(len(probes))]
        values = (yield from surface.evaluate(np.concatenate(list(requests.values())))).log_density
        replies, start = {}, 0
        for index, points in requests.items():
            replies[index] = values[start : start + len(points)]
            start += len(points)
        yield report()
