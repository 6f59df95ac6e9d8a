"""What the tests of `wb.sample` share: a bowl, a box, and the check against an exact evidence."""

import numpy as np
import pytest
from scipy import stats

import workbench as wb

LOG_ROOT_2PI = np.log(2 * np.pi) / 2


def bowl(x):
    with np.errstate(over="ignore"):
        return -0.5 * (x**2).sum(-1)


def box(dimension, low=0.0, high=1.0):
    return {f"x{i}": stats.uniform(low, high - low) for i in range(dimension)}


def flat_where(inside):
    return np.where(inside, 0.0, -np.inf)


def sampled(fn, prior=None, **options):
    return wb.sample(fn, prior, **{"vectorized": True, "ess": 1000, "seed": 0, **options})


def flagged(fn, prior=None, **options):
    with pytest.warns(wb.WorkbenchWarning, match="not reliable"):
        result = sampled(fn, prior, **options)
    assert not result.reliable
    return result


def assert_right(result, log_evidence, known_to=0.0):
    """`known_to` is the standard error of `log_evidence`, where that is not exact."""
    assert result.reliable, result.warnings
    assert result.log_evidence_error < 0.05
    error = np.hypot(result.log_evidence_error, known_to)
    assert abs(result.log_evidence - log_evidence) < 4 * error


def assert_mean(result, mean):
    errors = np.sqrt(result.weights**2 @ (result.points - mean) ** 2)
    assert (np.abs(result.weights @ result.points - mean) <= 4 * errors + 1e-12).all()
