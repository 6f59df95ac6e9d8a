import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from small_runs import (
    PRIOR,
    Counted,
    Heavy,
    assert_same,
    automatic,
    both_samplers,
    bowl,
    emgma,
    unreliable_is_fine,
)

import workbench as wb

pytestmark = unreliable_is_fine
SPAWN = multiprocessing.get_context("spawn")


def closure():
    shift = np.array([0.3, -0.2])
    return lambda x: (bowl(x - shift), {"sum": x.sum()}) if x[0] > -1 else -np.inf


class OnlyMap:
    def __init__(self, pool):
        self.map = pool.map


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, mp_context=SPAWN) as executor:
        yield executor


@pytest.fixture(scope="module")
def pool():
    with SPAWN.Pool(2) as opened:
        yield opened


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as opened,
    ):
        yield opened


@pytest.fixture(params=["threads", "processes", "pool", "map", "client", "dask executor"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(5) as threads:
            yield threads
    elif request.param == "map":
        yield OnlyMap(request.getfixturevalue("pool"))
    elif request.param == "dask executor":
        yield request.getfixturevalue("client").get_executor()
    else:
        yield request.getfixturevalue(request.param)


@both_samplers
def test_workers_give_the_serial_answer_for_a_closure(run):
    target = wb.Target(closure(), PRIOR)
    serial, result = run(target, seed=0), run(target, seed=0, workers=2)
    assert_same(result, serial)
    np.testing.assert_array_equal(result["sum"], serial["sum"])
    assert target.n_evaluations == 2 * serial.n_evaluations


def test_an_executor_gives_the_serial_answer_and_stays_open(executor):
    target = wb.Target(closure(), PRIOR)
    for run in (automatic, emgma):
        assert_same(run(target, seed=0, executor=executor), run(target, seed=0))


@both_samplers
@pytest.mark.parametrize("max_batch", [None, 7])
def test_a_vectorized_function_is_shared_out(run, max_batch, processes):
    matrix = np.array([[1.1, 0.3], [0.3, 0.7]])
    function = lambda x: -0.5 * ((x @ matrix) * x).sum(1) + x @ matrix[0]  # noqa: E731
    target = wb.Target(function, PRIOR, vectorized=True, max_batch=max_batch)
    assert_same(run(target, seed=0, executor=processes), run(target, seed=0))


def test_a_large_function_reaches_each_worker_once(tmp_path, processes, client):
    for index, options in enumerate(
        [{"workers": 2}, {"executor": processes}, {"executor": client}]
    ):
        log = tmp_path / f"{index}.log"
        assert emgma(wb.Target(Heavy(log), PRIOR), seed=0, **options).finished
        receivers = log.read_text().split()
        assert 1 <= len(receivers) == len(set(receivers)) <= 2


def test_a_large_function_is_not_sent_with_every_task(tmp_path, processes):
    class Watched:
        _max_workers, enclosed = 2, []

        def submit(self, *arguments):
            self.enclosed.append(isinstance(arguments[-1], bytes))
            return processes.submit(*arguments)

    automatic(wb.Target(Heavy(tmp_path / "log"), PRIOR), seed=0, executor=Watched())
    assert sum(Watched.enclosed) < len(Watched.enclosed) / 2


def test_workers_share_the_cores_among_their_blas_threads(monkeypatch):
    def threads(x):
        from threadpoolctl import threadpool_info

        return bowl(x), max(library["num_threads"] for library in threadpool_info())

    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    result = wb.EMGMA(wb.Mixture([[0, 0]], 1.0), sweeps=1, draws_per_sweep=40).run(
        wb.Target(threads, PRIOR), seed=0, workers=2
    )
    assert result.extras.max() <= max(os.cpu_count() // 2, 1)


def test_a_worker_loads_the_rest_of_the_package_only_when_asked():
    def function(x):
        import workbench

        return workbench.Mixture([[0, 0]], 1.0).logpdf(x)

    sampler = wb.EMGMA(wb.Mixture([[0, 0]], 1.0), sweeps=1, draws_per_sweep=40)
    target = wb.Target(function, PRIOR)
    assert_same(sampler.run(target, seed=0, workers=2), sampler.run(target, seed=0))
    light = wb.Target(lambda x: (0.0, "numba" not in sys.modules), PRIOR)
    assert sampler.run(light, seed=0, workers=2).extras.all()


def test_a_compiled_jax_function_keeps_its_precision_in_workers():
    pytest.importorskip("jax")
    script = """
import jax, numpy as np, workbench as wb
jax.config.update("jax_enable_x64", True)
compiled = jax.jit(lambda x: -0.5 * (x**2).sum())
compiled(np.zeros(2))
sampler = wb.EMGMA(wb.Mixture([[0, 0]], 2.0), sweeps=1, draws_per_sweep=100)
serial, parallel = (sampler.run(wb.Target(compiled, x0=[0, 0]), seed=0, workers=n) for n in (1, 2))
assert (serial.log_likelihood == parallel.log_likelihood).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_an_exception_keeps_its_point_and_cause(executor):
    def fragile(x):
        if x[0] > 2:
            raise ArithmeticError("no solution")
        return bowl(x)

    with pytest.raises(wb.EvaluationError, match="no solution") as caught:
        automatic(wb.Target(fragile, PRIOR), seed=0, executor=executor)
    assert caught.value.point[0] > 2
    assert isinstance(caught.value.__cause__, ArithmeticError)
    assert not caught.value.result.finished


def test_an_exception_that_cannot_travel_is_still_described(processes):
    def awkward(x):
        raise OSError("stuck", threading.Lock())

    with pytest.raises(wb.EvaluationError, match="stuck") as caught:
        emgma(wb.Target(awkward, PRIOR), seed=0, executor=processes)
    assert "in awkward" in caught.value.__cause__.__notes__[0]


def test_a_function_that_cannot_travel_needs_threads(processes):
    lock = threading.Lock()
    target = wb.Target(lambda x: bowl(x) + lock.locked(), PRIOR)
    for options in ({"workers": 2}, {"executor": processes}):
        with pytest.raises(wb.EvaluationError, match="cannot be sent"):
            emgma(target, seed=0, **options)
    with ThreadPoolExecutor(2) as threads:
        assert emgma(target, seed=0, executor=threads).finished


def test_a_dead_worker_is_an_error_that_keeps_the_work(tmp_path):
    target = wb.Target(Counted(at=400, act=lambda: os._exit(3)), PRIOR)
    with pytest.raises(wb.EvaluationError, match=r"(?s)A worker died.*a=") as caught:
        automatic(target, seed=0, workers=2, checkpoint=tmp_path / "run")
    assert len(caught.value.evaluations) >= 256 and not caught.value.result.finished
    resumed = automatic(wb.Target(bowl, PRIOR), checkpoint=tmp_path / "run")
    assert_same(resumed, automatic(wb.Target(bowl, PRIOR), seed=0))


def test_max_seconds_ends_workers_that_never_return():
    before = set(multiprocessing.active_children())
    target = wb.Target(lambda x: time.sleep(1e4), PRIOR)
    result = automatic(target, seed=0, workers=2, max_seconds=1)
    assert "max_seconds=1 before any call" in result.warnings[0]
    assert set(multiprocessing.active_children()) <= before


def test_max_seconds_leaves_a_blocked_map_behind():
    released = threading.Event()
    with ThreadPoolExecutor(2) as threads:
        target = wb.Target(lambda x: float(released.wait()), PRIOR)
        result = emgma(target, seed=0, executor=OnlyMap(threads), max_seconds=0.2)
        released.set()
    assert "max_seconds" in result.warnings[0]


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_workers_that_never_return(tmp_path):
    here = os.getpid()

    def hang():
        (tmp_path / "first").touch(exist_ok=False)
        os.kill(here, signal.SIGINT)
        time.sleep(1e4)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        target = wb.Target(Counted(at=200, act=hang), PRIOR, on_error="zero")
        result = automatic(target, seed=0, workers=2)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert "interrupted" in result.warnings[0]


@both_samplers
def test_a_budget_stops_threads_where_it_stops_a_serial_run(run):
    function = Counted()
    with ThreadPoolExecutor(1) as thread:
        result = run(wb.Target(function, PRIOR), seed=0, executor=thread, max_evaluations=700)
    assert function.count == result.n_evaluations <= 700
    assert_same(result, run(wb.Target(bowl, PRIOR), seed=0, max_evaluations=700))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be"),
        ({"executor": 4}, "use workers="),
        ({"executor": ThreadPoolExecutor}, "executor must be"),
        ({"workers": 2, "executor": OnlyMap(ThreadPoolExecutor)}, "not both"),
        ({"checkpoint": True}, "checkpoint must be"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wb.Automatic().steps(wb.Target(bowl, PRIOR), **options)
