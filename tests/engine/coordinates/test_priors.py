import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.coordinates import build_prior

NORMAL = stats.norm(0, 1)
SINGLES = {
    "normal": stats.norm(2, 3),
    "uniform": stats.uniform(-1, 4),
    "lognormal": stats.lognorm(0.5, 1, 2),
    "half normal": stats.halfnorm(1, 2),
    "truncated": stats.truncnorm(-1, 2, 3, 0.5),
    "truncated above the mean": stats.truncnorm(2.5, np.inf),
    "truncated far out": stats.truncnorm(6, 9),
    "gamma": stats.gamma(0.7),
    "beta": stats.beta(2, 5),
    "cauchy": stats.cauchy(),
    "log uniform": stats.loguniform(1e-3, 10),
    "new normal": stats.Normal(mu=1, sigma=2),
    "new uniform": stats.Uniform(a=1, b=3),
    "new transformed": stats.exp(stats.Normal()),
}
SHAPE = [[1.0, 0.4], [0.4, 0.5]]
PAIRS = {
    "normal": stats.multivariate_normal([1, -1], SHAPE),
    "student": stats.multivariate_t([1, -1], SHAPE, df=8),
    "ordered": wb.Ordered(NORMAL),
    "mixture": wb.Mixture([[-2, 0], [1, 1], [0, 2]], [0.3, 0.6, 1.0], [1, 2, 1]),
}


def prior_from(prior=None, bounds=None, x0=None, names=None, periodic=None):
    return build_prior(prior, bounds, x0, names, periodic)


def draws_from(prior, n=5000):
    rng = np.random.default_rng(0)
    return prior.coordinates.to_user(prior.spread(rng.normal(size=(n, prior.dimension)), rng))


@pytest.mark.parametrize("distribution", SINGLES.values(), ids=SINGLES)
def test_one_parameter_has_the_density_and_draws_of_scipy(distribution):
    prior = prior_from({"a": distribution})
    x = draws_from(prior)
    assert stats.kstest(x[:, 0], distribution.cdf).pvalue > 1e-3
    np.testing.assert_allclose(prior.log_density(x), distribution.logpdf(x[:, 0]), atol=1e-6)


@pytest.mark.parametrize("distribution", PAIRS.values(), ids=PAIRS)
def test_a_joint_prior_integrates_to_one_and_its_draws_follow_it(distribution):
    prior, axis = prior_from({("a", "b"): distribution}), np.arange(-12, 12, 0.06)
    # The half-step offset keeps the nodes off the ordered prior's edge.
    nodes = np.stack(np.meshgrid(axis, axis + 0.03), -1).reshape(-1, 2)
    masses = np.exp(prior.log_density(nodes)) * 0.06**2
    assert masses.sum() == pytest.approx(1, abs=1e-3)
    x = draws_from(prior, 40_000)
    np.testing.assert_allclose(x.mean(0), masses @ nodes, atol=0.03)
    np.testing.assert_allclose(np.cov(x.T), np.cov(nodes.T, aweights=masses, ddof=0), atol=0.06)


def test_ordered_parameters_are_order_statistics():
    x = draws_from(prior_from({("a", "b", "c"): wb.Ordered(stats.uniform())}))
    assert (np.diff(x) > 0).all()
    for rank, column in enumerate(x.T, 1):
        assert stats.kstest(column, stats.beta(rank, 4 - rank).cdf).pvalue > 1e-3


def test_a_unit_cube_transform_has_its_distribution():
    prior = prior_from(stats.expon().ppf, names=["a"])
    x = draws_from(prior, 500)
    assert stats.kstest(x[:, 0], "expon").pvalue > 1e-3
    np.testing.assert_allclose(prior.log_density(x[:10]), -x[:10, 0], atol=1e-6)


def test_a_fixed_value_keeps_its_column_and_adds_no_density():
    prior = prior_from({"a": NORMAL, "b": 2.5, "c": NORMAL})
    x = draws_from(prior, 10)
    assert (prior.dimension, prior.free_names) == (2, ("a", "c"))
    assert (x[:, 1] == 2.5).all()
    np.testing.assert_allclose(prior.log_density(x), NORMAL.logpdf(x[:, ::2]).sum(1))


def test_bounds_are_a_density_of_one_inside():
    prior = prior_from(bounds=[(0, 3), (1, None), (None, 2), (None, None)])
    z = np.random.default_rng(0).normal(size=(9, 4))
    np.testing.assert_allclose(
        prior.log_density_unconstrained(z), prior.coordinates.log_jacobian(z)
    )
    assert prior.log_density(np.array([[1.0, 2, 0, 0], [0, 2, 0, 0]])).tolist() == [0, -np.inf]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Say where"),
        ({"prior": [NORMAL], "bounds": [(0, 1)]}, "not both"),
        ({"bounds": [(1, 0)]}, "lower must come first"),
        ({"bounds": [(0, 1, 2)]}, "one pair"),
        ({"bounds": [(0, 1)], "x0": [0, 0]}, "x0 has 2"),
        ({"bounds": [(0, 1)], "names": ["a", "b"]}, "names has 2"),
        ({"bounds": [(0, 1)] * 2, "names": ["a", "a"]}, "twice"),
        ({"bounds": [(0, None)], "periodic": "x0"}, "finite limits"),
        ({"bounds": [(0, 1)], "periodic": "phase"}, "periodic names"),
        ({"prior": {}}, "no free parameter"),
        ({"prior": {"a": 1.0}}, "no free parameter"),
        ({"prior": {"a": stats.poisson(3, loc=0.5)}}, "whole numbers"),
        ({"prior": {"a": stats.norm}}, "unfrozen"),
        ({"prior": {"a": stats.norm(0, -1)}}, "invalid parameters"),
        ({"prior": {"a": (0, 1)}}, "stats.uniform"),
        ({"prior": {("a", "b", "c"): PAIRS["normal"]}}, "2 dimensions"),
        ({"prior": {("a", "b"): NORMAL}}, "multivariate"),
        ({"prior": {("a", "b"): wb.Ordered(1.0)}}, "scipy.stats"),
        ({"prior": lambda u: u}, "names"),
        ({"prior": 3}, "prior must be"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prior_from(**arguments)
