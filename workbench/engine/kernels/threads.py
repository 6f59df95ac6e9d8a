"""Run GIL-free kernels on all cores, without numba's threading layers.

Those layers abort when two threads enter them or break after a fork; plain threads do neither.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_MAX_THREADS = 8
# Keeps infinities and NaN meaningful, unlike fastmath=True.
SAFE_FASTMATH = {"reassoc", "contract", "arcp", "nsz"}


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process id, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="workbench")


def spread(work: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """Return `[work(task) for task in tasks]`, sharing the tasks among the cores."""
    shares = min(thread_count(), len(tasks))
    if shares <= 1:
        return [work(task) for task in tasks]

    def run(share: int) -> list[Outcome]:
        return [work(task) for task in tasks[share::shares]]

    futures = [_pool(os.getpid()).submit(run, share) for share in range(1, shares)]
    done = [run(0), *(future.result() for future in futures)]
    return [done[index % shares][index // shares] for index in range(len(tasks))]


def slices(length: int, size: int) -> list[slice]:
    """Cut range(length) into nearly equal pieces of at most `size`."""
    pieces = max(1, -(-length // max(size, 1)))
    return [slice(length * i // pieces, length * (i + 1) // pieces) for i in range(pieces)]
