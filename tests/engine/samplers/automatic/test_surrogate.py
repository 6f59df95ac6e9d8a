import numpy as np
import pytest
from right_answers import LOG_ROOT_2PI, assert_right, bowl, box, flagged, sampled
from scipy import stats
from small_runs import Counted, assert_same, interrupt, most_checks
from surrogate_traps import TRAPS

import workbench as wb
from workbench.engine.target.replay import Replay
from workbench.problems.smooth import SMOOTH

pytestmark = pytest.mark.filterwarnings("ignore:overflow")
BOX = box(3, -10, 10)


def bent(x):
    return bowl(np.column_stack([x[:, 0], (x[:, 1] - x[:, 0] ** 2 / 4) / 0.2, x[:, 2]]))


LOG_EVIDENCE = 3 * (LOG_ROOT_2PI - np.log(20)) + np.log(0.2)


def frugal(function=bent, prior=BOX, **options):
    return sampled(function, prior, **{"surrogate": True, "ess": 4000, **options})


@pytest.fixture(scope="module")
def result():
    return frugal(lambda x: (bent(x), {"y": x[:, 0]}))


def test_a_few_hundred_calls_give_the_posterior_and_the_evidence(result):
    assert_right(result, LOG_EVIDENCE)
    assert result.n_evaluations < 700 and result.extras is None
    assert stats.kstest(result["x0"], "norm").statistic < 0.03
    assert result.weights @ np.abs(result.log_likelihood - bent(result.points)) < 0.05


def test_the_errors_follow_the_measurement_and_not_the_free_draws(result):
    assert result.ess < 0.4 / (result.weights @ result.weights)
    assert result.log_evidence_error == pytest.approx(result.ess**-0.5, rel=0.2)
    table = result.summary().table
    assert (table["mc error"] > 0.8 * table["sd"] / np.sqrt(result.ess)).all()
    assert result.mode(0).ess == pytest.approx(result.ess, rel=0.01)
    narrower = result.reweighted({"x2": stats.truncnorm(-10, 10)})
    assert narrower.reliable and 0.5 * result.ess < narrower.ess < result.ess


def test_it_says_what_it_is_and_is_saved_and_plotted_like_any_result(result, tmp_path):
    result.save(tmp_path / "fit.npz")
    loaded = wb.load(tmp_path / "fit.npz")
    assert "come from a surrogate" in loaded.summary() and "prior draws" in loaded.summary()
    assert len(loaded.modes()) == 1 and loaded.plot().axes and loaded.plot(kind="convergence").axes
    with pytest.raises(ValueError, match="surrogate"):
        wb.combine([loaded, sampled(bent, BOX)])
    exact = sampled(bent, BOX, start=loaded)
    np.testing.assert_array_equal(exact.log_likelihood, bent(exact.points))


def test_its_checkpoint_resumes_into_the_exact_run_with_nothing_lost(tmp_path):
    function, path = Counted(lambda x: bowl(x / 0.3)), tmp_path / "run"
    first = frugal(function, checkpoint=path)
    exact = sampled(function, BOX, checkpoint=path)
    assert "surrogate_error" in first.details and "surrogate_error" not in exact.details
    assert function.count <= exact.n_evaluations + most_checks(first.n_evaluations)
    assert_same(exact, sampled(function, BOX))


def test_a_long_one_is_followed_to_its_end_too(tmp_path):
    function, path = Counted(bent), tmp_path / "run"
    first = frugal(function, checkpoint=path, ess=15_000)
    exact = sampled(function, BOX, checkpoint=path)
    assert_right(exact, LOG_EVIDENCE)
    assert first.ess >= 15_000
    assert function.count <= exact.n_evaluations + most_checks(first.n_evaluations)


@pytest.mark.filterwarnings("ignore:The result is not reliable")
@pytest.mark.parametrize("short_by", [0, 60])
def test_another_processor_takes_it_over(tmp_path, monkeypatch, result, short_by):
    path, function, recall = tmp_path / "run", Counted(bent), Replay.recall
    frugal(checkpoint=path, max_evaluations=result.n_evaluations - short_by)
    monkeypatch.setattr(Replay, "recall", lambda replay, at, x: recall(replay, at, x + 1))
    resumed = frugal(function, checkpoint=path)
    assert_right(resumed, LOG_EVIDENCE)
    assert "surrogate_error" in resumed.details and function.count < short_by + 100


def test_a_start_is_climbed_from_before_any_trial():
    seen = []
    frugal(lambda x: seen.append(x) or bent(x), start=[0.5, 0.5, 0.5])
    np.testing.assert_allclose(seen[0], [[0.5, 0.5, 0.5]])
    assert max(map(len, seen[:8])) < 12


LOG_AXIS = LOG_ROOT_2PI - np.log(20)
KINDS = {
    "no prior": (lambda x: bowl((x - 3) / 2), {"x0": [1.0, 1.0]}, np.log(8 * np.pi)),
    "transform": (bowl, {"prior": lambda u: 20 * u - 10, "names": ["a"]}, LOG_AXIS),
    "flat": (lambda x: 0 * x[:, 0], {"prior": [stats.gamma(2), 1.0, stats.beta(2, 1)]}, 0),
    "on an edge": (lambda x: -10 * x[:, 0], {"prior": box(2)}, np.log(-np.expm1(-10) / 10)),
    "periodic": (
        lambda x: 9 * np.cos(x[:, 0]),
        {"prior": box(1, 0, 2 * np.pi), "periodic": "x0"},
        np.log(np.i0(9)),
    ),
    "32 bits": (lambda x: bowl(x).astype(np.float32), {"prior": box(4, -10, 10)}, 4 * LOG_AXIS),
}


@pytest.mark.parametrize(("function", "options", "log_evidence"), KINDS.values(), ids=KINDS)
def test_other_kinds_of_target(function, options, log_evidence):
    result = frugal(function, **{"prior": None, **options})
    assert_right(result, log_evidence)
    assert result.n_evaluations < 700


@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_is_survived_or_makes_the_run_go_on(trap):
    function, prior, log_evidence = trap(3, np.random.default_rng(0))
    result = frugal(function, prior)
    assert_right(result, log_evidence, known_to=0.005)
    went_on = any("No surrogate passed" in each for each in result.warnings)
    assert went_on != ("surrogate_error" in result.details)


@pytest.mark.parametrize("where", [lambda x: x[:, 0] < np.inf, lambda x: x[:, 0] > 0.5])
def test_a_noisy_function_is_flagged(where):
    rng = np.random.default_rng(0)
    noisy = lambda x: bowl(x) + 0.15 * where(x) * rng.normal(size=len(x))  # noqa: E731
    result = flagged(noisy, BOX, surrogate=True, max_evaluations=20_000)
    assert any("not deterministic" in each for each in result.warnings)


@pytest.mark.filterwarnings("ignore:The function returned NaN")
def test_nan_that_cuts_out_mass_is_flagged():
    result = flagged(lambda x: np.where(x[:, 0] > 1, np.nan, bowl(x)), BOX, surrogate=True)
    assert "NaN where the posterior would have mass" in result.warnings[0]


@pytest.mark.parametrize("seed", range(3))
def test_mass_behind_a_forbidden_band_is_not_lost(seed):
    def banded(x):
        return np.where((x[:, 0] > 0.6) & (x[:, 0] < 1.4), -np.inf, bowl(x))

    kept = 1 - stats.norm.cdf(1.4) + stats.norm.cdf(0.6)
    assert_right(frugal(banded, seed=seed), 3 * LOG_AXIS + np.log(kept), known_to=0.005)


def stopped(model, **options):
    values = []

    def recorded(x):
        values.append(model.log_likelihood(x))
        return values[-1]

    result = flagged(recorded, model.prior, **options)
    assert not result.finished and "unfinished" in result.warnings[0]
    assert not any("too narrow" in each for each in result.warnings)
    return result, np.nanmax(np.concatenate(values))


@pytest.mark.parametrize(
    ("budget", "basis"),
    [(40, "rough Gaussian"), (200, "rough Gaussian"), (480, "Laplace"), (600, "a surrogate")],
)
def test_a_budget_gives_the_best_answer_so_far_and_says_which(budget, basis):
    model = SMOOTH["decay"]()
    result, best = stopped(model, max_evaluations=budget)
    assert basis in result.warnings[1]
    assert model.log_likelihood(result.points).max() > best - 0.05 * abs(best) - 3


def test_ctrl_c_does_too_and_then_the_importance_sample_takes_over():
    interrupted = flagged(Counted(bent, at=900, act=interrupt), BOX, ess=100_000)
    assert "a surrogate" in interrupted.warnings[1]
    assert abs(interrupted.log_evidence - LOG_EVIDENCE) < 0.05
    later = flagged(bent, BOX, ess=100_000, max_evaluations=40_000)
    np.testing.assert_array_equal(later.log_likelihood, bent(later.points))


@pytest.mark.slow
@pytest.mark.parametrize("name", SMOOTH)
def test_everyday_fits_agree_with_the_exact_run(name):
    model = SMOOTH[name]()
    exact, result = (
        wb.sample(model.target(), ess=30_000, seed=1),
        wb.sample(model.target(), surrogate=True, seed=0),
    )
    assert_right(result, exact.log_evidence, exact.log_evidence_error)
    for own, true in zip(result.draws.T, exact.draws.T, strict=True):
        assert stats.ks_2samp(own, true).statistic < 0.03
    assert result.n_evaluations < 200 * (len(model.prior) + 2)
