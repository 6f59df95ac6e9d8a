"""Data that fix only one combination of the parameters, which leaves a long thin ridge."""

import numpy as np
import pytest
from scipy import stats

import workbench as wb

WIDTH, COST = 0.01, 60_000
MIXED = [stats.uniform(0, 4), stats.halfnorm(scale=3), stats.expon(scale=2)]
PRIORS = {
    "uniform": [stats.uniform(0, 5)] * 3,
    "log-uniform": [stats.loguniform(0.3, 5)] * 3,
    "mixed": MIXED,
    "beta and gamma": [stats.beta(2, 2, scale=4), stats.gamma(2), stats.lognorm(0.7)],
}
SCALES = {"sum": (np.positive, np.positive, np.ones_like), "product": (np.log, np.exp, np.positive)}


def likelihood_of(kind):
    scaled = SCALES[kind][0]
    return lambda x: stats.norm.logpdf(scaled(x).sum(1), scaled(4.0), WIDTH)


def check(result, priors, kind):
    """Against draws in which the first parameter is solved for, given the others."""
    scaled, back, slope = SCALES[kind]
    rng = np.random.default_rng(0)
    x = np.column_stack([prior.rvs(400_000, random_state=rng) for prior in priors])
    x[:, 0] = back(rng.normal(scaled(4.0), WIDTH, len(x)) - scaled(x[:, 1:]).sum(1))
    weights = priors[0].pdf(x[:, 0]) * slope(x[:, 0])
    levels = np.linspace(0.02, 0.98, 25)
    marks = np.quantile(x, levels, axis=0, weights=weights, method="inverted_cdf")
    found = np.array([result.weights @ (result.points < mark) for mark in marks])
    assert np.abs(found - levels[:, None]).max() < 0.03
    assert result.log_evidence == pytest.approx(np.log(weights.mean()), abs=0.03)
    assert result.reliable and result.n_evaluations < COST


@pytest.mark.parametrize("kind", SCALES)
@pytest.mark.parametrize("name", PRIORS)
def test_a_sum_or_a_product_is_right_and_cheap_under_any_prior(name, kind):
    prior = dict(zip("abc", PRIORS[name], strict=True))
    result = wb.sample(likelihood_of(kind), prior, vectorized=True, ess=8000, seed=0)
    check(result, PRIORS[name], kind)


@pytest.mark.parametrize("kind", SCALES)
def test_and_under_a_transform_from_the_unit_cube(kind):
    def transform(u):
        return [5 * u[0], 0.3 * (5 / 0.3) ** u[1], -2 * np.log1p(-u[2])]

    priors = [PRIORS["uniform"][0], PRIORS["log-uniform"][0], MIXED[2]]
    options = {"names": list("abc"), "vectorized": True, "ess": 8000, "seed": 0}
    check(wb.sample(likelihood_of(kind), transform, **options), priors, kind)


def test_the_mixture_on_a_ridge_is_saved_whole_and_starts_another_run(tmp_path):
    target = wb.Target(
        likelihood_of("product"), dict(zip("abc", MIXED, strict=True)), vectorized=True
    )
    result = wb.sample(target, ess=3000, seed=0)
    assert result.reliable, result.warnings
    result.save(tmp_path / "ridge.npz")
    loaded = wb.load(tmp_path / "ridge.npz")
    x = result.draws[:50]
    np.testing.assert_array_equal(loaded.mixture.logpdf(x), result.mixture.logpdf(x))
    longer = wb.sample(target, ess=8000, seed=1, start=loaded)
    check(longer, MIXED, "product")


@pytest.mark.parametrize("seed", range(6))
def test_a_curved_ridge_is_followed_down_a_long_tail(seed):
    def log_density(x):
        return stats.gumbel_r.logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], x[:, 0] ** 2, WIDTH)

    bounds = [(-60, 60), (-500, 500)]
    result = wb.sample(log_density, bounds=bounds, vectorized=True, ess=5000, seed=seed)
    tail = result.weights @ (result.points[:, 0] > 3)
    assert tail == pytest.approx(stats.gumbel_r.sf(3), abs=0.015)
    assert result.log_evidence == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_a_thin_ridge_is_followed_round_a_sharp_corner(seed):
    def log_density(p):
        x, y = p.T
        return stats.gumbel_r.logpdf(x) + stats.norm.logpdf(y, np.minimum(x, 1.5), 0.003)

    bounds = [(-30, 30), (-200, 200)]
    result = wb.sample(log_density, bounds=bounds, vectorized=True, ess=5000, seed=seed)
    beyond = result.weights @ (result.points[:, 0] > 1.5)
    assert beyond == pytest.approx(stats.gumbel_r.sf(1.5), abs=0.03)
    assert result.log_evidence == pytest.approx(0, abs=0.05)
