"""A checkpoint's contents, for a sampler that cannot repeat the run that wrote them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.target.replay import Replay

# The kinds of memo that a checkpoint itself reads or writes.
CLOSING = "closing"  # the run had reached its goal, so what follows depends on that goal
FORKED = "forked"  # a longer run passed by a shorter one's ending, which is now of no use
TAKEN_OVER = "taken over"  # what follows comes from a plan that began with all that precedes
MENDED = "mended"  # points that had failed now have values
REPORT = "report 1"  # how the run stands, for whoever follows it; a resumed run never sees one


@dataclass(frozen=True)
class StoredMemo:
    """What a sampler wrote at position `at`, when the file held `rows` evaluations."""

    at: int
    rows: int
    content: dict[str, Any]

    @property
    def kind(self) -> str:
        return str(self.content.get("kind"))


@dataclass(frozen=True)
class Stored:
    """`values` are those of all the replay's rows, as a sampler may see them."""

    replay: Replay
    values: Values
    memos: Sequence[StoredMemo]
    gradient_replay: Replay | None

    def since(self, first_row: int) -> Values:
        """The evaluations that were written from that row on."""
        return self._at(self.replay.current[self.replay.current >= first_row])

    def leading(self, at: int, points: Array) -> tuple[Values, int]:
        """The values of the leading `points` that are stored from `at`, and the row after them."""
        rows, same = self.replay.match(at, points)
        rows = rows[np.logical_and.accumulate(same)]
        return self._at(rows), int(rows.max(initial=-1)) + 1

    def _at(self, rows: Array) -> Values:
        return replace(self.values.take(rows), points=self.replay.points[rows])


class Diverged(Exception):
    """The run asks for other points than its checkpoint holds, and much of that is unused."""
