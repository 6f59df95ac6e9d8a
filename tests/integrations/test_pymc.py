import inspect
import re
import subprocess
import sys

import numpy as np
import pytest
from exact_models import (
    COUNTS,
    ERRORS,
    SCHOOLS,
    Y,
    assert_evidence,
    assert_normalised,
    counts_evidence,
    normal_gamma_answer,
    prior_points,
    schools_answer,
)
from scipy import special, stats

import workbench as wb
from workbench.engine.variables import by_name
from workbench.errors import WorkbenchWarning
from workbench.integrations.pymc import from_pymc, to_xarray

pm = pytest.importorskip("pymc")
pytensor = pytest.importorskip("pytensor")


@pytest.fixture
def uncompiled():
    """For a test of a few points, where compiling would take far longer than running."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def normal_gamma(y):
    with pm.Model(coords={"day": list("abcdef")}) as model:
        variance = pm.InverseGamma("variance", 3.0, 2.0)
        mean = pm.Normal("mean", 0.0, 2 * variance**0.5)
        data = pm.Data("data", y, dims="day")
        pm.Deterministic("residuals", data - mean, dims="day")
        pm.Normal("y", mean, variance**0.5, observed=data, dims="day")
    return model


@pytest.fixture(scope="module")
def model():
    return normal_gamma(Y)


@pytest.fixture(scope="module")
def target(model):
    with model:
        target = from_pymc()
        pm.set_data({"data": Y + 100})  # which must not reach the target
    return target


@pytest.fixture(scope="module")
def result(target):
    return wb.sample(target, ess=2000, seed=0)


def test_a_conjugate_model_has_its_names_its_posterior_and_its_evidence(result):
    evidence, mean, variance = normal_gamma_answer()
    assert result.names == ("variance", "mean")
    assert_evidence(result, evidence)
    assert result["mean"].mean() == pytest.approx(mean, abs=0.03)
    assert result["variance"].mean() == pytest.approx(variance, rel=0.04)


def test_likelihood_and_prior_are_apart(result):
    variance, mean = result.points.T
    sd = np.sqrt(variance)
    prior = stats.invgamma(3, scale=2).logpdf(variance) + stats.norm(0, 2 * sd).logpdf(mean)
    likelihood = stats.norm(mean, sd).logpdf(Y[:, None]).sum(0)
    assert result.log_prior == pytest.approx(prior, abs=1e-7)
    assert result.log_likelihood == pytest.approx(likelihood, abs=1e-7)


def test_a_saved_result_is_exported_with_the_models_dims(result, model, tmp_path):
    result.save(tmp_path / "fit.npz")
    dataset = to_xarray(wb.load(tmp_path / "fit.npz"), model)
    assert dataset["residuals"].dims == ("chain", "draw", "day")
    assert np.allclose(dataset["residuals"].sel(day="c"), Y[2] - dataset["mean"])
    assert dataset.attrs["reliable"]


def test_a_run_that_is_cut_short_says_so_and_resumes_with_workers_in_a_new_process(
    result, target, tmp_path
):
    path = tmp_path / "run.checkpoint"
    with pytest.warns(WorkbenchWarning):
        short = wb.sample(target, ess=2000, seed=0, checkpoint=path, max_evaluations=300)
    assert not short.reliable
    script = f"""
import numpy as np, pymc as pm, workbench as wb
from workbench.integrations.pymc import from_pymc
{inspect.getsource(normal_gamma)}
target = from_pymc(normal_gamma(np.array({Y.tolist()})))
print(wb.sample(target, ess=2000, checkpoint={str(path)!r}, workers=2).log_evidence)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(result.log_evidence, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("centred", [True, False])
def test_eight_schools(centred):
    with pm.Model():
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("offset", shape=8))
        pm.Normal("y", theta, ERRORS, observed=SCHOOLS)
        result = wb.sample(from_pymc(), ess=2000, seed=0)
    evidence, mean_tau = schools_answer()
    assert_evidence(result, evidence)
    assert result["theta"].shape[1:] == (8,)
    assert result["tau"].mean() == pytest.approx(mean_tau, abs=0.3)


@pytest.mark.slow
def test_the_example_in_the_manual(root):
    page = (root / "docs" / "integrations.md").read_text(encoding="utf-8")
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert_evidence(names["result"], schools_answer()[0])
    assert names["posterior"]["theta"].dims == ("chain", "draw", "school")


def continuous_families(a):
    """`a` is 1.5, as a constant or as a function of another variable."""
    yield from ((pm.Normal, a, 2), (pm.Cauchy, 1, a), (pm.Laplace, 1, a), (pm.Logistic, 1, a))
    yield from ((pm.Gumbel, 1, a), (pm.Uniform, a, 4), (pm.HalfNormal, a), (pm.HalfCauchy, a))
    yield from ((pm.Exponential, a), (pm.Gamma, 3, a), (pm.InverseGamma, 3, a), (pm.Beta, 2, 3))
    yield from ((pm.LogNormal, 0.3, a), (pm.LogNormal, a, 0.3), (pm.Weibull, 3, a))
    yield from ((pm.Pareto, 3, a), (pm.MvNormal, [1, 2], a * np.array([[2, 1], [1, 3]])))
    yield (lambda name: pm.StudentT(name, nu=4, mu=1, sigma=a),)
    yield (lambda name: pm.TruncatedNormal(name, mu=1, sigma=2, lower=0),)


def test_each_known_family_has_pymcs_density(uncompiled):
    others = [(pm.Dirichlet, [2, 3, 4]), (pm.Poisson, 3), (pm.Bernoulli, 0.3)]
    others += [(pm.Binomial, 5, 0.3), (pm.DiscreteUniform, 2, 5), (pm.Categorical, [0.2, 0.8])]
    with pm.Model():
        listed = enumerate([*continuous_families(1.5), *others])
        rvs = [make(f"x{index}", *arguments) for index, (make, *arguments) in listed]
        prior = from_pymc().prior
    assert all(factor.log_density is None for factor in prior.factors)
    (x,) = prior_points(prior, 1)[1]
    pairs = zip(rvs, by_name(prior.variables, x).values(), strict=True)
    expected = sum(pm.logp(rv, value) for rv, value in pairs).eval()
    assert prior.log_density(x[None])[0] == pytest.approx(expected, abs=1e-6)


def test_a_variable_of_known_family_is_standard_normal_given_its_parents(uncompiled):
    with pm.Model():
        for index, (make, *arguments) in enumerate(continuous_families(pm.Uniform("a", 1, 2))):
            make(f"x{index}", *arguments)
        prior = from_pymc().prior
    z, x = prior_points(prior, 1)
    standard = stats.norm.logpdf(z).sum()
    assert prior.log_density_unconstrained(z) == pytest.approx(standard)
    steps, to_user = 1e-5 * np.eye(prior.dimension), prior.coordinates.to_user
    log_jacobian = np.linalg.slogdet((to_user(z + steps) - to_user(z - steps)) / 2e-5)[1]
    assert prior.log_density(x) + log_jacobian == pytest.approx(standard, abs=1e-5)
    assert prior.coordinates.from_user(x) == pytest.approx(z)


def test_constrained_variables_have_their_shapes_and_a_prior_of_mass_one(uncompiled):
    with pm.Model():
        scale = pm.LogNormal("scale", 0, 0.1)
        pm.ZeroSumNormal("effects", scale, shape=3)
        pm.Dirichlet("shares", 4 * scale * np.ones(3))
        pm.VonMises("angle", 3.0, 0.3)
        prior = from_pymc().prior
    assert (prior.dimension, len(prior.names), prior.periodic.sum()) == (6, 8, 1)
    assert_normalised(prior, 6000)
    z, x = prior_points(prior, 3)
    values = by_name(prior.variables, x)
    assert np.allclose(values["effects"].sum(1), 0) and np.allclose(values["shares"].sum(1), 1)
    assert prior.coordinates.from_user(x) == pytest.approx(z)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["covariance", "correlation"])
def test_a_cholesky_factor_has_a_prior_of_mass_one(kind):
    with pm.Model():
        if kind == "covariance":
            pm.LKJCholeskyCov("root", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
        else:
            pm.LKJCorr("root", n=3, eta=2)
        target = from_pymc()
    assert_evidence(wb.sample(target, ess=4000, seed=0), 0.0)


@pytest.mark.parametrize("means", [[0, 0], pytest.param([0, 1], marks=pytest.mark.slow)])
def test_an_ordered_prior_is_normalised(means, uncompiled):
    with pm.Model():
        pm.Normal("a", means, transform=pm.distributions.transforms.ordered, initval=[0, 1])
        prior = from_pymc().prior
    assert_normalised(prior)
    assert (np.diff(prior_points(prior, 10)[1]) > 0).all()
    exact = stats.norm(means).logpdf([0.2, 0.5]).sum() - stats.norm.logcdf(means[1] / np.sqrt(2))
    assert prior.log_density(np.array([[0.2, 0.5]]))[0] == pytest.approx(exact, abs=0.005)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_potentials_missing_data_and_dependent_categories_enter_the_evidence():
    with pm.Model():
        k = pm.Bernoulli("k", pm.Uniform("chance", 0, pm.Uniform("top", 0, 1)))
        mean = pm.Normal("mean", 2.0 * k, 1)
        pm.Normal("y", mean, 1, observed=np.append(Y, np.nan))
        shares = pm.Dirichlet("shares", np.ones(3))
        pm.Potential("counts", pm.logp(pm.Multinomial.dist(COUNTS.sum(), shares), COUNTS))
        result = wb.sample(from_pymc(), ess=2000, seed=0)
    marginals = [stats.multivariate_normal([m] * 6, np.eye(6) + 1).logpdf(Y) for m in (0, 2)]
    terms = np.log([0.75, 0.25]) + marginals
    assert_evidence(result, special.logsumexp(terms) + counts_evidence())
    assert result["k"].mean() == pytest.approx(special.softmax(terms)[1], abs=0.04)
    assert (result["chance"] < result["top"]).all()
    assert (result["y"][:, :6] == Y).all()
    assert (result["y"][:, 6] - result["mean"]).std() == pytest.approx(1, rel=0.1)


def test_an_improper_prior_is_flat_and_said_to_give_no_evidence(uncompiled):
    with pm.Model(), pytest.warns(WorkbenchWarning, match="mean is improper.*no evidence"):
        pm.Normal("y", pm.Flat("mean", initval=20), 2, observed=30.0)
        target = from_pymc()
    result = wb.sample(target, ess=1000, seed=0)
    assert_evidence(result, 0.0)
    assert result["mean"].mean() == pytest.approx(30, abs=0.3)


def test_what_cannot_be_sampled_is_refused_by_name():
    with pytest.raises(TypeError, match=r"must be a pymc\.Model"):
        from_pymc(normal_gamma)
    with pm.Model():
        with pytest.raises(ValueError, match="no latent variable"):
            from_pymc()
        pm.Multinomial("n", 3, [0.5, 0.5])
        with pytest.raises(ValueError, match=r"'n'.*multivariate"):
            from_pymc()
