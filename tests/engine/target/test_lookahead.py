import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from small_runs import PRIOR, bowl

import workbench as wb
from workbench.engine.target.evaluator import Evaluator

_POINTS = np.random.default_rng(0).normal(size=(140, 2))
ANNOUNCED, SMALL_BATCHES = _POINTS[:100], np.split(_POINTS[100:], 20)


class Inline:
    """Eight workers, each of which finishes a task as it gets it."""

    _max_workers = 8

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class Logged:
    def __init__(self, function=bowl):
        self.function, self.calls = function, Counter()

    def __call__(self, x):
        self.calls.update(row.tobytes() for row in np.atleast_2d(x))
        return self.function(x)

    @property
    def ahead(self):
        return sum(self.calls[point.tobytes()] for point in ANNOUNCED)


def begin(evaluator):
    evaluator.announce(ANNOUNCED)
    return [evaluator.evaluate(batch).log_likelihood for batch in SMALL_BATCHES]


def whole_run(function, on_error="raise", **options):
    target = wb.Target(function, PRIOR, on_error=on_error)
    with Evaluator(target, **options) as evaluator:
        values = [*begin(evaluator), evaluator.evaluate(ANNOUNCED).log_likelihood]
    return np.concatenate(values), evaluator, target


def fails_at_an_announced_point(x):
    if (x == ANNOUNCED[3]).all():
        raise ArithmeticError("no solution")
    return bowl(x)


def test_idle_workers_take_announced_points_and_none_is_evaluated_twice():
    target = wb.Target(function := Logged(lambda x: (bowl(x), x[0])), PRIOR)
    with Evaluator(target, executor=Inline()) as evaluator:
        begin(evaluator)
        assert function.ahead == evaluator.spent_ahead > 50 and evaluator.count == 40
        values = evaluator.evaluate(ANNOUNCED)
    np.testing.assert_array_equal(values.log_likelihood, bowl(ANNOUNCED))
    assert values.extras.tolist() == ANNOUNCED[:, 0].tolist()
    assert function.calls.total() == evaluator.count == target.n_evaluations == len(_POINTS)


def test_batches_do_not_wait_for_calls_ahead_until_they_ask_for_them():
    asked, announced = threading.Event(), {point.tobytes() for point in ANNOUNCED[:-1]}

    def blocking(x):
        if (x == ANNOUNCED[-1]).all():
            asked.set()
        assert x.tobytes() not in announced or asked.wait(60)
        return bowl(x)

    target = wb.Target(function := Logged(blocking), PRIOR)
    with ThreadPoolExecutor(8) as threads, Evaluator(target, executor=threads) as evaluator:
        begin(evaluator)
        assert evaluator.spent_ahead == 6
        values = evaluator.evaluate(ANNOUNCED[::-1])
    np.testing.assert_array_equal(values.log_likelihood, bowl(ANNOUNCED[::-1]))
    assert function.calls.total() == evaluator.count == target.n_evaluations == len(_POINTS)


def test_a_point_that_is_asked_for_twice_is_evaluated_twice():
    with Evaluator(wb.Target(function := Logged(), PRIOR), executor=Inline()) as evaluator:
        begin(evaluator)
        evaluator.evaluate(ANNOUNCED[[0, 0]])
    assert function.calls[ANNOUNCED[0].tobytes()] == 2


def test_an_error_waits_until_its_point_is_asked_for():
    function = Logged(fails_at_an_announced_point)
    with Evaluator(wb.Target(function, PRIOR), executor=Inline()) as evaluator:
        begin(evaluator)
        assert function.calls[ANNOUNCED[3].tobytes()] and evaluator.error is None
        assert len(evaluator.evaluate(ANNOUNCED)) == 3
    np.testing.assert_array_equal(evaluator.error.point, ANNOUNCED[3])
    assert max(function.calls.values()) == 1


def test_a_tolerated_error_is_noted_as_in_a_serial_run():
    (expected, serial, _), (values, parallel, _) = (
        whole_run(fails_at_an_announced_point, "zero", executor=executor)
        for executor in (None, Inline())
    )
    np.testing.assert_array_equal(values, expected)
    assert parallel.notes() == serial.notes() != []


@pytest.mark.parametrize("executor", [None, Inline()])
@pytest.mark.parametrize(("budget", "for_others"), [(999, 959), (1000, 860)])
def test_the_budget_holds_and_stops_any_workers_alike(executor, budget, for_others):
    target = wb.Target(function := Logged(), PRIOR)
    with Evaluator(target, executor=executor, max_evaluations=budget) as evaluator:
        begin(evaluator)
        assert len(evaluator.evaluate(np.zeros((2000, 2)))) == for_others
    assert "max_evaluations" in evaluator.stopped
    assert function.calls.total() == evaluator.count + evaluator.spent_ahead <= budget


def test_announced_points_fit_the_last_of_the_budget():
    with Evaluator(wb.Target(bowl, PRIOR), executor=Inline(), max_evaluations=1000) as evaluator:
        begin(evaluator)
        evaluator.evaluate(np.zeros((860, 2)))
        assert evaluator.can_afford(evaluator.cost(ANNOUNCED))
        assert len(evaluator.evaluate(ANNOUNCED)) == 100 and evaluator.count == 1000


@pytest.mark.parametrize("executor", [None, Inline()])
@pytest.mark.parametrize("rescued", [False, True])
def test_values_ahead_are_not_paid_for_again_on_resuming(executor, rescued, tmp_path):
    path, first, second = tmp_path / "run", Logged(), Logged()
    options = {"executor": Inline(), "checkpoint": None if rescued else path}
    with Evaluator(wb.Target(first, PRIOR), **options) as evaluator:
        begin(evaluator)
        evaluator.finish()
    if rescued:
        evaluator.evaluations.save(path)
    values, resumed, _ = whole_run(second, executor=executor, checkpoint=path)
    np.testing.assert_array_equal(values, whole_run(bowl)[0])
    assert first.ahead > 50 and first.ahead + second.ahead == 100
    assert resumed.count == len(_POINTS)
    again = whole_run(third := Logged(), executor=Inline(), checkpoint=path)[1]
    assert again.count == len(_POINTS) and third.calls.total() <= 4


def test_a_failure_ahead_is_not_held_against_a_mended_function(tmp_path):
    target = wb.Target(fails_at_an_announced_point, PRIOR, on_error="zero")
    with Evaluator(target, executor=Inline(), checkpoint=tmp_path / "run") as evaluator:
        begin(evaluator)
    assert np.isfinite(whole_run(bowl, checkpoint=tmp_path / "run")[0]).all()


class OnlyMap:
    size, map = 8, staticmethod(lambda function, items: list(map(function, items)))


class OfUnknownSize:
    submit = Inline.submit


@pytest.mark.parametrize(
    ("executor", "vectorized"), [(Inline(), True), (OnlyMap(), False), (OfUnknownSize(), False)]
)
def test_nothing_runs_ahead_where_it_could_delay_or_change_a_batch(executor, vectorized):
    target = wb.Target(function := Logged(), PRIOR, vectorized=vectorized)
    with Evaluator(target, executor=executor) as evaluator:
        begin(evaluator)
    assert not function.ahead
