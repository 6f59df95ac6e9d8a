"""Processor time without compilation: a cost that hardly depends on what else the machine runs."""

import os
import sys
import threading
import time
from functools import cache
from typing import Any, Self

from numba.core import event

_JAX_COMPILATION = "/jax/core/compile/"


def processor_time() -> float:
    """A clock in seconds, over all threads of this process and its child processes that have ended.

    It stands still while numba or JAX compiles here. It counts every thread, so time one thing at
    a time. Windows does not report the time of child processes.
    """
    if "jax" in sys.modules:
        _listen_to_jax()
    ended = os.times()
    return _clock().read() + ended.children_user + ended.children_system


class Stopwatch:
    """The `processor_time` of a `with` block, as `seconds`.

    Examples
    --------
    >>> with Stopwatch() as watch:
    ...     time.sleep(0.2)
    >>> watch.seconds < 0.1
    True
    """

    seconds = float("nan")

    def __enter__(self) -> Self:
        self._started = processor_time()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = processor_time() - self._started


class _PausingClock(event.Listener):
    """`time.process_time`, paused from the start of a compilation to its end. They may nest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth, self._paused_at, self._skipped = 0, 0.0, 0.0

    def read(self) -> float:
        with self._lock:
            return (self._paused_at if self._depth else time.process_time()) - self._skipped

    def on_start(self, _: Any) -> None:
        with self._lock:
            if not self._depth:
                self._paused_at = time.process_time()
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            if self._depth == 1:
                self._skipped += time.process_time() - self._paused_at
            self._depth = max(self._depth - 1, 0)


@cache
def _clock() -> _PausingClock:
    event.register("numba:compiler_lock", clock := _PausingClock())
    return clock


@cache
def _listen_to_jax() -> None:
    """JAX reports a scalar as each stage of a compilation starts, and a duration as it ends."""
    from jax import monitoring

    def started(event: str, *args: Any, **kwargs: Any) -> None:
        if event.startswith(_JAX_COMPILATION):
            _clock().on_start(event)

    def ended(event: str, *args: Any, **kwargs: Any) -> None:
        if event.startswith(_JAX_COMPILATION):
            _clock().on_end(event)

    monitoring.register_scalar_listener(started)
    monitoring.register_event_duration_secs_listener(ended)
