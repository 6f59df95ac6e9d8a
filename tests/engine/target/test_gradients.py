import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from manual_clock import ManualClock
from small_runs import (
    PRIOR,
    Counted,
    assert_same,
    automatic,
    bowl,
    interrupt,
    most_checks,
    unreliable_is_fine,
)

import workbench as wb
from workbench.engine.target import records

pytestmark = unreliable_is_fine
GRADIENT_CHECKS = 3


def slope(x):
    return 0.5 - x


def lma(target, **options):
    return wb.LMA(4, draws=200).run(target, **options)


def helped(gradient=slope, **options):
    return wb.Target(bowl, PRIOR, gradient=gradient, **options)


both_searches = pytest.mark.parametrize("run", [automatic, lma])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@both_searches
@pytest.mark.parametrize("vectorized", [False, True])
def test_gradients_are_counted_apart_from_evaluations(run, vectorized):
    function, gradient = Counted(), Counted(slope)
    target = wb.Target(function, PRIOR, gradient=gradient, vectorized=vectorized)
    result = run(target, seed=0)
    assert result.details["gradient_evaluations"] == gradient.count > 0
    assert target.n_gradient_evaluations == gradient.count
    assert result.n_evaluations == target.n_evaluations == function.count


def test_a_run_without_a_gradient_reports_none():
    assert "gradient_evaluations" not in lma(wb.Target(bowl, PRIOR), seed=0).details


def test_gradients_do_not_use_up_max_evaluations():
    free = lma(helped(), seed=0)
    assert_same(lma(helped(), seed=0, max_evaluations=free.n_evaluations), free)


@both_searches
def test_workers_call_the_gradient_and_give_the_serial_answer(run):
    here = os.getpid()

    def elsewhere(x):
        assert os.getpid() != here
        return slope(x)

    target = helped(elsewhere)
    result, serial = run(target, seed=0, workers=2), run(helped(), seed=0)
    assert_same(result, serial)
    assert result.details == serial.details
    assert target.n_gradient_evaluations == serial.details["gradient_evaluations"]


def test_the_gradients_of_separate_climbs_run_at_the_same_time():
    meeting, met = threading.Barrier(2, timeout=60), threading.Event()

    def waits_for_another(x):
        if not met.is_set():
            meeting.wait()
            met.set()
        return slope(x)

    with ThreadPoolExecutor(2) as threads:
        result = lma(helped(waits_for_another), seed=0, executor=threads)
    assert met.is_set()
    assert_same(result, lma(helped(), seed=0))


def test_a_gradient_may_reuse_its_buffer_or_answer_by_name():
    buffer, expected = np.empty(2), lma(helped(), seed=0)
    assert_same(lma(helped(lambda x: np.subtract(0.5, x, out=buffer)), seed=0), expected)
    named = wb.Target(
        lambda a, b: bowl(np.array([a, b])),
        PRIOR,
        by_name=True,
        gradient=lambda a, b: {"b": slope(b), "a": slope(a)},
    )
    assert_same(lma(named, seed=0), expected)


@both_searches
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_resumed_run_pays_for_no_gradient_twice(run, path, share):
    unbroken = run(helped(), seed=0)
    total = unbroken.details["gradient_evaluations"]
    stored = int(share * (total - 1))
    first = run(helped(Counted(slope, stored + 1, interrupt)), seed=0, checkpoint=path)
    assert "interrupted" in first.warnings[0]
    for left in (total - stored, 0):
        gradient = Counted(slope)
        resumed = run(helped(gradient), checkpoint=path)
        assert_same(resumed, unbroken)
        assert resumed.details == unbroken.details
        assert 0 <= gradient.count - left <= GRADIENT_CHECKS


def test_gradients_stored_by_workers_are_reused_without_them(path):
    with ThreadPoolExecutor(2) as threads:
        first = lma(helped(), seed=0, checkpoint=path, executor=threads)
    gradient = Counted(slope)
    resumed = lma(helped(gradient), checkpoint=path)
    assert_same(resumed, first)
    assert resumed.details == first.details and gradient.count == GRADIENT_CHECKS


def test_a_checkpoint_without_gradients_keeps_its_values_and_gains_them(path):
    first = lma(helped(), seed=0, checkpoint=path)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(line for line in lines if b'"gradients"' not in line))
    for calls in (first.details["gradient_evaluations"], GRADIENT_CHECKS):
        target = helped()
        assert_same(lma(target, checkpoint=path), first)
        assert target.n_gradient_evaluations == calls
        assert target.n_evaluations <= most_checks(first.n_evaluations)


def test_a_gradient_line_is_an_empty_entry_to_other_readers(path):
    result = lma(helped(), seed=0, checkpoint=path)
    title, _, *lines = path.read_bytes().splitlines()
    rows = [row for row in map(records.from_line, lines) if "gradients" in row]
    assert title == b"gma-workbench checkpoint 1"
    assert [row["at"] for row in rows] == list(range(result.details["gradient_evaluations"]))
    for row in rows:
        assert row["points"] == row["values"] == ""
        entry = records.from_record(row, 2)
        np.testing.assert_array_equal(entry.values.log_likelihood, slope(entry.points))


def test_gradients_stored_for_other_points_are_not_misread(path):
    lma(helped(), seed=0, checkpoint=path)
    other = wb.LMA([[2, 2], [-1, 3]], draws=200)
    with pytest.warns(wb.WorkbenchWarning, match="other points"):
        assert_same(other.run(helped(), checkpoint=path), other.run(helped(), seed=0))


def test_the_work_saved_from_an_error_includes_the_gradients(path):
    target = helped(Counted(slope, 6, lambda: 1 / 0))
    with pytest.raises(wb.EvaluationError) as caught:
        lma(target, seed=0)
    paid = caught.value.evaluations
    assert len(paid) == target.n_evaluations
    np.testing.assert_allclose(paid.log_likelihood, bowl(paid.points))
    paid.save(path)
    gradient, unbroken = Counted(slope), lma(helped(), seed=0)
    assert_same(lma(helped(gradient), checkpoint=path), unbroken)
    assert gradient.count == unbroken.details["gradient_evaluations"] - 5 + GRADIENT_CHECKS


def test_another_gradient_is_refused(path):
    lma(helped(), seed=0, checkpoint=path)
    with pytest.raises(wb.CheckpointError, match="another gradient"):
        lma(helped(lambda x: -slope(x)), checkpoint=path)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("gradient", "message"),
    [
        (lambda x: 1 / 0, "The gradient raised ZeroDivisionError.* at a="),
        (lambda x: x[:1], "The gradient must return 2 values per point, not 1"),
    ],
)
def test_a_bad_gradient_is_named_whatever_on_error_says(gradient, message, workers):
    with pytest.raises(wb.EvaluationError, match=message) as caught:
        lma(helped(gradient, on_error="zero"), seed=0, workers=workers)
    assert caught.value.point.shape == (2,) and not caught.value.result.finished


def test_a_gradient_that_cannot_travel_is_named():
    lock = threading.Lock()
    with pytest.raises(wb.EvaluationError, match="or its gradient cannot be sent"):
        lma(helped(lambda x: slope(x) + lock.locked()), seed=0, workers=2)


def test_max_seconds_stops_a_batch_of_gradients(monkeypatch):
    clock = ManualClock(monkeypatch)
    # The sleep outlasts a piece of a batch, after which the clock is read.
    gradient = Counted(lambda x: time.sleep(0.1) or clock.advance(1000) or slope(x))
    result = lma(helped(gradient), seed=0, max_seconds=1000)
    assert "max_seconds" in result.warnings[0]
    assert gradient.count == 1
