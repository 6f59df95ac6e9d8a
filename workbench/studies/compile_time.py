"""The time that numba takes to compile or load kernels, so that a timed run can leave it out."""

import threading
import time
from functools import cache
from typing import Any

from numba.core import event


class _Spent(threading.local):
    depth, since, seconds = 0, 0.0, 0.0


class _Listener(event.Listener):
    """numba's own `TimingListener` would also count the compilations of other threads."""

    def __init__(self) -> None:
        self.spent = _Spent()

    def on_start(self, _: Any) -> None:
        if not self.spent.depth:
            self.spent.since = time.perf_counter()
        self.spent.depth += 1

    def on_end(self, _: Any) -> None:
        if self.spent.depth == 1:
            self.spent.seconds += time.perf_counter() - self.spent.since
        self.spent.depth = max(self.spent.depth - 1, 0)


@cache
def _listener() -> _Listener:
    event.register("numba:compiler_lock", listener := _Listener())
    return listener


def compile_time() -> float:
    """A clock in seconds that runs only while this thread compiles, or waits for the compiler."""
    return _listener().spent.seconds
