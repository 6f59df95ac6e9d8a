"""A result's mixture as the prior of a later run, against exact answers and joint runs."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from round_trip import reloaded
from scipy import special, stats

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::workbench.WorkbenchWarning")

PLANE = {"a": stats.norm(0, 3), "b": stats.norm(0, 3)}
LINE = {"a": stats.uniform(0, 10), "b": stats.norm(0, 3)}
CIRCLE = {"phase": stats.uniform(0, 2 * np.pi), "b": stats.norm()}
STEP = "under the first prior"


def fit(fn, prior, seed=0, **options):
    return wb.sample(fn, prior, vectorized=True, seed=seed, progress=False, **options)


def bowl(x):
    return -0.5 * (x**2).sum(1)


def flat(x):
    return np.zeros(len(x))


def near(centre, sd):
    return lambda x: bowl((x[:, : np.size(centre)] - centre) / sd)


def with_alias(depth):
    return lambda x: np.logaddexp(near(2, 0.1)(x), near(7, 0.1)(x) - depth) + bowl(x[:, 1:])


def ordered(x):
    return np.where(x[:, 0] < x[:, 1], bowl(x), -np.inf)


def exact(first, second, low, high):
    """The log mean of the second likelihood under the first, where only `a` matters."""
    x = np.column_stack([np.linspace(low, high, 40_001), np.zeros(40_001)])
    return special.logsumexp(first(x) + second(x)) - special.logsumexp(first(x))


def assert_right(result, log_evidence, tolerance=0.05):
    assert result.reliable, result.warnings
    assert abs(result.log_evidence - log_evidence) < tolerance


def assert_right_or_flagged(result, log_evidence):
    if result.reliable:
        assert_right(result, log_evidence, 0.1)
    else:
        assert STEP in result.warnings[0]


def assert_flagged(result, words):
    assert not result.reliable
    assert words in result.warnings[0]


@pytest.fixture(scope="module")
def aliased():
    return fit(with_alias(20), LINE)


@pytest.fixture(scope="module")
def constrained():
    return fit(ordered, PLANE)


def test_a_mode_too_light_for_the_mixture_is_kept_with_its_true_weight(aliased, tmp_path):
    second = near(7, 0.75)
    assert aliased.mixture.centres[:, 0].max() < 3
    pooled = wb.combine([aliased, fit(with_alias(20), LINE, seed=1)])
    extended = fit(with_alias(20), LINE, seed=2, start=aliased, ess=5000)
    for first in (aliased, reloaded(aliased, tmp_path), pooled, extended):
        mixture = pickle.loads(pickle.dumps(first.mixture))
        assert_right(fit(second, mixture), exact(with_alias(20), second, 0, 10))


def test_a_light_mode_is_not_lost_by_a_warm_start_or_an_update_between(aliased):
    second = near(7, 0.75)
    truth = exact(with_alias(20), second, 0, 10)
    assert_right_or_flagged(fit(second, aliased.mixture, start=aliased.mixture), truth)
    between = fit(flat, aliased.mixture)
    assert_right(between, 0.0)
    assert_right_or_flagged(fit(second, between.mixture), truth)


def test_a_mixture_for_some_of_the_parameters_is_checked_too(aliased):
    def second(x):
        return near(7, 0.75)(x[:, 2:]) + bowl(x[:, :1])

    result = fit(second, {"c": stats.norm(), "fixed": 1.0, ("p", "q"): aliased.mixture})
    assert_right(result, exact(with_alias(20), near(7, 0.75), 0, 10) - np.log(2) / 2)
    assert result.reweighted({"c": stats.norm(0, 0.8)}).reliable


@pytest.mark.parametrize(
    ("shape", "centre"), [(lambda a: stats.t.logpdf(a, 4), 14), (lambda a: -(a**4) / 8, 5)]
)
def test_a_far_tail_is_right_or_flagged(shape, centre):
    def first(x):
        return shape(x[:, 0]) + bowl(x[:, 1:])

    old, second = fit(first, LINE | {"a": stats.uniform(-20, 40)}), near(centre, 0.5)
    assert_right_or_flagged(fit(second, old.mixture), exact(first, second, -20, 20))


def test_a_linear_constraint_carries_over(constrained):
    second = near([0.0, 0.2], 0.4)
    result = fit(second, constrained.mixture)
    joint = fit(lambda x: ordered(x) + second(x), PLANE)
    assert_right(result, joint.log_evidence - constrained.log_evidence)
    assert np.mean(result["a"] > result["b"]) < 0.02


@pytest.mark.parametrize(
    ("forbidden", "second"),
    [
        (lambda a, b: a > np.sin(3 * b), near([0.0, 0.0], 0.5)),
        (lambda a, b: a > 4.5, near(5.2, 0.2)),
    ],
)
def test_draws_do_not_pass_any_constraint_unflagged(forbidden, second):
    old = fit(lambda x: np.where(forbidden(*x.T), -np.inf, bowl(x)), PLANE)
    result = fit(second, old.mixture)
    assert not result.reliable or forbidden(*result.draws.T).mean() < 0.02


@pytest.mark.parametrize(
    ("peaks", "strength"), [(1, 20), (1, 1), pytest.param(3, 20, marks=pytest.mark.slow)]
)
def test_a_phase_stays_periodic_and_continuous(peaks, strength, tmp_path):
    def first(x):
        return strength * np.cos(peaks * x[:, 0])

    def second(x):
        return 30 * np.cos(x[:, 0])

    old = reloaded(fit(first, CIRCLE, periodic=["phase"]), tmp_path)
    result = fit(second, old.mixture)
    assert result.periodic == ("phase",)
    assert_right(result, exact(first, second, 0, 2 * np.pi))
    assert len(result.modes()) == 1 and result.summary().table.loc["phase", "sd"] < 0.3
    prior = wb.Target(flat, {("angle", "b"): old.mixture}).prior
    assert prior.periodic.tolist() == [True, False]
    assert np.ptp(prior.log_density(np.array([[1e-7, 0], [2 * np.pi - 1e-7, 0]]))) < 1e-3


def test_an_unreliable_run_makes_the_next_one_so():
    old = fit(bowl, PLANE, max_evaluations=2000)
    assert_flagged(fit(bowl, old.mixture), "result that is not reliable")


def test_a_mixture_built_by_hand_is_exactly_the_prior():
    result = fit(near(8, 1.0), wb.Mixture([[0.0, 0.0]], 1.0))
    assert_right(result, -16 - np.log(2) / 2)


def test_a_mixture_without_a_survey_is_trusted_only_where_its_sample_reaches(aliased, constrained):
    def as_in_an_old_file(result):
        result = replace(result)
        result.mixture.survey = None
        return result.mixture

    second = near(2.05, 0.1)
    assert_right(fit(second, as_in_an_old_file(aliased)), exact(with_alias(20), second, 0, 10))
    assert_flagged(fit(near(7, 0.75), as_in_an_old_file(aliased)), STEP)
    assert_flagged(fit(near([0.3, 0.2], 0.2), as_in_an_old_file(constrained)), STEP)


def test_the_papers_samplers_take_and_give_such_a_prior():
    target = wb.Target(bowl, PLANE, vectorized=True)
    old = wb.LMA().run(target, seed=0)
    assert_right(fit(bowl, old.mixture), np.log(10 / 19))
    later = wb.LMA().run(wb.Target(bowl, old.mixture, vectorized=True), seed=0)
    assert_right(later, np.log(10 / 19))


def test_a_first_prior_from_the_unit_cube_serves():
    old = fit(bowl, lambda u: 3 * special.ndtri(u), names=["a", "b"], ess=1000)
    assert_right(fit(bowl, old.mixture, ess=1000), np.log(10 / 19))


def curved(rng, size):
    def model(x):
        return np.column_stack([x[:, 0], x[:, 1] - x[:, 0] ** 2])

    sds = np.array([1.0, 0.3]) / np.sqrt(size)
    data = rng.normal(model(np.array([[0.7, 0.5]])), sds)
    return lambda x: bowl((model(x) - data) / sds)


def two_modes(rng, size):
    data = rng.normal([2.25, 0.0], sd := 0.4 / np.sqrt(size))
    return lambda x: bowl((np.column_stack([x[:, 0] ** 2 + x[:, 1], x[:, 1]]) - data) / sd)


def logistic(rng, size):
    design = rng.normal(size=(60 * size, 8))
    signs = np.sign(design @ np.linspace(-0.8, 0.8, 8) + rng.logistic(size=len(design)))
    return lambda x: -np.logaddexp(0, -signs * (x @ design.T)).sum(1)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
@pytest.mark.parametrize(
    ("data", "dimension"),
    [(curved, 2), (two_modes, 2), pytest.param(logistic, 8, marks=pytest.mark.slow)],
)
def test_consistent_updates_are_right_and_reliable(data, dimension, seed):
    rng, prior = np.random.default_rng(seed), [stats.norm(0, 2)] * dimension
    likelihoods, total, given = [data(rng, size) for size in (1, 10, 3)], 0.0, prior
    for likelihood in likelihoods:
        result = fit(likelihood, given, seed)
        assert result.reliable, result.warnings
        total, given = total + result.log_evidence, result.mixture
    joint = fit(lambda x: sum(each(x) for each in likelihoods), prior, seed)
    assert abs(total - joint.log_evidence) < 0.05
    assert (np.abs(result.draws.mean(0) - joint.draws.mean(0)) < 0.15 * joint.draws.std(0)).all()
