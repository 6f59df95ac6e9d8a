import numpy as np
import pytest

from workbench.engine.calling.calls import Values
from workbench.engine.target.tally import Tally, stands_for_zero
from workbench.engine.variables import Variable

STAND_INS = [
    *(-1e9, -9.99e99, -1e100, -1e300, np.finfo(float).min),
    *(np.float32(-1e30), np.finfo(np.float32).min),
]
COMPUTED = [-np.pi * 1e9, -np.exp(230), -np.exp(700), np.float32(-np.pi * 1e30), -1.001e100]
ORDINARY = [-1e8, -1000.0, 0.0, 1e100]


def checked(value):
    values = Values(np.array([value], float))
    return Tally([Variable("a")]).check(np.zeros((1, 1)), values).log_likelihood[0]


@pytest.mark.parametrize("value", STAND_INS)
def test_a_typed_constant_counts_as_zero_density(value):
    assert checked(value) == -np.inf


@pytest.mark.parametrize("value", COMPUTED + ORDINARY)
def test_any_other_value_is_kept(value):
    assert checked(value) == value


def test_stand_ins_are_told_from_computed_values_in_one_batch():
    computed = -np.exp(np.random.default_rng(0).uniform(21, 700, 1000))
    found = stands_for_zero(np.array([*STAND_INS, *computed, -np.inf, np.nan]))
    assert np.flatnonzero(found).tolist() == list(range(len(STAND_INS)))


@pytest.mark.parametrize("floor", [-999_999.0, -(2.0**63), -1.797e308, -3 * np.pi * 1e30])
def test_any_constant_that_is_lowest_by_far_at_unrelated_points_counts_as_zero(floor):
    points, tally = (
        np.random.default_rng(0).normal(size=(20, 2)),
        Tally([Variable("a"), Variable("b")]),
    )
    numbers = np.where(points[:, 0] > 0, floor, -(points[:, 1] ** 2))
    seen = tally.check(points, Values(numbers)).log_likelihood
    np.testing.assert_array_equal(seen, np.where(numbers == floor, -np.inf, numbers))
    assert tally.check(points[:1], Values(np.array([floor]))).log_likelihood[0] == -np.inf


def test_a_very_low_value_that_ignores_a_parameter_is_no_floor():
    points = np.array([[1.0, 0], [1, 1], [1, 2], [0, 3]])
    numbers = -np.pi * 1e12 * points[:, 0]
    seen = Tally([Variable("a"), Variable("b")]).check(points, Values(numbers)).log_likelihood
    np.testing.assert_array_equal(seen, numbers)
