import logging
import multiprocessing
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, special, stats

import workbench as wb
from workbench.engine.coordinates import build_prior

bilby = pytest.importorskip("bilby")
P = bilby.core.prior

from workbench.integrations.bilby_priors import translate  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::workbench.errors.WorkbenchWarning")
NOISE = -7.0


class Function(bilby.Likelihood):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, 0

    def log_likelihood(self, parameters):
        self.calls += 1
        return self.function(**parameters)

    def noise_log_likelihood(self):
        return NOISE


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def bump(a, b):
    return log_normal(a, 1, 0.5) + log_normal(b, -1, 0.5)


def wide():
    return {"a": P.Gaussian(0, 2), "b": P.Uniform(-5, 5)}


BUMP_EVIDENCE = log_normal(1, 0, np.hypot(2, 0.5)) - np.log(10)


@pytest.fixture(autouse=True)
def bilby_state(monkeypatch):
    """`clean=True` stays set for the whole process, and listing the packages takes a second."""
    monkeypatch.setattr(bilby.core.utils.command_line_args, "clean", False)
    monkeypatch.setattr(bilby.core.sampler, "env_package_list", lambda **options: None)


@pytest.fixture
def log(caplog):
    bilby.core.utils.logger.addHandler(caplog.handler)
    yield caplog
    bilby.core.utils.logger.removeHandler(caplog.handler)


@pytest.fixture
def run(tmp_path):
    def run(likelihood, priors, **options):
        likelihood = Function(likelihood) if callable(likelihood) else likelihood
        options = {"ess": 1000, "seed": 0, "save": False, "outdir": str(tmp_path)} | options
        return bilby.run_sampler(likelihood, priors, sampler="gma", **options)

    return run


def assert_evidence(result, exact):
    assert result.meta_data["gma"]["reliable"]
    assert result.log_evidence_err < 0.04
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_err + 1e-3


def warnings_in(log):
    return " ".join(r.getMessage() for r in log.records if r.levelno >= logging.WARNING)


@pytest.mark.parametrize(("use_ratio", "form"), [(True, "json"), (False, "hdf5")])
def test_the_result_is_complete_and_reloads(run, tmp_path, use_ratio, form):
    priors = wide() | {"shift": 2.0}
    result = run(lambda a, b, shift: bump(a, b) + shift, priors, use_ratio=use_ratio, save=form)
    assert_evidence(result, BUMP_EVIDENCE + 2)
    assert result.log_bayes_factor == pytest.approx(result.log_evidence - NOISE)

    table, offset = result.posterior, 2 - NOISE * use_ratio
    assert table.a.mean() == pytest.approx(4 / 4.25, abs=0.06)
    assert (table["shift"] == 2).all()
    assert np.allclose(table.log_likelihood, bump(table.a, table.b) + offset)
    assert np.allclose(table.log_prior, log_normal(table.a, 0, 2) - np.log(10))
    weighted = result.nested_samples
    assert weighted.weights @ weighted.b == pytest.approx(-1, abs=0.06)
    gain_a = 0.5 * (np.log(17) + 1 / 17 + (4 / 4.25) ** 2 / 4 - 1)
    gain_b = np.log(10) - stats.norm(0, 0.5).entropy()
    assert result.information_gain == pytest.approx(gain_a + gain_b, abs=0.12)
    assert result.num_likelihood_evaluations == result.gma.n_evaluations
    assert result.gma.seconds <= result.sampling_time < result.gma.seconds + 30

    loaded = bilby.read_in_result(tmp_path / f"label_result.{form}")
    assert loaded.log_evidence == result.log_evidence
    assert np.array_equal(loaded.posterior.a, table.a)
    assert np.array_equal(loaded.nested_samples.weights, weighted.weights)
    assert loaded.meta_data["gma"]["reliable"]
    _, (folder,) = bilby.core.sampler.get_sampler_class("gma").get_expected_outputs(
        str(tmp_path), "label"
    )
    assert np.array_equal(wb.load(Path(folder, "result.npz"))["a"], table.a)


@pytest.mark.slow
def test_it_plots(run, tmp_path):
    run(bump, wide(), plot=True)
    assert (tmp_path / "label_corner.png").stat().st_size > 10_000


class Squared(P.Uniform):
    def rescale(self, val):
        return float(val) ** 2


@pytest.mark.parametrize(
    "prior",
    [
        P.Uniform(-1, 3),
        P.LogUniform(0.1, 30),
        P.PowerLaw(2, 1, 5),
        P.Normal(1, 2),
        P.TruncatedNormal(1, 2, -1, 2),
        P.HalfNormal(3),
        P.LogNormal(0.5, 2),
        P.Exponential(3),
        P.Gamma(2, 3),
        P.ChiSquared(3),
        P.Beta(2, 3, -1, 4),
        P.StudentT(3, 1, 2),
        P.Cauchy(1, 2),
        P.Logistic(1, 2),
        P.Sine(minimum=0.2, maximum=1),
        P.Cosine(),
        P.SymmetricLogUniform(0.1, 10),
        P.Interped([0, 1, 3], [1, 2, 0.5]),
        Squared(0, 1),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_a_prior_keeps_its_quantiles(prior):
    entries, _ = translate(P.PriorDict({"a": prior}), ["a"])
    coordinates, z = build_prior(entries, None, None, None, None).coordinates, np.arange(-2.5, 3)
    x = coordinates.to_user(z[:, None])
    assert x[:, 0] == pytest.approx([prior.rescale(u) for u in special.ndtr(z)])
    assert coordinates.from_user(x)[:, 0] == pytest.approx(z)


def test_periodic_priors_wrap(run):
    priors = {
        "phase": P.Uniform(0, 2 * np.pi, boundary="periodic"),
        "ramp": P.PowerLaw(1, 0, 2 * np.pi, boundary="periodic"),
        "tilt": P.Sine(),
    }
    result = run(lambda phase, ramp, tilt: 9 * np.cos([phase, ramp - 3, tilt]).sum(), priors)
    ramp = integrate.quad(lambda x: x * np.exp(9 * np.cos(x - 3)), 0, 2 * np.pi)[0] / 2 / np.pi**2
    assert_evidence(result, np.log(special.i0(9) * ramp * np.sinh(9) / 9))
    assert result.gma.periodic == ("phase", "ramp")
    assert len(result.gma.modes()) == 1
    assert (result.posterior.phase > np.pi).mean() == pytest.approx(0.5, abs=0.06)


def test_the_evidence_is_that_of_the_normalised_constrained_prior(run):
    priors = P.PriorDict(
        {"a": P.Uniform(0, 1), "b": P.Uniform(0, 1), "total": P.Constraint(0, 0.5)},
        conversion_function=lambda values: values | {"total": values["a"] + values["b"]},
    )

    def log_likelihood(a, b):
        assert a + b < 0.5
        return np.log(a)

    result = run(log_likelihood, priors, use_ratio=False)
    assert_evidence(result, np.log(1 / 6))  # the mean of a over the triangle
    assert result.gma.log_evidence == result.log_evidence
    assert np.allclose(result.posterior.log_likelihood, np.log(result.posterior.a))
    assert np.allclose(result.posterior.log_prior, np.log(8), atol=0.06)


@pytest.mark.slow
def test_dynesty_normalises_a_constraint_in_the_same_way(run, tmp_path):
    def priors():
        return P.PriorDict(
            wide() | {"gap": P.Constraint(2, 3)},
            conversion_function=lambda values: values | {"gap": values["a"] - values["b"]},
        )

    bilby.core.utils.random.seed(0)
    theirs = bilby.run_sampler(
        Function(bump), priors(), "theirs", str(tmp_path), nlive=300, sample="unif", save=False
    )
    ours = run(bump, priors())
    assert ours.meta_data["gma"]["log_constrained_prior_mass"] < -2
    assert abs(ours.log_evidence - theirs.log_evidence) < 4 * theirs.log_evidence_err < 1


def centred(reference, centre):
    return reference | {"mu": centre}


def centred_on_one_number(reference, centre):
    return reference | {"mu": np.asarray(centre).item()}


def doubled(reference, a):
    return {"peak": 2 * a}


@pytest.mark.parametrize(
    "condition", [centred, pytest.param(centred_on_one_number, marks=pytest.mark.slow)]
)
def test_conditional_priors(run, condition):
    priors = P.ConditionalPriorDict(
        {
            "a": P.ConditionalGaussian(condition, mu=0, sigma=1),
            "b": P.Uniform(-5, 5),
            "centre": P.Gaussian(3, 2),
            "twice": P.ConditionalDeltaFunction(doubled, peak=0),
        }
    )
    result = run(lambda a, b, centre, twice: bump(twice / 2, b), priors)
    assert_evidence(result, log_normal(1, 3, np.sqrt(5.25)) - np.log(10))
    table = result.posterior
    assert table.centre.mean() == pytest.approx(3 - 2 * 4 / 5.25, abs=0.12)
    exact = log_normal(table.a, table.centre, 1) + log_normal(table.centre, 3, 2) - np.log(10)
    assert np.allclose(table.log_prior, exact)


def test_a_condition_is_never_ignored(run):
    priors = {"a": P.ConditionalGaussian(centred, mu=0, sigma=1), "centre": P.Gaussian(3, 2)}
    with pytest.raises(ValueError, match="ConditionalPriorDict"):
        run(lambda a, centre: 0.0, priors)


@pytest.mark.parametrize("modes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_joint_gaussian_priors(run, modes):
    means, weights = [[0.0, 0.5], [2.0, -2.0]][:modes], np.array([1.0, 3.0][:modes])
    covariance = np.array([[1.0, 0.6], [0.6, 2.0]])
    dist = P.MultivariateGaussianDist(
        ["a", "b"], nmodes=modes, mus=means, covs=[covariance] * modes, weights=list(weights)
    )
    result = run(bump, {name: P.MultivariateGaussian(dist, name) for name in "ba"})
    each = [stats.multivariate_normal(m, covariance + np.eye(2) / 4).pdf([1, -1]) for m in means]
    assert_evidence(result, np.log(np.average(each, weights=weights)))
    assert np.allclose(result.posterior.log_likelihood + NOISE, bump(*result.samples.T[::-1]))


@pytest.mark.slow
@pytest.mark.parametrize("modes", [1, 2])
def test_the_bounds_of_a_joint_prior_are_a_constraint(run, modes):
    means = [[0.0, 0.0], [0.0, 3.0]][:modes]
    dist = P.MultivariateGaussianDist(
        ["a", "b"], modes, means, covs=[np.eye(2)] * modes, bounds=[(0, 50), (-50, 50)]
    )
    result = run(lambda a, b: -a, {name: P.MultivariateGaussian(dist, name) for name in "ab"})
    assert_evidence(result, np.log(2 * special.ndtr(-1)) + 0.5)
    assert result.posterior.a.min() > 0


@pytest.mark.slow
def test_a_dirichlet_prior(run):
    priors = P.DirichletPriorDict(n_dim=3, label="w")
    assert_evidence(run(lambda w0, w1: 5 * np.log(w0), priors), np.log(2 * special.beta(6, 2)))


def test_discrete_priors(run):
    values, weights = np.array([0.5, 2.0, -1.5]), np.array([0.2, 0.5, 0.3])
    priors = {
        "a": P.Gaussian(0, 1),
        "offset": P.WeightedDiscreteValues(values, weights),
        "kind": P.Categorical(2),
    }
    result = run(lambda a, offset, kind: log_normal(a + offset, 1, 1) + kind, priors)
    masses = weights * np.exp(log_normal(values, 1, np.sqrt(2)))
    assert_evidence(result, np.log(masses.sum() * (1 + np.e) / 2))
    shares = [(result.posterior.offset == value).mean() for value in values]
    assert shares == pytest.approx(masses / masses.sum(), abs=0.05)
    assert np.isfinite(result.posterior.log_prior).all()


@pytest.mark.slow
def test_a_spike_on_the_limit_keeps_its_value(run):
    priors = {"a": P.SlabSpikePrior(P.Uniform(0, 1), 0, 0.3), "b": P.Uniform(0, 1)}
    result = run(lambda a, b: np.log(3.0 if a == 0 else 2 * a), priors)
    assert_evidence(result, np.log(0.9 + 0.7))
    assert (result.posterior.a == 0).mean() == pytest.approx(0.9 / 1.6, abs=0.05)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_likelihood_that_keeps_its_parameters_as_state(run):
    class Older(bilby.Likelihood):
        def log_likelihood(self):
            a, b = self.parameters["a"], self.parameters["b"]
            return bump(a, b) if b < 3 else np.nan_to_num(-np.inf)

        def noise_log_likelihood(self):
            return NOISE

    assert_evidence(run(Older({"a": 0.0, "b": 0.0}), wide()), BUMP_EVIDENCE)


def test_an_unreliable_result_says_so_even_from_the_cache(run, log):
    rng = np.random.default_rng(0)
    for _ in range(2):
        log.clear()
        result = run(lambda a, b: bump(a, b) + rng.normal(0, 0.3), wide(), save="json", ess=200)
        assert not result.meta_data["gma"]["reliable"] and not result.gma.reliable
        assert "NOT reliable" in warnings_in(log) and "not deterministic" in warnings_in(log)
    assert "Using cached result" in warnings_in(log)


def test_a_run_resumes_after_a_budget_and_after_a_signal(run, log):
    unbroken = run(bump, wide(), label="unbroken", check_point=False)
    assert not run(bump, wide(), max_evaluations=10, save="json").meta_data["gma"]["reliable"]
    part = run(bump, wide(), max_evaluations=300, save="json")
    assert not part.meta_data["gma"]["finished"] and "NOT reliable" in warnings_in(log)

    def evicted(a, b):
        if likelihood.calls == 600:
            signal.raise_signal(signal.SIGTERM)
        return bump(a, b)

    likelihood, handler = Function(evicted), signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stop:
        run(likelihood, wide(), exit_code=77)
    assert stop.value.code == 77 and signal.getsignal(signal.SIGTERM) == handler

    likelihood = Function(bump)
    resumed = run(likelihood, wide(), seed=5)
    assert np.array_equal(resumed.samples, unbroken.samples)
    assert likelihood.calls < unbroken.num_likelihood_evaluations - 500
    assert resumed.sampling_time > part.sampling_time + resumed.gma.seconds


@pytest.mark.parametrize("afresh", [{"resume": False}, {"clean": True}])
def test_another_model_needs_a_fresh_start(run, afresh):
    run(bump, wide(), max_evaluations=100)
    with pytest.raises(wb.CheckpointError, match="resume=False"):
        run(lambda a, b: bump(b, a), wide())
    result = run(lambda a, b: bump(b, a), wide(), ess=200, **afresh)
    assert result.posterior.b.mean() == pytest.approx(1, abs=0.15)


def test_seeds_and_a_users_pool(run, tmp_path):
    def unseeded(**options):
        options |= {"outdir": str(tmp_path), "ess": 200, "resume": False, "save": "hdf5"}
        return bilby.run_sampler(Function(bump), wide(), sampler="gma", **options)

    bilby.core.utils.random.seed(3)
    first = unseeded()
    with ThreadPoolExecutor(2) as pool:
        again = unseeded(sampling_seed=first.sampler_kwargs["seed"], pool=pool)
    assert np.array_equal(again.samples, first.samples)
    assert bilby.read_in_result(tmp_path / "label_result.hdf5").sampler_kwargs["pool"]
    bilby.core.utils.random.seed(3)
    assert np.array_equal(unseeded().samples, first.samples)
    assert not np.array_equal(unseeded().samples, first.samples)


@pytest.mark.slow
def test_processes_give_the_serial_answer(run):
    home = os.getpid()

    def models():
        x = np.linspace(0, 1, 5)
        line = bilby.likelihood.GaussianLikelihood(x, 2 * x, lambda x, a, b: a * x + b, 0.5)
        return line, wide()

    serial = run(*models(), label="serial")
    assert np.array_equal(run(*models(), npool=2).samples, serial.samples)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert np.array_equal(run(*models(), pool=pool, label="own").samples, serial.samples)
    elsewhere = run(lambda a, b: float(os.getpid() != home), wide(), npool=2, label="where")
    assert elsewhere.log_evidence == pytest.approx(1, abs=0.02)


@pytest.mark.slow
def test_a_start_and_a_surrogate(run):
    priors = wide() | {"c": P.DiscreteValues([5, 7])}
    first = run(lambda a, b, c: bump(a, b), priors, label="first")
    for label, start in enumerate([first, first.gma, first.samples[:3], first.posterior]):
        result = run(lambda a, b, c: bump(a, b), priors, start=start, label=str(label), save="json")
        assert_evidence(result, BUMP_EVIDENCE)
    cheap = run(bump, wide(), surrogate=True, save="json")
    assert cheap.num_likelihood_evaluations < 600
    assert cheap.log_evidence == pytest.approx(BUMP_EVIDENCE, abs=0.1)


@pytest.mark.slow
def test_the_example_in_the_manual(tmp_path, monkeypatch):
    manual = Path(__file__).parents[2] / "docs" / "bilby.md"
    (example,) = re.findall(r"^```py\w*\n(.*?)^```", manual.read_text("utf-8"), re.M | re.S)
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    data = stats.multivariate_normal(cov=0.3**2 * np.eye(20) + 3**2)
    exact = integrate.quad(lambda s: data.pdf(names["y"] - s * names["x"]), 0, 4, epsabs=0)[0] / 20
    assert_evidence(names["result"], np.log(exact))


def test_bilbys_test_mode(run, monkeypatch):
    monkeypatch.setattr(bilby.core.utils.command_line_args, "bilby_test_mode", True)
    assert run(bump, wide(), ess=100_000).num_likelihood_evaluations <= 1000
