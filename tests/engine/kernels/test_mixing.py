import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from workbench.engine.kernels.mixing import log_mixture, log_mixture_and_shares

quickly = settings(max_examples=60, deadline=None, derandomize=True)
PRECISIONS = st.floats(0.01, 1.0)


@st.composite
def tables(draw, scales=(0.1, 10.0, 100.0, 1e6), spoilt_by=None):
    """Distances and heights. The first component is sound, and the others may have no weight."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    count, n = draw(st.integers(1, 40)), draw(st.integers(1, 70))
    distances = draw(st.sampled_from(scales)) * rng.exponential(size=(count, n))
    heights = rng.normal(0, draw(st.sampled_from([1, 300])), count)
    heights[1:][rng.random(count - 1) < 0.1] = -np.inf
    if spoilt_by is not None:
        distances[1:][rng.random((count - 1, n)) < 0.3] = spoilt_by
    return distances, heights


def assert_match_numpy(distances, heights, precision):
    plain = np.where(np.isnan(distances), np.inf, distances)
    expected = logsumexp(heights[:, None] - precision * plain / 2, axis=0)
    close = {"rtol": 1e-14, "atol": 5e-6}
    np.testing.assert_allclose(log_mixture(distances, heights, precision), expected, **close)
    terms = heights[:, None] - plain / 2
    total, shares = log_mixture_and_shares(distances, heights)
    np.testing.assert_allclose(total, logsumexp(terms, axis=0), **close)
    np.testing.assert_allclose(shares, softmax(terms, axis=0), **close)


@quickly
@given(tables(), PRECISIONS)
def test_the_density_and_the_shares_match_plain_numpy(table, precision):
    assert_match_numpy(*table, precision)


@quickly
@given(tables(scales=(1e12, 1e18, 1e40, 1e200)), PRECISIONS)
def test_they_match_far_from_every_component(table, precision):
    assert_match_numpy(*table, precision)


@pytest.mark.parametrize("distance", [1e308, np.inf, np.nan])
@quickly
@given(st.data(), PRECISIONS)
def test_a_component_at_no_usable_distance_adds_nothing(distance, data, precision):
    assert_match_numpy(*data.draw(tables(spoilt_by=distance)), precision)


@pytest.mark.parametrize("distance", [np.inf, np.nan])
def test_a_point_that_no_component_reaches_has_zero_density(distance):
    distances, heights = np.full((3, 20), distance), np.zeros(3)
    total, shares = log_mixture_and_shares(distances, heights)
    assert (log_mixture(distances, heights, 0.5) < -1e100).all()
    assert (total < -1e100).all()
    assert np.isfinite(shares).all()
