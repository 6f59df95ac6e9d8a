import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import workbench as wb
from workbench import metrics, problems
from workbench.metrics import Reference

TIED = arrays(float, st.integers(1, 30), elements=st.integers(-4, 4))

pytestmark = pytest.mark.filterwarnings("error")


def normal(x):
    return -0.5 * (x**2).sum(1)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_each_score_is_that_of_its_function(dimension):
    rng = np.random.default_rng(0)
    trusted, sample = rng.normal(1e6, 1, (700, dimension)), rng.normal(1e6, 2, (333, dimension))
    moments = metrics.moment_errors(sample, trusted)
    scores = Reference(trusted).score(sample)
    assert len(scores) == (5 if dimension <= 2 else 6)
    for name, value in scores.items():
        expected = moments[name] if name in moments else getattr(metrics, name)(sample, trusted)
        assert value == pytest.approx(expected, rel=1e-7), name


@settings(max_examples=100, deadline=None, derandomize=True)
@given(TIED, TIED)
def test_the_presorted_scores_equal_scipys_with_ties(x, y):
    scores = Reference(y).score(x, metrics=["kolmogorov_smirnov", "wasserstein"])
    expected = [metrics.kolmogorov_smirnov(x, y), metrics.wasserstein(x, y)]
    assert list(scores.values()) == pytest.approx(expected, abs=1e-12)


def test_the_mmd_sees_the_end_of_a_long_chain():
    rng = np.random.default_rng(0)
    chain = np.concatenate([rng.normal(size=5000), rng.normal(9, size=5000)])
    reference = Reference(rng.normal(size=5000), bandwidth=1, mmd_draws=500)
    assert reference.score(chain)["mmd_squared"] == pytest.approx(0.5 / np.sqrt(3), abs=0.02)


def test_only_fine_bins_see_a_thin_ridge():
    rng = np.random.default_rng(0)
    ridge, blurred = (rng.normal((0, 0.2), (1, sd), (50_000, 2)) for sd in (0.02, 0.06))
    coarse, fine = (
        Reference(ridge, bounds=[(-4, 4)] * 2, bins=bins, metrics="total_variation").score(blurred)
        for bins in (20, (20, 800))
    )
    assert coarse["total_variation"] < 0.02
    assert fine["total_variation"] == pytest.approx(0.484, abs=0.02)


@pytest.mark.parametrize("size", [300, 20_000])
def test_the_noise_floor_is_the_score_of_exact_draws(size):
    rng, n = np.random.default_rng(0), 300

    def fresh():
        return Reference(rng.normal(size=size), bounds=[(-3, 3)], bins=10, mmd_draws=300)

    scores = np.array([list(fresh().score(rng.normal(size=n)).values()) for _ in range(100)])
    floor = fresh().noise_floor(n, repeats=100)
    assert (abs(floor["mean"] - scores.mean(0)) < 0.8 * scores.std(0)).all()
    assert floor["sd"].to_numpy() == pytest.approx(scores.std(0), rel=0.5)


def test_max_draws_gives_samples_one_floor():
    rng = np.random.default_rng(0)
    reference = Reference(rng.normal(size=50_000), max_draws=200, metrics="total_variation")
    floor = reference.noise_floor(10_000)
    assert floor.equals(reference.noise_floor(200))
    ((name, mean, sd),) = floor.itertuples()
    assert reference.score(rng.normal(size=10_000))[name] == pytest.approx(mean, abs=3 * sd)


@pytest.mark.parametrize("name", ["isolated_trimodal", "double_banana"])
def test_quadrature_agrees_with_exact_draws(name):
    problem = problems.load(name)
    bounds = 1.5 * np.array(problem.plot_bounds)
    reference = Reference.from_density(problem.log_density, bounds, mmd_draws=300)
    assert reference.log_evidence == pytest.approx(problem.log_evidence, abs=1e-4)
    floor, scores = reference.noise_floor(20_000), reference.score(problem.exact_draws(20_000, 0))
    assert (list(scores.values()) < floor["mean"] + 4 * floor["sd"]).all()


def test_quadrature_warns_of_cut_mass_and_of_a_coarse_grid():
    with pytest.warns(wb.WorkbenchWarning, match="beyond the bounds"):
        Reference.from_density(normal, [(-2, 6)])
    with pytest.warns(wb.WorkbenchWarning, match="more nodes"):
        Reference.from_density(normal, [(-50, 50)], nodes=100)


def test_quadrature_accepts_the_edge_of_a_support():
    reference = Reference.from_density(lambda x: np.where(x > 0, -x, -np.inf), [(0, 20)])
    assert reference.draws.mean() == pytest.approx(1, abs=1e-3)
    assert reference.log_evidence == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Reference([1, 2], metrics=["ks"]), "kolmogorov_smirnov"),
        (lambda: Reference([1, 2], metrics=[]), "empty"),
        (lambda: Reference([1, 2], bounds=[(0, 1)] * 2), "2 pairs"),
        (lambda: Reference([1, 2], bandwidth=-1), "bandwidth"),
        (lambda: Reference([1, 2]).score([[1, 2]]), "2 columns"),
        (lambda: Reference.from_density(normal, [(0, 1)] * 3), "1 or 2 dimensions"),
        (lambda: Reference.from_density(lambda x: 0.0, [(0, 1)]), "one value for each row"),
        (lambda: Reference.from_density(np.log, [(-1, 1)]), "returned nan"),
        (lambda: Reference.from_density(lambda x: x - np.inf, [(0, 1)]), "zero at every node"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
