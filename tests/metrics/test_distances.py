import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import workbench as wb
from workbench import metrics
from workbench.metrics.samples import thinned

FIVE = [
    metrics.kolmogorov_smirnov,
    metrics.wasserstein,
    metrics.mmd_squared,
    metrics.total_variation,
    metrics.kl_divergence,
]
NORMAL = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
SHIFT = 0.8
SAMPLES = arrays(float, st.tuples(st.integers(1, 12), st.just(2)), elements=st.integers(-4, 4))


def dense_mmd(x, y, widths, biased):
    def kernel(a, b):
        squares = ((a[:, None] - b) ** 2).sum(-1)
        return sum(np.exp(-squares / (2 * width**2)) for width in widths)

    def within(a):
        return kernel(a, a).mean() if biased else kernel(a, a)[~np.eye(len(a), dtype=bool)].mean()

    return within(x) + within(y) - 2 * kernel(x, y).mean()


def test_a_shifted_normal_is_at_its_known_distances():
    moved, overlap = NORMAL + SHIFT, 2 * stats.norm.cdf(SHIFT / 2) - 1
    assert metrics.kolmogorov_smirnov(moved, NORMAL) == pytest.approx(overlap, abs=1e-3)
    assert metrics.wasserstein(moved, NORMAL) == pytest.approx(SHIFT)
    assert metrics.total_variation(moved, NORMAL) == pytest.approx(overlap, abs=2e-3)
    assert metrics.kl_divergence(moved, NORMAL) == pytest.approx(SHIFT**2 / 2, abs=5e-3)
    mmd = metrics.mmd_squared(moved[5::10], NORMAL[5::10], bandwidth=1, biased=True)
    assert mmd == pytest.approx(2 / np.sqrt(3) * (1 - np.exp(-(SHIFT**2) / 6)), abs=1e-3)


def test_kl_runs_from_the_sample_to_the_reference():
    narrow = metrics.kl_divergence(NORMAL / 2, NORMAL, bins=200)
    assert narrow == pytest.approx(np.log(2) + 1 / 8 - 1 / 2, abs=5e-3)


def test_draws_beyond_the_reference_are_not_dropped():
    stray = np.concatenate([NORMAL[::2], NORMAL[::2] + 1e6])
    assert metrics.total_variation(stray, NORMAL) == pytest.approx(0.5, abs=1e-3)
    assert 4 < metrics.kl_divergence(stray, NORMAL) < np.inf
    assert metrics.kl_divergence(stray, NORMAL, pseudocount=0) == np.inf


def test_in_a_plane_ks_is_the_worst_coordinate_and_wasserstein_is_sliced():
    cloud = np.random.default_rng(0).standard_normal((500, 2))
    moved = cloud + np.array([0, 3])
    assert metrics.kolmogorov_smirnov(moved, cloud) == stats.ks_2samp(moved[:, 1], cloud[:, 1])[0]
    assert metrics.wasserstein(moved, cloud) == pytest.approx(3 * 2 / np.pi, rel=0.005)


def test_slices_in_space_are_spread_over_the_sphere():
    sliced = metrics.wasserstein([[0, 0, 2]], [[0, 0, 0]], directions=301)
    assert sliced == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("widths", [[0.02], [0.5, 1, 2]])
def test_mmd_in_blocks_equals_the_dense_sum(widths, biased):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0.3, size=(450, 3)) + 1e6, rng.normal(size=(385, 3)) + 1e6
    found = metrics.mmd_squared(x, y, bandwidth=widths, biased=biased)
    assert found == pytest.approx(dense_mmd(x, y, widths, biased), abs=1e-12)


def test_the_default_bandwidth_is_the_references_median_distance():
    width = metrics.median_distance(NORMAL)
    assert width == pytest.approx(np.sqrt(2) * stats.norm.ppf(0.75), rel=0.01)
    x, y = 3 * NORMAL[::100], NORMAL[::50]
    width = metrics.median_distance(y)
    assert metrics.mmd_squared(x, y) == metrics.mmd_squared(x, y, bandwidth=width)


def test_mmd_holds_no_square_matrix():
    x = np.random.default_rng(0).standard_normal((20_000, 2))
    metrics.mmd_squared(x[:5], x[:5])
    tracemalloc.start()
    try:
        metrics.mmd_squared(x, x[:2000])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6


@settings(max_examples=40, deadline=None, derandomize=True)
@given(SAMPLES, SAMPLES, SAMPLES)
def test_the_distances_are_metrics(x, y, z):
    for distance in (
        metrics.kolmogorov_smirnov,
        metrics.wasserstein,
        lambda a, b: metrics.mmd_squared(a, b, bandwidth=1, biased=True) ** 0.5,
        lambda a, b: metrics.total_variation(a, b, bounds=[(-3, 3)] * 2, bins=3),
    ):
        assert distance(x, x[::-1]) == pytest.approx(0, abs=1e-6)
        assert distance(x, y) == pytest.approx(distance(y, x), abs=1e-6)
        assert distance(x, y) <= distance(x, z) + distance(z, y) + 1e-6


@settings(max_examples=40, deadline=None, derandomize=True)
@given(SAMPLES, SAMPLES)
def test_kl_obeys_pinskers_inequality(x, y):
    assert metrics.kl_divergence(x, x) == pytest.approx(0, abs=1e-12)
    bound = 2 * metrics.total_variation(x, y, bins=2) ** 2
    assert metrics.kl_divergence(x, y, bins=2, pseudocount=0) >= bound - 1e-12


def test_moment_errors_are_the_worst_over_the_free_columns():
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 100_000))
    trusted = np.column_stack([10 * a, b, c, np.full_like(a, 0.1)])
    sample = np.column_stack([10 * a + 5, 1.5 * b, 0.5 * (0.6 * b + 0.8 * c), trusted[:, 3]])
    expected = {"mean_error": 0.5, "sd_ratio": 0.5, "correlation_error": 0.6}
    assert metrics.moment_errors(sample, trusted) == pytest.approx(expected, abs=0.01)
    assert metrics.moment_errors(trusted[:1], trusted)["sd_ratio"] == 0


def test_thinning_covers_every_stretch_and_every_interleaved_chain():
    kept = thinned(np.arange(8000), 2000)
    assert (kept // 4 == np.arange(2000)).all()
    assert np.bincount(kept % 4) == pytest.approx(500, abs=5)


@pytest.mark.parametrize("distance", FIVE)
def test_a_result_is_scored_by_its_draws(distance):
    def fitted(names):
        target = wb.Target(lambda x: -x @ x, bounds=[(-3, 3)] * 2, names=names)
        return wb.WGMA(wb.Mixture.grid([(-2, 2)] * 2, 3)).run(target, seed=0)

    result, trusted = fitted(["a", "b"]), NORMAL[::20].reshape(-1, 2)
    assert distance(result, trusted) == distance(result.draws, trusted)
    with pytest.raises(ValueError, match="one order"):
        distance(result, fitted(["b", "a"]))


@pytest.mark.parametrize("distance", [*FIVE, metrics.moment_errors])
@pytest.mark.parametrize(
    ("sample", "reference", "message"),
    [
        ([1, np.nan], [1, 2], "Row 1 of sample is not finite"),
        ([1, 2], [np.inf, 2], "Row 0 of reference is not finite"),
        ([], [1, 2], "sample must .* not be empty"),
        ([[1, 2], [3, 4]], [1, 2], "2 columns, but the reference has 1"),
        ("draws", [1, 2], "must be numbers"),
    ],
)
def test_bad_samples_are_named(distance, sample, reference, message):
    with pytest.raises(ValueError, match=message):
        distance(sample, reference)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.mmd_squared([1], [1, 2]), "at least 2 draws"),
        (lambda: metrics.mmd_squared([1, 2], [1, 1]), "Give a bandwidth"),
        (lambda: metrics.mmd_squared([1, 2], [1, 2], bandwidth=[1, 0]), "above 0"),
        (lambda: metrics.mmd_squared([1, 2], [1, 2], bandwidth=[]), "empty"),
        (lambda: metrics.total_variation([1], [1, 2], bins=[3, 3]), "2 counts"),
        (lambda: metrics.total_variation([1], [1, 2], bounds=[(0, np.inf)]), "finite bounds"),
        (lambda: metrics.wasserstein([1], [1], directions=0), "directions"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
