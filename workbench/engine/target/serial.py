"""Evaluate a job in this process."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.engine.target.clock import Clock
from workbench.engine.target.job import BatchDispatch

_PIECE_SECONDS = 0.02
_ALARM_REPEAT = 0.5
_LONGEST_ALARM = 1e7


class Overdue(KeyboardInterrupt):
    """Raised inside a call that has long overstayed `max_seconds`, as Ctrl-C would be."""


class Serial:
    """With `one_by_one`, every value is settled before the next call begins."""

    workers = 1

    def __init__(self, one_by_one: bool) -> None:
        self._one_by_one, self._size = one_by_one, 1
        self._calling = False

    def run(self, job: BatchDispatch, clock: Clock) -> None:
        with self._alarm(clock):
            while job.ready and clock.left > 0:
                chunk = job.take(self._size)
                self._calling = True
                try:
                    outcome = job.caller.attempt(chunk.points, _PIECE_SECONDS, chunk.probe)
                finally:
                    self._calling = False
                clock.note_call(outcome.slowest)
                job.settle(chunk, outcome)
                if not self._one_by_one:
                    self._size = 2 * outcome.calls

    def finish(self, clock: Clock) -> None:
        """No call outlasts its job."""

    def close(self) -> None:
        """There is nothing to release."""

    @contextmanager
    def _alarm(self, clock: Clock) -> Iterator[None]:
        if clock.left == math.inf or not _alarm_is_free():
            yield
            return

        def ring(*_: object) -> None:
            if self._calling and time.monotonic() >= deadline + clock.patience:
                raise Overdue

        deadline = time.monotonic() + clock.left
        signal.signal(signal.SIGALRM, ring)
        try:
            delay = min(max(clock.left, 0.0) + clock.patience, _LONGEST_ALARM)
            signal.setitimer(signal.ITIMER_REAL, delay, _ALARM_REPEAT)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            if signal.getsignal(signal.SIGALRM) is ring:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _alarm_is_free() -> bool:
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
        and not signal.getitimer(signal.ITIMER_REAL)[0]
    )
