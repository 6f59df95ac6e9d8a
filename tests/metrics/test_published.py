import numpy as np
import pytest

from workbench import metrics


@pytest.fixture
def reference():
    return np.random.default_rng(0).normal(size=800)


def test_a_sample_is_at_no_distance_from_itself(reference):
    scores = metrics.published_distances(reference, reference)
    assert list(scores) == list(metrics.Reference(reference).metrics)
    assert list(scores.values()) == pytest.approx([0] * 5, abs=1e-12)


def test_far_draws_are_free_in_total_variation_and_dear_in_kl(reference):
    sample = np.append(reference, np.full(200, 9.0))
    scores = metrics.published_distances(sample, reference)
    assert scores["total_variation"] == pytest.approx(0, abs=1e-12)
    assert metrics.total_variation(sample, reference) == pytest.approx(0.2)
    expected = 0.8 * np.log(0.8) + 0.2 * np.log(0.2 / 1e-10)
    assert scores["kl_divergence"] == pytest.approx(expected, rel=1e-6)


def test_disjoint_points_are_at_their_known_distances():
    scores = metrics.published_distances([1.0], [0.0])
    assert list(scores.values()) == pytest.approx([1, 1, 2 - 2 * np.exp(-0.5), 1, np.log(1e10)])


def test_a_plane_is_refused():
    with pytest.raises(ValueError, match="one column of draws, not 2"):
        metrics.published_distances(np.eye(2), np.eye(2))
