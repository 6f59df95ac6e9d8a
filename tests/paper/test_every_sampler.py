"""What all samplers promise alike."""

import pickle

import numpy as np
import pytest
from exact_targets import BOX, TILTED, TILTED_COVARIANCE, TILTED_MEAN
from scipy import stats

import workbench as wb

GRID = wb.Mixture.grid([(-4, 5), (-4.5, 4)], 12)
ONE = wb.Mixture([[0, 0]], 2.0)
SAMPLERS = {
    "WGMA": wb.WGMA(GRID, draws_per_component=60, iterations=20),
    "MultiStage": wb.MultiStage(wb.WGMA(GRID, draws_per_component=60, iterations=20)),
    "LMA": wb.LMA(4),
    "EMGMA": wb.EMGMA(ONE, sweeps=3),
}
STARTERS = {
    "WGMA": lambda start: wb.WGMA(start, draws_per_component=2000, iterations=10),
    "MultiStage": lambda start: wb.MultiStage(wb.WGMA(start, draws_per_component=2000), stages=1),
    "LMA": wb.LMA,
    "EMGMA": lambda start: wb.EMGMA(start, sweeps=4),
}
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
every_starter = pytest.mark.parametrize("starter", STARTERS.values(), ids=STARTERS)


def assert_is_tilted(result, log_evidence=0.0, columns=(0, 1)):
    draws = result.corrected().draws[:, columns]
    np.testing.assert_allclose(draws.mean(0), TILTED_MEAN, atol=0.1)
    np.testing.assert_allclose(np.cov(draws.T), TILTED_COVARIANCE, atol=0.15)
    assert abs(result.log_evidence - log_evidence) < 4 * result.log_evidence_error + 1e-3


def under_prior(prior):
    """The tilted Gaussian over a and b, written as a likelihood that cancels `prior`."""

    def log_likelihood(a, b, **fixed):
        log_prior = prior["a"].logpdf(a) + prior["b"].logpdf(b)
        return TILTED.log_density(np.column_stack([a, b])) - log_prior

    return wb.Target(log_likelihood, prior, vectorized=True, by_name=True)


@every_sampler
def test_moments_and_evidence(sampler):
    result = sampler.run(TILTED.target(-500), seed=0)
    assert_is_tilted(result, -500)
    assert result.corrected().reliable
    np.testing.assert_allclose(result.draws.mean(0), result.weights @ result.points, atol=0.03)
    assert {"objective", "weight_entropy"} <= set(result.history)


@every_sampler
def test_the_recorded_seed_repeats_a_run_even_after_pickling(sampler):
    first = sampler.run(TILTED.target(), seed=np.random.default_rng(0))
    again = pickle.loads(pickle.dumps(sampler)).run(TILTED.target(), seed=first.settings["seed"])
    np.testing.assert_array_equal(first.draws, again.draws)


@every_sampler
def test_looking_at_every_step_changes_nothing(sampler):
    steps = [(step, step.result()) for step in sampler.steps(TILTED.target(), seed=0)]
    assert [step.iteration for step, _ in steps] == list(range(len(steps)))
    assert not steps[0][1].reliable
    np.testing.assert_array_equal(steps[-1][1].draws, sampler.run(TILTED.target(), seed=0).draws)
    for step, then in steps[:3]:
        np.testing.assert_array_equal(step.result().draws, then.draws)


@every_sampler
@pytest.mark.parametrize("share", [0.001, 0.7])
def test_a_budget_is_kept_and_marks_the_result(sampler, share):
    budget = int(share * sampler.run(TILTED.target(), seed=0).n_evaluations)
    target = TILTED.target()
    result = sampler.run(target, seed=0, max_evaluations=budget)
    assert target.n_evaluations == result.n_evaluations <= budget
    assert not (result.finished or result.reliable or result.corrected().reliable)
    assert "max_evaluations" in result.warnings[0]


@every_sampler
def test_a_deadline_marks_the_result(sampler):
    result = sampler.run(TILTED.target(), seed=0, max_seconds=1e-9)
    assert not result.finished
    assert "max_seconds" in result.warnings[0]


@every_sampler
def test_ctrl_c_returns_the_best_result_so_far(sampler):
    def interrupted(x):
        if target.n_evaluations > 4100:
            raise KeyboardInterrupt
        return TILTED.log_density(x)

    target = wb.Target(interrupted, x0=[0, 0], vectorized=True)
    result = sampler.run(target, seed=0)
    assert not result.reliable
    assert "interrupted" in result.warnings[0]
    assert np.isfinite(result.draws).all()


@every_sampler
def test_zero_density_everywhere_is_an_error(sampler):
    with pytest.raises(wb.ZeroDensityError, match="zero density"):
        sampler.run(TILTED.target(-np.inf), seed=0)


@every_sampler
def test_bounds_cut_the_target(sampler):
    target = wb.Target(TILTED.log_density, bounds=[(0.5, 9), (-9, 9)], vectorized=True)
    result = sampler.run(target, seed=0).corrected()
    assert result.points[:, 0].min() > 0.5
    assert result.log_evidence == pytest.approx(np.log(0.5), abs=0.08)


@every_starter
@pytest.mark.parametrize("first", [wb.LMA(4), wb.EMGMA(ONE, sweeps=3)], ids=["LMA", "EMGMA"])
@pytest.mark.parametrize(
    "prior",
    [
        {"a": stats.uniform(-8, 16), "b": stats.norm(0, 3)},
        {"a": stats.norm(1, 2), "b": stats.logistic()},
        {"b": stats.norm(0, 3), "a": stats.uniform(-8, 16)},
        {"a": stats.uniform(-8, 16), "c": 2.0, "b": stats.norm(0, 3)},
        {"c": 2.0, "b": stats.norm(0, 3), "a": stats.uniform(-8, 16)},
    ],
    ids=["same", "other", "reordered", "fixed", "fixed and reordered"],
)
@pytest.mark.parametrize("backwards", [False, True])
def test_any_fitted_mixture_starts_any_sampler(starter, first, prior, backwards):
    priors = [{"a": stats.uniform(-8, 16), "b": stats.norm(0, 3)}, prior]
    before, after = map(under_prior, priors[::-1] if backwards else priors)
    result = starter(first.run(before, seed=0).mixture).run(after, seed=1)
    assert_is_tilted(result, columns=[result.names.index(name) for name in "ab"])
    assert result.ess > 1000


def test_a_parameter_that_the_start_held_fixed_is_named():
    normal = stats.norm()
    fitted = wb.LMA(2).run(wb.Target(lambda x: 0.0, {"a": normal, "b": 1.0}), seed=0)
    with pytest.raises(ValueError, match="holds 'b' fixed"):
        wb.EMGMA(fitted).run(wb.Target(lambda x: 0.0, {"a": 1.0, "b": normal}), seed=0)


@every_starter
def test_a_mixture_of_another_dimension_is_refused(starter):
    target = TILTED.target()
    with pytest.raises(ValueError, match=r"3 (dimensions|columns)"):
        starter(wb.Mixture([[0, 0, 0]], 1.0)).run(target, seed=0)
    assert target.n_evaluations == 0


@pytest.mark.parametrize(
    "sampler",
    [
        wb.WGMA(GRID, draws_per_component=10**11),
        wb.EMGMA(ONE, draws_per_sweep=10**13),
        wb.LMA(draws=10**13),
    ],
)
def test_memory_is_checked_before_any_evaluation(sampler):
    target = TILTED.target()
    with pytest.raises(MemoryError, match="Use fewer"):
        sampler.run(target, seed=0)
    assert target.n_evaluations == 0


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("WGMA", "draws_per_component", 0),
        ("WGMA", "iterations", 2.5),
        ("WGMA", "update", "newton"),
        ("WGMA", "gradient", "exact"),
        ("WGMA", "step_size", 0),
        ("WGMA", "tempering", 1.5),
        ("WGMA", "temperature", np.nan),
        ("WGMA", "mixing", lambda k: -1 if k == 7 else 1),
        ("WGMA", "resampling", "residual"),
        ("WGMA", "preset", "fast"),
        ("WGMA", "start", BOX),
        ("MultiStage", "shrink", 2),
        ("MultiStage", "sampler", GRID),
        ("LMA", "starts", 0),
        ("LMA", "inflation", -1),
        ("EMGMA", "covariance", "banded"),
        ("EMGMA", "max_condition", 0.5),
        ("EMGMA", "tempering", 0),
    ],
)
def test_a_setting_out_of_range_is_named_before_any_evaluation(name, setting, value):
    target = TILTED.target()
    with pytest.raises((ValueError, TypeError), match=f"{setting} .*must be"):
        SAMPLERS[name].replace(**{setting: value}).run(target, seed=0)
    assert target.n_evaluations == 0
