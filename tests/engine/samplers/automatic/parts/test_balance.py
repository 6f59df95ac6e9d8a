from dataclasses import replace

import numpy as np
import pytest
from sampler_parts import Case, blobs, round_fit
from scipy.special import logsumexp

from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.pooling import Pool, pooling_factors
from workbench.engine.samplers.automatic.proposal import Proposal

MEANS, SD, MASSES = np.array([[-3.0, 3.0], [3.0, -3.0]]), 0.2, np.array([6.0, 2.0])
LOG_EVIDENCE = np.log(MASSES.sum())
LEFT, RIGHT = (round_fit([mean], [SD]) for mean in MEANS)


def both(sd=SD):
    return round_fit(MEANS, [sd, sd], MASSES)


@pytest.fixture
def case():
    return Case.with_density(blobs(MEANS, [SD, SD], MASSES), 2)


def exact_points(case, n):
    means = np.repeat(MEANS, (n * MASSES / MASSES.sum()).astype(int), axis=0)
    return case.points(case.rng.normal(means, SD))


def masses_in(balance):
    weights = np.exp(balance.log_target - balance.log_source)
    return np.bincount(balance.v[:, 0] > 0, weights)


def test_proposals_that_each_cover_one_mode_together_measure_both(case):
    balance = case.balance([LEFT, None, LEFT], 2000).plus(*case.round(RIGHT, 700))
    assert balance.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.02)
    assert balance.robust_log_evidence == balance.log_evidence
    np.testing.assert_allclose(masses_in(balance), MASSES, rtol=0.03)


def test_the_weights_are_those_of_the_balance_heuristic_after_old_rounds_retire(case):
    balance = BalanceHeuristic.empty(case.frame)
    for k in range(20):
        balance = balance.plus(*case.round(both(SD * (1 + k / 10)), 50 + 10 * k))
    recent = balance.rounds[len(balance.retired) :]
    v = np.concatenate([each.draws.z for each in recent])
    log_prior = case.frame.log_prior_density(v)
    terms = [each.proposal.log_density(v, log_prior) + np.log(len(each.draws)) for each in recent]
    assert balance.retired
    np.testing.assert_array_equal(balance.v, v)
    np.testing.assert_allclose(balance.log_source, logsumexp(terms, axis=0), atol=1e-5)


def test_a_thinned_round_keeps_the_masses_that_the_whole_round_measured(case):
    balance = case.balance([both(4 * SD)], 50_000)
    whole = balance.rounds[0]
    assert len(balance.v) < len(whole.draws) / 2
    masses = np.bincount(whole.draws.z[:, 0] > 0, np.exp(whole.log_ratios)) / len(whole.draws)
    np.testing.assert_allclose(masses_in(balance), masses, rtol=0.04)
    assert balance.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.05)


def test_each_round_has_the_efficiency_that_exact_draws_give_it(case):
    fits, exact = [both(), both(2 * SD), both(5 * SD)], exact_points(case, 20_000)
    log_prior = case.frame.log_prior_density(exact.z)
    log_q = np.array([Proposal(case.frame, fit).log_density(exact.z, log_prior) for fit in fits])
    expected = 1 / np.exp(exact.heights - LOG_EVIDENCE - log_q).mean(1)
    np.testing.assert_allclose(case.balance(fits, 4000).efficiencies, expected, rtol=0.04)


@pytest.mark.parametrize("uneven", [False, True])
def test_chain_states_stand_in_for_the_draws_where_the_proposals_have_a_hole(case, uneven):
    drawn, states = case.balance([LEFT], 4000), exact_points(case, 4000)
    weights = case.rng.exponential(size=len(states)) if uneven else np.ones(len(states))
    balance = drawn.plus_states(states.z, states.heights, weights / weights.sum())
    np.testing.assert_allclose(masses_in(balance), MASSES, rtol=0.15 if uneven else 0.03)
    assert balance.log_evidence == pytest.approx(np.log(MASSES[0]), abs=0.02)
    mended = balance.plus(*case.round(RIGHT, 4000))
    np.testing.assert_allclose(masses_in(mended), MASSES, rtol=0.06)


def test_a_lucky_draw_does_not_move_the_robust_evidence(case):
    proposal, draws = case.round(both(), 3000)
    lucky = replace(draws, log_density=draws.log_density + 30 * (np.arange(3000) == 0))
    balance = BalanceHeuristic.empty(case.frame).plus(proposal, lucky)
    assert balance.log_evidence > LOG_EVIDENCE + 10
    assert balance.robust_log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.02)


def test_draws_thrown_to_infinity_count_as_draws_of_zero_weight(case):
    proposal = Proposal(case.frame, both())
    v = proposal.draw(4000, case.rng)
    v[:1000], v[1000:2000] = np.inf, np.nan
    with np.errstate(all="ignore"):
        balance = BalanceHeuristic.empty(case.frame).plus(
            proposal, case.run(case.frame.evaluate(v))
        )
    for estimate in (balance, Pool.of(balance)):
        assert estimate.log_evidence == pytest.approx(LOG_EVIDENCE - np.log(2), abs=0.03)


def test_a_pool_is_the_mean_of_its_rounds_weighted_by_factor_and_size(case):
    balance = case.balance([both(), LEFT], 300).plus(*case.round(both(2 * SD), 900))
    factors = np.array([1.0, 0.0, 0.25])
    pool = Pool(balance.rounds, factors)
    first, _, last = (np.exp(each.log_ratios) for each in balance.rounds)
    weights = np.concatenate([first, last / 4]) / (300 + 900 / 4)
    assert pool.log_evidence == pytest.approx(np.log(weights.sum()))
    assert pool.ess == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    np.testing.assert_allclose(pool.weights, weights / weights.sum())
    np.testing.assert_array_equal(pool.draws.z[300:], balance.rounds[2].draws.z)


def test_a_pool_leaves_out_trial_rounds_and_those_that_missed_a_mode(case):
    balance = case.balance([LEFT, both()], 2000).plus(*case.round(both(), 500), of_the_fit=False)
    assert (pooling_factors(balance) > 0).tolist() == [False, True, False]
    assert Pool.of(balance).log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.02)


def test_over_many_pools_the_evidence_is_unbiased_and_its_errors_are_right(case):
    fits = [round_fit(MEANS + 0.15, [1.3 * SD] * 2, MASSES), both(2 * SD)]
    pools = [Pool.of(case.balance(fits, 200)) for _ in range(150)]
    ratios = np.exp([pool.log_evidence - LOG_EVIDENCE for pool in pools])
    errors = np.array([pool.importance.log_evidence_error for pool in pools])
    drifts = np.array([np.divide(*pool.drift()) for pool in pools])
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(len(pools))
    assert ratios.std() == pytest.approx(errors.mean(), rel=0.2)
    assert drifts.std() == pytest.approx(1, rel=0.2)


def test_the_drift_of_a_pool_shows_mass_that_only_later_rounds_saw(case):
    drift, error = Pool(case.balance([LEFT, both()], 3000).rounds, np.ones(2)).drift()
    assert abs(drift - 2 / 7) < 4 * error < 0.05
