import numpy as np
import pytest
from exact_targets import BOX, TILTED, TILTED_COVARIANCE, TILTED_MEAN, TWO_MODES
from scipy import stats

import workbench as wb
from workbench import problems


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


LINE = np.linspace(-12, 12, 24_001)
FLAT_PROFILES = {
    "quartic": lambda y: -(y**4),
    "weakly curved": lambda y: -(y**4) - 0.1 * y**2,
    "tilted plateau": lambda y: -(y**20) + 0.3 * y,
    "plateau with Gaussian sides": lambda y: -50 * np.maximum(np.abs(y) - 1, 0) ** 2,
    "plateau with walls": lambda y: np.where(np.abs(y) < 1, 0.0, -np.inf),
    "heavy tails": lambda y: -np.log1p(y**6),
}


def normal_profile(y):
    return -(y**2) / 2


def moments_by_quadrature(profile):
    density = np.exp(profile(LINE))
    mean = np.average(LINE, weights=density)
    sd = np.sqrt(np.average((LINE - mean) ** 2, weights=density))
    return np.log(np.trapezoid(density, LINE)), mean, sd


def assert_matches_the_product_of(profiles, seed=0):
    """The product is rotated, and 30 times longer than it is wide."""
    dimension, rng = len(profiles), np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(dimension,) * 2))[0] * np.geomspace(1, 1 / 30, dimension)
    inverse = np.linalg.inv(axes)
    target = wb.Target(
        lambda x: sum(profile(y) for profile, y in zip(profiles, inverse @ x.T, strict=True)),
        bounds=[(-np.inf, np.inf)] * dimension,
        vectorized=True,
    )
    starts = rng.uniform(-0.95, 0.95, (6, dimension)) @ axes.T
    result = wb.LMA(starts, draws=200, audit=False).run(target, seed=seed)
    log_masses, means, sds = np.transpose([moments_by_quadrature(each) for each in profiles])
    exact = log_masses.sum() + np.linalg.slogdet(axes)[1]
    assert result.details["modes"] == 1 and not result.notes
    assert result.details["laplace_log_evidence"] == pytest.approx(exact, abs=0.12)
    np.testing.assert_allclose((inverse @ result.mixture.means[0] - means) / sds, 0, atol=0.15)
    covariance = inverse @ result.mixture.covariances[0] @ inverse.T / np.outer(sds, sds)
    np.testing.assert_allclose(np.linalg.eigvalsh(covariance) ** 0.5, 1, atol=0.15)


@pytest.mark.parametrize("dimension", [1, 2, 4])
@pytest.mark.parametrize("kind", FLAT_PROFILES)
def test_a_flat_peak_gets_its_mass_and_moments(kind, dimension):
    assert_matches_the_product_of([FLAT_PROFILES[kind]] * dimension)


@pytest.mark.parametrize("flat", [1, 12])
def test_flat_directions_are_found_among_many(flat):
    assert_matches_the_product_of(
        [normal_profile] * (12 - flat) + [FLAT_PROFILES["quartic"]] * flat
    )


@pytest.mark.parametrize("name", ["connected_trimodal", "isolated_trimodal"])
def test_a_flat_peak_hides_no_neighbour_and_takes_only_its_share(name):
    problem = problems.load(name)
    sampler = wb.LMA(wb.Mixture.sobol(problem.plot_bounds, 16, seed=0))
    result = sampler.run(problem.target(), seed=0)
    exact = np.array([np.exp(problem.log_evidence) - 0.5, 0.3, 0.2]) / np.exp(problem.log_evidence)
    np.testing.assert_allclose(result.mixture.weights, exact, atol=0.01)
    assert stats.ks_2samp(result["z"], problem.exact_draws(20_000, 0)[:, 0]).statistic < 0.05
    assert result.corrected().reliable
    published = sampler.replace(measure_flat_peaks=False).run(problem.target(), seed=0)
    assert published["z"].std() > 5 and not published.reliable


def test_two_plateaus_stay_apart():
    def log_density(x):
        left, right = (x - [-2, 0]) / 1.5, (x - [1.5, 0]) / 0.75
        return np.logaddexp(-(left**8).sum(1), -(right**8).sum(1))

    target = wb.Target(log_density, bounds=[(-np.inf, np.inf)] * 2, vectorized=True)
    mixture = wb.LMA(wb.Mixture.sobol(BOX, 16, seed=0), draws=2).run(target, seed=0).mixture
    np.testing.assert_allclose(mixture.weights, [0.8, 0.2], atol=0.02)
    np.testing.assert_allclose(mixture.means, [[-2, 0], [1.5, 0]], atol=0.05)


def test_a_flat_peak_on_a_background_is_measured():
    def log_likelihood(x):
        return np.logaddexp(-((x[:, 0] / 0.5) ** 4), -7)

    target = wb.Target(log_likelihood, {"a": stats.norm(0, 5)}, vectorized=True)
    result = wb.LMA(audit=False).run(target, seed=0)
    exact = 0.5 * moments_by_quadrature(FLAT_PROFILES["quartic"])[2]
    assert result["a"].std() == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize("name", ["star", "moon", "double_banana", "wave", "funnel"])
def test_curved_peaks_keep_their_laplace_fit(name):
    target = problems.load(name).target()
    checked, published = (
        wb.LMA(draws=8, measure_flat_peaks=measure).run(target, seed=0) for measure in (True, False)
    )
    np.testing.assert_array_equal(checked.draws, published.draws)
    assert checked.n_evaluations < 1.3 * published.n_evaluations
