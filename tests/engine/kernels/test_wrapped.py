import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.engine.kernels.wrapped import unwrap, wrapped_distances

quickly = settings(max_examples=50, deadline=None, derandomize=True)


@st.composite
def layouts(draw):
    """Points, means, roots and periods, with the periodic coordinates last."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    dimension, count = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    periods = rng.uniform(0.5, 3, dimension)
    periods[: draw(st.integers(0, dimension))] = 0
    roots = np.tril(rng.normal(size=(count, dimension, dimension)), -1)
    roots += np.eye(dimension) * rng.uniform(0.2, 2, (count, dimension, 1))
    n, spread = draw(st.sampled_from([1, 7, 128, 129, 300])), draw(st.sampled_from([1, 30]))
    points, means = rng.normal(0, spread, (n, dimension)), rng.normal(size=(count, dimension))
    return points, means, roots, periods


def whiteners_of(roots):
    return np.tril(np.linalg.inv(roots))


def plainly_unwrapped(offsets, root, periods):
    offsets, covariance = offsets.copy(), root @ root.T
    for k in np.flatnonzero(periods):
        expected = offsets[:, :k] @ np.linalg.solve(covariance[:k, :k], covariance[:k, k])
        offsets[:, k] -= periods[k] * np.round((offsets[:, k] - expected) / periods[k])
    return offsets


def distances_of(points, means, roots, periods):
    return wrapped_distances(np.ascontiguousarray(points.T), means, whiteners_of(roots), periods)


@quickly
@given(layouts())
def test_distances_match_plain_numpy(layout):
    points, means, roots, periods = layout
    for found, mean, root in zip(distances_of(*layout), means, roots, strict=True):
        white = np.linalg.solve(root, plainly_unwrapped(points - mean, root, periods).T)
        np.testing.assert_allclose(found, (white**2).sum(0), rtol=1e-7, atol=1e-9)


@quickly
@given(layouts())
def test_unwrapping_matches_plain_numpy_in_any_order_of_the_columns(layout):
    offsets, _, roots, periods = layout
    order = np.random.default_rng(len(offsets)).permutation(len(periods))
    shuffled = np.empty(offsets.shape)
    shuffled[:, order] = offsets
    unwrap(shuffled, whiteners_of(roots)[0], order, periods)
    expected = plainly_unwrapped(offsets, roots[0], periods)
    np.testing.assert_allclose(shuffled[:, order], expected, atol=1e-9)


@pytest.mark.parametrize("value", [1e100, np.inf, np.nan])
@quickly
@given(layouts())
def test_a_lost_point_is_not_near_and_leaves_the_others_alone(value, layout):
    points, *rest = layout
    found = distances_of(np.vstack([np.full(points.shape[1], value), points]), *rest)
    np.testing.assert_allclose(found[:, 1:], distances_of(*layout), rtol=1e-9, atol=1e-9)
    if not (np.isfinite(value) and rest[-1].all()):
        assert not (found[:, 0] < 1e100).any()
