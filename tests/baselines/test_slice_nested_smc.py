"""The three samplers of the related-work notebook, against exact answers and a count of calls."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.baselines.nested import NestedSampling
from workbench.baselines.slice_sampling import SliceSampling
from workbench.baselines.smc import SMC
from workbench.engine.results.chains import errors_of_means
from workbench.errors import ZeroDensityError

BOX = [(-5, 5), (-4, 6)]
slow = pytest.mark.slow


def two_modes(x):
    """Masses of 1 and 3 at x0 = ∓1.5, with sds of 0.5. A wall removes the half with x1 < 0."""
    left, right = -2 * (x[0] + 1.5) ** 2, np.log(3) - 2 * (x[0] - 1.5) ** 2
    log_density = jnp.logaddexp(left, right) - 2 * x[1] ** 2 - np.log(np.pi / 2)
    return jnp.where(x[1] > 0, log_density, -jnp.inf)


TARGET = wb.Target(two_modes, bounds=BOX)
LOG_EVIDENCE = np.log(2)
MOMENTS = [0.75, 0.5 * np.sqrt(2 / np.pi), 2.5, 0.25]


def powers(x):
    return np.concatenate([x, x**2], -1)


def assert_unbiased(values, exact, largest_error):
    """The mean over seeds is within four standard errors, which are small enough to matter."""
    errors = stats.sem(values)
    assert np.all(errors < largest_error) and np.all(abs(np.mean(values, 0) - exact) < 4 * errors)


@pytest.mark.parametrize("step_out", [False, pytest.param(True, marks=slow)])
def test_slice_chains_weigh_two_modes(step_out):
    result = SliceSampling(draws=10_000, width=3, step_out=step_out).run(TARGET, seed=0)
    assert result.reliable, result.warnings
    values = powers(result.chains)
    assert np.all(abs(values.mean((0, 1)) - MOMENTS) < 4 * errors_of_means(values))


@pytest.mark.parametrize(
    "sampler",
    [
        NestedSampling(live_points=300, moves=3, step_out=False, remaining=0.5),
        pytest.param(NestedSampling(), marks=slow),
        SMC(),
    ],
    ids=["nested", "nested, stepping out", "SMC"],
)
def test_the_evidence_and_the_moments_of_two_modes_beside_a_wall(sampler):
    runs = [sampler.run(TARGET, seed=seed) for seed in range(10)]
    evidences = [run.log_evidence for run in runs]
    assert_unbiased(evidences, LOG_EVIDENCE, 0.05)
    assert_unbiased([powers(run.draws).mean(0) for run in runs], MOMENTS, 0.1)
    assert all(run.finished and not run.reliable for run in runs)
    if isinstance(sampler, NestedSampling):
        assert 0.5 < np.std(evidences, ddof=1) / runs[0].log_evidence_error < 2

    budget = runs[0].n_evaluations // 2
    stopped = sampler.run(TARGET, seed=0, max_evaluations=budget)
    assert not stopped.finished and budget / 2 < stopped.n_evaluations <= budget


@slow
@pytest.mark.parametrize(
    "sampler", [NestedSampling(live_points=2000), SMC()], ids=["nested", "SMC"]
)
def test_a_flat_density_has_its_length_as_its_evidence(sampler):
    target = wb.Target(lambda x: jnp.where(x[0] < 1, 0.0, -jnp.inf), bounds=[(0, 10)])
    result = sampler.run(target, seed=0)
    assert result.finished and abs(result.log_evidence) < 4 * np.sqrt(9 / 2000)
    assert result.draws.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "sampler",
    [
        SliceSampling(draws=40, warmup=0, width=0.1),
        pytest.param(SliceSampling(draws=40, warmup=0, step_out=False), marks=slow),
        NestedSampling(live_points=101, moves=2, step_out=False, remaining=0.9),
        pytest.param(NestedSampling(live_points=101, moves=2, remaining=0.9), marks=slow),
        SMC(particles=50, moves=2),
    ],
    ids=["slice", "slice, shrinking", "nested", "nested, stepping out", "SMC"],
)
def test_every_call_of_the_function_is_counted(sampler):
    calls = []

    def counted(x):
        calls.append(np.asarray(x))  # which fails for a tracer, so Python makes every call
        return -0.5 * calls[-1] @ calls[-1]

    result = sampler.run(wb.Target(counted, bounds=BOX), seed=0)
    assert result.finished and result.n_evaluations == len(calls) > 200


@pytest.mark.parametrize("sampler", [NestedSampling(), SMC()], ids=["nested", "SMC"])
def test_a_start_from_the_box_needs_finite_limits_and_some_density(sampler):
    with pytest.raises(ValueError, match=r"\['b'\] are not finite"):
        sampler.run(wb.Target(two_modes, bounds=[(0, 1), (0, None)], names=["a", "b"]), seed=0)
    with pytest.raises(ZeroDensityError, match="positive at only 0 of"):
        sampler.run(wb.Target(two_modes, bounds=[(0, 1), (-2, -1)]), seed=0)
