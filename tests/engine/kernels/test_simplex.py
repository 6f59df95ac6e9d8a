import numpy as np
import pytest
from dense_wgma import project_by_bisection
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from workbench.engine.kernels.simplex import clip_and_renormalise, project

QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)
VECTORS = arrays(float, st.integers(1, 30), elements=st.floats(-50, 50))


@QUICK
@given(VECTORS)
def test_projection_matches_bisection(vector):
    np.testing.assert_allclose(project(vector), project_by_bisection(vector), atol=1e-10)


@QUICK
@given(VECTORS, st.sampled_from([project, clip_and_renormalise]), st.sampled_from([1, 1e20]))
def test_any_vector_lands_on_the_simplex_and_stays(vector, rule, scale):
    weights = rule(scale * vector)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(rule(weights), weights, atol=1e-12)


def test_clipping_is_not_projection():
    vector = np.array([0.6, 0.2, -0.1])
    np.testing.assert_allclose(clip_and_renormalise(vector), [0.75, 0.25, 0])
    np.testing.assert_allclose(project(vector), [0.7, 0.3, 0], atol=1e-15)
