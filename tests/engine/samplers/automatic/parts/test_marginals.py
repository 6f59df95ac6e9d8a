import numpy as np
import pytest
from scipy import stats

from workbench.engine.samplers.automatic.fitting.marginals import normalising_splines

N = 20_000


def log_humps(x):
    return np.log(0.7 * stats.norm.pdf(x, -1, 0.4) + 0.3 * stats.norm.pdf(x, 1.5, 0.3))


def humps(n, rng):
    return np.where(rng.random(n) < 0.7, rng.normal(-1, 0.4, n), rng.normal(1.5, 0.3, n))


@pytest.mark.parametrize("weighted", [False, True])
def test_only_a_column_with_two_humps_gets_a_spline_and_that_gives_its_density(weighted):
    rng = np.random.default_rng(0)
    v = np.column_stack([rng.normal(5, 3, N), rng.uniform(-4, 4, N) if weighted else humps(N, rng)])
    weights = np.exp(log_humps(v[:, 1])) if weighted else np.ones(N)
    splines = normalising_splines(v, weights / weights.sum())
    assert list(splines) == [1]
    fresh = humps(N, rng)
    images, log_slopes = splines[1].at(fresh)
    divergence = np.mean(log_humps(fresh) - stats.norm.logpdf(images) - log_slopes)
    best_normal = np.mean(log_humps(fresh) - stats.norm.logpdf(fresh, fresh.mean(), fresh.std()))
    assert 0 < divergence < best_normal / 10
    below = (fresh[:, None] < splines[1].knots).mean(0)
    np.testing.assert_allclose(stats.norm.cdf(splines[1].values), below, atol=0.025)


@pytest.mark.parametrize("n", [150, 1000, 5000])
def test_normal_columns_get_no_spline(n):
    v = np.random.default_rng(0).normal(size=(n, 100))
    assert normalising_splines(v, np.full(n, 1 / n)) == {}


def test_a_few_heavy_points_and_a_constant_column_give_no_spline():
    rng = np.random.default_rng(0)
    weights = np.where(np.arange(N) < 20, 1.0, 1e-9)
    assert normalising_splines(humps(N, rng)[:, None], weights / weights.sum()) == {}
    assert normalising_splines(np.ones((N, 1)), np.full(N, 1 / N)) == {}
