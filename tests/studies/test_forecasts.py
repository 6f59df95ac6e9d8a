import numpy as np
import pytest

from workbench.studies.forecasts import Spread, finer, misses, repeated


def test_a_spread_holds_the_central_half_and_95_percent():
    spread = Spread.of(np.linspace([0, 0], [1, 2], 201))
    assert np.array(spread)[:, 1] == pytest.approx([0.05, 0.5, 1, 1.5, 1.95])
    assert spread.covers([[0.98, 0.98], [0.03, 0.03]]).tolist() == [[False, True], [True, False]]


def test_repeated_draws_keep_their_shares():
    counts = np.bincount(repeated(np.arange(7)[:, None]).ravel())
    assert counts.min() == counts.max() > 500


def test_finer_times_keep_the_uneven_originals():
    assert finer(np.array([0.0, 1, 5]), 2).tolist() == [0, 0.5, 1, 3, 5]


def test_a_miss_is_a_straight_distance():
    assert misses(np.array([[[4.0, 5], [1, 1]]]), np.ones((2, 2))).tolist() == [[5, 0]]
