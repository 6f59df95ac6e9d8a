import numpy as np
import pytest
from exact_targets import BANANA, BOX, EDGE, FUNNEL, MOON, TILTED, TWO_MODES, WAVE, standard_normal

import workbench as wb

ONE = wb.Mixture([[0, 0]], 1.0)
GRID = wb.Mixture.grid(BOX, 30, variance=0.03)
SIX = wb.Mixture.around([0, 0], 6, variance=1, jitter=1, seed=0)


def runs(sampler, exact, count):
    return [sampler.run(exact.target(), seed=seed) for seed in range(count)]


def test_weight_collapse_is_named():
    start = wb.Mixture.around(np.zeros(20), 100, variance=0.01, jitter=3, seed=0)
    result = wb.WGMA(start).run(standard_normal(20).target(), seed=0)
    assert "Weight collapse" in result.warnings[0]
    assert not (result.reliable or result.corrected().reliable)


def test_components_too_wide_miss_the_target_but_can_be_corrected():
    result = wb.WGMA(GRID, draws_per_component=60).run(MOON.target(), seed=0)
    assert not result.reliable
    assert any("misses the target" in warning for warning in result.warnings)
    assert result.corrected().reliable
    assert MOON.total_variation(result.corrected().draws) < MOON.total_variation(result.draws) / 2


@pytest.mark.parametrize(
    ("exact", "start"),
    [
        (standard_normal(2), wb.Mixture.grid([(-5, 0), (-5, 5)], 30)),
        (standard_normal(2), wb.Mixture.grid([(-5, 1), (-5, 5)], 30)),
        (standard_normal(2), wb.Mixture.grid([(-0.5, 0.5)] * 2, 30)),
        (standard_normal(1), wb.Mixture.grid([(-1, 1)], 30)),
        (FUNNEL, GRID),
    ],
)
def test_a_target_that_runs_on_past_the_grid_is_named(exact, start):
    for result in runs(wb.WGMA(start, draws_per_component=100, iterations=3), exact, 5):
        assert not (result.reliable or result.corrected().reliable)
        assert any("misses part of the target" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("sampler", "exact"),
    [
        (wb.EMGMA(ONE), FUNNEL),
        (wb.EMGMA(ONE), MOON),
        (wb.LMA(4), FUNNEL),
        (wb.WGMA(wb.Mixture.grid([(5, 9), (5, 9)], 10)), TILTED),
    ],
)
def test_an_evidence_that_is_clearly_wrong_is_not_called_reliable(sampler, exact):
    results = runs(sampler, exact, 20)
    wrong = [r for r in results if abs(r.log_evidence) > max(4 * r.log_evidence_error, 0.1)]
    assert wrong
    assert not any(result.corrected().reliable for result in wrong)


@pytest.mark.parametrize(
    ("sampler", "exact"),
    [
        (wb.WGMA(GRID), TILTED),
        (wb.WGMA(GRID), WAVE),
        (wb.WGMA(wb.Mixture.grid([(0, 10)], 40), draws_per_component=100), EDGE),
        (wb.MultiStage(wb.WGMA(wb.Mixture.grid(BOX, 20)), stages=3), TWO_MODES),
        (wb.EMGMA(SIX, sweeps=8), TWO_MODES),
        (wb.EMGMA(SIX, sweeps=8), BANANA),
        (wb.LMA(4), TILTED),
    ],
)
def test_a_good_fit_is_seldom_doubted(sampler, exact):
    assert sum(result.reliable for result in runs(sampler, exact, 10)) >= 8


def test_few_effective_draws_from_a_mixture_that_mostly_misses_are_not_trusted():
    wide = wb.Mixture([[0, 0]], 9.0)

    def corrected(draws):
        sampler = wb.EMGMA(wide, sweeps=1, draws_per_sweep=draws, inertia=1e9)
        return sampler.run(standard_normal(2).target(), seed=0).corrected()

    assert "misses most of the target" in corrected(1400).warnings[0]
    assert corrected(4000).reliable
