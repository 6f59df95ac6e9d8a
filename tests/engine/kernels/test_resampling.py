from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from workbench.engine.kernels.resampling import RESAMPLERS, multinomial, stratified


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30).filter(any), st.integers(1, 500))
def test_stratified_counts_are_within_one_of_their_share(masses, n):
    weights = np.array(masses) / sum(masses)
    counts = np.bincount(stratified(weights, n, np.random.default_rng(n)), minlength=len(weights))
    assert (np.abs(counts - n * weights) < 1 + 1e-9).all()
    assert not counts[weights == 0].any()


@pytest.mark.parametrize("resample", RESAMPLERS.values())
def test_the_first_draw_follows_the_weights(resample):
    weights, rng = np.array([0.1, 0.6, 0.05, 0.25]), np.random.default_rng(0)
    firsts = [resample(weights, 3, rng)[0] for _ in range(3000)]
    assert stats.chisquare(np.bincount(firsts), 3000 * weights).pvalue > 1e-3


def test_multinomial_counts_have_binomial_variance():
    rng = np.random.default_rng(0)
    counts = [multinomial(np.array([0.7, 0.3]), 100, rng).sum() for _ in range(2000)]
    assert np.var(counts) == pytest.approx(21, rel=0.12)


@pytest.mark.parametrize("resample", RESAMPLERS.values())
@pytest.mark.parametrize("level", [0.0, np.nextafter(1, 0)])
def test_extreme_uniforms_never_pick_a_zero_weight(resample, level):
    rng = SimpleNamespace(random=lambda n=(): np.full(n, level), permutation=lambda a: a)
    weights = np.array([0, *[0.1] * 10, 0])
    assert weights[resample(weights, 7, rng)].all()
