"""Every option of WGMA against the dense twin, on the same bank."""

import numpy as np
import pytest
from dense_wgma import dense_wgma
from exact_targets import TILTED
from random_mixtures import FORMS, dense_log_densities, random_mixture
from scipy.special import logsumexp

import workbench as wb
from workbench.engine.mixture.table import DensityTable
from workbench.paper.schedules import Harmonic, InverseRoot, Ramp, TwoPhase

COUNT, DRAWS = 12, 8
STEPS = {"mirror": 0.3, "projected": 0.002, "clip": 0.002}
STABILISERS = [
    {"tempering": 0.5},
    {"tempering": Ramp(0.2, 1, 6)},
    {"temperature": 1.3},
    {"temperature": Ramp(1.5, 1, 6, "cosine")},
    {"entropy_penalty": 0.3},
    {"entropy_penalty": Harmonic(0.5)},
    {"mixing": 0.4},
    {"mixing": InverseRoot(1)},
    {"polyak_window": 4},
    {"polyak_window": lambda k: 1 + k // 2},
    {"standardise": True},
    {"standardise": Ramp(1, 0, 6), "tempering": 0.7},
    {"density_floor": 0.01},
    {"target_floor": Ramp(0.1, 1e-4, 6, "geometric")},
    {"weight_floor": 0.05},
    {"exact_entropy": True},
    {"centre_gradient": False},
]


def start_of(form="full"):
    mixture, matrices = random_mixture(form, COUNT, 2, np.random.default_rng(0), extent=1.5)
    return mixture.with_weights(np.ones(COUNT)), matrices


def assert_matches_twin(form="full", sampler_only=None, twin_only=None, **options):
    shared = {"iterations": 10, "divergence_order": 0, "density_floor": 1e-9, "target_floor": 0.0}
    options = shared | options
    mixture, matrices = start_of(form)
    sampler = wb.WGMA(
        mixture, draws_per_component=DRAWS, tolerance=0, cutoff=60, **options, **sampler_only or {}
    )
    result = sampler.run(TILTED.target(), seed=0)
    bank = result.points.reshape(COUNT, DRAWS, 2)
    weights, path = dense_wgma(
        mixture.means, matrices, bank, TILTED.log_density, **options, **twin_only or {}
    )
    assert np.abs(weights - 1 / COUNT).sum() > 0.005
    np.testing.assert_allclose(result.mixture.weights, weights, atol=1e-6)
    np.testing.assert_allclose(result.weights, np.repeat(weights / DRAWS, DRAWS), atol=1e-6)
    return result, path


@pytest.mark.parametrize("update", STEPS)
@pytest.mark.parametrize("stabiliser", STABILISERS, ids="+".join)
def test_stabilisers(update, stabiliser):
    assert_matches_twin(update=update, step_size=STEPS[update], **stabiliser)


@pytest.mark.parametrize("update", STEPS)
@pytest.mark.parametrize("gradient", ["monte_carlo", "density_weighted", "mean_draw"])
def test_gradients(update, gradient):
    assert_matches_twin(update=update, gradient=gradient, step_size=STEPS[update] / 5)


@pytest.mark.parametrize("update", STEPS)
@pytest.mark.parametrize("order", [1e-6, 0.5, 1])
def test_divergence_orders(update, order):
    assert_matches_twin(update=update, step_size=STEPS[update], divergence_order=order)


@pytest.mark.parametrize("stabiliser", STABILISERS, ids="+".join)
def test_stabilisers_at_the_hellinger_order(stabiliser):
    assert_matches_twin(step_size=0.3, divergence_order=0.5, **stabiliser)


@pytest.mark.parametrize("update", STEPS)
@pytest.mark.parametrize(("gradient", "size"), [("single_draw", 1), ("mini_batch", 4)])
def test_noisy_gradients(update, gradient, size, monkeypatch):
    batches, log_mixture = [], DensityTable.log_mixture

    def recording(table, log_weights, draws=None):
        if draws is not None:
            batches.append(draws[0])
        return log_mixture(table, log_weights, draws)

    monkeypatch.setattr(DensityTable, "log_mixture", recording)
    assert_matches_twin(
        update=update, gradient=gradient, step_size=STEPS[update], twin_only={"batches": batches}
    )
    assert {len(set(batch)) for batch in batches[:10]} == {size}
    assert len({tuple(batch) for batch in batches[:10]}) > 1


@pytest.mark.parametrize("step", [Harmonic(0.1), InverseRoot(0.01, 2), TwoPhase(0.005, 4)])
def test_step_schedules(step):
    assert_matches_twin(update="projected", step_size=step)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precompute", [True, False])
def test_covariance_forms_with_and_without_a_stored_table(form, precompute):
    assert_matches_twin(form, {"precompute": precompute}, step_size=1.0)


def test_the_paper_preset():
    mixture, matrices = start_of()
    sampler = wb.WGMA(mixture, draws_per_component=DRAWS, iterations=30, preset="paper")
    result = sampler.run(TILTED.target(), seed=0)
    weights, _ = dense_wgma(
        mixture.means,
        matrices,
        result.points.reshape(COUNT, DRAWS, 2),
        TILTED.log_density,
        iterations=30,
        update="projected",
        step_size=lambda k: 0.1 / k,
        density_floor=1e-9,
        target_floor=1e-12,
    )
    np.testing.assert_allclose(result.mixture.weights, weights, atol=1e-5)


@pytest.mark.parametrize("order", [0, 0.5])
def test_the_history_describes_each_iterate(order):
    result, path = assert_matches_twin(
        step_size=0.3, divergence_order=order, sampler_only={"top_k": 3}
    )
    mixture, matrices = start_of()
    table = dense_log_densities(result.points, mixture.means, matrices)
    gaps = logsumexp(table + np.log(path)[:, None], axis=2) - result.log_likelihood
    expected = {
        "objective": (path * gaps.reshape(-1, COUNT, DRAWS).mean(2)).sum(1),
        "weight_entropy": -(path * np.log(path)).sum(1),
        "top_k_mass": np.sort(path)[:, -3:].sum(1),
        "l1_movement": np.abs(np.diff(path, axis=0, prepend=1 / COUNT)).sum(1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result.history[name], values, atol=1e-5)
