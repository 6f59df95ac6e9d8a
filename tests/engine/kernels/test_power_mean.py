import numpy as np
import pytest
from scipy.special import logsumexp

from workbench.engine.kernels.power_mean import soft_minimum


@pytest.fixture
def bank():
    rng = np.random.default_rng(0)
    gaps, alive = rng.normal(3000, 20, size=(40, 7)), rng.random((40, 7)) < 0.6
    alive[0], alive[1:, 0] = False, True
    return np.where(alive, gaps, -1e9), alive


@pytest.mark.parametrize("order", [1, 0.5, 0.011, 0.009])
def test_it_matches_plain_numpy_and_ignores_dead_draws(bank, order):
    gaps, alive = bank
    rows = zip(gaps[1:], alive[1:], strict=True)
    expected = [-logsumexp(-order * row[live], b=1 / live.sum()) / order for row, live in rows]
    assert soft_minimum(gaps, alive, order) == pytest.approx([0, *expected], abs=1e-8)


def test_it_tends_to_the_mean_at_a_tiny_order(bank):
    gaps, alive = bank
    means = gaps[1:].mean(1, where=alive[1:])
    assert soft_minimum(gaps, alive, 1e-14)[1:] == pytest.approx(means, abs=1e-8)
