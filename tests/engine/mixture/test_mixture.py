import tracemalloc

import numpy as np
import pytest
from random_mixtures import FORMS, dense_log_densities, random_mixture
from scipy import stats
from scipy.special import logsumexp

import workbench as wb

THREE_MEANS = np.zeros((3, 2))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dimension", [1, 3, 30])
def test_logpdf_matches_scipy(form, dimension):
    mixture, matrices = random_mixture(form, 4, dimension, np.random.default_rng(0))
    x = np.vstack([mixture.sample(20, seed=1), np.full(dimension, 50.0)])
    dense = dense_log_densities(x, mixture.means, matrices)
    np.testing.assert_allclose(mixture.logpdf(x), logsumexp(dense, 1, mixture.weights), 1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_draws_follow_the_mixture_along_any_direction(form):
    rng = np.random.default_rng(0)
    mixture, matrices = random_mixture(form, 4, 3, rng, extent=0.5)
    x = mixture.sample(20_000, seed=1)
    np.testing.assert_array_equal(x, mixture.sample(20_000, seed=1))
    for axis in rng.normal(size=(4, 3)):
        parts = stats.norm(mixture.means @ axis, np.sqrt(matrices @ axis @ axis))
        levels = parts.cdf((x @ axis)[:, None]) @ mixture.weights
        assert stats.kstest(levels, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("form", ["isotropic", "diagonal", "low_rank"])
def test_thousands_of_dimensions_need_no_dense_matrix(form):
    d, rng = 5000, np.random.default_rng(0)
    covariances = {
        "isotropic": 1.0,
        "diagonal": rng.uniform(0.9, 1.1, d),
        "low_rank": wb.LowRank(1.0, 0.01 * rng.normal(size=(d, 2))),
    }[form]
    target = wb.Target(lambda x: -0.5 * (x**2).sum(1), x0=np.zeros(d), vectorized=True)
    tracemalloc.start()
    try:
        mixture = wb.Mixture(0.01 * rng.normal(size=(3, d)), covariances)
        assert np.isfinite(mixture.logpdf(mixture.sample(5, seed=0))).all()
        wb.WGMA(mixture, draws_per_component=4, iterations=2).run(target, seed=0)
        wb.EMGMA(mixture, sweeps=1, draws_per_sweep=12).run(target, seed=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * d**2 / 2


@pytest.mark.parametrize(
    ("means", "given", "shape"),
    [
        (THREE_MEANS, 1.0, (3,)),
        (THREE_MEANS, [1, 2, 3], (3,)),
        (THREE_MEANS, [1, 2], (3, 2)),
        (THREE_MEANS, np.ones((3, 2)), (3, 2)),
        (THREE_MEANS, np.eye(2), (3, 2, 2)),
        ([0, 1, 2], 1.0, (3,)),
        (np.zeros((2, 2)), [1, 2], (2,)),
    ],
)
def test_covariances_keep_their_form(means, given, shape):
    assert wb.Mixture(means, given).covariances.shape == shape


def test_logpdf_takes_one_point_many_or_none():
    line, plane = wb.Mixture([0.0], 4.0), wb.Mixture(THREE_MEANS, 1.0, [1, 0, 0])
    assert line.logpdf(1.0) == pytest.approx(stats.norm(0, 2).logpdf(1))
    assert line.logpdf([1.0, 2.0]).shape == (2,)
    assert plane.logpdf(np.zeros((4, 5, 2))).shape == (4, 5)
    assert plane.logpdf([np.inf, 0]) == -np.inf
    assert plane.logpdf(plane.sample(0)).shape == (0,)


@pytest.mark.parametrize("scale", [[2.0, 0.1], [[2.0, 0.0], [1.0, 0.5]]])
def test_preconditioning_is_an_affine_change(scale):
    matrix = np.diag(scale) if np.ndim(scale) == 1 else np.array(scale)
    mixture = wb.Mixture([[1, 1]], 0.5).preconditioned(scale, centre=[3, 4])
    exact = stats.multivariate_normal(np.add([3, 4], matrix.sum(1)), 0.5 * matrix @ matrix.T)
    x = mixture.sample(20_000, seed=0)
    np.testing.assert_allclose(mixture.logpdf(x), exact.logpdf(x), atol=1e-10)
    np.testing.assert_allclose(np.cov(x.T), exact.cov, rtol=0.05, atol=0.005)
    np.testing.assert_allclose(mixture.centres[0], exact.mean)
    assert mixture.covariances.shape == (1,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((THREE_MEANS, [[1, 2], [2, 1]]), "not positive definite.*ridge"),
        ((THREE_MEANS, [1, 0, 1]), "component 1 is not positive definite"),
        ((THREE_MEANS, [[1, 0], [0.5, 1]]), "not symmetric"),
        ((THREE_MEANS, [[1, np.nan], [np.nan, 1]]), "not finite"),
        ((THREE_MEANS, np.ones(4)), "the means have 3 in 2"),
        ((THREE_MEANS, None), "covariances must be"),
        ((THREE_MEANS, "wide"), "covariances must be"),
        ((np.zeros((2, 2)), [[2, 1], [1, 2]]), "Wrap them"),
        ((THREE_MEANS, 1, [1, 1]), "3 weights"),
        ((THREE_MEANS, 1, [1, -1, 1]), "non-negative"),
        ((THREE_MEANS, 1, [0, 0, 0]), "not all zero"),
        (([[0, np.nan]], 1), "not finite"),
        (([[0, 1], [2]], 1), "equal length"),
        (([], 1), "empty"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        wb.Mixture(*arguments)


def test_points_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="needs 2 values per point"):
        wb.Mixture(THREE_MEANS, 1).logpdf([1, 2, 3])
