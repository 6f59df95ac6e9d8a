"""The caller's pool survives whatever the function does, and however the run ends."""

import copyreg
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import pytest
from manual_clock import ManualClock
from small_runs import PRIOR, assert_same, bowl, emgma, unreliable_is_fine

import workbench as wb
from workbench.engine.target import pools

pytestmark = [
    unreliable_is_fine,
    pytest.mark.filterwarnings("ignore:.*fork:RuntimeWarning", "ignore:.*fork:DeprecationWarning"),
]


class SolverError(Exception):
    def __init__(self, step, reason):
        super().__init__(f"step {step}: {reason}")
        self.step = step


class RefusesToLoad:
    def __reduce__(self):
        return int, ("no number",)


def raising(make):
    def function(x):
        raise make()

    return function


@pytest.fixture(params=["executor", "pool"])
def forked(request):
    """A pool that forks during the run, when the parent already holds the function."""
    if sys.platform != "linux":
        pytest.skip("forks")
    context = multiprocessing.get_context("fork")
    if request.param == "executor":
        opened = ProcessPoolExecutor(2, mp_context=context)
    else:
        opened = context.Pool(2, maxtasksperchild=1)
    with opened:
        yield opened
        assert list(opened.map(abs, [-1, -2])) == [1, 2]


def once(function, executor, **options):
    sampler = wb.EMGMA(wb.Mixture([[0, 0]], 1.0), sweeps=1, draws_per_sweep=12)
    options = {"seed": 0, "max_seconds": 60, **options}
    return sampler.run(wb.Target(function, PRIOR), executor=executor, **options)


def test_an_exception_with_two_arguments_comes_back_as_itself(forked):
    with pytest.raises(wb.EvaluationError, match="step 3: stiff") as caught:
        once(raising(lambda: SolverError(3, "stiff")), forked)
    cause = caught.value.__cause__
    assert type(cause) is SolverError and cause.step == 3 and str(cause) == "step 3: stiff"
    assert caught.value.point is not None


@pytest.mark.filterwarnings("ignore:The function raised an error")
def test_a_vectorized_function_may_raise_such_an_exception_on_part_of_a_batch(forked):
    def fragile(x):
        if (x[:, 0] > 1).any():
            raise SolverError(3, "stiff")
        return -0.5 * (x**2).sum(1)

    target = wb.Target(fragile, PRIOR, vectorized=True, on_error="zero")
    sampler = wb.EMGMA(wb.Mixture([[0, 0]], 1.0), sweeps=1, draws_per_sweep=20)
    result = sampler.run(target, seed=0, executor=forked, max_seconds=60)
    assert_same(result, sampler.run(target, seed=0))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raising(lambda: OSError("stuck", threading.Lock())), "raised OSError.*stuck"),
        (raising(lambda: SystemExit(4)), r"raised SystemExit\(4\)"),
        (lambda x: (0.0, threading.Lock()), "extras cannot be sent back"),
        (lambda x: (0.0, RefusesToLoad()), "extras cannot be sent back"),
    ],
)
def test_what_cannot_travel_is_named(forked, function, message):
    with pytest.raises(wb.EvaluationError, match=message):
        once(function, forked)


def test_an_unpicklable_exception_is_named_after_dask_has_changed_how_all_are_pickled(forked):
    support, before = pytest.importorskip("tblib.pickling_support"), dict(copyreg.dispatch_table)
    support.install()
    try:
        with pytest.raises(wb.EvaluationError, match=r"raised OSError.*stuck"):
            once(raising(lambda: OSError("stuck", threading.Lock())), forked)
    finally:
        copyreg.dispatch_table.clear()
        copyreg.dispatch_table.update(before)


def test_extras_travel_from_a_fork_as_from_any_worker(forked):
    result = once(lambda x: (0.0, {"why": SolverError(3, "stiff"), "rule": lambda: 7}), forked)
    assert result.finished


class MPILike:
    """The protocol of schwimmbad's `MPIPool`, on threads.

    A task is pickled as it leaves, a worker blocks until its reply is read, and a reply is known
    only by its place in the list.
    """

    size = 2

    def __init__(self):
        self.comm, self.aborted, self._mapping = self, False, False
        self._inboxes = [queue.SimpleQueue() for _ in range(self.size)]
        self._replies = queue.SimpleQueue()
        self._ranks = [
            threading.Thread(target=self._serve, args=(rank,), daemon=True)
            for rank in range(self.size)
        ]
        for rank in self._ranks:
            rank.start()

    def _serve(self, rank):
        while (message := self._inboxes[rank].get()) is not None:
            tag, function, argument = pickle.loads(message)
            read = threading.Event()
            self._replies.put((rank, tag, function(argument), read))
            read.wait()

    def map(self, function, items):
        self._mapping = True
        idle, waiting, results = list(range(self.size)), list(enumerate(items)), {}
        while len(results) < len(items):
            while idle and waiting:
                tag, item = waiting.pop()
                self._inboxes[idle.pop()].put(pickle.dumps((tag, function, item)))
            rank, tag, results[tag], read = self._replies.get()
            read.set()
            idle.append(rank)
        self._mapping = False
        return [results[tag] for tag in range(len(items))]

    def Abort(self, code):
        self.aborted = True

    def assert_idle_and_close(self):
        assert not self._mapping
        assert self.map(abs, [-1, -2, -3]) == [1, 2, 3]
        for inbox, rank in zip(self._inboxes, self._ranks, strict=True):
            inbox.put(None)
            rank.join(10)
            assert not rank.is_alive()


class Slowing:
    """Quick for the first map, after which maps hold many tasks."""

    def __init__(self, seconds, then=lambda: None):
        self.calls, self._seconds, self._then = 0, seconds, then
        self._lock = threading.Lock()

    def __call__(self, x):
        with self._lock:
            self.calls += 1
            number = self.calls
        if number == 3:
            self._then()
        time.sleep(0.1 if number <= 2 else self._seconds)
        return bowl(x)


def test_max_seconds_leaves_an_mpi_pool_idle_and_begins_no_further_call():
    pool, function = MPILike(), Slowing(3.0)
    result = emgma(wb.Target(function, PRIOR), seed=0, executor=pool, max_seconds=1)
    pool.assert_idle_and_close()
    assert not result.finished and result.n_evaluations == function.calls <= 4


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_leaves_an_mpi_pool_idle():
    pool, function = MPILike(), Slowing(0.7, lambda: os.kill(os.getpid(), signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = emgma(wb.Target(function, PRIOR), seed=0, executor=pool)
    finally:
        signal.signal(signal.SIGINT, handler)
    pool.assert_idle_and_close()
    assert "interrupted" in result.warnings[0] and function.calls <= 4


def test_a_budget_or_an_error_leaves_an_mpi_pool_idle():
    pool = MPILike()
    assert not emgma(wb.Target(bowl, PRIOR), seed=0, executor=pool, max_evaluations=50).finished
    for make in (lambda: SolverError(3, "stiff"), SystemExit):
        with pytest.raises(wb.EvaluationError, match="The function raised"):
            once(raising(make), pool)
    pool.assert_idle_and_close()


def test_an_mpi_worker_that_never_answers_aborts_the_job_at_exit(monkeypatch):
    hooks, released, pool = [], threading.Event(), MPILike()
    monkeypatch.setattr(pools.MPIMapPool, "patience", lambda *_: 0.1)
    monkeypatch.setattr(pools, "_MPI_CLOSING_SECONDS", 0.1)
    monkeypatch.setattr(pools.atexit, "register", lambda *call: hooks.append(call))
    clock = ManualClock(monkeypatch)

    def silent(x):
        clock.advance(1000)
        return float(released.wait())

    try:
        assert not once(silent, pool, max_seconds=1000).finished
        with pytest.raises(wb.EvaluationError, match="still waits for a call"):
            once(bowl, pool)
        assert not pool.aborted
        for hook, *arguments in hooks:
            hook(*arguments)
        assert pool.aborted
    finally:
        released.set()
