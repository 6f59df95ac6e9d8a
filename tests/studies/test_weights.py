import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.studies.weights import WeightObjective, first_gradient, weight_path

APART = wb.Mixture([-10.0, 0.0, 10.0], 0.5)
MASSES = np.array([0.1, 0.3, 0.6])
TRUTH = APART.with_weights(MASSES)
TARGET = wb.Target(lambda x: TRUTH.logpdf(x) + 5, bounds=[(-np.inf, np.inf)], vectorized=True)
OBJECTIVE = WeightObjective(TARGET.log_density, APART, log_evidence=5)


def test_components_apart_behave_as_a_discrete_distribution():
    weights = np.array([0.5, 0.3, 0.2])
    assert OBJECTIVE.divergence(weights) == pytest.approx(stats.entropy(weights, MASSES))
    assert OBJECTIVE.gradient(weights) == pytest.approx(1 + np.log(weights / MASSES))
    assert OBJECTIVE.total_variation(weights) == pytest.approx(0.4)


@pytest.mark.parametrize("penalty", [0, 1, 4])
def test_an_entropy_penalty_raises_the_masses_to_a_power(penalty):
    expected = MASSES ** (1 / (1 + penalty))
    found = OBJECTIVE.optimum(entropy_penalty=penalty)
    assert found == pytest.approx(expected / expected.sum(), abs=1e-6)


@pytest.mark.parametrize("penalty", [0, 0.1])
@pytest.mark.parametrize("count", [2, 15, 60])
@pytest.mark.parametrize("variance", [0.01, 0.6, 9.0])
def test_no_shift_of_weight_improves_on_the_optimum(variance, count, penalty):
    bump = wb.Mixture([0.3], variance)
    objective = WeightObjective(bump.logpdf, wb.Mixture.grid([(-4, 4)], count), log_evidence=0)
    best = objective.optimum(entropy_penalty=penalty)
    slope = objective.gradient(best) + penalty * np.log(best)
    assert best.sum() == pytest.approx(1)
    assert best @ slope - slope.min() < 1e-9


def test_the_optimum_finds_weights_that_are_tiny_or_zero():
    weights = np.array([0.7, 0, 0.3 - 1e-5, 0, 1e-5])
    truth = wb.Mixture(np.linspace(-6, 6, 5), 0.5, weights=weights)
    found = WeightObjective(truth.logpdf, truth, log_evidence=0).optimum()
    assert found == pytest.approx(weights, abs=1e-6)


def test_two_gaussians_in_a_plane_have_their_known_distances():
    shifted, origin = wb.Mixture([[0.6, 0.8]], 1.0), wb.Mixture([[0.0, 0.0]], 1.0)
    objective = WeightObjective(shifted.logpdf, origin, log_evidence=0)
    assert objective.divergence([1]) == pytest.approx(0.5)
    assert objective.total_variation([1]) == pytest.approx(2 * stats.norm.cdf(0.5) - 1, abs=1e-4)


@pytest.mark.parametrize(
    ("log_density", "mixture", "message"),
    [
        (TRUTH.logpdf, wb.Mixture(np.zeros((1, 3)), 1.0), "one or two dimensions"),
        (TRUTH.logpdf, wb.Mixture([-100.0, 100.0], 1e-4), "too few"),
        (TRUTH.logpdf, APART.preconditioned([2.0]), "coordinates"),
        (lambda x: np.where(x[:, 0] > 0, 0, -np.inf), APART, "finite"),
    ],
)
def test_what_quadrature_cannot_do_is_refused(log_density, mixture, message):
    with pytest.raises(ValueError, match=message):
        WeightObjective(log_density, mixture, log_evidence=0)


def test_a_path_runs_from_the_start_to_the_result():
    sampler = wb.WGMA(APART, iterations=4, step_size=0.5, tolerance=0)
    path = weight_path(sampler, TARGET, seed=0)
    assert path.shape == (5, 3)
    assert path[0] == pytest.approx(APART.weights)
    assert path[-1] == pytest.approx(sampler.run(TARGET, seed=0).mixture.weights)


def test_the_first_gradient_is_the_exact_one_less_the_log_evidence():
    estimate = first_gradient(wb.WGMA(APART, preset="paper"), TARGET, seed=0)
    assert estimate == pytest.approx(OBJECTIVE.gradient(APART.weights) - 5)
