from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_runs import PRIOR, Counted, assert_same, bowl, unreliable_is_fine

import workbench as wb
from workbench.engine.samplers.automatic.explore.audit import AuditChains
from workbench.engine.target.evaluator import Evaluator
from workbench.engine.target.lookahead import Lookahead

pytestmark = unreliable_is_fine


@pytest.fixture
def announced(monkeypatch):
    """Every announced point, and whether the run has asked for it since."""
    asked, evaluate = {}, Evaluator.evaluate

    def noting(evaluator, points):
        asked.update((key, True) for key in map(np.ndarray.tobytes, points) if key in asked)
        return evaluate(evaluator, points)

    def announce(evaluator, points):
        asked.update(dict.fromkeys(map(np.ndarray.tobytes, points), False))

    monkeypatch.setattr(Evaluator, "evaluate", noting)
    monkeypatch.setattr(Evaluator, "announce", announce)
    return asked


def fail_the_first_audit(monkeypatch):
    escaped_share, seen = AuditChains.escaped_share, []

    def failing(chains, *arguments):
        if chains in seen:
            return escaped_share(chains, *arguments)
        seen.append(chains)
        return 0.5

    monkeypatch.setattr(AuditChains, "escaped_share", failing)


def sample(function=bowl, ess=1000, **options):
    return wb.sample(function, **{"prior": PRIOR, "ess": ess, "seed": 0, **options})


def test_many_workers_give_the_serial_answer_for_the_same_calls(monkeypatch):
    taken, take = [], Lookahead.take
    monkeypatch.setattr(Lookahead, "take", lambda self: taken.append(1) or take(self))
    calls = []
    with ThreadPoolExecutor(32) as threads:
        result = sample(lambda x: calls.append(1) or bowl(x), executor=threads)
    assert_same(result, sample())
    assert len(calls) == result.n_evaluations and len(taken) > 100


@pytest.mark.parametrize(
    "options", [{}, {"ess": 1}, {"prior": None, "x0": [0, 0]}, {"start": wb.Mixture([[0, 0]], 1.0)}]
)
def test_a_finished_run_has_asked_for_all_that_it_announced(announced, options):
    assert sample(vectorized=True, **options).finished
    assert len(announced) > 300 and all(announced.values())


def test_draws_announced_before_an_audit_that_fails_are_used(announced, monkeypatch):
    fail_the_first_audit(monkeypatch)
    assert sample(vectorized=True).reliable and all(announced.values())


def test_a_longer_run_repeats_a_shorter_one_past_an_audit_that_fails(monkeypatch, tmp_path):
    fail_the_first_audit(monkeypatch)
    options = {"vectorized": True, "checkpoint": tmp_path / "run"}
    sample(ess=1, **options)
    assert_same(sample(ess=3000, **options), sample(ess=3000, vectorized=True))


def test_a_run_that_may_end_early_announces_nothing(announced):
    assert sample(surrogate=True, vectorized=True).finished
    assert not sample(lambda x: 0.0, prior=None, x0=[0, 0]).reliable
    assert not announced


def test_an_interrupted_run_resumes_without_paying_again_for_values_ahead(tmp_path):
    calls, options = [], {"seed": 0, "checkpoint": tmp_path / "run"}
    target = wb.Target(lambda x: calls.append(1) or bowl(x), PRIOR)
    with ThreadPoolExecutor(32) as threads:
        steps = wb.Automatic(ess=1000).steps(target, executor=threads, **options)
        asked = next(step for step in steps if step.n_evaluations > 200).n_evaluations
        with pytest.raises(StopIteration) as end:
            steps.throw(KeyboardInterrupt)
    assert asked < len(calls) <= end.value.value.n_evaluations
    resumed = sample(function := Counted(), **options)
    assert_same(resumed, sample())
    checks, under_way = 10, 32
    assert len(calls) + function.count <= resumed.n_evaluations + checks + under_way
