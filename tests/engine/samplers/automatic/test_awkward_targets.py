"""Zero density, noise, extreme scales, improper targets and modes that are hard to see."""

import math

import numpy as np
import pytest
from right_answers import (
    LOG_ROOT_2PI,
    assert_mean,
    assert_right,
    bowl,
    box,
    flagged,
    flat_where,
    sampled,
)
from scipy import stats

import workbench as wb
from workbench.problems.challenges import CHALLENGES

SCALES = np.array([1e-20, 1e20])
HALF_LINE, LINE = (0, None), (None, None)


def cases(names, **named):
    return pytest.mark.parametrize(names, named.values(), ids=named)


@cases(
    ("inside", "prior", "share"),
    half=(lambda x: x[:, 0] < 0.5, box(2), 0.5),
    triangle=(lambda x: x.sum(1) < 1, box(2), 0.5),
    quadrants=(lambda x: x[:, 0] * x[:, 1] > 0, [stats.norm()] * 4, 0.5),
    corner=(lambda x: (x[:, 0] < 0.1) & (x[:, 1] > 0.9), box(2), 0.01),
    strip=(lambda x: abs(x[:, 0] - 0.3) < 0.005, box(2), 0.01),
    intervals=(lambda x: abs(x[:, 0] * 5 % 1 - 0.5) < 0.005, box(1), 0.01),
    islands=(lambda x: (x * 2 % 1 > 0.9).all(1), box(2), 0.01),
)
def test_zero_density_stays_in_the_denominator(inside, prior, share):
    result = sampled(lambda x: flat_where(inside(x)), prior)
    assert_right(result, np.log(share))
    assert inside(result.draws).all()


@pytest.mark.parametrize("where", [{"prior": box(2)}, {"x0": [1, 2]}, {"bounds": [HALF_LINE]}])
def test_zero_density_everywhere_says_what_was_tried(where):
    with pytest.raises(wb.ZeroDensityError, match=r"all 65,\d+ points tried, with x0 from"):
        wb.sample(lambda x: -np.inf, **where)


@pytest.mark.parametrize("edge", [5, 500])
def test_it_recovers_from_an_x0_of_zero_density(edge):
    result = sampled(lambda x: bowl(x - edge) + flat_where(x[:, 0] > edge), x0=[1])
    assert_right(result, LOG_ROOT_2PI - np.log(2))


def test_a_constant_likelihood_gives_the_prior():
    prior = {"a": stats.gamma(0.5), "b": stats.beta(0.3, 0.3), "c": stats.cauchy()}
    result = sampled(lambda x: 0, prior, vectorized=False)
    assert_right(result, 0.0)
    for name, distribution in prior.items():
        assert stats.kstest(result[name], distribution.cdf).statistic < 0.06


@pytest.mark.parametrize("where", [{"prior": box(2, -5, 5)}, {"x0": [1, 1, 1]}])
def test_a_noisy_function_ends_with_a_warning(where):
    rng = np.random.default_rng(0)
    result = flagged(lambda x: bowl(x) + rng.normal(size=len(x)), **where)
    assert result.finished and "not deterministic" in result.warnings[0]
    np.testing.assert_allclose(result.draws.std(0), 1, atol=0.1)


def test_faint_noise_is_only_noted():
    rng = np.random.default_rng(0)
    result = sampled(lambda x: bowl(x) + 1e-3 * rng.normal(size=len(x)), x0=[1, 1])
    assert_right(result, 2 * LOG_ROOT_2PI)
    assert "not deterministic" in result.warnings[0]


@cases(
    ("where", "log_volume"),
    uniform=({"prior": [stats.uniform(0, 20 * scale) for scale in SCALES]}, np.log(400)),
    unit_cube=({"prior": lambda u: 20 * SCALES * u, "names": ["a", "b"]}, np.log(400)),
    bounds=({"bounds": [(0, 20 * scale) for scale in SCALES]}, 0),
    half_lines=({"bounds": [HALF_LINE] * 2}, 0),
    good_guess=({"x0": SCALES}, 0),
    ones=({"x0": [1, 1]}, 0),
    zeros=({"x0": [0, 0]}, 0),
)
def test_extreme_scales_are_no_harder(where, log_volume):
    result = sampled(lambda x: bowl(x / SCALES - 8), **where)
    assert_right(result, 2 * LOG_ROOT_2PI - log_volume)
    np.testing.assert_allclose(result.draws.mean(0), 8 * SCALES, rtol=0.02)
    assert result.n_evaluations < 8000


@pytest.mark.parametrize("bounds", [HALF_LINE, LINE])
def test_a_huge_parameter_is_not_taken_for_improper(bounds):
    result = sampled(lambda x: bowl(x / 1e39 - 8), bounds=[bounds])
    assert_right(result, LOG_ROOT_2PI + np.log(1e39))


@cases(
    ("prior", "density_of_the_sum"),
    normal=([stats.norm()] * 2, stats.norm(0, 2**0.5).pdf(0)),
    uniform=(box(2, -1, 1), 1 / 2),
    three=(box(3, -1, 1), 3 / 8),
    mixed=([stats.uniform(-1, 2), stats.norm()], stats.norm.cdf(1) - 0.5),
)
def test_a_hairline_ridge(prior, density_of_the_sum):
    result = sampled(lambda x: -0.5 * (x.sum(1) / 1e-8) ** 2, prior)
    assert_right(result, LOG_ROOT_2PI + np.log(1e-8 * density_of_the_sum))
    assert result.draws.sum(1).std() == pytest.approx(1e-8, rel=0.1)


def test_a_hairline_ridge_is_not_searched_as_a_forest_of_peaks():
    for seed in range(10):
        result = sampled(lambda x: -0.5 * (x.sum(1) / 1e-8) ** 2, box(2, -1, 1), seed=seed)
        assert result.reliable and result.n_evaluations < 15_000


@pytest.mark.parametrize("corner", [[0, 0, 0], [1, 0, 1]])
def test_a_peak_in_a_corner(corner):
    result = sampled(lambda x: bowl((x - corner) / 1e-3), box(3))
    assert_right(result, 3 * (LOG_ROOT_2PI + np.log(1e-3 / 2)))
    assert "presses on the prior's edge" in result.warnings[0]


@pytest.mark.parametrize(("prior", "peak"), [(stats.norm(), 30), (stats.expon(), 200)])
def test_a_peak_far_out_in_the_tail(prior, peak):
    result = sampled(lambda x: bowl((x - peak) / 1e-4), [prior])
    assert_right(result, prior.logpdf(peak) + LOG_ROOT_2PI + np.log(1e-4))


def test_a_peak_beyond_the_reach_of_the_prior_is_flagged():
    result = flagged(lambda x: bowl((x - 900) / 0.01), {"rate": stats.expon()})
    assert any("rate lies too far out" in warning for warning in result.warnings)


def test_a_pole_at_a_limit_is_right_or_flagged():
    assert_right(sampled(lambda x: -0.95 * np.log(x[:, 0]), box(1)), np.log(20))
    result = flagged(lambda x: -0.95 * np.log1p(-x[:, 0]), box(1))
    assert "x0 lies closer to a limit" in result.warnings[0]


@cases(
    ("along_b", "bounds"),
    flat=(lambda b: 0 * b, LINE),
    flat_half_line=(lambda b: 0 * b, HALF_LINE),
    rising=(lambda b: b, LINE),
    one_sided=(lambda b: -np.logaddexp(0, -b), LINE),
    low_plateau=(lambda b: np.logaddexp(-(b**2), -25), LINE),
    slow_tail=(lambda b: -np.log(np.hypot(1, b)), LINE),
    pole=(lambda b: -np.log(b) - b, HALF_LINE),
    unbounded_angle=(lambda b: 10 * np.cos(b), LINE),
)
def test_an_improper_target_ends_early_and_names_the_parameter(along_b, bounds):
    result = flagged(lambda x: bowl(x[:, :1]) + along_b(x[:, 1]), bounds={"a": LINE, "b": bounds})
    assert "is improper: its density does not fall away along b," in result.warnings[0]
    assert result.n_evaluations < 5000


@cases("fn", oblique=lambda x: bowl(x[:, :1] + 2 * x[:, 1:]), constant=lambda x: np.zeros(len(x)))
def test_a_target_improper_in_several_parameters_names_them(fn):
    assert "along x0, x1," in flagged(fn, x0=[1, 1], max_evaluations=5000).warnings[0]


def test_a_warm_start_does_not_hide_an_improper_target():
    earlier = sampled(bowl, x0=[1])
    result = flagged(lambda x: np.logaddexp(bowl(x), -25), x0=[1], start=earlier.mixture)
    assert "is improper" in result.warnings[0]


@cases(
    ("fn", "bounds"),
    heavy_tails=(lambda x: stats.t.logpdf(x[0], 0.5), LINE),
    steep_at_zero=(lambda x: -0.9 * math.log(x[0]) - x[0] - math.lgamma(0.1), HALF_LINE),
    wide_top=(lambda x: -math.log(2000) if abs(x[0]) < 1000 else -math.inf, LINE),
    overflows_far_out=(lambda x: x[0] - 2 * math.log(1 + math.exp(x[0])), LINE),
)
def test_a_proper_target_that_falls_away_slowly_is_accepted(fn, bounds):
    assert_right(sampled(fn, bounds=[bounds], vectorized=False), 0.0)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_two_narrow_modes_share_the_mass(dimension):
    def twins(x):
        return np.logaddexp(bowl((x - 0.23) / 0.005), bowl((x - 0.71) / 0.005))

    result = sampled(twins, box(dimension))
    assert_right(result, np.log(2) + dimension * (LOG_ROOT_2PI + np.log(0.005)))
    assert_mean(result, 0.47)
    np.testing.assert_allclose(result.modes()["mass"], [0.5, 0.5], atol=0.05)


def test_a_narrower_second_mode_in_fifteen_dimensions():
    challenge = CHALLENGES["narrow_second_15"]()
    result = wb.sample(challenge.target(), seed=0)
    assert_right(result, challenge.log_evidence)
    np.testing.assert_allclose(result.modes()["mass"], [0.8, 0.2], atol=0.025)


@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("width", [1e-2, 1e-5])
def test_a_spike_first_hit_in_the_final_draws_is_fitted(share, width):
    """The spike is put just beside a point of the last batch that the run makes without it."""
    batches = []

    def slab(x):
        batches.append(x.copy())
        return bowl(x)

    sampled(slab, box(3, -10, 10))
    centre = batches[-1][0] + width * np.array([2, -2, 2])

    def spiked(x):
        return np.logaddexp(bowl(x), np.log(share / width**3) + bowl((x - centre) / width))

    result = sampled(spiked, box(3, -10, 10))
    assert_right(result, np.log1p(share) + 3 * (LOG_ROOT_2PI - np.log(20)))


@pytest.mark.parametrize("width", [1e-17, 1e-20, 1e-100])
def test_a_needle_too_narrow_to_resolve_is_flagged(width):
    result = flagged(lambda x: bowl((x[:, :1] - 0.3) / width), box(2), max_evaluations=12_000)
    assert result.n_evaluations <= 12_000
