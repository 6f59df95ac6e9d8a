import numpy as np
import pytest
from scipy import stats

from workbench.metrics import BinnedReference

NORMAL = np.random.default_rng(0).standard_normal((200_000, 2))
BOX = [(-4, 4), (-4, 4)]


def test_a_shifted_normal_is_at_its_known_distance():
    shifted = np.random.default_rng(1).standard_normal((200_000, 2)) + np.array([0.8, 0])
    distance = BinnedReference(NORMAL, BOX).total_variation(shifted)
    assert distance == pytest.approx(2 * stats.norm.cdf(0.4) - 1, abs=0.01)


def test_draws_outside_the_box_count():
    assert BinnedReference([0.2, 0.7], [(0, 1)], bins=2).total_variation([0.1, 5, 5, 5]) == 0.75


@pytest.mark.parametrize("n", [100, 5000, 200_000])
def test_the_noise_floor_is_the_distance_of_exact_draws(n):
    reference, rng = BinnedReference(NORMAL, BOX), np.random.default_rng(2)
    distances = [reference.total_variation(rng.standard_normal((n, 2))) for _ in range(10)]
    assert reference.noise_floor(n) == pytest.approx(np.mean(distances), rel=0.12)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="1 columns, but bounds has 2"):
        BinnedReference(NORMAL, BOX).total_variation([1.0, 2.0])
    with pytest.raises(MemoryError, match="fewer bins"):
        BinnedReference(np.zeros((1, 12)), [(0, 1)] * 12)
