import pickle

import numpy as np
import pytest
from right_answers import assert_right, sampled
from scipy import stats
from scipy.special import i0e, logsumexp

import workbench as wb
from workbench.engine.coordinates import build_prior


def peak_at(angle, kappa):
    return lambda x: kappa * (np.cos(x[:, 0] - angle) - 1)


def exact(distribution, low, function):
    """The log evidence and the circular mean, by the midpoint rule over one turn."""
    grid = low + 2 * np.pi * (np.arange(400_000) + 0.5) / 400_000
    logs = distribution.logpdf(grid) + function(grid[:, None])
    mean = np.angle(np.exp(logs - logs.max()) @ np.exp(1j * grid))
    return logsumexp(logs) + np.log(2 * np.pi / len(grid)), mean


def summarised(result):
    row = result.summary().table.loc["phase"]
    return row["mean"], row["sd"]


def check(distribution, low, function, **options):
    result = sampled(function, {"phase": distribution}, **options)
    log_evidence, mean = exact(distribution, low, function)
    assert_right(result, log_evidence)
    assert result.periodic == ("phase",)
    np.testing.assert_allclose(result.limits, [[low, low + 2 * np.pi]])
    assert (np.abs(result["phase"] - low - np.pi) < np.pi).all()
    found, sd = summarised(result)
    assert abs(np.angle(np.exp(1j * (found - mean)))) < 0.15 * sd
    return sd


@pytest.mark.parametrize("periodic", [None, ["phase"]])
@pytest.mark.parametrize(("kappa", "loc"), [(0.01, 0.0), (2.0, 1.0), (30.0, -40.0), (500.0, 3.0)])
def test_a_von_mises_prior_with_a_peak_across_its_seam(kappa, loc, periodic):
    function = peak_at(loc + np.pi + 0.01, 2000.0)
    assert check(stats.vonmises(kappa, loc), loc - np.pi, function, periodic=periodic) < 0.03


@pytest.mark.parametrize(("kappa", "angle", "sharpness"), [(3, 2, 1), (100, 1.5, 900), (1e7, 1, 5)])
def test_a_von_mises_prior_with_a_peak_elsewhere(kappa, angle, sharpness):
    check(stats.vonmises(kappa), -np.pi, peak_at(angle, sharpness))


def test_a_von_mises_prior_beside_others():
    def function(x):
        return 50 * (np.cos(x[:, 0] - 3.0) - 1) + 50 * (np.cos(x[:, 2]) - 1) - x[:, 1] ** 2 / 2

    def log_mass(kappa, gap):
        joint = abs(kappa + 50 * np.exp(1j * gap))
        return np.log(i0e(joint) / i0e(kappa)) + joint - kappa - 50

    prior = {"a": stats.vonmises(1), "b": stats.norm(), "c": stats.vonmises(20, loc=3)}
    assert_right(sampled(function, prior), log_mass(1, 3) + log_mass(20, 3) - np.log(2) / 2)


def test_a_wrapped_cauchy_prior_is_periodic():
    assert check(stats.wrapcauchy(0.7), 0.0, peak_at(0.05, 20.0)) < 0.3


@pytest.mark.parametrize(
    "distribution",
    [stats.vonmises_line(40), stats.truncnorm(-5 * np.pi, 5 * np.pi, scale=0.2)],
    ids=["vonmises_line", "truncnorm"],
)
def test_a_listed_prior_with_little_mass_at_its_seam(distribution):
    check(distribution, -np.pi, peak_at(np.pi, 5000.0), periodic="phase")


def test_von_mises_on_the_line_is_periodic_only_if_listed():
    assert not build_prior({"a": stats.vonmises_line(2)}, None, None, None, None).periodic.any()


def test_the_scale_sets_the_period():
    hours = stats.vonmises(2, loc=12, scale=24 / (2 * np.pi))
    prior = build_prior({"a": hours}, None, None, None, None)
    np.testing.assert_allclose([prior.low[0], prior.high[0]], [0, 24], atol=1e-14)
    x = np.array([0.5, 12.0, 20.0])
    np.testing.assert_allclose(prior.log_density(x[:, None]), hours.logpdf(x))
    rng = np.random.default_rng(0)
    draws = prior.coordinates.to_user(prior.spread(rng.standard_normal((4000, 1)), rng))
    assert stats.kstest(draws[:, 0], hours.cdf).pvalue > 1e-3


def test_a_result_is_summarised_saved_and_loaded(tmp_path):
    result = sampled(peak_at(1 + np.pi, 100.0), {"phase": stats.vonmises(2, 1)})
    result.save(tmp_path / "result.npz")
    for copy in (wb.load(tmp_path / "result.npz"), pickle.loads(pickle.dumps(result))):
        assert copy.periodic == ("phase",) and "circular mean" in str(copy.summary())
        assert summarised(copy) == summarised(result)
        np.testing.assert_array_equal(
            copy.mixture.logpdf(result.draws), result.mixture.logpdf(result.draws)
        )
