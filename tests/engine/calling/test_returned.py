"""What a function may return: the arrays and quantities of other libraries."""

import astropy.units as u
import numpy as np
import pytest
from astropy.utils.masked import Masked
from right_answers import assert_right
from scipy import stats

import workbench as wb

PRIOR = {"a": stats.norm(0, 1)}


def value_of(returned, **options):
    return wb.Target(lambda x: returned, x0=[0.0], **options).log_density([0.0])


class Tensor:
    """As a PyTorch tensor behaves, for where that large package is not installed."""

    def __init__(self, values, requires_grad=True):
        self.values, self.requires_grad, self.dtype = np.asarray(values), requires_grad, "float64"

    def detach(self):
        return Tensor(self.values, requires_grad=False)

    def cpu(self):
        return self

    def numpy(self):
        if self.requires_grad:
            raise RuntimeError("This tensor requires a gradient.")
        return self.values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


@pytest.fixture(params=["imitation", "torch"])
def tensor(request):
    if request.param == "imitation":
        return Tensor
    torch = pytest.importorskip("torch")
    return lambda values: 1 * torch.tensor(values, requires_grad=True)


@pytest.mark.parametrize("vectorized", [False, True])
def test_values_extras_and_gradients_may_be_tensors_that_require_a_gradient(tensor, vectorized):
    def function(x):
        return tensor(-0.5 * (x**2).sum(-1)), {"twice": tensor(2 * x)}

    options = {"vectorized": vectorized, "gradient": lambda x: tensor(-x), "ess": 500, "seed": 0}
    result = wb.sample(function, PRIOR, **options)
    assert_right(result, -np.log(2) / 2)
    assert np.array_equal(result["twice"], 2 * result.draws)


def test_a_vectorized_function_may_return_a_list_of_tensors(tensor):
    assert value_of([tensor(-1.5)], vectorized=True) == -1.5


def test_a_dimensionless_quantity_keeps_the_factor_in_its_unit():
    assert value_of(-2.0 * u.dimensionless_unscaled) == -2
    assert value_of(-2.0 * u.km / u.m) == -2000
    assert value_of([-50.0] * u.percent, vectorized=True) == -0.5


def test_a_masked_quantity_is_no_value():
    assert value_of(Masked(-2.0 * u.km / u.m, mask=False)) == -2000
    with pytest.warns(wb.WorkbenchWarning, match="NaN"):
        assert value_of(Masked(-2.0 * u.one, mask=True)) == -np.inf


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        (-2.0 * u.Jy**2, "it has the unit Jy2"),
        (1 + 0j, "it is complex"),
        (None, "lack a return statement"),
        ("-1.5", "not a number"),
        (np.timedelta64(1, "s"), "not a number"),
        ({"value": 1.0}, "not 'dict'"),
    ],
)
def test_an_unusable_value_is_explained(returned, reason):
    with pytest.raises(wb.EvaluationError, match=f"must return a real number.*{reason}"):
        value_of(returned)
