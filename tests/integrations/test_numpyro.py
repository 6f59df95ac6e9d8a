import inspect
import subprocess
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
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
from numpyro import handlers
from numpyro.contrib.control_flow import scan
from numpyro.distributions import constraints, transforms
from numpyro.infer.reparam import LocScaleReparam
from scipy import special, stats

import workbench as wb
from workbench.engine.variables import by_name
from workbench.errors import WorkbenchWarning
from workbench.integrations.numpyro import from_numpyro
from workbench.integrations.pymc import from_pymc


def normal_gamma(y):
    variance = numpyro.sample("variance", dist.InverseGamma(3.0, 2.0))
    mean = numpyro.sample("mean", dist.Normal(0.0, 2 * variance**0.5))
    numpyro.deterministic("sd", jnp.sqrt(variance))
    with numpyro.plate("data", len(y)):
        numpyro.sample("y", dist.Normal(mean, variance**0.5), obs=y)


def schools():
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("school", 8):
        theta = numpyro.sample("theta", dist.Normal(mu, tau))
        numpyro.sample("y", dist.Normal(theta, ERRORS), obs=SCHOOLS)


@pytest.fixture(scope="module")
def target():
    return from_numpyro(normal_gamma, y=Y)


@pytest.fixture(scope="module")
def result(target):
    return wb.sample(target, ess=2000, seed=0)


def test_a_conjugate_model_has_its_names_its_posterior_and_its_evidence(result):
    evidence, mean, variance = normal_gamma_answer()
    assert result.names == ("variance", "mean")
    assert_evidence(result, evidence)
    assert result["mean"].mean() == pytest.approx(mean, abs=0.03)
    assert result["variance"].mean() == pytest.approx(variance, rel=0.04)
    assert np.allclose(result["sd"] ** 2, result["variance"])


def test_likelihood_and_prior_are_apart_and_in_double_precision(result):
    variance, mean = result.points.T
    sd = np.sqrt(variance)
    prior = stats.invgamma(3, scale=2).logpdf(variance) + stats.norm(0, 2 * sd).logpdf(mean)
    likelihood = stats.norm(mean, sd).logpdf(Y[:, None]).sum(0)
    assert result.log_prior == pytest.approx(prior, abs=1e-10)
    assert result.log_likelihood == pytest.approx(likelihood, abs=1e-10)
    assert jnp.zeros(1).dtype == np.float32


def test_a_result_is_saved_summarised_drawn_and_exported(result, target, tmp_path):
    result.save(tmp_path / "fit.npz")
    loaded = wb.load(tmp_path / "fit.npz")
    assert str(loaded.summary()) == str(result.summary())
    assert set(loaded.to_xarray()) == {"variance", "mean", "sd"}
    assert "mean" in [axes.get_xlabel() for axes in loaded.plot().axes]
    again = wb.load(tmp_path / "fit.npz", prior=target.prior).mixture
    assert again.logpdf(result.points[:5]) == pytest.approx(
        result.mixture.logpdf(result.points[:5])
    )


@pytest.mark.slow
def test_a_run_that_is_cut_short_says_so_and_resumes_with_workers_in_a_new_process(
    result, target, tmp_path
):
    path = tmp_path / "run.checkpoint"
    with pytest.warns(WorkbenchWarning):
        short = wb.sample(target, ess=2000, seed=0, checkpoint=path, max_evaluations=300)
    assert not short.reliable
    script = f"""
import jax.numpy as jnp, numpy as np, numpyro, numpyro.distributions as dist, workbench as wb
from workbench.integrations.numpyro import from_numpyro
{inspect.getsource(normal_gamma)}
target = from_numpyro(normal_gamma, y=np.array({Y.tolist()}))
print(wb.sample(target, ess=2000, checkpoint={str(path)!r}, workers=2).log_evidence)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(result.log_evidence, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("centred", [True, False])
def test_eight_schools(centred):
    model = schools if centred else handlers.reparam(schools, {"theta": LocScaleReparam(0)})
    result = wb.sample(from_numpyro(model), ess=2000, seed=0)
    evidence, tau = schools_answer()
    assert_evidence(result, evidence)
    assert result["theta"].shape[1:] == (8,)
    assert result["tau"].mean() == pytest.approx(tau, abs=0.3)


def families(a):
    """`a` is 1.5, as a constant or as a function of a latent site."""
    yield from (dist.Normal(a, 2), dist.Cauchy(1, a), dist.Laplace(1, a), dist.Logistic(1, a))
    yield from (dist.Gumbel(1, a), dist.StudentT(4, 1, a), dist.Uniform(a, 4), dist.HalfNormal(a))
    yield from (dist.HalfCauchy(a), dist.Exponential(a), dist.Gamma(3, a), dist.InverseGamma(3, a))
    yield from (dist.LogNormal(0.3, a), dist.LogNormal(a, 0.3), dist.Weibull(a, 3))
    yield from (dist.Pareto(a, 3), dist.LogUniform(1.0, 9.0), dist.Beta(2, 3))
    yield from (dist.TruncatedNormal(1, 2, low=0), dist.TruncatedNormal(1, 2, low=-1, high=2))
    yield dist.MultivariateNormal(np.array([1.0, 2.0]), a * np.array([[2.0, 1.0], [1.0, 3.0]]))
    yield from (dist.Dirichlet(np.array([2.0, 3.0, 4.0])), dist.Poisson(3), dist.Bernoulli(0.3))
    yield from (dist.Binomial(5, logits=0.3), dist.DiscreteUniform(2, 5))
    yield dist.Categorical(np.array([0.2, 0.5, 0.3])).expand([2])


def test_each_known_family_has_numpyros_density():
    def model():
        for index, fn in enumerate(families(1.5)):
            numpyro.sample(f"x{index}", fn)

    prior = from_numpyro(model).prior
    x = prior_points(prior, 5)[1]
    values = by_name(prior.variables, x).values()
    with jax.enable_x64(True):
        terms = jax.jit(lambda v: [fn.log_prob(a) for fn, a in zip(families(1.5), v, strict=True)])
        expected = sum(np.reshape(term, (5, -1)).sum(1) for term in terms(list(values)))
    assert prior.log_density(x) == pytest.approx(np.asarray(expected), abs=1e-7)


def test_a_site_of_known_family_is_standard_normal_given_its_parents():
    def model():
        a = numpyro.sample("a", dist.Uniform(1, 2))
        for index, fn in enumerate(list(families(a))[:-6]):
            numpyro.sample(f"x{index}", fn)

    prior = from_numpyro(model).prior
    z, x = prior_points(prior, 1)
    assert prior.log_density_unconstrained(z) == pytest.approx(stats.norm.logpdf(z).sum())
    steps, to_user = 1e-5 * np.eye(prior.dimension), prior.coordinates.to_user
    log_jacobian = np.linalg.slogdet((to_user(z + steps) - to_user(z - steps)) / 2e-5)[1]
    assert prior.log_density(x) + log_jacobian == pytest.approx(
        stats.norm.logpdf(z).sum(), abs=1e-5
    )
    assert prior.coordinates.from_user(x) == pytest.approx(z)


def matrices():
    numpyro.sample("root", dist.LKJCholesky(3, 2.0))
    numpyro.sample("correlation", dist.LKJ(3, 3.0))
    scale = numpyro.sample("scale", dist.LogNormal(0, 0.2))
    numpyro.sample("effects", dist.ZeroSumNormal(scale, (3,)))
    steps = dist.Normal(0, 1).expand([3]).to_event(1)
    numpyro.sample("cuts", dist.TransformedDistribution(steps, transforms.OrderedTransform()))


@pytest.mark.slow
def test_constrained_sites_have_their_shapes_and_a_prior_of_mass_one():
    target = from_numpyro(matrices)
    assert (target.dimension, len(target.names)) == (12, 25)
    assert_normalised(target.prior)
    z, x = prior_points(target.prior, 3)
    sites = by_name(target.prior.variables, x)
    assert np.allclose((sites["root"] ** 2).sum(2), 1) and not np.triu(sites["root"], 1).any()
    assert np.allclose(sites["effects"].sum(1), 0) and (np.diff(sites["cuts"]) > 0).all()
    assert target.coordinates.from_user(x) == pytest.approx(z)
    x[0, target.names.index("effects[0]")] += 1
    assert np.isfinite(target.log_density(x)).tolist() == [False, True, True]


def test_factors_masks_scales_and_missing_data_enter_the_evidence():
    seen = np.array([True, False, True, True, True, True])

    def model():
        mean = numpyro.sample("mean", dist.Normal(0, 2))
        shares = numpyro.sample("shares", dist.Dirichlet(np.ones(3)))
        with numpyro.plate("data", 6):
            numpyro.sample("y", dist.Normal(mean, 1), obs=np.where(seen, Y, np.nan), obs_mask=seen)
            with handlers.mask(mask=~seen), handlers.scale(scale=2.0):
                numpyro.sample("twice", dist.Normal(mean, 1), obs=Y)
        numpyro.factor("counts", dist.Multinomial(COUNTS.sum(), shares).log_prob(COUNTS))

    target = from_numpyro(model)
    result = wb.sample(target, ess=1000, seed=0)
    data = np.append(Y, Y[1])
    assert target.dimension == 4
    assert_evidence(
        result, stats.multivariate_normal(cov=np.eye(7) + 4).logpdf(data) + counts_evidence()
    )
    assert (result["y"][:, seen] == Y[seen]).all()
    assert result["y"][:, 1].std() == pytest.approx(np.sqrt(1 + 1 / 7.25), rel=0.1)


def test_bounds_and_categories_may_depend_on_other_sites():
    def model():
        top = numpyro.sample("top", dist.Uniform(0, 1))
        chance = numpyro.sample("chance", dist.Uniform(0, top))
        k = numpyro.sample("k", dist.Bernoulli(chance))
        mean = numpyro.sample("mean", dist.Normal(3.0 * k, 1))
        numpyro.sample("y", dist.Normal(mean, 0.1), obs=2.0)

    result = wb.sample(from_numpyro(model), ess=2000, seed=0)
    terms = np.log([0.75, 0.25]) + stats.norm([0, 3], np.sqrt(1.01)).logpdf(2.0)
    assert_evidence(result, special.logsumexp(terms))
    assert result["k"].mean() == pytest.approx(special.softmax(terms)[1], abs=0.04)
    assert (result["chance"] < result["top"]).all()


def test_sites_in_a_scan_and_of_unknown_families_have_a_prior_of_mass_one():
    def model():
        def step(level, _):
            level = numpyro.sample("level", dist.Normal(0.3 * level, 1))
            return level, None

        scan(step, 0.0, None, length=3)
        shape = numpyro.sample("shape", dist.Uniform(3, 4))
        numpyro.sample("count", dist.Poisson(numpyro.sample("rate", dist.Gamma(shape, 1))))
        numpyro.sample("angle", dist.VonMises(3.0, 0.5))

    target = from_numpyro(model)
    assert target.names[:3] == ("level[0]", "level[1]", "level[2]")
    assert target.prior.periodic.tolist() == [False] * 6 + [True]
    assert_normalised(target.prior)


@pytest.mark.parametrize(
    "flat", [dist.ImproperUniform(constraints.real, (), ()), dist.Normal(0, 1).mask(False)]
)
def test_an_improper_prior_is_flat_and_said_to_give_no_evidence(flat):
    def model():
        numpyro.sample("y", dist.Normal(numpyro.sample("mean", flat), 2), obs=30.0)

    with pytest.warns(WorkbenchWarning, match="mean is improper.*no evidence"):
        target = from_numpyro(model)
    result = wb.sample(target, ess=1000, seed=0)
    assert_evidence(result, 0.0)
    assert result["mean"].mean() == pytest.approx(30, abs=0.3)


def test_an_improper_posterior_is_not_reliable():
    def model():
        numpyro.sample("a", dist.Normal(0, 1))
        numpyro.sample("lost", dist.ImproperUniform(constraints.positive, (), ()))

    with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
        result = wb.sample(from_numpyro(model), ess=1000, seed=0)
    assert not result.reliable and "improper" in result.warnings[0] and "lost" in result.warnings[0]


def test_a_light_and_distant_component_of_a_mixture_prior_is_found():
    weights, means = np.array([0.99, 0.01]), np.array([0.0, 1000.0])

    def model():
        mixture = dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(means, 1.0))
        numpyro.sample("y", dist.Normal(numpyro.sample("a", mixture), 100), obs=545.0)

    result = wb.sample(from_numpyro(model), ess=2000, seed=0)
    terms = np.log(weights) + stats.norm(means, np.hypot(1, 100)).logpdf(545)
    assert_evidence(result, special.logsumexp(terms))
    assert np.mean(result["a"] > 500) == pytest.approx(special.softmax(terms)[1], abs=0.04)


def test_invalid_arguments_have_no_prior_density():
    def model():
        numpyro.sample("a", dist.Normal(0, numpyro.sample("sd", dist.Normal(0, 1))))

    density = from_numpyro(model).prior.log_density_unconstrained
    assert np.isfinite(density(np.array([[1.0, 1.0], [-1.0, 1.0]]))).tolist() == [True, False]


def subsampled():
    with numpyro.plate("data", 10, subsample_size=3):
        numpyro.sample("a", dist.Normal())


def masked_but_used():
    a = numpyro.sample("a", dist.Normal(np.zeros(2)).mask(np.array([True, False])))
    numpyro.sample("y", dist.Normal(a.sum()), obs=1.0)


def switched_off():
    numpyro.sample("a", dist.Normal().mask(numpyro.sample("b", dist.Normal()) > 0))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (None, "the function itself"),
        (lambda: None, "no latent variable"),
        (subsampled, "subsample_size"),
        (masked_but_used, "'a'.*masked entries that the model uses"),
        (switched_off, "'a'.*mask that depends"),
        (lambda: numpyro.sample("n", dist.Multinomial(3, np.ones(2) / 2)), "'n'.*multivariate"),
    ],
)
def test_what_cannot_be_sampled_is_refused_by_name(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_numpyro(model)


@pytest.mark.parametrize(("package", "adapter"), [("numpyro", from_numpyro), ("pymc", from_pymc)])
def test_a_missing_package_names_its_extra(package, adapter, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f'extra "{package}"'):
        adapter(None)
