"""What all baselines share: counting, budgets, compiled code and calls back into Python."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.baselines import HMC, LMC, MH, NUTS, engine, fingerprints

PLANE = [(None, None)] * 2
slow = pytest.mark.slow


def normal():
    return wb.Target(lambda x: -0.5 * x @ x, bounds=PLANE)


class Counted:
    """A standard normal that JAX cannot trace."""

    def __init__(self):
        self.values = self.gradients = 0

    def __call__(self, x):
        x = np.asarray(x)
        assert x.dtype == np.float64
        self.values += 1
        return -0.5 * x @ x

    def gradient(self, x):
        self.gradients += 1
        return -x


@pytest.mark.parametrize(
    "sampler", [MH, NUTS, pytest.param(HMC, marks=slow), pytest.param(LMC, marks=slow)]
)
def test_every_call_of_a_numpy_function_is_counted(sampler):
    function = Counted()
    target = wb.Target(function, bounds=PLANE, gradient=function.gradient)
    result = sampler(draws=60, warmup=40, chains=2).run(target, seed=0)
    assert result.n_evaluations == target.n_evaluations == function.values
    assert result.details["gradient_evaluations"] == function.gradients
    assert function.gradients == (0 if sampler is MH else function.values)
    np.testing.assert_allclose(result.log_likelihood, -0.5 * (result.points**2).sum(1), atol=1e-12)


def test_numpy_and_jax_forms_of_a_function_give_the_same_chains():
    sampler = MH(draws=100, warmup=0)
    called = sampler.run(wb.Target(Counted(), bounds=PLANE), seed=0)
    np.testing.assert_allclose(called.chains, sampler.run(normal(), seed=0).chains)


@pytest.mark.parametrize("sampler", [HMC, NUTS, LMC])
def test_a_gradient_method_explains_what_a_numpy_function_lacks(sampler):
    with pytest.raises(TypeError, match=r"needs gradients.*jax\.numpy.*gradient=.*MH"):
        sampler().run(wb.Target(Counted(), bounds=PLANE), seed=0)


def test_a_function_that_catches_errors_is_not_taken_for_a_constant():
    def guarded(x):
        try:
            return -0.5 * float(x @ x)
        except Exception:
            return -1e300

    result = MH(draws=100, warmup=0).run(wb.Target(guarded, bounds=PLANE), seed=0)
    np.testing.assert_allclose(result.log_likelihood, -0.5 * (result.points**2).sum(1))


def test_an_exception_reaches_the_caller_with_the_draws_so_far():
    function = Counted()

    def fragile(x):
        return function(x) + 0 / (function.values < 200)

    with pytest.raises(wb.EvaluationError, match="ZeroDivisionError") as caught:
        MH(warmup=0).run(wb.Target(fragile, bounds=PLANE), seed=0)
    assert not caught.value.result.finished and len(caught.value.result.draws) > 50


def test_the_search_for_missed_modes_is_counted_and_cannot_spoil_a_run():
    function, sampler = Counted(), MH(draws=400, warmup=0, start=[0, 0], proposal_variance=0.5)
    result = sampler.run(wb.Target(function, bounds=PLANE), seed=0)
    assert 4 * 401 < result.n_evaluations == function.values
    fragile = wb.Target(lambda x: function(x) + 0 / bool(x @ x < 49), bounds=PLANE)
    result = sampler.run(fragile, seed=0)
    assert result.finished and "given up" in result.warnings[-1]
    assert sampler.run(normal(), seed=0, max_evaluations=4 * 401).finished


@pytest.mark.parametrize("library", [np, jnp])
def test_nan_counts_as_zero_density(library):
    target = wb.Target(lambda x: library.where(x[0] < 1, -0.5 * x @ x, np.nan), bounds=PLANE)
    result = MH(draws=200, warmup=0).run(target, seed=0)
    assert result["x0"].max() < 1
    assert library is jnp or any("NaN" in warning for warning in result.warnings)


@pytest.mark.parametrize("library", [np, jnp])
@pytest.mark.parametrize(("beyond", "reliable"), [(np.nan, False), (-np.inf, True)])
def test_nan_that_cuts_out_mass_fails_the_verdict(library, beyond, reliable):
    target = wb.Target(lambda x: library.where(x[0] < 1.5, -0.5 * x @ x, beyond), bounds=PLANE)
    result = MH(draws=4000).run(target, seed=0)
    assert result.reliable == reliable
    assert reliable or "NaN where the posterior would have mass" in result.warnings[0]


def test_nan_beyond_where_the_density_fades_does_no_harm():
    target = wb.Target(lambda x: 4 * jnp.log(x[0]) - x[0] - 0.5 * x[1] ** 2, x0=[5, 0])
    result = MH(draws=6000).run(target, seed=0)
    assert result.reliable and result["x0"].mean() == pytest.approx(5, abs=0.25)


@pytest.mark.parametrize(
    ("sampler", "budget"),
    [
        (MH, 3),
        (MH, 1001),
        (MH, 30_001),
        (NUTS, 1001),
        pytest.param(HMC, 1001, marks=slow),
        pytest.param(LMC, 1001, marks=slow),
    ],
)
def test_a_budget_of_evaluations_is_kept_and_mostly_used(sampler, budget):
    target = normal()
    result = sampler().run(target, seed=0, max_evaluations=budget)
    assert 0.85 * budget - 4 < result.n_evaluations == target.n_evaluations <= budget
    assert not result.finished and not result.reliable and "unfinished" in result.warnings[0]


def test_a_budget_of_time_ends_a_run_that_would_take_hours():
    result = MH(thin=10**6).run(normal(), seed=0, max_seconds=0.2)
    assert not result.finished and result.n_evaluations > 0


def test_looking_at_steps_does_not_change_the_run():
    sampler = MH(draws=100, warmup=100)
    looks = [step.result() for step in sampler.steps(normal(), seed=0)]
    assert [look.finished for look in looks] == [False] * (len(looks) - 1) + [True]
    np.testing.assert_array_equal(looks[-1].chains, sampler.run(normal(), seed=0).chains)


def test_code_is_compiled_once_for_a_density_and_again_when_its_data_change():
    data = np.full(5000, 0.25)
    target = wb.Target(lambda x: -0.5 * jnp.sum((x[0] - data) ** 2), bounds=[(None, None)])
    MH(draws=200, warmup=500).run(target, seed=0)
    compiled = engine._kept.cache_info().misses
    MH(draws=300, warmup=400, target_acceptance=0.3).run(target, seed=1)
    assert engine._kept.cache_info().misses == compiled
    data[2500] += 5000
    changed = MH(draws=200, warmup=500).run(target, seed=0)
    assert changed.draws.mean() == pytest.approx(1.25, abs=0.01)


def mean_of(data):
    target = wb.Target(lambda x: -0.5 * jnp.sum((x[0] - data) ** 2), bounds=[(None, None)])
    return MH(draws=200, warmup=500).run(target, seed=0).draws.mean()


@pytest.mark.parametrize("array", [np.asarray, jnp.asarray])
def test_densities_that_differ_only_in_their_data_get_their_own_answers(array):
    for centre in (0.5, 1.5):
        assert mean_of(array(np.full(5000, centre))) == pytest.approx(centre, abs=0.01)


def test_kept_code_is_not_used_once_the_array_that_it_reads_has_changed():
    # JAX reads an array in place only if it starts on a multiple of 64 bytes.
    room = np.full(5008, 0.75)
    data = room[-room.ctypes.data % 64 // 8 :][:5000]
    mean_of(data)
    as_it_was = data.copy()
    data += 1
    assert mean_of(as_it_was) == pytest.approx(0.75, abs=0.01)


def test_data_that_cannot_be_read_are_never_taken_for_the_same(monkeypatch):
    monkeypatch.setattr(fingerprints, "_hidden_arguments", lambda lowered: [])
    for centre in (-0.5, -1.5):
        assert mean_of(np.full(5000, centre)) == pytest.approx(centre, abs=0.01)


def test_compilation_counts_towards_neither_the_time_nor_its_budget(monkeypatch):
    clock, compile_it, skipped = engine.time.perf_counter, engine.Engine._program, []

    def for_an_hour(*arguments):
        skipped.append(3600)
        return compile_it(*arguments)

    monkeypatch.setattr(engine.time, "perf_counter", lambda: clock() + sum(skipped))
    monkeypatch.setattr(engine.Engine, "_program", for_an_hour)
    result = MH(draws=100, warmup=100).run(normal(), seed=0, max_seconds=1000)
    assert result.finished and 0 < result.seconds < 1000 < result.details["compile_seconds"]


def test_a_run_leaves_the_precision_of_jax_as_it_was():
    before = jax.config.jax_enable_x64
    for _ in MH(draws=5, warmup=0).steps(normal(), seed=0):
        assert jax.config.jax_enable_x64 == before


@pytest.mark.parametrize("option", [{"workers": 2}, {"checkpoint": "journal"}])
def test_options_that_do_not_apply_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} does not apply"):
        MH().run(wb.Target(lambda x: 0.0, [stats.norm()]), **option)


def test_a_missing_library_names_the_command_that_installs_it():
    code = "import sys; sys.modules['jax'] = None; import workbench as wb; wb.baselines"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[baselines]"' in run.stderr.splitlines()[-1]
