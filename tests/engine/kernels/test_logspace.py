import numpy as np
import pytest
from scipy import special, stats

from workbench.engine.kernels import logspace


@pytest.mark.parametrize("axis", [0, 1])
def test_log_sum_matches_scipy(axis):
    values = 1000 * np.random.default_rng(0).normal(size=(5, 4))
    values[0] = values[:, 1] = -np.inf
    np.testing.assert_allclose(logspace.log_sum(values, axis), special.logsumexp(values, axis))


def test_normalise_and_entropy_survive_huge_logs_and_zeros():
    weights = logspace.normalise(np.array([1e4, 1e4 + np.log(3), -np.inf]))
    np.testing.assert_allclose(weights, [0.25, 0.75, 0])
    assert logspace.entropy(weights) == pytest.approx(stats.entropy(weights))


def test_log_standard_normal_matches_scipy():
    points = np.random.default_rng(0).normal(size=(9, 3))
    expected = stats.norm.logpdf(points).sum(1)
    np.testing.assert_allclose(logspace.log_standard_normal(points), expected)
