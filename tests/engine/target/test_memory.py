import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
from small_runs import PRIOR, Counted, assert_same, automatic, both_samplers, bowl

import workbench as wb
from workbench.engine.calling.spool import Spooled, kept
from workbench.engine.results.extras import stack_extras
from workbench.engine.samplers.surface import Surface

CURVE = np.linspace(0, 1, 10_000)


def with_curve(x):
    return bowl(x), {"curve": x[..., :1] * CURVE}


@pytest.mark.parametrize(("vectorized", "checkpoint"), [(False, False), (True, True)])
def test_large_extras_are_in_memory_little_more_than_once(tmp_path, vectorized, checkpoint):
    automatic(wb.Target(bowl, PRIOR), seed=0)
    options = {"vectorized": vectorized, "checkpoint": tmp_path / "run" if checkpoint else None}
    for _ in range(1 + checkpoint):
        tracemalloc.start()
        result = wb.sample(with_curve, PRIOR, ess=700, seed=0, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.5 * result.extras["curve"].nbytes
        np.testing.assert_array_equal(result.extras["curve"], result.points[:, :1] * CURVE)


def test_a_spooled_array_reads_back_and_pickles_as_a_plain_one():
    array = np.arange(600, dtype=np.float32).reshape(20, 30).T
    spooled = kept(array)
    assert isinstance(spooled, Spooled)
    for copy in (np.asarray(spooled), pickle.loads(pickle.dumps(spooled))):
        np.testing.assert_array_equal(copy, array, strict=True)


def test_without_a_temporary_folder_extras_stay_in_memory(monkeypatch):
    monkeypatch.setattr("workbench.engine.calling.spool._open", {})
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    assert isinstance(kept(CURVE), np.ndarray)


def test_stacking_handles_gaps_promotion_and_ragged_rows_beyond_its_first_rows():
    def stacked(*last):
        items = [*[np.zeros(300, int)] * 100, *last]
        return stack_extras(np.fromiter(map(kept, items), object))

    assert stacked().dtype == int and stacked(np.full(300, 0.5))[-1, 0] == 0.5
    assert np.isnan(stacked(None)[-1]).all()
    assert [row.shape for row in stacked(np.zeros(400))[-2:]] == [(300,), (400,)]


def run_out():
    raise MemoryError


@both_samplers
@pytest.mark.parametrize("where", ["function", "sampler"])
def test_running_out_of_memory_hands_back_the_evaluations(run, where, tmp_path, monkeypatch):
    function = Counted(at=500 if where == "function" else np.inf, act=run_out)
    locate = Surface.locate
    with monkeypatch.context() as patch, pytest.raises(wb.EvaluationError) as caught:
        patch.setattr(
            Surface, "locate", lambda *a: run_out() if function.count > 500 else locate(*a)
        )
        run(wb.Target(function, PRIOR, on_error="zero"), seed=0)
    assert isinstance(caught.value, MemoryError) and len(caught.value.evaluations) >= 499
    caught.value.evaluations.save(tmp_path / "run")
    target = wb.Target(bowl, PRIOR)
    resumed = run(target, checkpoint=tmp_path / "run")
    assert target.n_evaluations < resumed.n_evaluations - 480
    assert_same(resumed, run(target, seed=0))


def test_any_other_error_of_the_sampler_carries_the_evaluations(monkeypatch):
    function, locate = Counted(), Surface.locate
    monkeypatch.setattr(Surface, "locate", lambda *a: 1 / 0 if function.count > 500 else locate(*a))
    with pytest.raises(ZeroDivisionError) as caught:
        automatic(wb.Target(function, PRIOR), seed=0)
    assert len(caught.value.evaluations) == function.count
