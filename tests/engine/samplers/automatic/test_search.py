"""The search as a whole: what it finds in real models, and what it claims to have excluded."""

import itertools

import numpy as np
import pytest
from right_answers import assert_right, bowl, box, flagged, sampled
from scipy import stats
from scipy.spatial import KDTree

import workbench as wb
from workbench.problems.challenges import MODELS, models

QUICK = ["categories_4", "change_point_4", "strong_signal_4", "slab_under_spike_6"]
SD = 0.05


def with_a_hidden_mode(share, place):
    """A bowl, and as much mass again on a square that takes `share` of the unit square."""

    def log_likelihood(x):
        inside = (np.abs(x - place) < np.sqrt(share) / 2).all(1)
        main = stats.norm.logpdf(x, 0.3, SD).sum(1)
        return np.logaddexp(main, np.where(inside, -np.log(share), -np.inf))

    return log_likelihood


@pytest.mark.parametrize("name", QUICK)
def test_a_model_is_right_and_stops_near_its_ess(name):
    challenge = MODELS[name]()
    result = wb.sample(challenge.target(), ess=10_000, seed=0)
    assert_right(result, challenge.log_evidence)
    assert challenge.score(result.points, result.weights, result.log_evidence).right
    assert 10_000 <= result.ess < 20_000


def test_a_mode_with_the_smallest_basin_claimed_is_found():
    share = sampled(lambda x: bowl((x - 0.3) / SD), box(2)).details["smallest_basin"]
    places = np.random.default_rng(0).uniform(0.65, 0.95, (20, 2))
    evidences = [
        sampled(with_a_hidden_mode(share, place), box(2), seed=seed).log_evidence
        for seed, place in enumerate(places)
    ]
    assert np.isclose(evidences, np.log(2), atol=0.1).sum() >= 18


def test_a_longer_search_excludes_more_and_finds_a_needle():
    usual = sampled(bowl, box(2, -5, 5))
    share = usual.details["smallest_basin"] / 20
    longer = sampled(with_a_hidden_mode(share, [0.8, 0.7]), box(2), search=10)
    assert longer.details["smallest_basin"] < share
    assert_right(longer, np.log(2))


def test_the_summary_states_what_was_excluded_only_under_a_proper_prior():
    result = sampled(bowl, box(2, -5, 5))
    assert f"{100 * result.details['smallest_basin']:.2g}% of the prior" in result.summary()
    assert "Search" not in sampled(bowl, x0=[1.0, 1.0]).summary().facts


@pytest.mark.parametrize("search", [0, 0.5, 1e9, np.nan])
def test_a_search_out_of_range_is_refused(search):
    with pytest.raises(ValueError, match="search"):
        sampled(bowl, box(2), search=search)


def test_a_stand_in_for_zero_on_nearly_all_of_the_prior():
    width = 2e-4

    def log_likelihood(x):
        return np.where(np.abs(x[:, 0] - 0.6) < width / 2, bowl((x[:, 1:] - 0.5) / SD), -1e300)

    assert_right(sampled(log_likelihood, box(3)), np.log(width * 2 * np.pi * SD**2))


def test_the_mixture_of_a_rugged_periodic_target_follows_it_and_is_saved(tmp_path):
    challenge = models.phased_signal(0.9)
    result = wb.sample(challenge.target(), ess=2000, seed=0)
    result.save(tmp_path / "signal.npz")
    mixture = wb.load(tmp_path / "signal.npz").mixture
    x = mixture.sample(20_000, seed=0)
    log_prior = challenge.target().prior.log_density(x)
    weights = np.exp(challenge.log_likelihood(x) + log_prior - mixture.logpdf(x))
    assert np.log(weights.mean()) == pytest.approx(challenge.log_evidence, abs=0.15)


def test_runs_on_different_data_are_not_pooled_as_if_they_were_modes():
    runs = [sampled(lambda x, c=c: bowl(x - c), box(2, -20, 20), seed=c) for c in (0, 12)]
    with pytest.raises(ValueError, match="likelihoods differ"):
        wb.combine(runs)


def needles(count, radius, floor):
    """Equal needles in the unit square, whose evidence is 1; and their places."""
    places = np.random.default_rng(1).uniform(0.02, 0.98, (count, 2))
    tree, sd = KDTree(places), radius / 4

    def log_likelihood(x):
        distances = tree.query(x)[0]
        heights = np.where(distances < radius, -0.5 * (distances / sd) ** 2, floor)
        return heights - np.log(count * 2 * np.pi * sd**2)

    return log_likelihood, places


def test_a_search_that_still_finds_mass_at_its_budget_is_flagged():
    result = flagged(needles(60, 0.0015, -np.inf)[0], box(2), ess=500)
    assert any("still finding new modes" in warning for warning in result.warnings)


@pytest.mark.parametrize("count", [40, 60])
def test_every_place_given_as_a_start_is_tried(count):
    log_likelihood, places = needles(count, 1e-4, -30.0)
    result = sampled(log_likelihood, box(2), start=places, ess=500)
    assert result.log_evidence == pytest.approx(0, abs=0.03)


def test_a_spike_that_the_draws_of_a_start_missed_is_found():
    def log_likelihood(x):
        spike = stats.norm.logpdf(x, 0, 1e-3).sum(1) + np.log(9)
        return np.logaddexp(stats.norm.logpdf(x).sum(1), spike)

    chain = np.random.default_rng(0).normal(size=(2000, 6))
    assert_right(sampled(log_likelihood, box(6, -10, 10), start=chain), np.log(10 / 20**6))


@pytest.mark.parametrize("seed", range(3))
def test_a_runner_up_that_has_grown_is_found_from_an_extended_result(seed):
    def two_modes(log_mass):
        second = stats.norm([6, -6, 6, -6], 0.3)
        return lambda x: np.logaddexp(
            stats.norm.logpdf(x).sum(1), second.logpdf(x).sum(1) + log_mass
        )

    prior = box(4, -10, 10)
    first = sampled(two_modes(-12), prior, ess=500, seed=1)
    extended = sampled(two_modes(-12), prior, start=first, seed=2)
    assert_right(sampled(two_modes(0), prior, start=extended, seed=seed), np.log(2 / 20**4))


@pytest.mark.filterwarnings("ignore::workbench.WorkbenchWarning")
def test_a_function_that_dies_early_ends_at_the_budget():
    calls = itertools.count()

    def log_likelihood(x):
        return bowl(x) if next(calls) < 300 else -np.inf

    result = sampled(log_likelihood, box(2, -5, 5), vectorized=False, max_evaluations=5000)
    assert not result.reliable and not result.finished


def test_a_mode_on_the_seam_of_a_torus_is_one_mode():
    def log_likelihood(x):
        return 20 * np.cos(x[:, 0] - x[:, 1]) + 2 * np.cos(x[:, 0])

    result = sampled(log_likelihood, box(2, 0, 2 * np.pi), periodic=["x0", "x1"], search=1.1)
    assert result.modes()["mass"].iloc[0] > 0.98
