"""A narrow mode under a broad one, which only the residuals of the draws can show."""

import numpy as np
import pytest
from right_answers import assert_right, bowl, box
from scipy import stats

import workbench as wb
from workbench.engine.samplers.automatic.explore.polynomial import OUTLYING, TrimmedPolynomial
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.problems.challenges import modes


class WithoutResiduals(wb.Automatic):
    _tuning = Tuning(off=frozenset({"residuals"}))


def quartic(x):
    return 3 - x[:, 0] ** 2 - 5 * (x[:, 1] - x[:, 0] ** 2) ** 2 + x[:, 0] * x[:, 2]


def test_a_polynomial_is_recovered_and_one_raised_value_stands_out():
    points, fresh = np.random.default_rng(0).normal([1, 2, 300], [1, 3, 0.01], (2, 1200, 3))
    values = quartic(points)
    values[7] += 1e-6
    fit = TrimmedPolynomial(points, values, 1e-11)
    assert np.flatnonzero(fit.residuals > OUTLYING * fit.errors).tolist() == [7]
    assert fit.residuals[7] == pytest.approx(1e-6, rel=1e-3)
    np.testing.assert_allclose(fit(fresh), quartic(fresh), rtol=0, atol=1e-6)
    assert fit.interpolates(points).all() and not fit.interpolates(np.array([[1, 2, 301.0]]))[0]


@pytest.mark.parametrize("seed", range(8))
def test_a_spike_on_a_slab_is_found_by_default(seed):
    challenge = modes.spike_on_slab(3, 0.03)
    assert_right(wb.sample(challenge.target(), seed=seed), challenge.log_evidence)


def test_a_spike_on_a_curved_ridge_is_found_more_often_by_its_residuals():
    def function(x):
        ridge = stats.norm.logpdf(x - [0, 0.4, 0] * (x[:, :1] ** 2 - 1)).sum(1)
        return np.logaddexp(ridge, stats.norm.logpdf(x, 0.6, 0.02).sum(1))

    def found(sampler, seed):
        result = sampler.run(wb.Target(function, box(3, -10, 10), vectorized=True), seed=seed)
        return abs(result.log_evidence - np.log(2 / 20**3)) < 0.1

    seeds = range(6)
    assert sum(found(wb.Automatic(), seed) for seed in seeds) >= 5
    assert not all(found(WithoutResiduals(), seed) for seed in seeds)


@pytest.mark.parametrize("function", [bowl, lambda x: stats.gumbel_r.logpdf(x).sum(1)])
def test_a_smooth_target_pays_nothing(function):
    target = wb.Target(function, box(3, -10, 10), vectorized=True)
    usual, without = (kind().run(target, seed=0) for kind in (wb.Automatic, WithoutResiduals))
    assert usual.n_evaluations == without.n_evaluations
    assert usual.log_evidence == without.log_evidence
