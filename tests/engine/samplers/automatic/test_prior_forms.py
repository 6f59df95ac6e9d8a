import numpy as np
import pytest
from right_answers import LOG_ROOT_2PI, assert_mean, assert_right, bowl, box, flat_where, sampled
from scipy import integrate, special, stats

import workbench as wb

COVARIANCE = np.array([[1.0, 0.8], [0.8, 2.0]])
SINGLE = {
    "normal": stats.norm(1, 2),
    "log-uniform": stats.loguniform(1e-3, 10),
    "half-normal": stats.halfnorm(),
    "beta": stats.beta(2, 5),
    "Cauchy": stats.cauchy(),
    "newer normal": stats.Normal(mu=1, sigma=2),
    "newer uniform": stats.Uniform(a=-1, b=4),
    "newer truncated": stats.truncate(stats.Normal(), lb=0.2),
    "newer mixture": stats.Mixture([stats.Normal(mu=-1, sigma=0.3), stats.Normal(mu=1)]),
}


@pytest.mark.parametrize("prior", SINGLE.values(), ids=SINGLE)
def test_a_prior_on_one_parameter_matches_quadrature(prior):
    def moment(power):
        limits = np.clip(prior.support(), -8, 8)
        return integrate.quad(lambda a: a**power * np.exp(-(a**2) / 2) * prior.pdf(a), *limits)[0]

    result = sampled(bowl, {"a": prior}, vectorized=False)
    assert_right(result, np.log(moment(0)))
    assert_mean(result, moment(1) / moment(0))


def correlated_from_the_cube(u):
    return 1 + np.linalg.cholesky(COVARIANCE) @ special.ndtri(u)


@pytest.mark.parametrize(
    "where",
    [
        {"prior": {("a", "b"): stats.multivariate_normal([1, 1], COVARIANCE)}},
        {"prior": stats.multivariate_normal([1, 1], COVARIANCE)},
        {"prior": wb.Mixture([[1, 1]], COVARIANCE[None])},
        {"prior": correlated_from_the_cube, "names": ["a", "b"]},
        {"prior": {("a", "b"): correlated_from_the_cube}},
    ],
    ids=["named", "bare", "mixture", "unit cube", "unit cube in a dict"],
)
def test_a_correlated_prior_gives_the_conjugate_answer(where):
    result, total = sampled(bowl, **where), COVARIANCE + np.eye(2)
    assert_right(result, stats.multivariate_normal(cov=total).logpdf([1, 1]) + 2 * LOG_ROOT_2PI)
    assert_mean(result, np.linalg.solve(total, [1, 1]))


def test_a_multivariate_t_prior():
    prior = stats.multivariate_t([1, 1], COVARIANCE, df=3)
    values = np.exp(bowl(prior.rvs(200_000, random_state=0)))
    assert_right(sampled(bowl, prior), np.log(values.mean()), stats.sem(values) / values.mean())


def test_a_mixture_prior_keeps_its_modes():
    result = sampled(lambda x: bowl(x[:, 1:]), wb.Mixture([[-50, 0], [50, 0]], 1.0, [0.7, 0.3]))
    assert_right(result, -np.log(2) / 2)
    np.testing.assert_allclose(result.modes()["mass"], [0.7, 0.3], atol=0.05)


def test_an_ordered_prior_is_normalised():
    result = sampled(bowl, {("a", "b", "c"): wb.Ordered(stats.norm())})
    assert_right(result, -1.5 * np.log(2))
    assert_mean(result, np.array([-1, 0, 1]) * 1.5 / np.sqrt(2 * np.pi))
    assert (np.diff(result.draws) > 0).all()


def test_a_constraint_inside_the_likelihood_cuts_the_prior():
    result = sampled(lambda x: flat_where(x[:, 0] < x[:, 1]), box(2))
    assert_right(result, -np.log(2))
    assert_mean(result, [1 / 3, 2 / 3])
    assert result.details["zero_density_share"] == pytest.approx(0.5, abs=0.04)
    assert "% of the prior" in result.summary().facts["Zero density"]


@pytest.mark.parametrize("concentration", [1, 20, 1e6])
@pytest.mark.parametrize(
    "where",
    [
        {"prior": {"fixed": 0.0, "angle": stats.uniform(0, 2 * np.pi)}},
        {"bounds": {"other": (-np.pi, np.pi), "angle": (0, 2 * np.pi)}},
    ],
    ids=["prior", "bounds"],
)
def test_an_angle_peaked_at_its_seam_is_one_mode(concentration, where):
    result = sampled(lambda x: concentration * (np.cos(x[:, 1]) - 1), periodic="angle", **where)
    log_volume = 4 * LOG_ROOT_2PI if "bounds" in where else 0.0
    assert_right(result, np.log(special.i0e(concentration)) + log_volume)
    row = result.summary().table.loc["angle"]
    assert len(result.modes()) == 1
    assert abs(np.angle(np.exp(1j * row["mean"]))) < 0.15 * row["sd"]


@pytest.mark.parametrize(
    ("fn", "by_name"),
    [
        (lambda x: -0.5 * (x[1] - x[0]) ** 2 - 0.5 * (x[3] - x[2]) ** 2, False),
        (lambda b, a, g, f: -0.5 * (a - f) ** 2 - 0.5 * (b - g) ** 2, True),
        (lambda p: -0.5 * (p["a"] - p["f"]) ** 2 - 0.5 * (p["b"] - p["g"]) ** 2, True),
    ],
    ids=["array", "keywords", "dict"],
)
def test_names_stay_aligned_around_fixed_values(fn, by_name):
    prior = {"f": 2.0, "a": stats.uniform(-10, 20), "g": -3, "b": stats.uniform(-10, 20)}
    result = sampled(fn, prior, by_name=by_name, vectorized=False)
    assert_right(result, 2 * (LOG_ROOT_2PI - np.log(20)))
    assert_mean(result, [2, 2, -3, -3])
    assert result.names == tuple(prior) and (result["g"] == -3).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"prior": {"n": stats.randint(5, 0)}}, ValueError, "'n' has invalid"),
        ({"bounds": {"a": (1, 0)}}, ValueError, "bounds of 'a'"),
        ({"prior": {"a": stats.norm}}, TypeError, "'a' is an unfrozen"),
        ({"x0": [0], "vectorised": True}, TypeError, "'vectorised'.*Did you mean 'vectorized'"),
    ],
)
def test_a_mistake_is_named(options, error, message):
    with pytest.raises(error, match=message):
        wb.sample(bowl, **options)


@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_likelihood_in_single_precision_jax(with_gradient):
    jax = pytest.importorskip("jax")

    @jax.jit
    def log_likelihood(x):
        return -3000 - 0.5 * (((x.astype("float32") - 3) / 0.01) ** 2).sum()

    assert log_likelihood(np.zeros(4)).dtype == np.float32
    gradient = jax.jit(jax.grad(log_likelihood)) if with_gradient else None
    result = sampled(log_likelihood, box(4, -10, 10), gradient=gradient, vectorized=False)
    assert_right(result, 4 * (LOG_ROOT_2PI + np.log(0.01 / 20)) - 3000)
    assert_mean(result, 3)
