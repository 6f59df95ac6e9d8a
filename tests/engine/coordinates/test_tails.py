import numpy as np
import pytest
from right_answers import assert_right, bowl, flagged, sampled
from scipy import stats
from scipy.special import logsumexp, ndtr
from scipy.stats._distr_params import distcont

import workbench as wb
from workbench.engine.coordinates.quantiles import Quantile, quantile_map

# Their own quantiles take seconds each.
TOO_SLOW = ("levy_stable", "studentized_range")


def label(distribution):
    return getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)


def log_integral(log_function, low, high):
    grid = low + (high - low) * (np.arange(20_000) + 0.5) / 20_000
    return logsumexp(log_function(grid)) + np.log((high - low) / len(grid))


def assert_masses_are_right(distribution, scores):
    """Between close quantiles lies the mass that the density says, and the inverse finds them."""
    coordinates = quantile_map(distribution)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    z = np.concatenate([-scores, scores])[:, None]
    step = 0.05 / z
    x, ahead = coordinates.to_user(z), coordinates.to_user(z + step)
    rounded = np.abs(ahead - x) < 1e5 * np.spacing(np.abs(x)) + 1e-290
    at_limit = np.isclose(x, coordinates.limits(), rtol=1e-6, atol=1e-280).any(1, keepdims=True)
    kept = ~(rounded & at_limit)[:, 0]
    z, step, x, ahead = z[kept], step[kept], x[kept], ahead[kept]
    densities = np.exp(distribution.logpdf((x + ahead) / 2 + (ahead - x) / 2 * nodes))
    masses = densities @ weights * np.abs(ahead - x)[:, 0] / 2
    expected = ndtr(-np.abs(z)) - ndtr(-np.abs(z + step))
    np.testing.assert_allclose(masses, expected[:, 0], rtol=2e-3)
    np.testing.assert_allclose(coordinates.from_user(x), z, atol=1e-3)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.pearson3(0.1),
        stats.f(29, 18),
        stats.rice(0.8),
        stats.moyal(3, 2),
        stats.invgauss(0.15),
        stats.ncf(27, 27, 0.4),
        stats.t(3),
        stats.beta(2, 5),
        stats.beta(2.31, 0.627),
        stats.genlogistic(0.4),
        stats.halfnorm(),
        stats.truncnorm(0, 3, scale=5),
        stats.make_distribution(stats.moyal)() * 2 + 1,
        stats.truncate(stats.Normal(), lb=0),
    ],
    ids=label,
)
def test_quantiles_agree_with_the_density_in_both_tails(distribution):
    assert_masses_are_right(distribution, np.arange(2.01, 26, 0.07))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "shapes"), [c for c in distcont if c[0] not in TOO_SLOW])
def test_every_family_is_right_to_nine_sd(name, shapes):
    if name == "pearson3" and shapes[0] == -2:
        shapes = (-0.2,)  # it ends at 1, which SciPy's support does not say
    assert_masses_are_right(getattr(stats, name)(*shapes), np.array([3.2, 5.7, 7.3, 9.1]))


@pytest.mark.parametrize("distribution", [stats.pearson3(0.1), stats.f(5, 7)], ids=label)
def test_the_bulk_is_scipys_own_and_is_not_probed(distribution):
    coordinates, z = Quantile(distribution), np.linspace(0, 2, 9)[:, None]
    np.testing.assert_array_equal(coordinates.to_user(z), distribution.isf(ndtr(-z)))
    np.testing.assert_array_equal(coordinates.to_user(-z[1:]), distribution.ppf(ndtr(-z[1:])))
    assert not any("_last_exact" in vars(tail) for tail in coordinates._tails)


@pytest.mark.parametrize(
    ("distribution", "peak", "width"),
    [
        (stats.pearson3(0.1), 9.0, 0.2),
        (stats.pearson3(0.1), 30.0, 0.1),
        (stats.pearson3(-0.5), -40.0, 0.3),
        (stats.f(29, 18), 2000.0, 30.0),
        (stats.rice(0.8), 15.0, 0.1),
        (stats.moyal(), 400.0, 1.0),
        (stats.invgauss(0.15), 10.0, 0.05),
        (stats.invgauss(0.15), 0.004, 1e-5),
        (stats.ncf(27, 27, 0.4), 3000.0, 10.0),
        (stats.skewnorm(4), -3.0, 0.01),
        (stats.halfnorm(), 3e-17, 2e-18),
        (stats.make_distribution(stats.rice)(b=0.8), 11.0, 0.1),
    ],
    ids=lambda value: None if isinstance(value, float) else label(value),
)
def test_a_posterior_far_in_a_tail_is_right(distribution, peak, width):
    result = sampled(lambda x: bowl((x - peak) / width), [distribution])

    def log_posterior(x):
        return distribution.logpdf(x) - 0.5 * ((x - peak) / width) ** 2

    assert_right(result, log_integral(log_posterior, peak - 12 * width, peak + 12 * width))
    np.testing.assert_allclose(result.log_prior, distribution.logpdf(result.points[:, 0]), 1e-5)


class Noisy(stats.rv_continuous):
    """An exponential whose every function loses its digits beyond about 30."""

    def _cdf(self, x):
        return 1 - np.exp(-x)

    def _ppf(self, p):
        return -np.log(1 - p)

    def _pdf(self, x):
        return 1 - self._cdf(x)


@pytest.mark.parametrize("peak", [34.0, 60.0])
def test_a_posterior_beyond_an_accurate_density_is_flagged(peak):
    result = flagged(lambda x: bowl((x - peak) / 0.3), {"rate": Noisy(a=0)()})
    assert any("rate lies too far out" in warning for warning in result.warnings)


def test_such_a_prior_is_right_where_it_is_accurate():
    result = sampled(lambda x: bowl((x - 12) / 0.3), {"rate": Noisy(a=0)()})
    assert_right(result, -12 + 0.3**2 / 2 + np.log(0.3 * np.sqrt(2 * np.pi)))


def test_the_reach_of_ordered_parameters_is_that_of_their_values():
    prior = {("a", "b"): wb.Ordered(Noisy(a=0)())}
    result = flagged(lambda x: bowl((x - [19.0, 33.0]) / 0.3), prior)
    assert any("a, b lies too far out" in warning for warning in result.warnings)


def test_a_saved_result_keeps_its_far_tail(tmp_path):
    result = sampled(lambda x: bowl((x - 15) / 0.1), [stats.rice(0.8)])
    result.save(tmp_path / "result.npz")
    loaded = wb.load(tmp_path / "result.npz").mixture.logpdf(result.draws)
    assert np.isfinite(loaded).all()
    np.testing.assert_array_equal(loaded, result.mixture.logpdf(result.draws))
