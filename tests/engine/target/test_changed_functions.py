import numpy as np
import pytest
from right_answers import assert_right, bowl, sampled
from scipy import stats
from small_runs import Counted, most_checks

import workbench as wb
from workbench.engine.target.records import from_line, to_line

PRIOR = {"a": stats.norm(0, 3), "b": stats.norm(0, 3)}
LOG_EVIDENCE = np.log(0.1)  # of the bowl

pytestmark = pytest.mark.filterwarnings("ignore:The function r")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize(("before", "after"), [(-3, -0.5), (-9, 0), (0, -0.2)])
def test_a_change_in_one_mode_alone_is_refused(path, before, after):
    def two_modes(height):
        return lambda x: np.maximum(bowl((x - 2) / 0.2), height + bowl((x + 2) / 0.2))

    sampled(two_modes(before), PRIOR, checkpoint=path)
    with pytest.raises(wb.CheckpointError, match="another function"):
        sampled(two_modes(after), PRIOR, checkpoint=path)


def test_a_constant_within_single_precision_rounding_is_refused(path):
    sampled(lambda x: np.float32(bowl(x) - 5e4), PRIOR, checkpoint=path)
    with pytest.raises(wb.CheckpointError, match=r"\+0\.4"):
        sampled(lambda x: np.float32(bowl(x) - 5e4 + 0.403), PRIOR, checkpoint=path)


def test_a_mixture_prior_in_a_file_from_before_its_correction_is_accepted(path):
    fitted = sampled(bowl, PRIOR).mixture
    first = sampled(bowl, fitted.with_weights(fitted.weights), checkpoint=path)
    title, header, *rest = path.read_bytes().splitlines(keepends=True)
    older = {key: value for key, value in from_line(header).items() if key != "corrected_mixtures"}
    path.write_bytes(b"".join([title, to_line(older), *rest]))
    assert_right(sampled(bowl, fitted, checkpoint=path), np.log(1 / 1.9))
    assert first.reliable


def raising(x):
    if x[0] > 0.3:
        raise ArithmeticError
    return bowl(x)


@pytest.mark.filterwarnings("ignore:The result is not reliable")
@pytest.mark.parametrize("broken", [raising, lambda x: np.nan if x[0] > 0.3 else bowl(x)])
def test_a_mended_function_resumes_to_its_own_answer_and_is_mended_once(path, broken):
    sampled(broken, PRIOR, checkpoint=path, on_error="zero", vectorized=False)
    mended = sampled(bowl, PRIOR, checkpoint=path, vectorized=False)
    assert_right(mended, LOG_EVIDENCE)
    assert not mended.warnings
    function = Counted(bowl)
    assert_right(sampled(function, PRIOR, checkpoint=path), LOG_EVIDENCE)
    assert function.count < 0.05 * mended.n_evaluations


def test_stored_failures_stand_while_the_function_still_fails(path):
    first = sampled(raising, PRIOR, checkpoint=path, on_error="zero", vectorized=False)
    for on_error in ("zero", "raise"):
        function = Counted(raising)
        again = sampled(function, PRIOR, checkpoint=path, on_error=on_error, vectorized=False)
        assert again.log_evidence == first.log_evidence
        assert function.count <= 1.5 * most_checks(first.n_evaluations)


def with_extras(**makers):
    return lambda x: (bowl(x), {name: make(x) for name, make in makers.items()})


@pytest.mark.parametrize("changed", [{"y": lambda x: 1000 * x}, {"y": np.copy, "more": np.copy}])
def test_other_extras_are_refused_by_name(path, changed):
    sampled(with_extras(y=np.copy), PRIOR, checkpoint=path)
    with pytest.raises(wb.CheckpointError, match=f"other extras: {list(changed)[-1]}"):
        sampled(with_extras(**changed), PRIOR, checkpoint=path)


def test_random_extras_resume_and_abandoned_ones_are_dropped(path):
    simulated = np.random.default_rng(0).normal
    sampled(with_extras(y=np.copy, simulated=simulated), PRIOR, checkpoint=path)
    longer = sampled(with_extras(simulated=simulated), PRIOR, checkpoint=path, ess=2000)
    assert list(longer.extras) == ["simulated"] and np.isfinite(longer["simulated"]).all()


@pytest.mark.parametrize("where", [lambda x: x[:, 0] < np.inf, lambda x: x[:, 0] > 2])
def test_an_extension_never_mixes_old_and_new_extras(where):
    def new(x):
        return np.where(where(x), 1000.0, 1.0)

    old = sampled(with_extras(y=lambda x: np.ones(len(x))), PRIOR)
    longer = sampled(with_extras(y=new), PRIOR, start=old, ess=2000)
    np.testing.assert_array_equal(longer["y"], new(longer.draws))


def test_an_extension_with_the_same_extras_keeps_the_old_draws():
    function = with_extras(y=lambda x: np.outer(x[:, 0], np.arange(200.0)))
    old = sampled(function, PRIOR)
    longer = sampled(function, PRIOR, start=old, ess=2000)
    np.testing.assert_array_equal(longer.points[: len(old.points)], old.points)
    np.testing.assert_array_equal(longer["y"][:, 1], longer["a"])
