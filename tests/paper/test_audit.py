"""The audit of the paper's samplers: what it must catch, and what it must leave alone."""

import re

import numpy as np
import pytest
from exact_targets import BOX, FUNNEL, THREE_MODES_1D, TILTED, gaussians, standard_normal
from scipy import stats

import workbench as wb

MISSED = "misses part of the target"
NEAR = wb.Mixture.grid([(-4, 5), (-4.5, 4)], 12)
SAMPLERS = {
    "WGMA": wb.WGMA(NEAR, draws_per_component=60),
    "MultiStage": wb.MultiStage(wb.WGMA(NEAR, draws_per_component=60)),
    "LMA": wb.LMA([[0.0, 0.0]]),
    "EMGMA": wb.EMGMA(wb.Mixture([[0, 0]], 2.0), sweeps=3),
}
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)


def without_audit(sampler):
    if isinstance(sampler, wb.MultiStage):
        return sampler.replace(sampler=without_audit(sampler.sampler))
    return sampler.replace(audit=False)


def with_a_far_mode(share):
    return gaussians([[0, 0], [12, -9]], [1.0, 0.5], [1 - share, share])


def scattered_modes(dimension, count, seed):
    rng = np.random.default_rng(seed)
    centres, sds = rng.uniform(-7, 7, (count, dimension)), rng.uniform(0.3, 0.7, count)
    exact = gaussians(centres, sds**2, np.full(count, 1 / count))
    return wb.Target(exact.log_density, bounds=[(-10, 10)] * dimension, vectorized=True)


def flagged(result):
    return all(
        not view.reliable and any(MISSED in warning for warning in view.warnings)
        for view in (result, result.corrected())
    )


@every_sampler
@pytest.mark.parametrize("bounds", [(-20, 20), (None, None)], ids=["box", "unbounded"])
def test_a_missed_mode_is_flagged_with_its_mass_and_place(sampler, bounds):
    target = wb.Target(with_a_far_mode(0.2).log_density, bounds=[bounds] * 2, vectorized=True)
    result = sampler.run(target, seed=0)
    assert flagged(result)
    assert not any("Use corrected()" in warning for warning in result.warnings)
    warning = result.corrected().warnings[0]
    assert int(re.search(r"(\d+)% or more", warning)[1]) == pytest.approx(20, abs=4)
    place = [float(value) for value in re.findall(r"=(-?\d+\.\d+)", warning)]
    assert place == pytest.approx([12, -9], abs=0.5)


@every_sampler
def test_a_mode_of_no_mass_is_no_fault(sampler):
    assert sampler.run(with_a_far_mode(1e-3).target(), seed=0).corrected().reliable


@pytest.mark.parametrize(("dimension", "count"), [(4, 8), (8, 5)])
def test_lma_is_reliable_just_when_it_has_every_mode(dimension, count):
    results = [wb.LMA().run(scattered_modes(dimension, count, s), seed=s) for s in range(6)]
    complete = [result.details["modes"] == count for result in results]
    assert not all(complete)
    assert [result.corrected().reliable for result in results] == complete


def test_more_starts_mend_what_lma_missed():
    target = scattered_modes(4, 8, 0)
    assert flagged(wb.LMA(4).run(target, seed=0))
    mended = wb.LMA(128).run(target, seed=0).corrected()
    assert mended.reliable and abs(mended.log_evidence) < 0.05


def test_a_mode_under_a_prior_with_a_fixed_parameter_is_found():
    exact = with_a_far_mode(0.5)
    prior = {"a": stats.norm(5, 6), "c": 2.0, "b": stats.uniform(-15, 25)}
    target = wb.Target(lambda x: exact.log_density(x[:, ::2]), prior, vectorized=True)
    assert flagged(SAMPLERS["WGMA"].run(target, seed=0))


def test_the_mouth_of_a_funnel_beyond_the_grid_is_flagged():
    sampler = wb.WGMA(wb.Mixture.grid([(-10, 10)] * 2, 30), draws_per_component=30, iterations=3)
    assert not any(sampler.run(FUNNEL.target(), seed=s).corrected().reliable for s in range(5))


def test_a_fit_within_noise_on_a_line_is_seldom_doubted():
    sampler = wb.MultiStage(wb.WGMA(wb.Mixture.grid([(-6, 6)], 200)), stages=3)
    assert sum(sampler.run(THREE_MODES_1D.target(), seed=s).reliable for s in range(10)) >= 8


def test_a_right_fit_in_many_dimensions_passes():
    assert wb.LMA(2).run(standard_normal(60).target(), seed=0).reliable


@every_sampler
def test_it_changes_no_draw_and_counts_its_own_cost(sampler):
    target = TILTED.target()
    full, bare = sampler.run(target, seed=0), without_audit(sampler).run(TILTED.target(), seed=0)
    np.testing.assert_array_equal(full.draws, bare.draws)
    np.testing.assert_array_equal(full.corrected().log_weights, bare.corrected().log_weights)
    cost = full.details["audit_evaluations"]
    assert target.n_evaluations == full.n_evaluations == bare.n_evaluations + cost
    assert 0 < cost < bare.n_evaluations / 2
    assert bare.finished and not (bare.reliable or bare.corrected().reliable)
    assert "not been audited" in bare.corrected().warnings[0]


@every_sampler
def test_only_the_last_step_can_be_reliable(sampler):
    *earlier, last = sampler.steps(TILTED.target(), seed=0)
    assert last.stage == "auditing" and not last.record and last.result().corrected().reliable
    assert not any(step.result().corrected().reliable for step in earlier)


@every_sampler
def test_a_budget_that_cuts_the_audit_keeps_the_draws_but_not_the_verdict(sampler):
    full = sampler.run(TILTED.target(), seed=0)
    cut = sampler.run(TILTED.target(), seed=0, max_evaluations=full.n_evaluations - 1)
    np.testing.assert_array_equal(cut.draws, full.draws)
    assert not (cut.finished or cut.reliable or cut.corrected().reliable)


def test_draws_that_fail_another_check_are_not_audited():
    result = wb.WGMA(wb.Mixture.grid(BOX, 4)).run(TILTED.target(), seed=0)
    assert not result.corrected().reliable
    assert result.n_evaluations == 16 * 20
