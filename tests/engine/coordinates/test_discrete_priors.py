import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import workbench as wb
from workbench.engine.coordinates import build_prior, description


def prior_of(entries, periodic=None):
    return build_prior(entries, None, None, None, periodic)


def normals(prior, n=4000):
    return np.random.default_rng(0).standard_normal((n, prior.dimension))


INTEGERS = {
    "randint": stats.randint(-3, 10),
    "huge range": stats.randint(0, 10**12),
    "poisson": stats.poisson(3, loc=-7),
    "large mean": stats.poisson(1e9),
    "both ways": stats.skellam(3, 5),
    "heavy tail": stats.zipf(1.5),
    "bernoulli": stats.bernoulli(0.3),
    "newer kind": stats.Binomial(n=10, p=0.3),
    "table": stats.rv_discrete(values=([1, 5, 10**6], [0.2, 0.3, 0.5])),
    "array argument": stats.poisson_binom([0.2, 0.5, 0.9]),
}


@pytest.mark.parametrize("given", INTEGERS.values(), ids=INTEGERS)
def test_integers_follow_their_distribution(given):
    prior = prior_of({"k": given})
    z = normals(prior)
    x = prior.coordinates.to_user(z)
    assert prior.contains(x).all()
    assert prior.log_density(x) == pytest.approx(given.logpmf(x[:, 0]), abs=1e-3)
    assert (prior.log_density(x + 0.5) == -np.inf).all()
    # SciPy sums a Zipf law's CDF term by term.
    rows = np.flatnonzero(np.abs(z[:, 0]) < 2)[:50]
    assert (given.cdf(x[rows, 0] - 1) - 1e-4 <= ndtr(z[rows, 0])).all()
    assert (ndtr(z[rows, 0]) <= given.cdf(x[rows, 0]) + 1e-4).all()
    positions = np.random.default_rng(1).uniform(0.01, 0.99, z.shape)
    assert (prior.coordinates.to_user(prior.coordinates.within_cells(x, positions)) == x).all()


def test_an_upper_tail_is_followed_beyond_where_scipys_quantiles_end():
    prior, x = prior_of({"k": stats.poisson(3)}), np.array([[150.0]])
    assert prior.coordinates.to_user(prior.coordinates.from_user(x)) == x
    assert prior.log_density(x) == pytest.approx(stats.poisson(3).logpmf(150))


def test_ordered_integers_are_sorted_draws_with_their_ties():
    prior = prior_of({("a", "b", "c"): wb.Ordered(stats.binom(3, 0.4))})
    every = np.array(list(itertools.product(range(4), repeat=3)), float)
    rows, owners = np.unique(np.sort(every), axis=0, return_inverse=True)
    exact = np.bincount(owners.ravel(), stats.binom(3, 0.4).pmf(every).prod(1))
    assert np.exp(prior.log_density(rows)) == pytest.approx(exact)
    assert prior.log_density(np.array([[2.0, 1, 3]])) == -np.inf
    x = prior.coordinates.to_user(normals(prior, 40_000))
    assert (x[:, None] == rows).all(2).mean(0) == pytest.approx(exact, abs=0.008)


@pytest.mark.parametrize("alpha", [[1, 1], [2, 3, 5, 1], [0.05, 0.05, 0.05], [500, 2, 300]])
def test_a_dirichlet_has_its_density_and_its_marginals(alpha):
    prior = prior_of({"w": stats.dirichlet(alpha)})
    z = normals(prior)
    x = prior.coordinates.to_user(z)
    assert (prior.dimension, prior.names[-1]) == (len(alpha) - 1, f"w[{len(alpha) - 1}]")
    assert x.sum(1) == pytest.approx(1)
    assert prior.coordinates.from_user(x) == pytest.approx(z, abs=1e-5)
    assert prior.log_density(x[:50]) == pytest.approx(stats.dirichlet(alpha).logpdf(x[:50].T))
    for a, column in zip(alpha, x.T, strict=True):
        exact = stats.beta(a, sum(alpha) - a)
        assert np.mean(column < exact.ppf(0.3)) == pytest.approx(0.3, abs=0.03)
    assert (prior.log_density(x[:5] / 2) == -np.inf).all()


COVARIANCE = [[2, 1, 0], [1, 2, 0], [0, 0, 1]]
ARRAYS = {
    "norm": stats.norm([0, 1, 2], 2),
    "keywords": stats.gamma(a=[1, 2, 3], scale=2),
    "newer normal": stats.Normal(mu=[0, 1, 2], sigma=2),
    "newer uniform": stats.Uniform(a=0, b=[1, 2, 3]),
    "newer truncated": stats.truncate(stats.Normal(mu=[0, 1, 2], sigma=1), lb=0),
    "multivariate normal": stats.multivariate_normal([0, 1, 2], COVARIANCE),
    "multivariate t": stats.multivariate_t([0, 1, 2], COVARIANCE, df=4),
}


@pytest.mark.parametrize("given", ARRAYS.values(), ids=ARRAYS)
def test_a_vector_has_its_density_under_one_name_or_several(given):
    prior = prior_of({"v": given})
    x = prior.coordinates.to_user(normals(prior, 20))
    exact = given.logpdf(x).reshape(20, -1).sum(1)
    assert prior.names == ("v[0]", "v[1]", "v[2]")
    assert prior.log_density(x) == pytest.approx(exact)
    assert prior_of({("a", "b", "c"): given}).log_density(x) == pytest.approx(exact)


def test_a_matrix_of_integers_is_in_row_major_order():
    prior = prior_of({"n": stats.poisson([[1, 10], [100, 1000]])})
    assert prior.names == ("n[0, 0]", "n[0, 1]", "n[1, 0]", "n[1, 1]")
    assert prior.coordinates.to_user(np.zeros((1, 4))).tolist() == [[1, 10, 100, 1000]]
    assert prior.discrete.all()


def test_a_vectors_name_makes_all_its_elements_periodic():
    prior = prior_of({"a": stats.norm(), "phase": stats.uniform(np.zeros(2), 6)}, "phase")
    assert prior.periodic.tolist() == [False, True, True]


def test_an_option_of_probability_zero_is_never_drawn():
    prior = prior_of({"c": wb.Choice(["a", "b", "c"], [1, 0, 3])})
    x = prior.coordinates.to_user(normals(prior))
    assert np.bincount(x[:, 0].astype(int)) / len(x) == pytest.approx([0.25, 0, 0.75], abs=0.02)
    assert prior.log_density(np.array([[1.0]])) == -np.inf


def test_every_kind_is_described_by_plain_data():
    entries = {name: given for name, given in INTEGERS.items() if name != "array argument"}
    entries |= {("a", "b"): wb.Ordered(stats.poisson(4)), "w": stats.dirichlet([1, 2, 3])}
    prior = prior_of(entries | {"c": wb.Choice([None, 2.5], [1, 2])})
    assert not description.user_code(prior.coordinates)
    rebuilt, z = description.rebuild(description.describe(prior.coordinates)), normals(prior, 50)
    assert (rebuilt.to_user(z) == prior.coordinates.to_user(z)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wb.Choice("abc"), "list of options"),
        (lambda: wb.Choice({"a", "b"}), "list of options"),
        (lambda: wb.Choice([]), "at least one"),
        (lambda: wb.Choice(["a", "b", "a"]), "'a' twice"),
        (lambda: wb.Choice(["a", "b"], [1]), "2 options"),
        (lambda: wb.Choice(["a", "b"], [1, -1]), "non-negative"),
        (lambda: wb.Choice(["a", "b", "c"], [1, 1e-30, 1]), "cannot be resolved"),
        (lambda: prior_of({("a", "b"): wb.Choice([1, 2])}), "one parameter"),
        (lambda: prior_of({"a": ["x", "y"]}), "wb.Choice"),
        (lambda: prior_of({"a": stats.zipf(1.05)}), "'a'.*truncate"),
        (lambda: prior_of({"a": stats.poisson}), "unfrozen"),
        (lambda: prior_of({"a": stats.rv_discrete(values=([0.5, 1], [0.5, 0.5]))}), "wb.Choice"),
        (lambda: prior_of({"a": stats.norm([0, 0], [1, -1])}), r"'a\[1\]' has invalid"),
        (lambda: prior_of({"a": stats.norm([], 1)}), "empty"),
        (lambda: prior_of({"a": stats.norm([0, 0]), "a[0]": stats.norm()}), "twice"),
        (lambda: prior_of({("a", "b"): stats.norm([0, 0, 0])}), "one argument for each name"),
        (lambda: prior_of({("a", "b"): wb.Ordered(stats.norm([0, 1]))}), "one distribution"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
