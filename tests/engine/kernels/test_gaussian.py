import numpy as np
import pytest

from workbench.engine.kernels.gaussian import diagonal_distances, full_distances

LOOPS_AND_BLAS = [1, 3, 23, 24, 40]


@pytest.mark.parametrize("dimension", LOOPS_AND_BLAS)
@pytest.mark.parametrize("isotropic", [False, True])
def test_diagonal_distances_match_numpy(dimension, isotropic):
    rng = np.random.default_rng(0)
    points, means = rng.normal(size=(300, dimension)), rng.normal(size=(7, dimension))
    inverse_sds = np.exp(rng.normal(size=(7, 1 if isotropic else dimension)))
    expected = (((points[:, None] - means) * inverse_sds) ** 2).sum(2)
    np.testing.assert_allclose(diagonal_distances(points, means, inverse_sds), expected, 1e-10)


def test_narrow_distant_components_keep_their_digits():
    rng = np.random.default_rng(0)
    means = 1e4 * rng.normal(size=(4, 30))
    points = means + 1e-4 * rng.normal(size=means.shape)
    expected = (((points[:, None] - means) * 1e4) ** 2).sum(2)
    found = diagonal_distances(points, means, np.full((4, 1), 1e4))
    np.testing.assert_allclose(found, expected, 1e-10)


@pytest.mark.parametrize("dimension", LOOPS_AND_BLAS)
@pytest.mark.parametrize("n", [0, 1, 128, 300])
def test_full_distances_match_numpy(dimension, n):
    rng = np.random.default_rng(0)
    points, means = rng.normal(size=(n, dimension)), rng.normal(size=(5, dimension))
    whiteners = np.tril(rng.normal(size=(5, dimension, dimension)))
    expected = (np.einsum("kab,nkb->nka", whiteners, points[:, None] - means) ** 2).sum(2)
    np.testing.assert_allclose(full_distances(points, means, whiteners), expected, 1e-10)


def test_uncorrelated_components_at_the_origin_match_numpy_among_others():
    rng = np.random.default_rng(0)
    points, means = rng.normal(size=(4000, 30)), np.zeros((3, 30))
    whiteners = rng.random((3, 1, 30)) * np.eye(30)
    means[0], whiteners[2, 5, 1] = 1.0, 0.5
    white = np.einsum("kab,nkb->nka", whiteners, points[:, None] - means)
    np.testing.assert_allclose(full_distances(points, means, whiteners), (white**2).sum(2))
