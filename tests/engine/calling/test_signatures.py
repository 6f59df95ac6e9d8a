"""A function that is called in the wrong way is told so, and not taken for zero density."""

import functools

import pytest
from small_runs import PRIOR

import workbench as wb


def value_of(function, **options):
    return wb.Target(function, PRIOR, **options).log_density([0.5, 1.0])


@pytest.mark.parametrize("on_error", ["raise", "zero"])
@pytest.mark.parametrize(
    ("function", "options", "advice"),
    [
        (lambda a, b: -a * b, {}, "set by_name=True"),
        (lambda a, b: -a * b, {"vectorized": True}, "set by_name=True"),
        (lambda x, data: -x[0], {}, "functools.partial"),
        (lambda a, B: -a * B, {"by_name": True}, "keyword arguments a, b"),
    ],
)
def test_a_call_that_can_never_work_is_refused(function, options, advice, on_error):
    with pytest.raises(wb.EvaluationError, match=advice) as caught:
        value_of(function, on_error=on_error, **options)
    assert "on_error" not in str(caught.value)


@pytest.mark.parametrize(
    ("function", "by_name", "advice"),
    [(lambda p: p["a"], False, "set by_name=True"), (lambda x: x[0], True, "leave out by_name")],
)
def test_the_wrong_kind_of_argument_is_explained(function, by_name, advice):
    with pytest.raises(wb.EvaluationError, match=advice):
        value_of(function, by_name=by_name)


def test_an_ordinary_failure_gets_no_advice_on_calling():
    with pytest.raises(wb.EvaluationError, match="on_error") as caught:
        value_of(lambda x: 1 / 0)
    assert "by_name" not in str(caught.value)


def test_a_decorator_may_change_the_signature():
    def inner(a, b):
        return None + a

    wrapper = functools.wraps(inner)(lambda x: inner(*x))
    with pytest.warns(wb.WorkbenchWarning, match="zero density"):
        assert value_of(wrapper, on_error="zero") == float("-inf")
