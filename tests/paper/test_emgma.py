import numpy as np
import pytest
from exact_targets import TILTED, TILTED_COVARIANCE, TILTED_MEAN, TWO_MODES
from random_mixtures import dense_log_densities
from scipy.special import softmax

import workbench as wb

ONE = wb.Mixture([[3, 3]], 4.0)
TWO = wb.Mixture([[-1, 0], [1, 0]], 4.0)


def textbook_step(points, weights, temperature=1.0):
    table = dense_log_densities(points, TWO.means, [4 * np.eye(2)] * 2)
    masses = (softmax(table / temperature, axis=1) * weights[:, None]).T
    covariances = [np.cov(points.T, aweights=mass, ddof=0) for mass in masses]
    return masses.sum(1), masses @ points / masses.sum(1)[:, None], np.array(covariances)


@pytest.mark.parametrize(("temperature", "tempering"), [(1, 1), (3, 0.5)])
def test_a_sweep_of_the_paper_preset_is_the_textbook_step(temperature, tempering):
    sampler = wb.EMGMA(TWO, sweeps=1, preset="paper", temperature=temperature, tempering=tempering)
    _, first, second, *_ = sampler.steps(TWO_MODES.target(), seed=0)
    points = first.result().points
    ratios = softmax(tempering * TWO_MODES.log_density(points) - TWO.logpdf(points))
    weights, means, covariances = textbook_step(points, ratios, temperature)
    np.testing.assert_allclose(second.mixture.weights, weights)
    np.testing.assert_allclose(second.mixture.means, means)
    np.testing.assert_allclose(second.mixture.covariances, covariances + 1e-6 * np.eye(2), 1e-6)


def test_it_finds_both_modes_with_their_weights():
    result = wb.EMGMA(TWO).run(TWO_MODES.target(), seed=0)
    np.testing.assert_allclose(result.mixture.weights, [0.3, 0.7], atol=0.02)
    np.testing.assert_allclose(result.mixture.means, [[-2, -2], [2, 1.5]], atol=0.06)
    assert result.n_evaluations == 16 * 4096 + result.details["audit_evaluations"]
    assert result.reliable


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, TILTED_COVARIANCE),
        ({"covariance": "tied"}, TILTED_COVARIANCE),
        ({"covariance": "diagonal"}, [1.0, 0.8]),
        ({"covariance": "isotropic"}, 0.9),
        ({"ridge": 0.5}, TILTED_COVARIANCE + 0.5 * np.eye(2)),
        ({"tempering": 0.5}, 2 * TILTED_COVARIANCE),
    ],
)
def test_one_component_matches_the_moments(settings, expected):
    sampler = wb.EMGMA(ONE, sweeps=4, draws_per_sweep=20_000, **settings)
    mixture = sampler.run(TILTED.target(), seed=0).mixture
    np.testing.assert_allclose(mixture.means[0], TILTED_MEAN, atol=0.05)
    np.testing.assert_allclose(mixture.covariances[0], expected, rtol=0.12)


def test_the_condition_number_is_capped():
    mixture = wb.EMGMA(ONE, sweeps=3, max_condition=2).run(TILTED.target(), seed=0).mixture
    assert np.linalg.cond(mixture.covariances[0]) == pytest.approx(2)


def test_classical_em_is_the_textbook_step_and_never_lowers_the_likelihood():
    data = TWO_MODES.reference(1000)
    _, means, covariances = textbook_step(data, np.full(1000, 1e-3))
    mixture = wb.EMGMA(TWO, sweeps=1).fit(data, seed=0).mixture
    np.testing.assert_allclose(mixture.means, means)
    np.testing.assert_allclose(mixture.covariances, covariances, 1e-6)
    result = wb.EMGMA(TWO, sweeps=30).fit(data, seed=0)
    assert np.diff(result.history["objective"]).max() < 1e-9
    assert result.history["objective"][-1] < -TWO_MODES.log_density(data).mean()
    assert result.log_evidence is None


def test_a_component_that_gets_no_mass_does_no_harm():
    start = wb.Mixture([[0, 0], [1, 1], [300, 300]], 1.0)
    result = wb.EMGMA(start, sweeps=4).run(TILTED.target(), seed=0)
    assert result.mixture.weights[2] < 1e-12
    assert result.reliable
