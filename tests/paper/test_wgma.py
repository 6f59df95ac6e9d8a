import numpy as np
import pytest
from exact_targets import BOX, EDGE, MOON, THREE_MODES_1D, TILTED, TWO_MODES, WAVE, standard_normal
from scipy import stats

import workbench as wb

LINE = wb.Mixture.grid([(-6, 6)], 30)
PLANE = wb.Mixture.grid(BOX, 20)


def fit_line(shift=0.0, **settings):
    sampler = wb.WGMA(LINE, **{"draws_per_component": 100} | settings)
    return sampler.run(THREE_MODES_1D.target(shift), seed=0)


def test_it_recovers_the_weights_of_a_target_made_of_its_components():
    start = wb.Mixture([-3, 0, 3], [0.36, 0.64, 0.36])
    result = wb.WGMA(start, draws_per_component=2000).run(THREE_MODES_1D.target(7), seed=0)
    np.testing.assert_allclose(result.mixture.weights, [0.2, 0.5, 0.3], atol=1e-3)
    assert result.history["objective"][-1] == pytest.approx(-7, abs=1e-4)
    assert result.n_evaluations == 6000 + result.details["audit_evaluations"]
    assert result.reliable


@pytest.mark.parametrize("update", ["mirror", "projected", "clip"])
@pytest.mark.parametrize("gradient", ["monte_carlo", "mini_batch", "single_draw", "mean_draw"])
def test_default_steps_fit_the_target(update, gradient):
    result = fit_line(update=update, gradient=gradient)
    assert THREE_MODES_1D.total_variation(result.draws) < 0.1


@pytest.mark.parametrize("update", ["mirror", "projected", "clip"])
@pytest.mark.parametrize("per_axis", [3, 300])
def test_default_steps_suit_few_components_and_many(update, per_axis):
    start = wb.Mixture.grid([(-3, 3)], per_axis, variance=0.36)
    best, found = (
        wb.WGMA(start, **settings).run(THREE_MODES_1D.target(), seed=0).history["objective"][-1]
        for settings in ({"step_size": 0.5, "tolerance": 0}, {"update": update})
    )
    # No true divergence is negative: an estimate below zero has only fitted noise.
    assert found < max(best, 0) + 0.03


@pytest.mark.parametrize("update", ["mirror", "projected", "clip"])
def test_the_density_weighted_sum_converges_by_default(update):
    result = fit_line(update=update, gradient="density_weighted")
    assert THREE_MODES_1D.total_variation(result.draws) < 0.1


@pytest.mark.parametrize("update", ["mirror", "projected", "clip"])
def test_defaults_ignore_the_targets_constant(update):
    plain, shifted = (fit_line(shift, update=update, iterations=10) for shift in (0, -1e4))
    np.testing.assert_allclose(plain.weights, shifted.weights, atol=1e-7)
    assert shifted.log_evidence == pytest.approx(plain.log_evidence - 1e4, abs=1e-6)


@pytest.mark.parametrize("exact", [TWO_MODES, WAVE, MOON])
def test_the_default_is_no_worse_than_the_paper_preset(exact):
    default, paper = (
        wb.WGMA(PLANE, preset=preset).run(exact.target(), seed=0) for preset in (None, "paper")
    )
    assert exact.total_variation(default.draws) <= exact.total_variation(paper.draws)


@pytest.mark.parametrize(
    ("settings", "order"),
    [
        ({}, 0.5),
        ({"update": "projected"}, 0),
        ({"gradient": "mini_batch"}, 0),
        ({"exact_entropy": True}, 0),
        ({"preset": "paper", "update": "mirror"}, 0),
    ],
)
def test_the_default_divergence_order(settings, order):
    implied = fit_line(iterations=5, **settings)
    stated = fit_line(iterations=5, divergence_order=order, **settings)
    np.testing.assert_array_equal(implied.weights, stated.weights)


def test_the_default_weights_minimise_the_hellinger_distance():
    start = wb.Mixture([-2.0, 2.0], 2.0)
    truth = wb.Mixture([-2.0, 2.0], [0.5, 2.0])
    target = wb.Target(truth.logpdf, x0=[0.0], vectorized=True)
    x, shares = np.linspace(-12, 12, 1001)[:, None], np.linspace(0.005, 0.995, 199)
    overlaps = [
        np.exp((truth.logpdf(x) + start.with_weights([share, 1 - share]).logpdf(x)) / 2).sum()
        for share in shares
    ]
    result = wb.WGMA(start, draws_per_component=20_000).run(target, seed=0)
    assert result.mixture.weights[0] == pytest.approx(shares[np.argmax(overlaps)], abs=0.01)


@pytest.mark.parametrize(
    "settings", [{"divergence_order": 1.5}, {"divergence_order": 0.5, "gradient": "mean_draw"}]
)
def test_an_unusable_divergence_order_is_refused(settings):
    with pytest.raises(ValueError, match="divergence_order"):
        wb.WGMA(LINE, **settings)


def test_an_update_rule_may_be_a_plain_function():
    def multiplicative(weights, gradient, step):
        return weights * np.exp(-step * gradient)

    shared = {"step_size": lambda k: 0.5, "density_floor": 0, "target_floor": 0, "iterations": 8}
    own = fit_line(update=multiplicative, divergence_order=0.5, **shared)
    mirror = fit_line(**shared)
    np.testing.assert_allclose(own.weights, mirror.weights, atol=1e-12)


@pytest.mark.parametrize(
    "rule", [lambda w, g, s: w[1:], lambda w, g, s: w * np.nan, lambda w, g, s: w - 1]
)
def test_a_faulty_update_rule_is_named(rule):
    with pytest.raises(ValueError, match="update rule must return"):
        fit_line(update=rule)


def test_it_stops_once_the_weights_rest():
    movement = fit_line(tolerance=0.01, patience=4).history["l1_movement"]
    assert (movement[-4:] < 0.01).all()
    assert movement[-5] >= 0.01
    assert len(fit_line(tolerance=0, iterations=77).history["objective"]) == 77


def test_it_stops_before_it_fits_the_noise_of_a_small_bank():
    sampler = wb.WGMA(wb.Mixture.grid(BOX, 25, variance=0.3), draws_per_component=5)
    early, late = (sampler.replace(tolerance=t).run(TILTED.target(), seed=0) for t in (1e-3, 0))
    assert TILTED.total_variation(early.draws) < 0.75 * TILTED.total_variation(late.draws)


@pytest.mark.parametrize("update", ["projected", "clip"])
def test_default_floors_do_not_drown_the_densities_in_high_dimension(update):
    start = wb.Mixture([np.zeros(100), np.full(100, 0.3)], 1.0)
    target = wb.Target(start.with_weights([0.7, 0.3]).logpdf, x0=np.zeros(100), vectorized=True)
    result = wb.WGMA(start, update=update, draws_per_component=200).run(target, seed=0)
    np.testing.assert_allclose(result.mixture.weights, [0.7, 0.3], atol=0.02)


def test_it_does_not_stop_before_a_schedule_ends():
    result = fit_line(tolerance=0.05, tempering=lambda k: 0.5 if k < 60 else 1.0)
    assert len(result.history["objective"]) > 60
    assert result.reliable


def test_a_preset_yields_to_settings_given_and_survives_replace():
    sampler = wb.WGMA(LINE, preset="paper", update="mirror").replace(iterations=5)
    assert (sampler.update, sampler.iterations, sampler.resampling) == ("mirror", 5, "multinomial")
    assert sampler.replace(preset=None).resampling == "stratified"


@pytest.mark.parametrize(("resampling", "even"), [("stratified", True), ("multinomial", False)])
def test_only_stratified_resampling_fixes_the_counts(resampling, even):
    result = fit_line(resampling=resampling)
    counts = np.bincount(result.weighting.draw_indices // 100, minlength=30)
    assert (np.abs(counts - 3000 * result.mixture.weights).max() <= 1) == even


@pytest.mark.parametrize("gradient", ["monte_carlo", "mini_batch", "single_draw", "mean_draw"])
@pytest.mark.parametrize("update", ["mirror", "projected"])
def test_a_wall_keeps_the_mass_at_its_edge_and_lets_no_draw_through(gradient, update):
    start = wb.Mixture.grid([(-3, 9)], 49)
    sampler = wb.WGMA(start, draws_per_component=300, gradient=gradient, update=update)
    result = sampler.run(EDGE.target(), seed=0)
    assert result.points.min() > 0
    assert not result.mixture.weights[start.means[:, 0] < -1].any()
    assert (result.draws < 0.2).mean() == pytest.approx(stats.expon.cdf(0.2), abs=0.025)
    assert abs(result.log_evidence) < 4 * result.log_evidence_error


def test_a_start_of_weight_zero_can_recover():
    start = wb.Mixture([-3, 0, 3], [0.36, 0.64, 0.36], [1, 0, 0])
    result = wb.WGMA(start, draws_per_component=500).run(THREE_MODES_1D.target(), seed=0)
    np.testing.assert_allclose(result.mixture.weights, [0.2, 0.5, 0.3], atol=2e-3)


def test_exact_entropy_keeps_bank_noise_from_picking_a_winner():
    means = 0.5 * np.eye(400)[:10]
    sampler = wb.WGMA(wb.Mixture(means, 1e-4), draws_per_component=5)
    target = wb.Target(lambda x: -0.5 * (x**2).sum(1), x0=means[0], vectorized=True)
    assert sampler.run(target, seed=0).mixture.weights.max() > 0.4
    assert sampler.replace(exact_entropy=True).run(target, seed=0).mixture.weights.max() < 0.11


@pytest.mark.parametrize(
    ("exact", "start"), [(TILTED, PLANE), (EDGE, wb.Mixture.grid([(-2, 12)], 20))]
)
def test_the_evidence_error_is_calibrated(exact, start):
    sampler, target = wb.WGMA(start, iterations=1), exact.target()
    results = [sampler.run(target, seed=seed) for seed in range(60)]
    scores = np.array([result.log_evidence / result.log_evidence_error for result in results])
    assert abs(scores.mean()) < 0.45
    assert 0.7 < scores.std() < 1.3


def test_a_table_too_large_is_refused_before_any_evaluation(monkeypatch):
    monkeypatch.setattr("workbench._checks._total_memory", lambda: 2e8)
    target = standard_normal(2).target()
    with pytest.raises(MemoryError, match="precompute=False"):
        wb.WGMA(wb.Mixture.grid(BOX, 60, variance=25)).run(target, seed=0)
    assert target.n_evaluations == 0
