"""One batch of points on its way through the function, in chunks and in any order."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import PROBE_CALLS, Caller, CallOutcome, GradientCaller, Values
from workbench.engine.calling.spool import all_kept
from workbench.engine.target.replay import Replay
from workbench.engine.target.shapes import Shapes
from workbench.errors import EvaluationError


@dataclass(frozen=True)
class Chunk:
    """Consecutive points of a job, from its row `start`."""

    start: int
    points: Array
    probe: bool

    @property
    def most_calls(self) -> int:
        return len(self.points) + PROBE_CALLS * self.probe


class BatchDispatch:
    """Hands out chunks within an allowance of calls, and gathers what comes back.

    A chunk on which a vectorized function raises is handed out again in halves, to find the rows
    at fault. Such a function has `shapes`. `on_spend` is told of every change in `spent`.

    Attributes
    ----------
    spent
        The points given to the function. A chunk counts in full until it comes back.
    error
        What ended the job early. Of several errors, the one at the lowest row.
    """

    def __init__(
        self,
        points: Array,
        caller: Caller,
        shapes: Shapes | None,
        allowance: float,
        on_spend: Callable[[int], None],
        probe: bool = False,
        on_outcome: Callable[[Chunk, CallOutcome], None] = lambda chunk, outcome: None,
    ) -> None:
        self.points, self.caller, self._on_outcome = points, caller, on_outcome
        self._allowance, self._on_spend, self._probe = allowance, on_spend, probe
        self.shapes = shapes
        self.done = np.zeros(len(points), bool)
        self._taken = np.zeros(len(points), bool)
        self._numbers = np.empty((len(points), *caller.value_shape))
        self._extras: Array | None = None
        self._failures: dict[int, str] = {}
        self._waiting: list[tuple[int, int]] = []
        self._suspects: list[tuple[int, int, BaseException]] = []
        self.spent = self.rows_done = self.rows_waiting = 0
        self.error: BaseException | None = None
        self._error_row = len(points)

    @property
    def of_gradient(self) -> bool:
        return isinstance(self.caller, GradientCaller)

    def fill(self, rows: Array, values: Values) -> None:
        if not len(rows):
            return
        self._numbers[rows] = values.log_likelihood
        if values.extras is not None:
            if self._extras is None:
                self._extras = np.empty(len(self.points), object)
            self._extras[rows] = all_kept(values.extras)
        for row, message in values.failures.items():
            self._failures[int(rows[row])] = message
        self.done[rows] = True
        self.rows_done += len(rows)

    def recall(self, replay: Replay, position: int) -> None:
        """Fill in what is stored, for a batch that begins at this position of the run."""
        rows, stored = replay.recall(position, self.points)
        self.fill(rows, replay.values.take(stored))
        self.points = self.points.copy()
        self.points[rows] = replay.points[stored]
        self.spent += len(rows)

    def stretches(self) -> list[slice]:
        """The runs of rows that have values."""
        edges = np.flatnonzero(np.diff(self.done, prepend=False, append=False)).tolist()
        return list(map(slice, edges[::2], edges[1::2]))

    def values(self, rows: Array) -> Values:
        return Values(self._numbers, self._extras, self._failures).take(rows)

    def queue(self, cuts: Iterable[int] = ()) -> None:
        """Line up the rows that have no value. No chunk will reach across one of `cuts`."""
        n, gone = len(self.points), self.done | self._taken
        changes = (np.flatnonzero(gone[1:] != gone[:-1]) + 1).tolist()
        for start, stop in pairwise(sorted({0, n, *changes, *(c for c in cuts if c < n)})):
            if not gone[start]:
                self._line_up(start, stop)
        if self.shapes is not None:
            self.shapes.begin_batch(stop - start for start, stop in self._waiting)

    @property
    def ready(self) -> bool:
        """Whether there is a chunk to take."""
        return bool(self._waiting) and self.error is None and self._room > 0

    def take(self, size: int) -> Chunk:
        """The first chunk in line. `size` limits it unless the function is vectorized."""
        start, stop = heapq.heappop(self._waiting)
        self.rows_waiting -= stop - start
        if self.shapes is not None:
            size = self.shapes.choose(int(min(stop - start, self._room)))
        elif self._probe:
            size = 1
        end = start + int(min(stop - start, size, self._room))
        self._line_up(end, stop)
        probe, self._probe = self._probe and self._room >= end - start + PROBE_CALLS, False
        chunk = Chunk(start, self.points[start:end], probe)
        self._spend(chunk.most_calls)
        return chunk

    def take_row(self, row: int) -> Chunk:
        """Before `queue`, for a point that has gone to the function already."""
        self._taken[row] = True
        self._spend(1)
        return Chunk(row, self.points[row : row + 1], probe=False)

    def settle(self, chunk: Chunk, outcome: CallOutcome) -> None:
        start, stop = chunk.start, chunk.start + len(chunk.points)
        reached = start + len(outcome.values)
        self._spend(outcome.calls - chunk.most_calls)
        if self.shapes is not None:
            self.shapes.learn(outcome.compiled)
        self.fill(np.arange(start, reached), outcome.values)
        self._on_outcome(chunk, outcome)
        if outcome.error is not None:
            self.fail(outcome.error, reached)
        elif outcome.raised is not None:
            self._line_up(start, (start + stop) // 2)
            self._line_up((start + stop) // 2, stop)
            if not self.caller.tolerate_errors:
                self._suspects.append((start, stop, outcome.raised))
        else:
            self._line_up(reached, stop)
            self._blame_size()

    def give_back(self, chunk: Chunk) -> None:
        """Return a chunk that never reached the function."""
        self._spend(-chunk.most_calls)
        self._probe |= chunk.probe
        self._line_up(chunk.start, chunk.start + len(chunk.points))

    def fail(self, error: BaseException, row: int = -1) -> None:
        if self.error is None or row < self._error_row:
            self.error, self._error_row = error, row

    def finish(self) -> None:
        """An exception is reported even if a budget ended the search for its point."""
        if self._suspects and self.error is None:
            self._blame(
                *self._suspects[-1], "and the run ended before the point at fault was found."
            )

    @property
    def _room(self) -> float:
        return self._allowance - self.spent

    def _spend(self, calls: int) -> None:
        self.spent += calls
        self._on_spend(calls)

    def _line_up(self, start: int, stop: int) -> None:
        if start < stop:
            heapq.heappush(self._waiting, (start, stop))
            self.rows_waiting += stop - start

    def _blame_size(self) -> None:
        for start, stop, cause in reversed(self._suspects):
            if self.done[start:stop].all():
                assert self.shapes is not None
                half = self.shapes.choose((stop - start + 1) // 2)
                remedy = f"Set max_batch={half} or lower."
                if half <= 2:
                    remedy = "If it takes one point at a time, leave out vectorized=True."
                self._blame(start, stop, cause, f"but not on its halves. {remedy}")

    def _blame(self, start: int, stop: int, cause: BaseException, ending: str) -> None:
        error = EvaluationError(
            f"The function raised {cause!r} on a batch of {stop - start} points, {ending}"
        )
        error.__cause__ = cause
        self.fail(error, start)
