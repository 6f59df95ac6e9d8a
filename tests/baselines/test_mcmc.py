"""The four chains against exact moments. Tests share targets, so that they share compiled code."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench import problems
from workbench.baselines import HMC, LMC, MH, NUTS
from workbench.engine.results.chains import errors_of_means

MEAN, COVARIANCE = np.array([1.0, -2.0]), np.array([[4.0, 0.54], [0.54, 0.09]])
SAMPLERS = {"MH": MH(), "HMC": HMC(), "NUTS": NUTS(), "MALA": LMC(adjusted=True), "LMC": LMC()}
slow = pytest.mark.slow


def unbounded(function, dimension):
    return wb.Target(function, bounds=[(None, None)] * dimension)


def gaussian(mean=MEAN, root=None):
    inverse = np.linalg.inv(np.linalg.cholesky(COVARIANCE) if root is None else root)
    return unbounded(lambda x: -0.5 * jnp.sum((inverse @ (x - mean)) ** 2), len(mean))


def assert_mean(values, expected):
    """Within four Monte Carlo errors, for `values` as (chains, draws, columns)."""
    scores = (values.mean((0, 1)) - expected) / errors_of_means(values)
    assert np.abs(scores).max() < 4, scores


def said(result, words):
    return any(words in warning for warning in result.warnings)


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_moments_of_a_correlated_gaussian(name):
    sampler = SAMPLERS[name]
    result = sampler.run(gaussian(), seed=0)
    assert result.reliable, result.warnings
    assert result.chains.shape == (4, sampler.draws, 2)
    assert result.r_hat.max() < 1.01 and result.ess > 1000
    assert result.log_evidence is result.pareto_k is result.mixture is None
    offsets = result.chains - MEAN
    assert_mean(offsets, 0)
    assert_mean(offsets[..., [0, 0, 1]] * offsets[..., [0, 1, 1]], COVARIANCE[np.triu_indices(2)])


@pytest.mark.parametrize(
    "name", ["MH", *(pytest.param(name, marks=slow) for name in ("HMC", "NUTS", "MALA"))]
)
def test_conjugate_posteriors_on_every_kind_of_support(name):
    def log_likelihood(x):
        share, rate, fixed, mean = x
        counts = 7 * jnp.log(share) + jnp.log1p(-share) + 2 * jnp.log(rate) - rate
        return counts - 0.5 * (mean - fixed) ** 2

    prior = {"share": stats.beta(2, 1), "rate": stats.gamma(1), "fixed": 3.0, "mean": stats.norm()}
    result = SAMPLERS[name].run(wb.Target(log_likelihood, prior), seed=0)
    exact = [stats.beta(9, 2), stats.gamma(3, scale=0.5), stats.norm(1.5, 0.5**0.5)]
    assert result.reliable, result.warnings
    assert np.all(result["fixed"] == 3) and np.isnan(result.r_hat[2])
    for power in (1, 2):
        assert_mean(result.chains[..., [0, 1, 3]] ** power, [d.moment(power) for d in exact])
    rows = result.points[:3]
    np.testing.assert_allclose(result.log_likelihood[:3], list(map(log_likelihood, rows)), 1e-5)


def test_the_flat_density_of_a_box_and_a_tail_below_a_limit():
    target = wb.Target(lambda x: x[1], bounds=[(2, 5), (-np.inf, 1)])
    result = MH().run(target, seed=0)
    assert_mean(result.chains, [3.5, 0.0])
    assert_mean((result.chains - [3.5, 0.0]) ** 2, [0.75, 1.0])


def test_a_seed_fixes_the_chains_and_thinning_only_leaves_draws_out():
    whole = MH(draws=600, warmup=200).run(gaussian(), seed=1)
    thinned = MH(draws=200, warmup=200, thin=3).run(gaussian(), seed=1)
    np.testing.assert_array_equal(thinned.chains, whole.chains[:, 2::3])
    assert thinned.n_evaluations == whole.n_evaluations
    assert not np.allclose(MH(draws=600, warmup=200).run(gaussian(), seed=2).chains, whole.chains)


def test_chains_in_different_modes_are_not_reliable():
    target = unbounded(lambda x: -50 * (jnp.abs(x[0]) - 5) ** 2, 1)
    result = MH(draws=2000, warmup=500, start=[[-5], [-5], [5], [5]]).run(target, seed=0)
    assert not result.reliable and result.r_hat[0] > 1.5 and said(result, "disagree")
    together = MH(warmup=500, start=[5]).run(target, seed=0)
    assert together.r_hat[0] < 1.01 and said(together, "began at one point")
    assert not together.reliable and said(together, "missed a mode: the density at x0=-")


def test_chains_that_never_move_are_not_reliable():
    result = NUTS(draws=500, warmup=0, step_size=1e3, metric="dense", start=MEAN).run(
        gaussian(), seed=0
    )
    assert not result.reliable and result.ess == 1 and np.isinf(result.r_hat).all()
    assert result.details["divergences"] == 2000 and said(result, "diverged")


@pytest.mark.parametrize("draws", [1, 3, 4, 50])
def test_short_chains_are_not_reliable(draws):
    result = MH(draws=draws).run(gaussian(), seed=0)
    assert not result.reliable and said(result, "Raise draws")


def test_chains_that_do_not_wrap_round_a_periodic_parameter_say_so():
    target = wb.Target(
        lambda x: 30 * jnp.cos(x[0]), bounds=[(0, 2 * np.pi)], names=["angle"], periodic="angle"
    )
    result = MH(proposal_variance=1.0, start=[0.1]).run(target, seed=0)
    assert not result.reliable and said(result, "wrap round")


def test_unadjusted_langevin_reports_its_exact_bias():
    """On a standard normal, a step h gives the variance 1 / (1 - h / 2)."""
    target = unbounded(lambda x: -0.5 * x @ x, 1)
    result = LMC(step_size=0.4).run(target, seed=0)
    assert_mean(result.chains**2, 1.25)
    assert not result.reliable and result.r_hat[0] < 1.01
    (warning,) = result.warnings
    assert float(warning.split("about ")[1].split("%")[0]) == pytest.approx(25, abs=1)


def test_a_small_bias_fails_once_the_run_is_long_enough_to_show_it():
    target, sampler = unbounded(lambda x: -0.5 * x @ x, 1), LMC(step_size=0.08)
    assert sampler.run(target, seed=0).reliable
    longer = sampler.replace(thin=5).run(target, seed=0)
    assert not longer.reliable and said(longer, "biases")


@pytest.mark.parametrize(
    ("sampler", "evaluations"),
    [
        (MH, 1 + 2000),
        (LMC, 1 + 2000),
        (HMC, 1 + 3000 * 20),
        pytest.param(NUTS, None, marks=slow),
    ],
)
def test_the_paper_preset_is_one_untuned_chain_from_the_origin(sampler, evaluations):
    published = sampler(preset="paper")
    assert not next(published.steps(gaussian(), seed=0)).positions.any()
    result = published.run(gaussian(), seed=0)
    assert result.chains.shape == (1, 2000, 2)
    assert evaluations in (None, result.n_evaluations)
    np.testing.assert_allclose(result.history["step_size"], 1.0 if sampler is MH else 0.01)
    assert not result.reliable and said(result, "single chain")


def test_every_form_of_start():
    def first_positions(start):
        return next(MH(start=start).steps(gaussian(), seed=0)).positions

    each = np.arange(8.0).reshape(4, 2)
    np.testing.assert_array_equal(first_positions(each), each)
    np.testing.assert_array_equal(first_positions([3, 4]), [[3, 4]] * 4)
    drawn = first_positions(wb.Mixture([[50.0, 60.0]], 1e-4))
    assert np.allclose(drawn, [50, 60], atol=0.1) and len(np.unique(drawn)) == 8
    earlier = MH(draws=50).run(gaussian(), seed=0)
    assert np.isin(first_positions(earlier), earlier.draws).all()


@pytest.mark.parametrize(
    ("start", "message"),
    [([[0.5], [0.6]], "needs one, or 4"), ([0.1, 0.2], "2 values"), ([1.0], "strictly inside")],
)
def test_a_start_that_does_not_fit_is_refused(start, message):
    with pytest.raises(ValueError, match=message):
        MH(start=start).run(wb.Target(lambda x: x[0], bounds=[(0, 1)]), seed=0)


def test_starts_of_zero_density_are_redrawn_unless_they_were_given():
    target = unbounded(lambda x: jnp.where(x[0] > 2, -x[0], -jnp.inf), 1)
    assert_mean(MH().run(target, seed=0).chains, 3.0)
    with pytest.raises(wb.ZeroDensityError, match="start="):
        MH(start=[0.0]).run(target, seed=0)


@pytest.mark.parametrize(
    ("sampler", "setting", "value"),
    [
        (MH, "draws", 0),
        (MH, "proposal_variance", 0),
        (MH, "start", "middle"),
        (HMC, "leapfrog_steps", 2.5),
        (HMC, "step_size", -1),
        (NUTS, "max_depth", 40),
        (NUTS, "metric", "full"),
        (NUTS, "target_acceptance", 80),
        (LMC, "adjusted", "yes"),
        (LMC, "preset", "best"),
    ],
)
def test_a_bad_setting_is_named(sampler, setting, value):
    with pytest.raises(ValueError, match=setting):
        sampler(**{setting: value})


@slow
def test_nuts_learns_scales_six_decades_apart_and_their_correlations():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    root = np.logspace(-4, 2, 10)[:, None] * rotation * np.logspace(-1.5, 0, 10)
    result = NUTS(draws=1000).run(gaussian(np.zeros(10), root), seed=0)
    assert result.reliable and result.n_evaluations < 100 * result.ess
    assert_mean((result.chains @ np.linalg.inv(root).T) ** 2, 1.0)


@slow
@pytest.mark.parametrize("metric", ["diagonal", "dense"])
def test_nuts_on_a_linear_hierarchy_of_90_parameters(metric):
    """One mean and 89 groups about it, each seen once: the posterior is Gaussian."""
    seen = np.random.default_rng(0).normal(2.0, 1.5, 89)
    rows = np.vstack([np.eye(90), np.column_stack([-np.ones(89), np.eye(89)])])
    values = np.concatenate([[0.0], seen, np.zeros(89)])
    covariance = np.linalg.inv(rows.T @ rows)
    target = unbounded(lambda x: -0.5 * jnp.sum((rows @ x - values) ** 2), 90)
    result = NUTS(metric=metric).run(target, seed=0)
    offsets = result.chains - covariance @ rows.T @ values
    assert result.reliable, result.warnings
    assert_mean(offsets, 0)
    assert_mean(offsets**2, np.diag(covariance))


@slow
@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize(
    "problem", ["connected_trimodal", "isolated_trimodal", "moon", "funnel", "star"]
)
def test_a_reliable_verdict_means_right_quantiles(name, problem):
    problem = problems.load(problem)
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    edges = np.quantile(problem.exact_draws(200_000, seed=0), levels, axis=0)
    for seed in range(3):
        result = SAMPLERS[name].run(problem.target(), seed=seed)
        errors = (result.draws[:, None] < edges).mean(0) - levels[:, None]
        allowed = 4 * np.sqrt(levels * (1 - levels) / min(result.ess, 2000))[:, None]
        assert problem.name == "isolated_trimodal" or not said(result, "chains missed")
        assert not result.reliable or np.all(np.abs(errors) < allowed)
        # Flagging every run would pass the line above. A random walk crosses these shallow valleys.
        if (name, problem.name) == ("MH", "connected_trimodal"):
            assert result.reliable, result.warnings
