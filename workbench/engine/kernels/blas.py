"""Keep BLAS to one thread for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_users = 0
_limited: list[tuple[LibController, int]] = []


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small products are faster on one thread, and then round alike on any number of cores.

    The limit holds for the whole process, so the last thread to leave lifts it.
    """
    global _users
    with _lock:
        if not _users:
            # The controller's own `limit` takes as long as a step of a climb.
            _limited[:] = [(library, library.get_num_threads()) for library in _libraries()]
            for library, _ in _limited:
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                for library, threads in _limited:
                    library.set_num_threads(threads)
