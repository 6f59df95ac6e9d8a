from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest

from workbench import Mixture
from workbench.engine.kernels.resampling import stratified
from workbench.studies.strata import Strata, bank_strata, resampling_variance

GROUPS = [np.array([0.0, 1, 5]), np.array([2.0, 3, 7, 8, 12])]
FINITE = Strata([3 / 8, 5 / 8], [g.mean() for g in GROUPS], [g.std() for g in GROUPS])


def test_finite_variances_match_every_possible_sample():
    simple = [np.mean(sample) for sample in combinations(np.concatenate(GROUPS), 4)]
    pairs = product(*(combinations(group, 2) for group in GROUPS))
    layered = [FINITE.masses @ np.mean(pair, axis=1) for pair in pairs]
    assert FINITE.simple_variance(4, 8) == pytest.approx(np.var(simple))
    assert FINITE.variance([2, 2], [3, 5]) == pytest.approx(np.var(layered))
    assert FINITE.mean == pytest.approx(np.mean(layered))


def test_neyman_allocation_is_the_best_even_with_a_constant_stratum():
    strata = Strata([0.2, 0.3, 0.5], [0, 1, 2], [0, 2, 1])
    assert strata.variance(strata.allocation(10, strata.sds)) == pytest.approx(1.1**2 / 10)
    assert strata.variance([5, 5, 0]) == np.inf


def test_simulated_means_have_the_exact_mean_and_variance():
    means = FINITE.simulate([6, 20], [3, 4], 20_000, 0)
    assert means.mean() == pytest.approx(FINITE.mean, abs=0.04)
    assert means.var() == pytest.approx(FINITE.variance([3, 4]), rel=0.04)


def test_a_bank_of_two_distant_components_has_the_gaussian_moments():
    mixture = Mixture([-10.0, 10.0], [1.0, 1.0])
    strata = bank_strata(lambda x: -((x[:, 0] - 10) ** 2), mixture, [(-20, 20)], cells=400)
    assert strata.mean == pytest.approx(np.sqrt(np.pi))
    assert strata.sds**2 == pytest.approx([0, 8 * np.pi / np.sqrt(3) - 4 * np.pi], abs=1e-9)


@pytest.mark.parametrize("n", [1, 4, 25])
def test_resampling_variance_matches_a_sweep_of_the_offset(n):
    weights, values = np.array([0, 0.25, 0.13, 0, 0.4, 0.22]), np.array([9.0, 1, -2, 50, 4, 3])
    offsets = (np.arange(400) + 0.5) / 400
    fixed = [SimpleNamespace(random=lambda u=u: u, permutation=np.asarray) for u in offsets]
    means = [values[stratified(weights, n, rng)].mean() for rng in fixed]
    assert resampling_variance(weights, values, n, "stratified") == pytest.approx(np.var(means))
    spread = np.cov(values, aweights=weights, ddof=0)
    assert resampling_variance(weights, values, n, "multinomial") == pytest.approx(spread / n)


def test_impossible_strata_are_refused():
    with pytest.raises(ValueError, match="sum to 1"):
        Strata([0.5, 0.4], [0, 0], [1, 1])
    with pytest.raises(ValueError, match="one number each"):
        Strata([0.5, 0.5], [0], [1, 1])
    with pytest.raises(ValueError, match="half of its range"):
        FINITE.simulate([1, 1], [2, 2], 10, 0)
    with pytest.raises(ValueError, match="outnumber"):
        FINITE.variance([4, 2], [3, 5])
