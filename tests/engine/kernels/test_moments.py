import numpy as np
import pytest
from scipy import special

from workbench.engine.kernels import moments


def test_responsibilities_are_a_softmax():
    log_joint = 200 * np.random.default_rng(0).normal(size=(50, 6))
    log_joint[:, 2] = -np.inf
    shares, totals = moments.responsibilities(log_joint)
    np.testing.assert_allclose(shares, special.softmax(log_joint, axis=1), atol=1e-14)
    np.testing.assert_allclose(totals, special.logsumexp(log_joint, axis=1))


@pytest.mark.parametrize("dimension", [1, 4, 15, 16, 30])
def test_scatter_matrices_match_numpy(dimension):
    rng = np.random.default_rng(0)
    points, centres = rng.normal(size=(200, dimension)), rng.normal(size=(4, dimension))
    masses = rng.random((200, 4)) ** 20
    masses[:, 1] = 0
    offsets = points[:, None] - centres
    expected = np.einsum("nk,nka,nkb->kab", masses, offsets, offsets)
    found = moments.scatter_matrices(points, masses, centres)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_triangular_root_is_the_cholesky_factor():
    factors = np.random.default_rng(0).normal(size=(3, 4, 6))
    expected = np.linalg.cholesky(factors @ factors.transpose(0, 2, 1))
    np.testing.assert_allclose(moments.triangular_root(factors), expected, atol=1e-12)


def test_triangular_root_resolves_a_ridge_that_its_square_cannot():
    root = moments.triangular_root(np.array([[1.0, 1e-10], [1.0, -1e-10]]))
    assert np.diag(root).prod() / 2e-10 == pytest.approx(1, rel=1e-4)


def test_invert_triangular_matches_numpy():
    lowers = np.tril(np.random.default_rng(0).normal(size=(3, 6, 6))) + 4 * np.eye(6)
    np.testing.assert_allclose(moments.invert_triangular(lowers), np.linalg.inv(lowers), atol=1e-12)


def test_weighted_squares_match_numpy():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(5, 37)), rng.random(37)
    np.testing.assert_allclose(moments.weighted_squares(rows, weights), rows**2 @ weights)
