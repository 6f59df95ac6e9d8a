import numpy as np
import pytest
from scipy.optimize import approx_fprime

from workbench.engine.samplers.automatic.surrogate.check import Error, Trial
from workbench.engine.samplers.automatic.surrogate.process import Kernel, ProcessMean, _terms
from workbench.engine.samplers.automatic.surrogate.walls import Wall


def features(n, seed):
    return np.tile(np.random.default_rng(seed).normal(size=(n, 4)), 2)


def with_a_scale(points):
    return -points[:, 0] - np.exp(-0.4 * points[:, 0]) * (points[:, 1:4] ** 2).sum(1) / 2


def test_the_marginal_likelihood_has_the_gradient_that_it_reports():
    points, sds = features(40, 0), np.full(40, 0.1)
    logs = Kernel.first(4).logs + np.random.default_rng(1).uniform(0, 2, 11)

    def cost(logs):
        return Kernel(logs).cost(points, with_a_scale(points), sds, _terms(points, points))

    numerical = approx_fprime(logs, lambda logs: cost(logs)[0], 1e-6)
    np.testing.assert_allclose(cost(logs)[1], numerical, rtol=1e-3, atol=1e-3)


def test_tuning_finds_the_parameter_that_scales_the_others():
    points, fresh, sds = features(80, 0), features(500, 1), np.zeros(80)
    kernel = Kernel.first(4).tuned(points, with_a_scale(points), sds, 60)
    errors = ProcessMean.of(kernel, points, with_a_scale(points), sds).mean(fresh) - with_a_scale(
        fresh
    )
    assert kernel.logs[-4:].argmax() == 0 and np.median(np.abs(errors)) < 0.01


def test_a_flat_wall_is_placed_between_its_two_sides():
    points, fresh = features(200, 0)[:, :4], features(5000, 1)[:, :4]
    wall = Wall.between(points, points.sum(1) < 1)
    assert np.mean((wall.log_odds(fresh) > 0) != (fresh.sum(1) < 1)) < 0.02


def test_the_error_of_known_residuals():
    residuals = 0.3 + 0.1 * np.random.default_rng(0).normal(size=20_000)
    error = Error.of([Trial(np.ones(20_000), np.exp(residuals), -5.0)])
    assert error.log_evidence == pytest.approx(-5 + 0.305, abs=0.003)
    assert error.total_variation == pytest.approx(0.1 / np.sqrt(2 * np.pi), rel=0.03)
    assert error.ess == pytest.approx(20_000 / 0.01, rel=0.05)
