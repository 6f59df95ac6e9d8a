"""The sparse table, through the class that drives its kernels, against SciPy's dense one."""

import numpy as np
import pytest
from random_mixtures import FORMS, dense_log_densities, random_mixture
from scipy.special import logsumexp

import workbench as wb
from workbench.engine.mixture.table import DensityTable, own_log_densities

COUNT, DRAWS = 37, 6


def bank_of(gaussians, draws, rng):
    components = np.repeat(np.arange(len(gaussians)), draws)
    return gaussians.draw_from(components, rng).reshape(len(gaussians), draws, -1)


def bank_and_dense_table(form, dimension, scale_spread=0.3, draws=DRAWS):
    rng = np.random.default_rng(0)
    mixture, matrices = random_mixture(form, COUNT, dimension, rng, scale_spread, 6 / dimension)
    bank = bank_of(mixture.gaussians, draws, rng)
    dense = dense_log_densities(bank.reshape(-1, dimension), mixture.means, matrices)
    return mixture.gaussians, bank, dense.reshape(COUNT, draws, COUNT)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dimension", [1, 2, 5, 13, 30])
@pytest.mark.parametrize("scale_spread", [0.3, 3.0])
def test_the_table_matches_a_dense_one(form, dimension, scale_spread):
    gaussians, bank, dense = bank_and_dense_table(form, dimension, scale_spread)
    log_weights = np.log(gaussians.weights)
    found = DensityTable(gaussians, bank, 18, precompute=True).log_mixture(log_weights)
    np.testing.assert_allclose(found, logsumexp(dense + log_weights, axis=2), atol=1e-5)
    np.testing.assert_allclose(own_log_densities(gaussians, bank), np.einsum("imi->im", dense))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precompute", [True, False])
def test_chosen_draws_of_a_table_in_several_blocks(form, precompute):
    gaussians, bank, dense = bank_and_dense_table(form, 2, draws=80)
    log_weights, chosen = np.log(gaussians.weights), np.arange(3 * COUNT).reshape(COUNT, 3) % 80
    found = DensityTable(gaussians, bank, 18, precompute).log_mixture(log_weights, chosen)
    expected = np.take_along_axis(logsumexp(dense + log_weights, axis=2), chosen, axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("small", [-np.inf, -700.0, -1e5])
def test_zero_and_tiny_weights_give_the_sum_over_the_entries_kept(form, small):
    gaussians, bank, dense = bank_and_dense_table(form, 2)
    log_weights = small - np.arange(COUNT, dtype=float)
    log_weights[0] = 0.0
    floor = dense.max(2) - 18
    expected = logsumexp(np.where(dense >= floor[..., None], dense, -np.inf) + log_weights, axis=2)
    found = DensityTable(gaussians, bank, 18, precompute=True).log_mixture(log_weights)
    assert (expected < -600).any()
    np.testing.assert_allclose(found, np.where(expected > -np.inf, expected, floor), 0, 1e-5)


def test_entries_per_draw_do_not_grow_with_a_locally_overlapping_grid():
    def entries_per_draw(per_axis):
        gaussians = wb.Mixture.grid([(0, 1), (0, 1)], per_axis).gaussians
        table = DensityTable(gaussians, bank_of(gaussians, 2, np.random.default_rng(0)), 18, True)
        return sum(len(columns) for _, columns, _, _ in table._blocks) / (2 * per_axis**2)

    assert entries_per_draw(95) < 1.2 * entries_per_draw(30)
