import jax
import jax.numpy as jnp
import numpy as np
import pytest
from round_trip import assert_survives_saving
from scipy import stats

import workbench as wb
from workbench import problems
from workbench.baselines import BVI, GMADVI, SADVI, MeanFieldVI
from workbench.baselines.density import Density
from workbench.baselines.gmadvi import _Components, _log_density, bound

MEAN = np.array([1.0, -2.0])
COVARIANCE = np.array([[4.0, 0.6], [0.6, 0.25]])
PRECISION = np.linalg.inv(COVARIANCE)
LOG_EVIDENCE = np.linalg.slogdet(2 * np.pi * COVARIANCE)[1] / 2
TRIALS = 1024

CORRELATED = wb.Target(lambda x: -(x - MEAN) @ PRECISION @ (x - MEAN) / 2, x0=[0.0, 0.0])


def two_modes(x):
    """0.3 N(-3, 0.5²) + 0.7 N(2, 0.5²), whose mean is 0.5 and variance 5.5."""
    heights = jax.scipy.stats.norm.logpdf(x[0], np.array([-3.0, 2.0]), 0.5)
    return jax.nn.logsumexp(heights + np.log([0.3, 0.7]))


BIMODAL = wb.Target(two_modes, bounds=[(-np.inf, np.inf)])

# Seven successes in ten, and a count of three: the posteriors are Beta(8, 4) and Gamma(5, rate 2).
CONJUGATE = wb.Target(
    lambda x: 7 * jnp.log(x[0]) + 3 * jnp.log1p(-x[0]) + x[2] * jnp.log(x[1]) - x[1],
    prior={"chance": stats.uniform(0, 1), "rate": stats.gamma(2), "count": 3.0},
)

slow = pytest.mark.slow


def each(*samplers):
    """The first runs always, and the others with the slow tests."""
    cases = [
        pytest.param(sampler, id=type(sampler).__name__, marks=[slow] if index else [])
        for index, sampler in enumerate(samplers)
    ]
    return pytest.mark.parametrize("sampler", cases)


@pytest.fixture(scope="module")
def mean_field():
    return MeanFieldVI().run(CORRELATED, seed=0)


@pytest.fixture(scope="module", params=[GMADVI, BVI])
def mixture_fit(request):
    return request.param().run(BIMODAL, seed=0)


@pytest.fixture(scope="module")
def warped():
    return SADVI().run(CONJUGATE, seed=0)


def test_mean_field_finds_its_exact_optimum(mean_field):
    variances = 1 / np.diag(PRECISION)
    optimum = stats.multivariate_normal(MEAN, np.diag(variances))
    excess = mean_field.mixture.logpdf(mean_field.draws) - optimum.logpdf(mean_field.draws)
    assert np.abs(excess).mean() < 0.03
    np.testing.assert_allclose(mean_field.draws.var(0), variances, rtol=0.08)
    elbo = np.log(2 * np.pi * variances).sum() / 2
    assert -mean_field.history["objective"][-400:].mean() == pytest.approx(elbo, abs=0.03)


def test_mean_field_owns_up_to_the_correlation_that_it_lacks(mean_field):
    assert not mean_field.reliable
    assert "total variation" in mean_field.warnings[0]
    corrected = mean_field.corrected()
    assert np.corrcoef(corrected.draws.T)[0, 1] == pytest.approx(0.6, abs=0.12)
    assert corrected.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.08)


def test_mean_field_on_the_moon_is_not_reliable():
    result = MeanFieldVI().run(problems.load("moon").target(), seed=0)
    assert result.finished and not result.reliable and not result.corrected().reliable


def test_a_perfect_fit_of_one_mode_in_two_is_not_reliable():
    result = MeanFieldVI().run(BIMODAL, seed=0)
    assert result.ess > 3500
    assert not result.reliable and not result.corrected().reliable
    assert "misses part of the target" in result.warnings[0]


def test_mixtures_find_both_modes_and_their_weights(mixture_fit):
    for result in mixture_fit, mixture_fit.corrected():
        assert result.reliable, result.warnings
        assert np.mean(result.draws < -0.5) == pytest.approx(0.3, abs=0.04)
        assert result.draws.mean() == pytest.approx(0.5, abs=0.2)
        assert result.draws.var() == pytest.approx(5.5, rel=0.08)
    assert mixture_fit.log_evidence == pytest.approx(0, abs=0.02)


def test_siwae_averages_inside_the_logarithm():
    weights, means, sds = np.array([0.4, 0.6]), np.array([-2.0, 1.0]), np.array([1.0, 1.5])
    noise = np.random.default_rng(0).normal(size=(5, 2))
    z = means + sds * noise
    p = stats.norm.pdf(z[..., None], [-3, 2], 0.5) @ [0.3, 0.7]
    ratios = p / (stats.norm.pdf(z[..., None], means, sds) @ weights)
    q = _Components(np.log(weights), means[:, None], np.log(sds)[:, None])
    with jax.enable_x64(True):
        density = Density(BIMODAL, "GMADVI", True)
        both = jax.jit(
            lambda: [bound(density, name, q, noise[..., None]) for name in ("siwae", "elbo")]
        )()
    exact = np.log((ratios @ weights).mean()), (np.log(ratios) @ weights).mean()
    np.testing.assert_allclose(both, exact)


@pytest.mark.parametrize("count", [50, 3001])  # one block, and several with a short last one
def test_the_mixtures_density_and_its_gradient_are_those_of_the_plain_formula(count):
    rng = np.random.default_rng(0)
    q = _Components(rng.normal(size=200), 5 + rng.normal(size=(200, 3)), -rng.random((200, 3)))
    z, weights = 5 + 8 * rng.normal(size=(count, 3)), rng.normal(size=count)

    def plain(q, z):
        logs = jax.scipy.stats.norm.logpdf(z[:, None], q.means, jax.numpy.exp(q.log_sds)).sum(2)
        return jax.nn.logsumexp(logs + jax.nn.log_softmax(q.logits), axis=1)

    def with_gradient(function):
        values, pull_back = jax.vjp(function, q, z)
        return jax.tree.leaves((values, pull_back(weights)))

    with jax.enable_x64(True):
        found, exact = jax.jit(lambda: [with_gradient(each) for each in (_log_density, plain)])()
    for ours, theirs in zip(found, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


@slow
def test_siwae_is_right_once_corrected():
    result = GMADVI(objective="siwae").run(BIMODAL, seed=0).corrected()
    assert np.mean(result.draws < -0.5) == pytest.approx(0.3, abs=0.05)
    assert result.log_evidence == pytest.approx(0, abs=4 * result.log_evidence_error)


def test_s_advi_fits_skewed_marginals_under_a_prior(warped):
    assert warped.reliable and warped.mixture is None
    assert warped.details["total_variation"] < 0.02  # no Gaussian in log(rate) comes this close
    assert stats.kstest(warped["chance"], stats.beta(8, 4).cdf).statistic < 0.03
    assert stats.kstest(warped["rate"], stats.gamma(5, scale=0.5).cdf).statistic < 0.03


@each(SADVI(), MeanFieldVI(), GMADVI(), BVI())
def test_priors_bounds_and_fixed_values(sampler):
    result = sampler.run(CONJUGATE, seed=1).corrected()
    np.testing.assert_allclose(result.draws.mean(0), [2 / 3, 2.5, 3], rtol=0.03)
    assert result.log_evidence == pytest.approx(np.log(1 / 1320 * 24 / 32), abs=0.02)
    chance, rate, _ = result.points.T
    exact = 7 * np.log(chance) + 3 * np.log1p(-chance) + 3 * np.log(rate) - rate
    np.testing.assert_allclose(result.log_likelihood, exact, atol=1e-8)


@slow
@each(MeanFieldVI(), SADVI(), GMADVI(), BVI())
def test_an_undeclared_edge(sampler):
    target = wb.Target(lambda x: jnp.where(x[0] > 0, -(x[0] ** 2) / 2, -jnp.inf), x0=[1.0])
    result = sampler.run(target, seed=0).corrected()
    assert result.draws.min() > 0
    assert result.draws.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.05)
    assert result.log_evidence == pytest.approx(np.log(np.pi / 2) / 2, abs=0.06)


@slow
@each(MeanFieldVI(), SADVI(), GMADVI())
def test_ninety_dimensions_of_unequal_scale(sampler):
    means, sds = np.linspace(-3, 3, 90), np.geomspace(0.02, 2, 90)
    target = wb.Target(
        lambda x: -(((x - means) / sds) ** 2).sum() / 2, bounds=[(-np.inf, np.inf)] * 90
    )
    draws = sampler.run(target, seed=0).draws
    assert np.abs((draws.mean(0) - means) / sds).max() < 0.1
    np.testing.assert_allclose(draws.std(0), sds, rtol=0.08)


@each(
    MeanFieldVI(iterations=7, draws_per_step=3, draws=50),
    SADVI(iterations=7, draws_per_step=3, draws=50),
    GMADVI(iterations=7, components=3, draws_per_step=2, draws=50),
    BVI(iterations=7, components=2, draws_per_step=10, draws=50),
)
def test_every_call_is_counted(sampler):
    calls, gradients = [], []

    def function(x):
        calls.append(x)
        return -float(x @ x) / 2

    def gradient(x):
        gradients.append(x)
        return -x

    result = sampler.run(wb.Target(function, x0=[0.5, 0.5], gradient=gradient), seed=0)
    assert result.n_evaluations == len(calls) > TRIALS + 50
    assert result.details["gradient_evaluations"] == len(gradients) > 0


def test_a_budget_ends_training_with_an_unfinished_result():
    result = MeanFieldVI().run(CORRELATED, seed=0, max_evaluations=3000)
    assert 2900 < result.n_evaluations <= 3000
    assert not result.finished and not result.reliable and result.log_evidence is None


def test_the_seed_decides_and_the_code_is_reused(mean_field, monkeypatch):
    monkeypatch.delattr(jax.stages.Lowered, "compile")
    again, other = (MeanFieldVI().run(CORRELATED, seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(again.draws, mean_field.draws)
    assert not np.array_equal(other.draws, mean_field.draws)


def test_a_saved_mixture_loads(mixture_fit, tmp_path):
    assert_survives_saving(mixture_fit, tmp_path)


def test_a_saved_warp_loads(warped, tmp_path):
    assert_survives_saving(warped, tmp_path)


@slow
@each(BVI(components=10), GMADVI(components=20))
def test_a_mixture_improves_on_the_mean_field_fit_that_starts_it(sampler, mean_field):
    result = sampler.replace(start=mean_field).run(CORRELATED, seed=0)
    assert result.reliable
    np.testing.assert_allclose(np.cov(result.draws.T), COVARIANCE, rtol=0.2)


def test_a_starting_mixture_is_carried_into_unconstrained_coordinates():
    target = wb.Target(lambda x: -x[0], bounds=[(0, 10)])
    start = wb.Mixture([[2.0], [7.0]], 0.01, weights=[1, 3])
    mixture = GMADVI(iterations=1, learning_rate=1e-9, start=start).run(target, seed=0).mixture
    np.testing.assert_allclose(mixture.centres, start.centres, atol=0.05)
    np.testing.assert_allclose(mixture.weights, start.weights, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "settings", "named"),
    [
        (MeanFieldVI, {"iterations": 0}, "iterations"),
        (MeanFieldVI, {"optimiser": "plain"}, "learning_rate"),
        (MeanFieldVI, {"clip": "always"}, "clip"),
        (MeanFieldVI, {"decay": 0.9}, "decay"),
        (GMADVI, {"objective": "iwae"}, "objective"),
        (SADVI, {"terms": 0}, "terms"),
        (BVI, {"draws": 1}, "draws"),
    ],
)
def test_bad_settings_are_named(method, settings, named):
    with pytest.raises(ValueError, match=named):
        method(**settings)
