import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import workbench as wb
from workbench.studies import contest, follow
from workbench.studies.processor_time import Stopwatch

SAMPLER = wb.WGMA(wb.Mixture.grid([(-3, 3)], 2), draws_per_component=5, iterations=2, audit=False)


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def test_other_threads_count_and_waiting_does_not():
    with Stopwatch() as watch, ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [0.05, 0.05]))
        time.sleep(0.2)
    assert 0.1 <= watch.seconds < 0.2


@pytest.mark.parametrize("compiler", ["numba", "jax"])
def test_compilation_is_left_out_and_the_clock_then_goes_on(compiler):
    jit = numba.njit if compiler == "numba" else pytest.importorskip("jax").jit
    jit(lambda x: x + 1)(np.ones(3))
    function, before = jit(lambda x: (x**3 - x / 7).sum()), time.process_time()
    with Stopwatch() as watch:
        float(function(np.ones(3)))
        first_call = time.process_time() - before
        work(0.05)
    assert 0.05 <= watch.seconds < 0.05 + first_call / 2


def test_a_function_that_waits_costs_wall_time_alone():
    def waiting(x):
        time.sleep(0.3)
        work(0.03)
        return -0.5 * x[:, 0] ** 2

    target = wb.Target(waiting, bounds=[(-20, 20)], vectorized=True)
    row = contest({"WGMA": SAMPLER}, target, seeds=1).summary().loc["WGMA"]
    lap = follow(SAMPLER, target, None, seed=0).laps[-1]
    for cost in (row, lap):
        assert 0.03 <= cost.processor_seconds < cost.seconds - 0.2


def test_workers_count_and_an_executor_gives_no_figure():
    def costly(x):
        until = time.thread_time() + 0.1
        while time.thread_time() < until:
            pass
        return -0.5 * x[0] ** 2

    target = wb.Target(costly, bounds=[(-20, 20)])
    row = wb.sweep(SAMPLER, target, workers=2).iloc[0]
    assert row.processor_seconds >= 0.1 * row.n_evaluations >= 1
    with ThreadPoolExecutor(2) as pool:
        table = wb.sweep(SAMPLER, wb.Target(lambda x: 0.0, bounds=[(-20, 20)]), executor=pool)
    assert table.processor_seconds.isna().all() and table.error.isna().all()
