"""A run's time limit, and how long a call may overstay it."""

import math
import time

_LEAST_PATIENCE = 2.0


class Clock:
    """Wall-clock time against `max_seconds`, which is infinite if there is no limit."""

    def __init__(self, max_seconds: float) -> None:
        self.max_seconds = max_seconds
        self._deadline = time.monotonic() + max_seconds
        self._slowest = 0.0

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def patience(self) -> float:
        """How long a run that must end waits for calls under way, so as not to waste them."""
        return max(_LEAST_PATIENCE, 2 * self._slowest)

    def note_call(self, seconds: float) -> None:
        self._slowest = max(self._slowest, seconds)

    def extend(self, seconds: float) -> None:
        self._deadline += seconds

    def hold(self) -> None:
        """Time is not counted until `release`, which starts it afresh."""
        self._deadline = math.inf

    def release(self) -> None:
        if self._deadline == math.inf:
            self._deadline = time.monotonic() + self.max_seconds
