import numpy as np
import pytest
from right_answers import bowl, box, sampled
from scipy import stats

import workbench as wb
from workbench.engine.results.basins import mode_labels
from workbench.problems.challenges import CHALLENGES, scales


def labels_of_draws(mixture):
    z = mixture.sample(8000, 0)
    return z, mode_labels(mixture.gaussians, z, np.full(len(z), 1 / len(z)), mixture.logpdf(z))


@pytest.mark.parametrize("dimension", [1, 2, 20])
@pytest.mark.parametrize(("distance", "modes"), [(0.5, 1), (1.8, 1), (5, 2), (100, 2)])
def test_two_humps_are_two_modes_only_with_a_valley_between(dimension, distance, modes):
    means = np.zeros((2, dimension))
    means[1, 0] = distance
    z, labels = labels_of_draws(wb.Mixture(means, 1.0, [0.3, 0.7]))
    assert len(np.unique(labels)) == modes
    assert (labels[z[:, 0] > 0.7 * distance] == 0).all()


def test_a_component_without_points_does_not_join_two_modes():
    means, weights = np.array([[-8.0], [0.0], [8.0]]), [0.5, 1e-9, 0.5]
    mixture = wb.Mixture(means, np.array([1.0, 4.0, 1.0])[:, None, None], weights)
    # Quantiles, so that no outlying point shows the valley.
    z = (means[[0, 2]] + stats.norm.ppf(np.linspace(0.01, 0.99, 60))).reshape(-1, 1)
    labels = mode_labels(mixture.gaussians, z, np.full(120, 1 / 120), np.zeros(120))
    assert np.bincount(labels).tolist() == [60, 60] and len(set(labels[:60])) == 1


def test_a_spike_and_the_slab_under_it_are_one_mode():
    variances = np.array([1, 0.45**2, 0.2**2])[:, None, None] * np.eye(60)
    _, labels = labels_of_draws(wb.Mixture(np.zeros((3, 60)), variances, [0.25, 1e-9, 0.75]))
    assert not labels.any()


def test_components_around_a_ring_are_one_mode():
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    ring = wb.Mixture(np.column_stack([np.cos(angles), np.sin(angles)]), 0.12**2)
    assert not labels_of_draws(ring)[1].any()


@pytest.mark.parametrize(
    "challenge", [CHALLENGES["ring_2"], lambda: scales.funnel(3)], ids=["ring", "funnel"]
)
def test_a_sampled_ring_or_funnel_is_one_mode(challenge):
    assert len(wb.sample(challenge().target(), ess=2000, seed=0).modes()) == 1


def test_sampled_humps_are_two_modes_with_their_masses():
    def humps(x):
        return np.logaddexp(np.log(3) + bowl(x - [3, 0]), bowl(x + np.array([3, 0])))

    table = sampled(humps, box(2, -10, 10)).modes()
    assert (abs(table["mass"] - [0.75, 0.25]) < 4 * table["mass error"]).all()
    np.testing.assert_allclose(table["x0 mean"], [3, -3], atol=0.25)
