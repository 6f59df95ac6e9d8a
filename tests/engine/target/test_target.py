import numpy as np
import pytest
from scipy import stats

import workbench as wb


def bowl(x):
    return -0.5 * (x**2).sum(-1)


@pytest.mark.parametrize("vectorized", [False, True])
def test_every_point_given_to_the_function_is_counted(vectorized):
    seen = []

    def recording(x):
        seen.extend(np.atleast_2d(x))
        return bowl(x)

    target = wb.Target(recording, x0=[1, 1], vectorized=vectorized)
    first, second = (wb.LMA(2, draws=50).run(target, seed=seed) for seed in (0, 1))
    assert target.n_evaluations == len(seen) == first.n_evaluations + second.n_evaluations


def test_names_come_from_the_prior_the_bounds_or_the_position():
    assert wb.Target(bowl, {"b": stats.norm(), "a": 1.0}).names == ("b", "a")
    assert wb.Target(bowl, bounds={"rate": (0, 1)}).names == ("rate",)
    assert wb.Target(bowl, x0=[0, 0]).names == ("x0", "x1")


def test_the_density_is_the_function_times_the_prior():
    target = wb.Target(lambda a, b: a * b, {"a": stats.expon(), "b": 3.0}, by_name=True)
    assert target.log_density([2, 3]) == pytest.approx(6 - 2)


def test_the_function_is_not_called_on_or_outside_the_bounds():
    target = wb.Target(bowl, bounds=[(0, 2)])
    assert target.log_density([[-1], [0], [1], [2]]).tolist() == [-np.inf, -np.inf, -0.5, -np.inf]
    assert target.n_evaluations == 1


def test_nan_is_zero_density_with_a_warning():
    target = wb.Target(lambda x: bowl(x) if x[0] > 0 else np.nan, x0=[1])
    with pytest.warns(wb.WorkbenchWarning, match="NaN"):
        result = wb.WGMA(wb.Mixture.grid([(-4, 4)], 20)).run(target, seed=0)
    assert result.draws.min() > 0
    assert any("NaN" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("fn", "message"),
    [(lambda x: np.inf, r"\+inf"), (lambda x: x, "one number"), (lambda x: 1 / 0, "x0=1, x1=2")],
)
def test_a_faulty_function_is_reported(fn, message):
    with pytest.raises(wb.EvaluationError, match=message):
        wb.Target(fn, x0=[0, 0]).log_density([1, 2])
