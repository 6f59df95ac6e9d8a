"""Bad values and awkward shapes, through whole runs."""

import math

import numpy as np
import pytest
from scipy import stats
from small_runs import (
    PRIOR,
    Counted,
    assert_same,
    both_samplers,
    bowl,
    most_checks,
    unreliable_is_fine,
)

import workbench as wb
from workbench.errors import CheckpointError

pytestmark = unreliable_is_fine
either_way = pytest.mark.parametrize("vectorized", [False, True])


def fragile(x):
    if (x[..., 0] > 2).any():
        raise ArithmeticError("no solution")
    return bowl(x)


@both_samplers
def test_nan_is_zero_density_with_a_count_and_a_point(run):
    target = wb.Target(lambda x: np.nan if x[0] < 0 else bowl(x), PRIOR)
    with pytest.warns(wb.WorkbenchWarning, match=r"NaN at [\d,]+ of [\d,]+ points, such as a=-"):
        result = run(target, seed=0)
    cut = run(wb.Target(lambda x: -np.inf if x[0] < 0 else bowl(x), PRIOR), seed=0)
    np.testing.assert_array_equal(result.draws, cut.draws)


@both_samplers
@either_way
def test_plus_infinity_names_its_point(run, vectorized):
    target = wb.Target(lambda x: np.where(x.min(-1) > 1, np.inf, 0), PRIOR, vectorized=vectorized)
    with pytest.raises(wb.EvaluationError, match=r"\+inf at a=.*, b=") as caught:
        run(target, seed=0)
    assert caught.value.point.min() > 1


@both_samplers
@either_way
def test_an_exception_names_its_point_and_keeps_the_work(run, vectorized):
    function = Counted(fragile)
    with pytest.raises(wb.EvaluationError, match=r"no solution.* at a=") as caught:
        run(wb.Target(function, PRIOR, vectorized=vectorized), seed=0)
    error = caught.value
    assert error.point[0] > 2 and isinstance(error.__cause__, ArithmeticError)
    assert not error.result.finished and error.result.n_evaluations == function.count
    np.testing.assert_array_equal(error.evaluations.log_likelihood, bowl(error.evaluations.points))


@both_samplers
def test_a_run_resumes_from_the_evaluations_of_an_error(run, tmp_path):
    with pytest.raises(wb.EvaluationError) as caught:
        run(wb.Target(Counted(at=500, act=lambda: 1 / 0), PRIOR))
    assert len(caught.value.evaluations) == 499
    caught.value.evaluations.save(tmp_path / "run")
    with pytest.raises(CheckpointError, match="already"):
        caught.value.evaluations.save(tmp_path / "run")
    mended = Counted()
    resumed = run(wb.Target(mended, PRIOR), checkpoint=tmp_path / "run")
    assert_same(resumed, run(wb.Target(bowl, PRIOR), seed=caught.value.result.settings["seed"]))
    assert mended.count <= resumed.n_evaluations - 499 + most_checks(499)


@both_samplers
@either_way
@pytest.mark.parametrize("budget", [None, 200, 300, 700])
def test_tolerated_exceptions_are_counted_within_the_budget(run, vectorized, budget, recwarn):
    function = Counted(fragile)
    target = wb.Target(function, PRIOR, vectorized=vectorized, on_error="zero")
    result = run(target, seed=0, max_evaluations=budget)
    assert function.count == result.n_evaluations == target.n_evaluations <= (budget or np.inf)
    if budget is None:
        assert result["a"].max() <= 2
        assert any("no solution" in str(warning.message) for warning in recwarn)


@both_samplers
def test_a_function_that_always_raises_shows_its_error(run):
    with pytest.raises(wb.ZeroDensityError, match="KeyError"):
        run(wb.Target(lambda x: {}["typo"], PRIOR, on_error="zero"), seed=0, max_evaluations=5000)


def unpacking(x):
    a, b = x
    return -(a**2) - b**2


@both_samplers
@pytest.mark.parametrize("on_error", ["raise", "zero"])
@pytest.mark.parametrize(
    ("function", "vectorized", "advice"),
    [
        (unpacking, True, "[Ll]eave out vectorized=True"),
        (lambda x: -math.hypot(x[0], x[1]), True, "[Ll]eave out vectorized=True"),
        (lambda x: -np.sum(x**2), True, r"shape \(\d+,\).*leave out vectorized=True"),
        (lambda x: -(x**2), True, r"shape \(\d+,\).*shape \(\d+, 2\)"),
        (lambda x: -(x[:, 0] ** 2), False, "set vectorized=True"),
        (lambda x: -(x**2).sum(axis=1), False, "set vectorized=True"),
    ],
)
def test_a_wrong_calling_convention_is_named_at_once(run, on_error, function, vectorized, advice):
    calls = []
    recorded = lambda x: calls.append(x) or function(x)  # noqa: E731
    with pytest.raises(wb.EvaluationError, match=advice):
        run(wb.Target(recorded, PRIOR, vectorized=vectorized, on_error=on_error), seed=0)
    assert len(calls) <= 3


@both_samplers
def test_max_batch_is_kept_and_changes_nothing(run):
    def limited(x):
        assert len(x) <= 64
        return bowl(x)

    with pytest.raises(wb.EvaluationError, match="Set max_batch="):
        run(wb.Target(limited, PRIOR, vectorized=True), seed=0)
    result = run(wb.Target(limited, PRIOR, vectorized=True, max_batch=64), seed=0)
    assert_same(result, run(wb.Target(bowl, PRIOR), seed=0))


def as_jax(value):
    return pytest.importorskip("jax.numpy").asarray(value)


@both_samplers
@pytest.mark.parametrize("form", [np.atleast_1d, np.asarray, np.float32, as_jax])
def test_any_form_of_one_number_is_accepted(run, form):
    result = run(wb.Target(lambda x: form(bowl(x)), PRIOR), seed=0)
    exact = np.log(2 * np.pi / 10 * stats.norm(0, np.sqrt(5)).pdf(0.5))
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error + 1e-3


@both_samplers
@either_way
def test_the_function_may_overwrite_its_argument(run, vectorized):
    def overwriting(x):
        value, x[:] = bowl(x), np.nan
        return value

    result = run(wb.Target(overwriting, PRIOR, vectorized=vectorized), seed=0)
    assert_same(result, run(wb.Target(bowl, PRIOR), seed=0))


@both_samplers
def test_extras_come_back_beside_the_draws(run):
    target = wb.Target(lambda x: (bowl(x), {"sum": x.sum()}) if x[0] > 0 else -np.inf, PRIOR)
    result = run(target, seed=0)
    np.testing.assert_array_equal(result["sum"], result.draws.sum(1))


@both_samplers
def test_the_edge_of_the_support_is_never_touched(run):
    prior = {"a": stats.uniform(0, 1), "b": stats.expon()}
    result = run(wb.Target(lambda x: -0.5 * math.log(x[0]) - 0.3 * math.log(x[1]), prior), seed=0)
    assert result.points.min() > 0


@both_samplers
@pytest.mark.parametrize("logarithm", [lambda x: 300 * bowl(x), lambda x: bowl(x) - 60])
def test_a_density_in_place_of_its_logarithm_is_noticed(run, logarithm):
    with pytest.warns(wb.WorkbenchWarning, match="not a log density"):
        result = run(wb.Target(lambda x: np.exp(logarithm(x)), PRIOR), seed=0, max_evaluations=3000)
    assert not result.reliable


def test_a_noisy_function_is_noticed():
    rng = np.random.default_rng(0)
    with pytest.warns(wb.WorkbenchWarning):
        result = wb.sample(lambda x: bowl(x) + rng.normal(), PRIOR, ess=300, seed=0)
    assert any("not deterministic" in warning for warning in result.warnings)


def test_one_parameter_with_two_modes():
    result = wb.sample(lambda x: -8 * (abs(x[0]) - 3) ** 2, bounds=[(-6, 6)], ess=1000, seed=0)
    assert result.reliable and len(result.modes()) == 2
    assert (result.to_dataframe()["x0"] > 0).mean() == pytest.approx(0.5, abs=0.06)
