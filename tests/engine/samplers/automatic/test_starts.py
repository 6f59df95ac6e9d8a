from functools import cache

import numpy as np
import pandas as pd
import pytest
from right_answers import LOG_ROOT_2PI, assert_mean, assert_right, bowl, box, flat_where, sampled
from scipy import stats

import workbench as wb
from workbench.problems.challenges import CHALLENGES

LOG_AXIS = LOG_ROOT_2PI - np.log(20)
CHAINS = np.random.default_rng(0).normal([3, -1], 1, (4, 300, 2))


@cache
def cold(dimension):
    return sampled(bowl, box(dimension, -10, 10))


def shared_points(first, second):
    return len({row.tobytes() for row in first.points} & {row.tobytes() for row in second.points})


@pytest.mark.parametrize("dimension", [2, 8])
@pytest.mark.parametrize("whole_result", [False, True])
def test_a_warm_start_is_right_and_searches_as_far_as_a_cold_one(dimension, whole_result):
    earlier = cold(dimension)
    start = earlier if whole_result else earlier.mixture
    warm = sampled(lambda x: bowl(x - 0.2), box(dimension, -10, 10), start=start, seed=1)
    assert_right(warm, dimension * LOG_AXIS)
    assert_mean(warm, 0.2)
    assert warm.details["smallest_basin"] < 1.2 * earlier.details["smallest_basin"]


@pytest.mark.parametrize("whole_result", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_mode_that_appears_is_found_from_any_start(whole_result, seed):
    def with_another(x):
        return np.logaddexp(bowl(x), bowl((x - [7, -6, 6]) / 0.4) - 3 * np.log(0.4))

    start = cold(3) if whole_result else cold(3).mixture
    result = sampled(with_another, box(3, -10, 10), start=start, seed=seed, ess=2000)
    assert_right(result, 3 * LOG_AXIS + np.log(2))


@pytest.mark.parametrize("dimension", [1, 6])
@pytest.mark.parametrize("width", [1 / 3, 3])
def test_a_start_too_narrow_or_too_wide_keeps_the_evidence(dimension, width):
    prior = box(dimension, -10, 10)
    fitted = sampled(lambda x: bowl(x / width), prior).mixture
    for start in (fitted, wb.Mixture(np.zeros((1, dimension)), width**2)):
        assert_right(sampled(bowl, prior, start=start), dimension * LOG_AXIS)


def test_a_start_far_from_the_target_is_left_behind():
    result = sampled(lambda x: bowl((x - 7) / 0.1), box(2, -10, 10), start=cold(2))
    assert_right(result, 2 * (LOG_AXIS + np.log(0.1)))


def test_a_start_fitted_under_another_prior_serves():
    result = sampled(bowl, {"x1": stats.norm(), "x0": stats.norm()}, start=cold(2))
    assert_right(result, -np.log(2))


@pytest.mark.parametrize("warm", [False, True])
def test_the_posterior_of_half_the_data_is_the_prior_for_the_rest(warm):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(40), rng.uniform(0, 3, 40)])
    data = rng.normal(design @ [1.0, -0.5])

    def likelihood(rows):
        return lambda x: (bowl(x @ design[rows].T - data[rows])) - 20 * LOG_ROOT_2PI

    first = sampled(likelihood(slice(20)), {"a": stats.norm(0, 2), "b": stats.norm(0, 2)}, ess=4000)
    start = first.mixture if warm else None
    second = sampled(likelihood(slice(20, 40)), first.mixture, start=start, ess=4000)
    joint = stats.multivariate_normal(cov=4 * design @ design.T + np.eye(40)).logpdf(data)
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 4)
    assert second.names == ("a", "b")
    assert_right(second, joint - first.log_evidence, first.log_evidence_error)
    assert_mean(second, covariance @ design.T @ data)
    np.testing.assert_allclose(np.cov(second.draws.T), covariance, rtol=0.1)


def test_a_curved_posterior_is_a_prior_and_a_start():
    fitted = wb.sample(CHALLENGES["parabolas_6"]().target(), ess=1000, seed=0).mixture
    values = np.exp(bowl(fitted.sample(100_000, 0) / 2))
    for start in (None, fitted):
        result = sampled(lambda x: bowl(x / 2), fitted, start=start)
        assert_right(result, np.log(values.mean()), stats.sem(values) / values.mean())


def test_a_result_is_extended_with_new_points_even_under_the_same_seed():
    result = cold(2)
    for ess in (3000, 5000):
        earlier, result = result, sampled(bowl, box(2, -10, 10), start=result, ess=ess)
        assert_right(result, 2 * LOG_AXIS)
        afresh = sampled(bowl, box(2, -10, 10), ess=ess)
        assert result.ess >= ess and result.n_evaluations < afresh.n_evaluations - 0.8 * earlier.ess
        assert result.log_evidence_error < earlier.log_evidence_error
        assert shared_points(earlier, result) == len(earlier.points)
        assert len(np.unique(result.points, axis=0)) == len(result.points)


def test_a_result_is_not_extended_once_its_tail_is_cut_off():
    result = sampled(lambda x: bowl(x) + flat_where(x[:, 0] < 2.4), box(2, -10, 10), start=cold(2))
    assert_right(result, 2 * LOG_AXIS + stats.norm.logcdf(2.4))
    assert result["x0"].max() < 2.4


def test_a_result_is_not_extended_once_a_constraint_is_lifted():
    def mirrored(x):
        return np.logaddexp(bowl((x - [-2, 3, 1]) / 0.1), bowl((x - [3, -2, 1]) / 0.1))

    prior = box(3, -10, 10)
    half = sampled(lambda x: mirrored(x) + flat_where(x[:, 0] < x[:, 1]), prior)
    whole = sampled(mirrored, prior, start=half, ess=2000)
    assert_right(whole, np.log(2) + 3 * (LOG_AXIS + np.log(0.1)))


@pytest.mark.parametrize(
    "start",
    [
        CHAINS,
        np.repeat(CHAINS[0], 5, axis=0),
        pd.DataFrame({"other": 1.0, "x1": CHAINS[0, :, 1], "x0": CHAINS[0, :, 0]}),
        {"x1": CHAINS[..., 1], "x0": CHAINS[..., 0]},
        {"x0": 1.0, "x1": 2.0},
        [1, 2],
        [[1, 2], [50, 50], [-4, 0]],
    ],
    ids=["chains", "repeats", "frame", "dict", "named point", "point", "points"],
)
@pytest.mark.parametrize("fixed", [{}, {"fixed": 7.0}], ids=["free", "fixed"])
def test_draws_and_points_serve_as_a_start(start, fixed):
    result = sampled(lambda x: bowl(x[:, :2] - [3, -1]), box(2, -10, 10) | fixed, start=start)
    assert_right(result, 2 * LOG_AXIS)
    assert_mean(result, [3, -1, *fixed.values()])


def test_a_point_leads_to_a_peak_that_no_search_would_meet():
    def needle_on_a_plain(x):
        return np.logaddexp(0, bowl((x - 0.3) / 1e-6) - 2 * (LOG_ROOT_2PI + np.log(1e-6))) - 1

    assert_right(sampled(needle_on_a_plain, box(2), start=[0.300001, 0.3]), np.log(2) - 1)


def test_draws_from_a_chain_stuck_in_one_mode_still_give_the_whole_evidence():
    challenge = CHALLENGES["narrow_second_15"]()
    draws = challenge.draw(3000, np.random.default_rng(0))
    stuck = draws[np.linalg.norm(draws - np.median(draws, 0), axis=1) < 8]
    assert len(stuck) / len(draws) == pytest.approx(0.8, abs=0.03)
    assert_right(sampled(challenge.log_likelihood, challenge.prior, start=stuck), -15 * np.log(20))


@pytest.mark.parametrize(
    ("start", "error", "message"),
    [
        ([1, 2, 3], ValueError, "3 parameters"),
        ([50, 50], ValueError, "inside the target's support"),
        ({"x0": [1.0]}, ValueError, "lacks.*x1"),
        ("chain.csv", TypeError, "not str"),
    ],
)
def test_a_bad_start_names_its_cause(start, error, message):
    with pytest.raises(error, match=message):
        sampled(bowl, box(2, -10, 10), start=start)
