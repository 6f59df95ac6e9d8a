"""Budgets, Ctrl-C and seeds."""

import signal
import time

import numpy as np
import pytest
from small_runs import (
    PRIOR,
    START,
    Counted,
    assert_same,
    both_samplers,
    bowl,
    interrupt,
    unreliable_is_fine,
)

import workbench as wb
from workbench.engine.samplers.driver import drive

pytestmark = unreliable_is_fine


@both_samplers
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("budget", [1, 10, 258, 450])
def test_a_small_budget_is_never_exceeded(run, vectorized, budget):
    function = Counted()
    result = run(wb.Target(function, PRIOR, vectorized=vectorized), seed=0, max_evaluations=budget)
    assert function.count == result.n_evaluations <= budget
    assert not result.finished and np.isfinite(result.draws).all()
    assert "max_evaluations" in result.warnings[0] and "checkpoint=" in result.warnings[0]


@both_samplers
def test_a_budget_that_just_suffices_finishes(run):
    target = wb.Target(bowl, PRIOR)
    free = run(target, seed=0)
    assert_same(run(target, seed=0, max_evaluations=free.n_evaluations), free)


@both_samplers
@pytest.mark.parametrize("at", [1, 40, 700])
def test_ctrl_c_in_the_function(run, at):
    result = run(wb.Target(Counted(at=at, act=interrupt), PRIOR), seed=0)
    assert "interrupted" in result.warnings[0] and result.n_evaluations == at


def test_ctrl_c_in_a_samplers_own_arithmetic():
    sampler, target = wb.EMGMA(START, sweeps=5), wb.Target(bowl, PRIOR, vectorized=True)

    def plan(target, rng):
        yield from wb.EMGMA(START, sweeps=1)._plan(target, rng)
        interrupt()

    steps = drive(plan, target, sampler.settings, {"seed": 0})
    with pytest.raises(StopIteration) as end:
        while True:
            last = next(steps)
    assert "interrupted" in end.value.value.warnings[0]
    np.testing.assert_array_equal(end.value.value.draws, last.result().draws)


def test_ctrl_c_between_two_steps_of_run(monkeypatch):
    advance = Counted(next, at=3, act=interrupt)
    monkeypatch.setattr("workbench.engine.samplers.base.next", advance, raising=False)
    result = wb.EMGMA(START).run(wb.Target(bowl, PRIOR, vectorized=True), seed=0)
    assert "interrupted" in result.warnings[0] and result.n_evaluations > 0


def test_a_step_outlives_its_closed_run():
    target = wb.Target(bowl, PRIOR, vectorized=True)
    steps = wb.Automatic().steps(target, seed=0)
    step = next(step for step in steps if "ess" in step.record)
    steps.close()
    assert step.result().n_evaluations == target.n_evaluations


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs SIGALRM")
def test_max_seconds_ends_a_serial_call_that_never_returns():
    result = wb.sample(Counted(at=5, act=lambda: time.sleep(1e4)), PRIOR, max_seconds=0.5)
    assert "max_seconds" in result.warnings[0]
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


@both_samplers
@pytest.mark.parametrize("make_seed", [lambda: 7, lambda: np.random.default_rng(7)])
def test_a_seed_repeats_a_run_and_leaves_numpy_alone(run, make_seed):
    target, before = wb.Target(bowl, PRIOR), repr(np.random.get_state())  # noqa: NPY002
    assert_same(run(target, seed=make_seed()), run(target, seed=make_seed()))
    assert run(target).log_evidence != run(target).log_evidence
    assert repr(np.random.get_state()) == before  # noqa: NPY002
