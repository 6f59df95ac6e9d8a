"""One interface to the pools of workers: our own processes, or the caller's executor."""

import atexit
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from workbench.engine.calling import worker
from workbench.engine.calling.calls import Caller
from workbench.engine.calling.worker import Parcel, Task
from workbench.errors import EvaluationError

_SMALL_BYTES = 50_000
_ASSUMED_WORKERS = 64
# No executor of the standard library tells its size publicly. A test fails if these names change.
_SIZE_ATTRIBUTES = ("_max_workers", "num_workers", "_processes", "size")
_TASKS_PER_MAP = 8
_RECOUNT_SECONDS = 5.0
_MPI_LEAST_PATIENCE, _MPI_PATIENCE_FACTOR, _MPI_CLOSING_SECONDS = 60.0, 5.0, 2.0
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


class WorkerPool:
    """Any executor with `submit`. It stays the caller's, and is left open.

    The function is pickled only once a worker asks for it. A small one then goes with every task,
    and a large one with one task for each request.
    """

    cancels_abandoned = True

    def __init__(self, executor: Any, caller: Caller) -> None:
        self._executor, self._caller = executor, caller
        self._requests = 0
        self._small = False

    @cached_property
    def _size(self) -> int | None:
        sizes = (getattr(self._executor, name, None) for name in _SIZE_ATTRIBUTES)
        return next((n for n in sizes if isinstance(n, int) and n > 0), None)

    @property
    def workers(self) -> int:
        return self._size or _ASSUMED_WORKERS

    def idle(self, out: int) -> int:
        """The workers that are known to be free for a task which nothing waits for."""
        return (self._size or 0) - out

    def room(self, out: int, brief: bool) -> int:
        """How many more tasks to send. A second per worker hides the delay between brief ones."""
        return self.workers * (2 if brief and self._small else 1) - out

    def submit(self, task: Task) -> Future:
        return self._executor.submit(worker.serve, task, self._enclosure())

    def flush(self) -> None:
        """No more tasks come until one has ended."""

    def withdraw(self, future: Future) -> bool:
        """Whether the task is now sure never to run."""
        return future.cancel()

    def patience(self, usual: float, interrupted: bool) -> float:
        """How long a run that must end waits for the calls under way."""
        return 0.0 if interrupted else usual

    def note_request(self) -> None:
        self._requests += 1
        self._small = len(self._pickled) <= _SMALL_BYTES

    def close(self) -> None:
        """The executor is not ours to close."""

    @cached_property
    def _pickled(self) -> bytes:
        try:
            return worker.dumps(self._caller)
        except Exception as error:
            what = "function" if self._caller.gradient is None else "function or its gradient"
            raise EvaluationError(
                f"The {what} cannot be sent to other processes: {error!r}. Open files, locks and "
                "connections inside the function, or use threads: executor=ThreadPoolExecutor(n)."
            ) from error

    def _enclosure(self) -> Any:
        if not (self._small or self._requests):
            return None
        self._requests = max(self._requests - 1, 0)
        return self._pickled


class OwnProcesses(WorkerPool):
    """Fresh interpreters, never forks, which would deadlock on the threads of JAX or OpenMP.

    Each reads the function from a private temporary file, once.
    """

    cancels_abandoned = False

    def __init__(self, count: int, caller: Caller) -> None:
        import loky

        super().__init__(None, caller)
        pickled = self._pickled
        del self._pickled
        self._folder = tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True)
        self._file, self._small = Path(self._folder.name, "function"), True
        self._file.write_bytes(pickled)
        self._executor = loky.ProcessPoolExecutor(
            count,
            initializer=worker.begin,
            initargs=(os.getpid(), self._file.parent),
            env=_environment(max(loky.cpu_count() // count, 1)),
        )

    def withdraw(self, future: Future) -> bool:
        """loky queues a task for its workers at once, and trips over cancelled ones on closing."""
        return False

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._folder.cleanup()

    def _enclosure(self) -> Path:
        return self._file


class Dask(WorkerPool):
    """A cluster, which may grow. A large function is scattered, and Dask moves it as needed."""

    def __init__(self, executor: Any, client: Any, caller: Caller) -> None:
        super().__init__(executor, caller)
        self._client, self._scattered = client, None
        self._threads, self._recount_at = 1, 0.0

    @property
    def workers(self) -> int:
        if time.monotonic() >= self._recount_at:
            self._threads = sum(self._client.nthreads().values()) or _ASSUMED_WORKERS
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS
        return self._threads

    def idle(self, out: int) -> int:
        return self.workers - out

    def room(self, out: int, brief: bool) -> int:
        """A backlog is what makes an adaptive cluster grow."""
        return 2 * self.workers - out

    def withdraw(self, future: Future) -> bool:
        """Dask also cancels running tasks, and their values would be lost."""
        return False

    def note_request(self) -> None:
        super().note_request()
        if not self._small and self._scattered is None:
            self._scattered = self._client.scatter([self._pickled], broadcast=True, hash=False)[0]

    def _enclosure(self) -> Any:
        return super()._enclosure() if self._scattered is None else self._scattered


class AsyncPool(WorkerPool):
    """A pool of the `multiprocessing` kind."""

    def submit(self, task: Task) -> Future:
        future = _running_future()
        self._executor.apply_async(
            worker.serve,
            (task, self._enclosure()),
            callback=future.set_result,
            error_callback=future.set_exception,
        )
        return future


class MapPool(WorkerPool):
    """A pool with only `map`. That blocks, so it runs in a thread that can be left behind."""

    def __init__(self, executor: Any, caller: Caller) -> None:
        super().__init__(executor, caller)
        self._gathered: dict[Future, Parcel] = {}
        self._mapped: dict[Future, Parcel] = {}
        self._thread: threading.Thread | None = None
        self._answered = False

    def idle(self, out: int) -> int:
        """A `map` waits for all of its tasks."""
        return 0

    def room(self, out: int, brief: bool) -> int:
        if out > len(self._gathered):
            return 0
        first_or_large = not self._small and (self._requests or not self._answered)
        return self.workers * (1 if first_or_large else _TASKS_PER_MAP) - out

    def submit(self, task: Task) -> Future:
        future = _running_future()
        self._gathered[future] = [(task, self._enclosure())]
        return future

    def flush(self) -> None:
        if self._gathered:
            self._mapped, self._gathered = self._gathered, {}
            thread = threading.Thread(target=self._map, args=(self._mapped,), daemon=True)
            thread.start()
            self._thread = thread

    def withdraw(self, future: Future) -> bool:
        """A `map` cannot be stopped, but it soon ends if the tasks still to go out are empty."""
        if future in self._mapped:
            self._mapped[future][0] = None
        return self._gathered.pop(future, None) is not None

    def close(self) -> None:
        for future in self._mapped:
            self.withdraw(future)

    def _map(self, gathered: dict[Future, Parcel]) -> None:
        try:
            replies = self._executor.map(worker.serve_parcel, list(gathered.values()))
            self._answered = True
            for future, reply in zip(gathered, replies, strict=True):
                future.set_result(reply)
        except BaseException as error:
            for future in gathered:
                if not future.done():
                    future.set_exception(error)


class MPIMapPool(MapPool):
    """A pool like schwimmbad's `MPIPool`, whose `map` must not be left behind.

    Its workers block until their replies are read, and a second `map` would take those replies for
    its own. So a run waits longer for it. If it still does not end, only MPI_Abort ends the job.
    """

    _left_behind: ClassVar[list[tuple[Any, threading.Thread]]] = []

    def __init__(self, executor: Any, caller: Caller) -> None:
        super().__init__(executor, caller)
        if any(pool is executor and thread.is_alive() for pool, thread in self._left_behind):
            raise EvaluationError(
                "This MPI pool still waits for a call from an earlier run. Start a new job; with a "
                "checkpoint, it goes on where this one stopped."
            )

    def patience(self, usual: float, interrupted: bool) -> float:
        return usual if interrupted else max(_MPI_PATIENCE_FACTOR * usual, _MPI_LEAST_PATIENCE)

    def close(self) -> None:
        super().close()
        if self._thread is None:
            return
        try:
            self._thread.join(_MPI_CLOSING_SECONDS)
        finally:
            if self._thread.is_alive():
                self._left_behind.append((self._executor, self._thread))
                atexit.register(_abort_if_blocked, self._executor.comm, self._thread)


def _abort_if_blocked(communicator: Any, thread: threading.Thread) -> None:
    if thread.is_alive():
        print("An MPI worker never answered, so the job is aborted.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        communicator.Abort(1)


def check_executor(executor: Any) -> None:
    if isinstance(executor, type) or not (hasattr(executor, "submit") or hasattr(executor, "map")):
        raise TypeError(
            "executor must be an open concurrent.futures executor, a Dask Client or a pool with a "
            f"map method, not {executor!r:.80}. For a number of processes, use workers=."
        )


def pool_around(executor: Any, caller: Caller) -> WorkerPool:
    if distributed := sys.modules.get("distributed"):
        if isinstance(executor, distributed.Client):
            return Dask(executor.get_executor(pure=False), executor, caller)
        # Dask's executor has no public way to its client. A test fails if this name changes.
        if isinstance(client := getattr(executor, "_client", None), distributed.Client):
            return Dask(executor, client, caller)
    if hasattr(executor, "submit"):
        return WorkerPool(executor, caller)
    if hasattr(getattr(executor, "comm", None), "Abort"):
        return MPIMapPool(executor, caller)
    return (AsyncPool if hasattr(executor, "apply_async") else MapPool)(executor, caller)


def _running_future() -> Future:
    future: Future = Future()
    future.set_running_or_notify_cancel()
    return future


def _environment(threads: int) -> dict[str, str]:
    """Each worker's share of the cores, and the precision that JAX has been given here."""
    environment = {}
    for name in _THREAD_VARIABLES:
        given = os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")
        environment[name] = str(min(int(given) or threads, threads) if given.isdigit() else threads)
    if jax := sys.modules.get("jax"):
        environment["JAX_ENABLE_X64"] = str(bool(jax.config.jax_enable_x64))
    return environment
