"""Integers, categories and vectors, from the prior to a saved result."""

import discrete_models
import numpy as np
import pytest
from right_answers import assert_right, sampled
from scipy import stats
from scipy.special import gammaln, logsumexp

import workbench as wb

QUICK = ["scattered_peaks", "rare_option", "population_size", "unrelated_values", "far_tail"]
CASES = [
    pytest.param(
        make,
        seed,
        marks=() if make.__name__ in QUICK and not seed else pytest.mark.slow,
        id=f"{make.__name__}-{seed}",
    )
    for make in discrete_models.MODELS
    for seed in range(2)
]


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_the_evidence_and_the_probabilities_are_right(make, seed):
    model = make()
    result = sampled(model.log_likelihood, model.prior, ess=4000, seed=seed)
    assert_right(result, model.log_evidence)
    assert model.cdf_error(result) < 0.03


OFFSETS, COUNTS, ALPHA = {"low": -1.0, "high": 2.0}, np.array([5, 0, 2]), np.array([1, 2, 0.5])
PRIOR = {
    "law": wb.Choice(list(OFFSETS), [0.75, 0.25]),
    "fixed": 3.0,
    "n": stats.poisson(3),
    "gain": stats.norm(np.zeros(2), 1),
    "share": stats.dirichlet(ALPHA),
}


def log_likelihood(law, fixed, n, gain, share):
    value = -0.5 * ((gain - OFFSETS[law]) ** 2).sum() - 0.1 * (n - 5) ** 2
    return value + COUNTS @ np.log(share), {"total": len(range(n)) + fixed}


def log_beta(alpha):
    return gammaln(alpha).sum() - gammaln(alpha.sum())


def exact(probabilities=(0.75, 0.25), rate=3):
    """The log evidence, and the probability of "high"."""
    laws, n = np.log(probabilities) - np.array([1, 4]) / 2 - np.log(2), np.arange(60)
    counts = logsumexp(stats.poisson(rate).logpmf(n) - 0.1 * (n - 5) ** 2)
    total = logsumexp(laws) + counts + log_beta(ALPHA + COUNTS) - log_beta(ALPHA)
    return total, np.exp(laws[1] - logsumexp(laws))


def run(**options):
    return wb.sample(log_likelihood, PRIOR, **{"by_name": True, "seed": 0} | options)


def assert_exact(result, **prior):
    log_evidence, high = exact(**prior)
    assert_right(result, log_evidence)
    assert result.weights @ result.points[:, 0] == pytest.approx(high, abs=2 / np.sqrt(result.ess))


@pytest.fixture(scope="module")
def result():
    return run()


pytestmark = pytest.mark.xdist_group("discrete")


def test_by_name_the_function_and_the_result_have_options_integers_and_arrays(result):
    assert_exact(result)
    assert set(result["law"]) == {"low", "high"}
    assert (result["total"] == result["n"] + 3).all()
    assert result["share"].mean(0) == pytest.approx((ALPHA + COUNTS) / 10.5, abs=0.015)


def test_a_vectorized_function_gets_a_row_for_each_point():
    def function(named):
        assert named["n"].dtype == np.int64
        offsets = np.where(named["law"] == "high", 2.0, -1.0)[:, None]
        value = -0.5 * ((named["gain"] - offsets) ** 2).sum(1) - 0.1 * (named["n"] - 5) ** 2
        return value + np.log(named["share"]) @ COUNTS

    assert_exact(sampled(function, PRIOR, by_name=True))


def test_options_may_be_functions():
    prior = {"f": wb.Choice([np.sin, np.cos]), "x": stats.uniform(0, 1)}
    found = wb.sample(lambda f, x: np.log(f(x)), prior, by_name=True, ess=1000, seed=0)
    assert_right(found, np.log((1 - np.cos(1) + np.sin(1)) / 2))


def test_workers_and_a_resumed_checkpoint_give_the_same_answer(result, tmp_path):
    with pytest.warns(wb.WorkbenchWarning, match="unfinished"):
        run(checkpoint=tmp_path / "run", max_evaluations=4000)
    resumed = run(checkpoint=tmp_path / "run", workers=2)
    assert np.array_equal(resumed.points, result.points)
    assert resumed.log_evidence == result.log_evidence


def test_a_checkpoint_that_cannot_be_replayed_is_taken_over(tmp_path):
    run(checkpoint=tmp_path / "run", ess=1000)
    start = {"law": "high", "n": 4, "gain": [1, 1], "share": [0.2, 0.3, 0.5]}
    assert_exact(run(checkpoint=tmp_path / "run", start=start))


def test_a_result_is_extended_and_combined(result):
    longer = run(start=result, ess=6000, seed=1)
    assert np.array_equal(longer.points[: len(result.points)], result.points)
    assert_exact(longer)
    pooled = wb.combine([result, run(seed=2)])
    assert_exact(pooled)
    assert pooled.variables == result.variables


def test_runs_over_integers_alone_are_combined_unless_they_are_the_same():
    model = discrete_models.far_tail()
    runs = [sampled(model.log_likelihood, model.prior, seed=seed) for seed in (0, 1)]
    assert_right(wb.combine(runs), model.log_evidence)
    with pytest.raises(ValueError, match="same draws"):
        wb.combine([runs[0], runs[0]])


def test_draws_by_name_and_a_guess_are_starts(result):
    draws = {name: result[name] for name in PRIOR}
    guess = {"law": "low", "n": 2, "gain": [0, 0], "share": [0.2, 0.3, 0.5]}
    assert_exact(run(start=draws, x0=guess, seed=3))
    with pytest.raises(ValueError, match="whole numbers for law, n"):
        run(x0=guess | {"n": 2.5})
    with pytest.raises(ValueError, match="'middle' is not among"):
        run(x0=guess | {"law": "middle"})


@pytest.mark.parametrize("saved", [False, True])
def test_reweighting_changes_discrete_and_vector_priors(result, saved, tmp_path):
    if saved:
        result.save(tmp_path / "result.npz")
        result = wb.load(tmp_path / "result.npz")
    new = {"law": wb.Choice(["high", "low"], [0.6, 0.4]), "n": stats.poisson(4)}
    new |= {"gain": stats.norm([0, 0], 1)}
    assert_exact(result.reweighted(new), probabilities=(0.4, 0.6), rate=4)
    assert_exact(result.reweighted({"gain[1]": stats.norm(0, 1)}))
    assert set(result.reweighted({"law": wb.Choice(["low"])})["law"]) == {"low"}
    with pytest.raises(ValueError, match="'n' must stay discrete"):
        result.reweighted({"n": stats.uniform(0, 20)})
    with pytest.raises(ValueError, match="never sampled with"):
        result.reweighted({"law": wb.Choice(["low", "middle"])})


def test_the_mixture_gives_probabilities_of_discrete_values():
    found = sampled(lambda x: -0.3 * (x[:, 0] - 4) ** 2, {"k": stats.randint(0, 10)})
    exact = np.exp(-0.3 * (np.arange(10) - 4) ** 2)
    fitted = np.exp(found.mixture.logpdf(np.arange(10)))
    assert fitted.sum() == pytest.approx(1, abs=0.01)
    assert fitted == pytest.approx(exact / exact.sum(), abs=0.05)


def test_a_posterior_over_vectors_is_the_prior_of_more_data():
    def function(share, gain):
        return np.log(share) @ COUNTS - 0.5 * (gain**2).sum(1)

    prior = {"share": stats.dirichlet(ALPHA), "gain": PRIOR["gain"]}
    first = sampled(function, prior, by_name=True, ess=4000)
    second = sampled(function, first.mixture, by_name=True, ess=2000, seed=1)
    gain = log_beta(ALPHA + 2 * COUNTS) - log_beta(ALPHA + COUNTS) + np.log(2 / 3)
    assert_right(second, gain)


def test_what_cannot_take_discrete_parameters_says_so(result):
    target = wb.Target(log_likelihood, PRIOR, by_name=True)
    with pytest.raises(ValueError, match=r"LMA samples only continuous.*law, n.*wb\.sample"):
        wb.LMA().run(target)
    with pytest.raises(ValueError, match="cannot be a prior"):
        wb.Target(log_likelihood, result.mixture)


def test_a_surrogate_is_not_used():
    model = discrete_models.narrow_in_a_wide_range()
    found = sampled(model.log_likelihood, model.prior, surrogate=True)
    assert_right(found, model.log_evidence)
    assert "No surrogate passed" in found.notes[-1]


def test_data_beyond_the_tabulated_tail_are_flagged():
    with pytest.warns(wb.WorkbenchWarning, match="too far out in the prior's tail"):
        sampled(lambda x: -0.5 * (x[:, 0] - 1000) ** 2, {"k": stats.poisson(3)})


TWO_LAWS = {"law": wb.Choice(["linear", "power"]), "a": stats.norm(0, 1)}


def with_a_dead_option(value):
    return lambda x: np.where(x[:, 0] == 1, value, -0.5 * x[:, 1] ** 2)


def test_an_option_that_gives_nan_is_not_taken_for_ruled_out():
    with pytest.warns(wb.WorkbenchWarning):
        found = sampled(with_a_dead_option(np.nan), TWO_LAWS)
        best = wb.maximise(with_a_dead_option(np.nan), TWO_LAWS, vectorized=True, start=found)
    for answer in (found, best):
        assert not answer.reliable and "100% of the points with law = power" in answer.warnings[0]
        assert "such as law=power, a=" in answer.warnings[-1]


def test_an_impossible_option_is_ruled_out_cheaply():
    found = sampled(with_a_dead_option(-np.inf), TWO_LAWS)
    assert_right(found, -1.5 * np.log(2))
    assert found.n_evaluations < 12_000


def test_nan_that_all_options_share_does_not_count_against_a_poor_one():
    def function(x):
        with np.errstate(invalid="ignore"):
            return 5 * np.log(x[:, 1]) - 50 * x[:, 0]

    with pytest.warns(wb.WorkbenchWarning, match="NaN"):
        assert_right(sampled(function, TWO_LAWS), np.log(stats.halfnorm.moment(5) / 4))


def test_options_of_one_name_are_told_apart_in_reweighting():
    options = [lambda: 0.0, lambda: -1.0, lambda: -2.0]
    prior = {"f": wb.Choice(options), "a": stats.norm(0, 1)}
    found = wb.sample(lambda f, a: f() - a**2, prior, by_name=True, seed=0)
    new = found.reweighted({"f": wb.Choice(options[::-1], [3, 1, 1])})
    exact = np.exp(-np.arange(3)) * [1, 1, 3]
    masses = np.bincount(new.points[:, 0].astype(int), new.weights)
    assert masses == pytest.approx(exact / exact.sum(), abs=0.03)
    with pytest.raises(ValueError, match="Several options"):
        found.reweighted({"f": wb.Choice([lambda: 0.0])})


def test_a_gradient_by_name_needs_no_entry_for_a_category():
    options = {"by_name": True, "gradient": lambda law, a: {"a": -a}}
    target = wb.Target(lambda law, a: -0.5 * a**2, TWO_LAWS, **options)
    assert target.gradient_at(np.array([1.0, 2.0])).tolist() == [0, -2]


def test_an_error_names_the_option():
    with pytest.raises(wb.EvaluationError, match="at law=power, a="):
        wb.sample(lambda law, a: {"linear": 0.0}[law], TWO_LAWS, by_name=True, seed=0)


@pytest.mark.slow
def test_the_summary_says_when_combinations_were_too_many_to_search():
    prior = {"used": stats.bernoulli(np.full(12, 0.5)), "a": stats.norm(0, 1)}
    found = sampled(lambda x: 3 * x[:, :12].sum(1) - 0.5 * x[:, 12] ** 2, prior)
    assert_right(found, 12 * np.log((1 + np.exp(3)) / 2) - np.log(2) / 2)
    assert "of 4,096 combinations" in found.summary()


def test_a_maximum_beyond_the_tabulated_tail_is_flagged():
    target = wb.Target(lambda x: -0.02 * (x[0] - 500) ** 2, {"k": stats.poisson(3)})
    with pytest.warns(wb.WorkbenchWarning):
        answers = (
            wb.maximise(target, of="likelihood", start={"k": 3}, seed=0),
            wb.profile(target, "k", start={"k": 3}, seed=0),
        )
    for answer in answers:
        assert not answer.reliable and "may lie beyond" in " ".join(answer.warnings)


def test_an_angle_near_pi_is_summarised_within_its_limits():
    prior = {"angle": stats.uniform(-np.pi, 2 * np.pi)}
    found = sampled(lambda x: 4 * np.cos(x[:, 0] - 3.05), prior, periodic="angle")
    assert found.summary().table["mean"]["angle"] == pytest.approx(3.05, abs=0.06)
