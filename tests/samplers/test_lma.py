import numpy as np
import pytest
from exact_targets import BOX, TILTED, TILTED_COVARIANCE, TILTED_MEAN, TWO_MODES
from scipy import stats

import workbench as wb


@pytest.mark.parametrize("supplied", [False, True])
def test_a_gaussian_is_found_exactly_and_once(supplied):
    def gradient(x):
        return (TILTED_MEAN - x) @ np.linalg.inv(TILTED_COVARIANCE)

    target = TILTED.target(3.0, gradient=gradient if supplied else None)
    result = wb.LMA(8).run(target, seed=0)
    np.testing.assert_allclose(result.mixture.means, [TILTED_MEAN], atol=1e-4)
    np.testing.assert_allclose(result.mixture.covariances, [TILTED_COVARIANCE], atol=1e-4)
    assert result.details["laplace_log_evidence"] == pytest.approx(3, abs=1e-4)
    assert (target.n_gradient_evaluations > 0) == supplied
    assert result.reliable


@pytest.mark.parametrize("starts", [16, [[-1, -1], [-3, -2], [1, 1], [3, 3], [2, 0]]])
def test_modes_are_merged_and_weighted_by_evidence(starts):
    target = wb.Target(TWO_MODES.log_density, bounds=BOX, vectorized=True)
    mixture = wb.LMA(starts).run(target, seed=0).mixture
    np.testing.assert_allclose(mixture.weights, [0.7, 0.3], atol=0.01)
    np.testing.assert_allclose(mixture.centres, [[2, 1.5], [-2, -2]], atol=0.12)


def test_inflation_and_floor_widen_the_covariance():
    mixture = wb.LMA(2, inflation=2, floor=0.3).run(TILTED.target(), seed=0).mixture
    expected = 4 * TILTED_COVARIANCE + 0.3 * np.eye(2)
    np.testing.assert_allclose(mixture.covariances, [expected], atol=1e-3)


def test_a_conjugate_model_gets_its_evidence_through_the_jacobian():
    target = wb.Target(
        lambda x: stats.binom.logpmf(3, 20, x[:, 0]), {"p": stats.beta(2, 2)}, vectorized=True
    )
    result = wb.LMA(4).run(target, seed=0).corrected()
    exact = stats.betabinom.logpmf(3, 20, 2, 2)
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error
    assert result["p"].mean() == pytest.approx(5 / 24, abs=0.005)
