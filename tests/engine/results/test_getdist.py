from dataclasses import replace

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser
from mixed_result import mixed_result, result_of
from scipy import stats

import workbench as wb

getdist = pytest.importorskip("getdist")


def log_likelihood(x):
    return -0.5 * x[0] ** 2 + 9 * np.cos(x[1])


@pytest.fixture(scope="module")
def result():
    prior = {"a": stats.halfnorm(), "phase": stats.uniform(0, 2 * np.pi), "c": 2.5}
    return wb.sample(log_likelihood, prior, periodic="phase", ess=5000, seed=0)


def test_limits_and_periods_give_the_exact_marginals(result):
    samples = result.derive(square=lambda a: a**2).to_getdist({"a": r"$\alpha$ [m]"})
    assert samples.paramNames.list() == ["a", "phase", "square"]
    assert [each.isDerived for each in samples.paramNames.names] == [False, False, True]
    assert samples.paramNames.names[0].label == r"\alpha\mathrm{\;[m]}"
    assert (samples.ranges.fixedValue("c"), samples.ranges.periodic) == (2.5, {"phase"})
    assert samples.mean("square") == pytest.approx(0.5, abs=0.04)
    assert samples.mean("phase") == pytest.approx(0, abs=0.02)
    for name, exact in (("a", stats.halfnorm(0, 0.5**0.5)), ("phase", stats.vonmises(9))):
        density, x = samples.get1DDensity(name), np.linspace(0, 0.6, 4)
        density.normalize()
        np.testing.assert_allclose(density.Prob(x), exact.pdf(x), atol=0.1)


def test_loglikes_are_minus_the_log_posterior(result):
    samples = result.to_getdist()
    x = samples.samples.T
    exact = log_likelihood(x) + stats.halfnorm.logpdf(x[0]) - np.log(2 * np.pi)
    np.testing.assert_allclose(samples.loglikes, -exact)
    assert replace(result, log_prior=None).to_getdist().loglikes is None


def test_the_points_stay_independent_and_uncut_through_getdists_files(tmp_path):
    result = mixed_result(2000)
    samples = result.to_getdist()
    samples.saveAsText(root := str(tmp_path / "fit"))
    loaded = getdist.loadMCSamples(root, no_cache=True, settings={"ignore_rows": 0.3})
    for each in (samples, loaded):
        assert each.numrows == 2000
        size = each.getEffectiveSamplesGaussianKDE(0)
        assert size == pytest.approx(1 / (result.weights**2).sum())
        assert each.mean("gain_0") == pytest.approx(result.weights @ result.points[:, 0])
        assert each.paramNames.parWithName("law").comment == "0: linear, 1: power, 2: flat"


def test_any_name_works_and_doubts_are_passed_on():
    names = ["a b", "a_b", "m*", "x^2 & 5% #1", r"$\sigma$", "λ", "US$"]
    result = result_of(dict.fromkeys(names, np.arange(1000.0)))
    samples = result.to_getdist()
    assert samples.paramNames.list()[:3] == ["a_b_", "a_b", "m_"]
    assert samples.paramNames.numDerived() == 0
    for each in samples.paramNames.names:
        MathTextParser("path").parse(each.latexLabel())
    with pytest.warns(wb.WorkbenchWarning, match="not reliable. Unsure."):
        doubtful = replace(result, run_faults=("Unsure.",)).to_getdist(label="Fit")
    assert doubtful.label == "Fit (not reliable)"
    with pytest.warns(wb.WorkbenchWarning, match="root for 1%"):
        assert result.derive(root=lambda a_b: np.sqrt(a_b - 10)).to_getdist().n == len(names)


def test_markov_chains_stay_chains():
    chains = np.random.default_rng(0).normal(size=(4, 300, 1))
    densities = dict.fromkeys(["log_likelihood", "log_prior"], -(chains.ravel() ** 2) / 4)
    samples = result_of({"a": chains.ravel()}, chains=chains, **densities).to_getdist()
    assert samples.sampler == "mcmc"
    np.testing.assert_array_equal(samples.getSeparateChains()[2].samples, chains[2])
