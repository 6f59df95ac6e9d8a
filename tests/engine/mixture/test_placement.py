import numpy as np
import pytest
from exact_targets import TWO_MODES
from scipy import stats

from workbench import Mixture

BOUNDS = [(-1, 3), (10, 20)]


def test_a_grid_includes_both_ends():
    mixture = Mixture.grid(BOUNDS, [3, 2], variance=0.1)
    assert mixture.means.tolist() == [[a, b] for a in (-1, 1, 3) for b in (10, 20)]
    assert mixture.covariances.tolist() == [0.1] * 6


def test_the_default_grid_is_flat_inside():
    density = np.exp(Mixture.grid([(0, 1)], 21).logpdf(np.linspace(0.3, 0.7, 200)))
    assert np.ptp(density) < 0.01 * density.mean()


@pytest.mark.parametrize(("place", "gap"), [(Mixture.random, 0.08), (Mixture.sobol, 0.003)])
def test_scattered_components_fill_the_box(place, gap):
    means = place(BOUNDS, 512, seed=0).means
    np.testing.assert_array_equal(means, place(BOUNDS, 512, seed=0).means)
    for column, (low, high) in zip(means.T, BOUNDS, strict=True):
        assert stats.kstest(column, stats.uniform(low, high - low).cdf).statistic < gap


def test_jitter_is_a_standard_deviation():
    means = Mixture.around([1, 2], 5000, variance=1, jitter=[0.1, 3], seed=0).means
    np.testing.assert_allclose(means.std(0), [0.1, 3], rtol=0.04)
    assert (np.abs(means.mean(0) - [1, 2]) < 4 * means.std(0) / np.sqrt(5000)).all()


def test_laplace_components_are_weighted_by_evidence_whatever_the_inflation():
    precisions = np.array([[[2, 1], [1, 3]], [[50, 0], [0, 20]]])
    mixture = Mixture.from_laplace([[0, 0], [5, 5]], precisions, [0, 2], inflation=2, floor=0.1)
    masses = np.exp([0, 2]) / np.sqrt(np.linalg.det(precisions))
    np.testing.assert_allclose(mixture.weights, masses / masses.sum())
    expected = 4 * np.linalg.inv(precisions) + 0.1 * np.eye(2)
    np.testing.assert_allclose(mixture.covariances, expected, atol=1e-12)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "isotropic", "tied"])
@pytest.mark.parametrize("refine", ["all", "weights"])
def test_samples_give_back_their_clusters(covariance, refine):
    x = TWO_MODES.reference(4000)
    mixture = Mixture.from_samples(
        x, 2, covariance=covariance, refine=refine, iterations=10, seed=0
    )
    order = np.argsort(mixture.weights)
    np.testing.assert_allclose(mixture.weights[order], [0.3, 0.7], atol=0.025)
    np.testing.assert_allclose(mixture.means[order], [[-2, -2], [2, 1.5]], atol=0.06)
    divergence = np.mean(TWO_MODES.log_density(x) - mixture.logpdf(x))
    assert divergence < (0.005 if covariance == "full" else 0.1)


def test_weighted_samples_count_by_weight():
    x = np.linspace(-10, 10, 2001)
    mixture = Mixture.from_samples(x, 1, weights=stats.norm(1, 2).pdf(x), seed=0)
    assert mixture.means.item() == pytest.approx(1, abs=0.01)
    assert mixture.covariances.item() == pytest.approx(4, rel=0.01)


def test_a_chain_that_sticks_still_gives_a_proper_mixture():
    x = np.repeat([[0.0, 0.0], [1.0, 2.0], [3.0, 1.0]], 50, axis=0)
    mixture = Mixture.from_samples(x, 5, seed=0)
    assert len(mixture) == 3
    assert np.linalg.eigvalsh(mixture.covariances).min() > 1e-12


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Mixture.grid([(0, np.inf)], 3), "finite bounds"),
        (lambda: Mixture.grid(BOUNDS, [3]), "1 counts"),
        (lambda: Mixture.grid([(0, 1)] * 20, 30), "Mixture.sobol"),
        (lambda: Mixture.sobol(BOUNDS, 0), "components must be"),
        (lambda: Mixture.around([0], 3, variance=1, jitter=-1), "non-negative"),
        (lambda: Mixture.from_laplace([[0]], [[[-1]]], [0]), "precision.*positive definite"),
        (lambda: Mixture.from_samples([[0, 1], [1, 2]], 3), "cannot define"),
        (lambda: Mixture.from_samples([[0, 1], [1, 1]], 1), "Column 1"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        build()
