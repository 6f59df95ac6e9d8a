"""Plans that do not depend on each other can share their batches, and so their waits."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.engine.calling.calls import Values
from workbench.engine.samplers.plan import Batch, Plan


def together(*plans: Plan[Any]) -> Plan[list[Any]]:
    """Run plans that yield only indivisible batches, and return what each returns."""
    outcomes: list[Any] = [None] * len(plans)
    replies: dict[int, Values | None] = dict.fromkeys(range(len(plans)))
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                batch = plans[index].send(reply)
            except StopIteration as end:
                outcomes[index] = end.value
            else:
                assert isinstance(batch, Batch) and not batch.divisible
                asked[index] = batch.points
        if not asked:
            return outcomes
        values: Values = yield Batch(np.concatenate(list(asked.values())))
        replies, start = {}, 0
        for index, points in asked.items():
            rows, start = np.arange(start, start + len(points)), start + len(points)
            stored = None if values.points is None else values.points[rows]
            replies[index] = replace(values.take(rows), points=stored)
