import numpy as np
import pytest

from workbench.engine.kernels.misfit import misfit_moments


def arguments(dimension, n=400, count=3):
    rng = np.random.default_rng(dimension)
    return {
        "points": rng.normal(size=(n, dimension)),
        "shares": rng.uniform(0.1, 1, (count, n)).astype(np.float32),
        "weights": rng.uniform(0.1, 1, n),
        "own_weights": rng.uniform(0.1, 1, n),
        "means": rng.normal(size=(count, dimension)),
        "whiteners": np.tril(rng.normal(size=(count, dimension, dimension))),
    }


def plain(points, shares, weights, own_weights, means, whiteners):
    rows = []
    for share, mean, whitener in zip(shares, means, whiteners, strict=True):
        white, masses = (points - mean) @ whitener.T, (share @ weights, share @ own_weights)
        a, b = share * weights / masses[0], share * own_weights / masses[1]
        stretch = np.cov(white.T, aweights=a, ddof=0) - np.cov(white.T, aweights=b, ddof=0)
        outer = white[:, :, None] * white[:, None] - np.eye(len(mean))
        noise = (a - b) ** 2 @ np.column_stack([(white**2).sum(1), (outer**2).sum((1, 2))])
        rows.append((*masses, (a - b) @ white, np.atleast_2d(stretch), noise))
    return map(np.array, zip(*rows, strict=True))


@pytest.mark.parametrize("dimension", [1, 2, 7])
def test_misfit_moments_match_plain_numpy(dimension):
    given = arguments(dimension)
    for found, expected in zip(misfit_moments(**given), plain(**given), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_an_exact_fit_has_no_misfit_and_no_noise():
    given = arguments(3)
    for moment in misfit_moments(**given | {"own_weights": 2 * given["weights"]})[2:]:
        np.testing.assert_allclose(moment, 0, atol=1e-14)


def test_a_component_without_points_stays_as_it_is():
    given = arguments(3)
    given["shares"][1] = 0
    assert not any(moment[1].any() for moment in misfit_moments(**given))
