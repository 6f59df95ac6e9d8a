"""Evaluate batches of points for one run, within its budgets."""

import math
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from workbench._checks import check_count, check_range
from workbench._typing import Array
from workbench.errors import WorkbenchWarning
from workbench.target.calls import Values
from workbench.target.tally import Tally

if TYPE_CHECKING:
    from workbench.target.target import Target


class Evaluator:
    """The only caller of the user's function.

    Attributes
    ----------
    count
        The points evaluated so far.
    stopped
        Why evaluation has ended, or None while it may go on.
    """

    def __init__(
        self,
        target: "Target",
        *,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        on_progress: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._target, self._on_progress = target, on_progress
        self._max_evaluations = self._max_seconds = math.inf
        if max_evaluations is not None:
            self._max_evaluations = check_count("max_evaluations", max_evaluations)
        if max_seconds is not None:
            self._max_seconds = check_range("max_seconds", max_seconds, above=True)
        self._deadline = time.monotonic() + self._max_seconds
        self.tally = Tally(target.names)
        self.count = 0
        self.stopped: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    def can_afford(self, n: int) -> bool:
        """Whether n more evaluations fit the budget. If not, evaluation ends."""
        if self.count + n > self._max_evaluations:
            self.stopped = self.stopped or f"it reached max_evaluations={self._max_evaluations:,}"
        return self.stopped is None

    def has_time(self) -> bool:
        if time.monotonic() >= self._deadline:
            self.stopped = self.stopped or f"it reached max_seconds={self._max_seconds:g}"
        return self.stopped is None

    def interrupt(self) -> None:
        self.stopped = "it was interrupted"

    def evaluate(self, points: Array) -> Values:
        """The values of all `points`, or of the leading ones if a budget or Ctrl-C ends the run."""
        target = self._target
        affordable = int(min(len(points), self._max_evaluations - self.count))
        size = (target.max_batch or max(affordable, 1)) if target.caller.vectorized else 1
        parts: list[Values] = []
        try:
            for first in range(0, affordable, size):
                if not self.has_time():
                    break
                chunk = points[first : min(first + size, affordable)]
                self.count += len(chunk)
                target.n_evaluations += len(chunk)
                parts.append(target.caller(chunk))
                self._on_progress(self.count)
        except KeyboardInterrupt:
            self.interrupt()
        values = Values.join(parts)
        self.can_afford(len(points) - len(values))
        return self.tally.check(points[: len(values)], values)

    def evaluate_all(self, points: Array) -> Array:
        """For use outside a run, where there is no result to carry warnings or an interruption."""
        values = self.evaluate(points)
        if self.stopped:
            raise KeyboardInterrupt
        for note in self.tally.notes():
            warnings.warn(note, WorkbenchWarning, stacklevel=3)
        return values.log_likelihood
