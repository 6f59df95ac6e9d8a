import itertools
import time
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import workbench as wb
from workbench import problems
from workbench.metrics import BinnedReference
from workbench.studies import races
from workbench.studies.races import Track, follow
from workbench.studies.warm_up import warm_up

PROBLEM = problems.load("four_gaussians")
REFERENCE = BinnedReference(PROBLEM.exact_draws(50_000, seed=0), PROBLEM.plot_bounds)
START = wb.Mixture.grid(PROBLEM.plot_bounds, 3)
SAMPLER = wb.EMGMA(START, sweeps=8, draws_per_sweep=1000, audit=False)


def test_each_lap_is_what_that_budget_gives_and_the_last_is_the_plain_run():
    corrected = Track()
    track = follow(SAMPLER, PROBLEM.target(), REFERENCE, corrected=corrected, draws=800, seed=1)
    for lap, other in zip(track.laps, corrected.laps, strict=True):
        stopped = SAMPLER.run(PROBLEM.target(), seed=1, max_evaluations=lap.n_evaluations)
        assert lap.distance == REFERENCE.total_variation(stopped.draws[:800])
        np.testing.assert_array_equal(other.draws, stopped.corrected().draws[:800])
    np.testing.assert_array_equal(track.result.draws, SAMPLER.run(PROBLEM.target(), seed=1).draws)
    first, last = track.laps[0], track.laps[-1]
    assert (first.n_evaluations, last.n_evaluations) == (1000, 9000)
    assert last.noise_floor == REFERENCE.noise_floor(800)
    assert last.distance < 1.5 * last.noise_floor < first.distance
    assert track.within(999) is None and track.within(2999).n_evaluations == 2000


def test_the_clock_leaves_out_scoring_and_watching(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(races, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(races, "compile_time", lambda: 0.0)

    def slow(x):
        clock.now += len(x) / 1000
        return PROBLEM.log_density(x)

    def dawdle(_):
        clock.now += 100
        return 0

    target = wb.Target(slow, bounds=[(-np.inf, np.inf)] * 2, vectorized=True)
    reference = SimpleNamespace(total_variation=dawdle, noise_floor=dawdle)
    laps = follow(SAMPLER, target, reference, should_stop=dawdle, seed=0).laps
    assert [lap.seconds for lap in laps] == pytest.approx([1, 2, 3, 5, 7, 9])


def test_compilation_is_kept_apart(monkeypatch):
    pytest.importorskip("blackjax")
    from workbench.baselines import engine

    clock, compile_program = SimpleNamespace(now=0.0), engine.Engine._program

    def compiling(*arguments):
        clock.now += 50
        return compile_program(*arguments)

    for module in (races, engine):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(races, "compile_time", lambda: 0.0)
    monkeypatch.setattr(engine.Engine, "_program", compiling)
    track = follow(wb.baselines.MH(draws=200, warmup=0), PROBLEM.target(), REFERENCE, seed=0)
    assert track.compile_seconds == clock.now > 0
    assert {lap.seconds for lap in track.laps} == {0}


def test_numbas_compilation_is_kept_apart():
    @numba.njit
    def bowl(x):
        return -0.5 * (x[0] * x[0] + x[1] * x[1])

    target = wb.Target(bowl, bounds=[(-5, 5)] * 2)
    warm_up(target)
    started = time.perf_counter()
    first = follow(wb.LMA(2, draws=200), target, None, seed=0)
    whole = time.perf_counter() - started
    second = follow(wb.LMA(2, draws=200), target, None, seed=0)
    (compiled,) = bowl.get_metadata().values()
    assert first.compile_seconds > 0.99 * compiled["timers"]["compiler_lock"] > 0
    assert 0 < first.laps[-1].seconds <= whole - first.compile_seconds
    assert second.compile_seconds == 0


def test_a_stopped_run_keeps_its_best_and_needs_no_reference():
    calls = itertools.count()
    track = follow(
        SAMPLER, PROBLEM.target(), None, columns=[1], should_stop=lambda _: next(calls) == 3, seed=0
    )
    lap = track.laps[-1]
    assert not track.result.finished and lap.n_evaluations == 3000 and lap.distance is None
    np.testing.assert_array_equal(lap.draws, track.result.draws[:, [1]])
