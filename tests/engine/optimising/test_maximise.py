import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize, stats

import workbench as wb


def uniform(low, high):
    return stats.uniform(low, high - low)


class Gaussian:
    """A correlated log-likelihood whose maximum is 0, with scales over many decades."""

    def __init__(self, dimension, decades=4, thinnest=0.01):
        rng = np.random.default_rng(dimension)
        axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
        self.scales = 10 ** rng.uniform(-decades, decades, dimension)
        self.mean = self.scales * rng.uniform(-3, 3, dimension)
        self.whiten = (axes / np.geomspace(1, thinnest, dimension)).T / self.scales
        self.bounds = np.outer(self.scales, [-20, 20])

    def scores(self, x):
        return (x - self.mean) @ self.whiten.T

    def __call__(self, x):
        return -0.5 * (self.scores(x) ** 2).sum(-1)

    def gradient(self, x):
        return -self.scores(x) @ self.whiten


def two_peaks(x):
    """The peak at -3 is the higher by 2, and holds under 1% of the mass."""
    return np.logaddexp(-0.5 * ((x - 2) ** 2).sum(-1), 2 - 50 * ((x + 3) ** 2).sum(-1))


def says(answer, words):
    return any(words in warning for warning in answer.warnings)


def unreliable(*arguments, **options):
    with pytest.warns(wb.WorkbenchWarning) as caught:
        best = wb.maximise(*arguments, seed=0, **options)
    assert not best.reliable
    assert any("not reliable" in str(each.message) for each in caught)
    return best


@pytest.fixture(scope="module")
def bimodal():
    target = wb.Target(two_peaks, bounds=[(-8, 8)] * 3, vectorized=True)
    return target, wb.sample(target, ess=500, seed=0)


def test_it_improves_on_the_best_sampled_point_in_21_dimensions():
    model = Gaussian(21)
    prior = [stats.norm(0, 5 * scale) for scale in model.scales]
    target = wb.Target(model, prior, vectorized=True)
    result = wb.sample(target, ess=500, seed=0)
    best = wb.maximise(target, start=result, of="likelihood", seed=0)
    assert result.log_likelihood.max() < -1
    assert best.reliable and not best.warnings
    assert np.abs(model.scores(best.point)).max() < 1e-4
    assert best.n_evaluations < 4000

    rows = np.vstack([model.whiten * model.scales, np.eye(21) / 5])
    wanted = np.append(model.whiten @ model.mean, np.zeros(21))
    mode = model.scales * np.linalg.lstsq(rows, wanted)[0]
    best = wb.maximise(target, start=result, seed=0)
    assert best.log_posterior == pytest.approx(target.log_density(mode), abs=1e-8)


def test_a_gradient_saves_evaluations_in_50_dimensions():
    model = Gaussian(50)
    target = wb.Target(model, bounds=model.bounds, gradient=model.gradient)
    best = wb.maximise(target, start=model.scales, seed=0)
    assert best.reliable and best.log_likelihood > -1e-8
    assert best.n_evaluations < 5000 and best.details["gradient_evaluations"] > 0


def test_a_wrong_gradient_is_named_and_does_not_move_the_maximum():
    model = Gaussian(4)
    target = wb.Target(model, bounds=model.bounds, gradient=lambda x: model.gradient(0.9 * x))
    best = wb.maximise(target, start=model.scales, seed=0)
    assert best.log_likelihood > -1e-6 and says(best, "gradient disagrees")


def test_the_posterior_is_the_density_in_the_users_own_parameter():
    best = wb.maximise(
        lambda rate: (7 * math.log(rate) - 2 * rate, {"mean": 2 * rate}),
        {"rate": stats.gamma(3)},
        by_name=True,
        start={"rate": 1},
        seed=0,
    )
    assert best.values == {"rate": pytest.approx(9 / 3, abs=1e-5)}
    assert best.log_prior == pytest.approx(stats.gamma(3).logpdf(best["rate"]))
    assert best.extras == {"mean": 2 * best["rate"]}
    assert "rate  3" in repr(best) or "rate  2.9999" in repr(best)
    assert pickle.loads(pickle.dumps(best)).values == best.values


@pytest.mark.parametrize("start", ["result", "loaded", "none"])
def test_the_highest_peak_need_not_be_the_heaviest(bimodal, start, tmp_path):
    target, result = bimodal
    result.save(tmp_path / "result.npz")
    given = {"result": result, "loaded": wb.load(tmp_path / "result.npz"), "none": None}[start]
    best = wb.maximise(target, start=given, seed=0)
    assert best.reliable and not best.warnings
    assert best.point == pytest.approx([-3] * 3, abs=1e-4)


def test_a_point_in_a_lower_peak_does_not_decide_the_answer():
    def waves(x):
        return 10 * np.cos(2 * np.pi * x).sum(-1) - (x**2).sum(-1)

    best = wb.maximise(waves, bounds=[(-3, 4)] * 2, vectorized=True, start=[3, -2], seed=0)
    assert best.reliable and best.log_likelihood == pytest.approx(20)


def test_a_result_for_another_target_is_only_a_start(bimodal):
    prior = {"x2": stats.norm(0, 3), "new": stats.norm(0, 3), "x0": uniform(-1, 1)}
    target = wb.Target(lambda x: -((x - [5, 1, 0.5]) ** 2).sum(), prior)
    best = wb.maximise(target, start=bimodal[1], of="likelihood", seed=0)
    assert best.point == pytest.approx([5, 1, 0.5], abs=1e-5)
    assert says(best, "could all miss a narrow peak")


def test_the_likelihood_may_peak_far_from_the_posterior():
    def fn(x):
        return np.logaddexp(-0.5 * (x[:, 0] - 1) ** 2, 3 - 0.5 * (x[:, 0] - 12) ** 2) - (
            (x[:, 1] - 2000) ** 2 / 1e5
        )

    target = wb.Target(fn, {"a": stats.norm(), "b": stats.gamma(2)}, vectorized=True)
    best = wb.maximise(target, start=wb.sample(target, ess=200, seed=0), of="likelihood", seed=0)
    assert best.reliable and best.point == pytest.approx([12, 2000], rel=1e-5)


def test_a_maximum_on_several_edges():
    model = Gaussian(10, thinnest=0.1)
    bounds, scales = model.bounds.copy(), model.scales
    bounds[::3, 0] = (model.mean + scales / 2)[::3]
    exact = optimize.lsq_linear(
        model.whiten * scales, model.whiten @ model.mean, bounds.T / scales, method="bvls"
    )

    def fn(x):
        assert ((x > bounds[:, 0]) & (x < bounds[:, 1])).all()
        return model(x)

    best = wb.maximise(fn, bounds=bounds, start=10 * scales, seed=0)
    assert best.reliable and best.log_likelihood == pytest.approx(-exact.cost, abs=1e-7)
    for column, active in enumerate(exact.active_mask):
        assert says(best, f"x{column} is at its lower limit") == bool(active)


def test_a_start_on_an_edge_does_not_stay_there():
    best = wb.maximise(lambda x: -((x - 0.3) ** 2).sum(), bounds=[(0, 1)] * 2, start=[0, 1], seed=0)
    assert best.point == pytest.approx([0.3, 0.3], abs=1e-5)


ROUGH = {
    "kinks": (lambda scores: -np.abs(scores).sum(-1), 0, 1e-4),
    "wall": (lambda s: np.where(s[..., 0] < -2, -0.5 * (s**2).sum(-1), -np.inf), -2, 1e-4),
    "noise": (lambda s: -0.5 * (s**2).sum(-1) + 1e-3 * np.sin(1e13 * s.sum(-1)), 0, 0.01),
    "ripples": (lambda s: (1e-3 * np.sin(1e4 * s) - 0.5 * s**2).sum(-1), 0, 0.03),
    "rounded": (lambda scores: np.round(-0.5 * (scores**2).sum(-1), 3), 0, 0.01),
    "single": (lambda scores: np.float32(-500 - 0.5 * (scores**2).sum(-1)), -500, 1e-3),
}


@pytest.mark.parametrize("dimension", [4, pytest.param(21, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ROUGH)
def test_functions_that_are_not_smooth(kind, dimension):
    model, (shape, top, tolerance) = Gaussian(dimension, thinnest=0.1), ROUGH[kind]
    target = wb.Target(lambda x: shape(model.scores(x)), bounds=model.bounds, vectorized=True)
    best = wb.maximise(target, start=model.scales, seed=0)
    assert best.reliable and best.log_likelihood == pytest.approx(top, abs=tolerance)


def test_noise_that_hides_the_maximum_is_a_fault():
    def fn(x):
        return -0.5 * x @ x + 0.5 * math.sin(1e13 * x.sum())

    assert says(unreliable(fn, x0=[1.0, 2.0]), "noise of about")


def test_nan_beside_the_maximum_is_a_fault():
    best = unreliable(lambda x: math.nan if x[0] > 1 else -((x[0] - 2) ** 2), x0=[0.5])
    assert says(best, "NaN just beside the maximum")


def test_a_flat_direction_is_named():
    best = wb.maximise(lambda x: -50 * (x[0] + x[2] - 1) ** 2 - x[1] ** 2, x0=[1, 2, 3], seed=0)
    assert best.reliable and best.log_likelihood > -1e-9
    assert says(best, "along a direction in x0, x2,")


@pytest.mark.parametrize(
    ("fn", "prior", "of", "words"),
    [
        (lambda x: x[0], stats.norm(), "likelihood", "x0 goes to infinity"),
        (lambda x: math.log(x[0]), stats.expon(), "likelihood", "x0 goes to infinity"),
        (lambda x: -math.log(x[0]), uniform(0, 1), "likelihood", "x0 is at its lower limit"),
        (lambda x: -x[0], stats.beta(0.5, 2), "posterior", "x0 is at its lower limit"),
        (lambda x: -np.logaddexp(0, -x[0]), stats.norm(), "likelihood", "levels off"),
    ],
)
def test_a_target_without_a_maximum_says_so(fn, prior, of, words):
    assert says(unreliable(fn, [prior], of=of), words)


def test_an_angle_crosses_its_seam_and_a_fixed_value_stays():
    prior = {"phase": uniform(0, 2 * np.pi), "fixed": 2.0, "c": stats.norm()}
    target = wb.Target(
        lambda x: 50 * np.cos(x[0] - 6.27) - (x[2] - x[1]) ** 2 / 2, prior, periodic="phase"
    )
    best = wb.maximise(target, start=[0.2, 0], seed=0)
    assert best.point == pytest.approx([6.27, 2, 1], abs=1e-5) and not says(best, "edge")


@pytest.mark.parametrize(
    ("single", "wanted", "expected"),
    [
        (stats.norm(0, 3), [1, 0.5, 2], [0.75, 0.75, 2]),
        (uniform(0, 1), [0.5, 1.2, 1.1], [0.5, 1, 1]),
        (stats.expon(), [-1, 3, 2], [0, 2.5, 2.5]),
    ],
)
def test_ordered_parameters_may_meet(single, wanted, expected):
    def fn(x):
        assert (np.diff(x) > 0).all()
        return -50 * ((x - wanted) ** 2).sum()

    target = wb.Target(fn, {("a", "b", "c"): wb.Ordered(single)})
    best = wb.maximise(target, start=[0.1, 0.2, 0.3], of="likelihood", seed=0)
    assert best.reliable and best.point == pytest.approx(expected, abs=1e-5)


def test_a_unit_cube_prior_has_its_density_and_its_edge():
    def transform(u):
        return [10 * u[0] - 5, stats.norm.ppf(u[1])]

    target = wb.Target(lambda x: -0.5 * ((x - [6, 1]) ** 2).sum(), transform, names=["a", "b"])
    best = wb.maximise(target, start=[0, 0], seed=0)
    assert best.reliable and best.point == pytest.approx([5, 0.5], abs=1e-4)
    assert best.log_prior == pytest.approx(stats.norm.logpdf(0.5) - math.log(10), abs=1e-4)


def test_a_dirichlet():
    counts, alpha = np.array([10, 20, 70, 0]), np.array([2, 3, 1, 4])
    target = wb.Target(lambda w: counts @ np.log(w), {"w": stats.dirichlet(alpha)}, by_name=True)
    start = {"w": [0.25] * 4}
    mode = (counts + alpha - 1) / (counts + alpha - 1).sum()
    assert wb.maximise(target, start=start, seed=0)["w"] == pytest.approx(mode, abs=1e-6)
    best = wb.maximise(target, start=start, of="likelihood", seed=0)
    assert best["w"] == pytest.approx(counts / 100, abs=1e-6) and says(best, "w[3] is at its lower")


def test_an_integer_moves_along_with_a_correlated_parameter():
    def fn(n, p):
        return -((n - 137.2) ** 2) / 50 - (p - n / 10) ** 2 / 2e-4

    target = wb.Target(fn, {"n": stats.poisson(20), "p": stats.norm(0, 5)}, by_name=True)
    best = wb.maximise(target, start={"n": 20, "p": 2}, of="likelihood", seed=0)
    assert best.reliable and best.values == {"n": 137, "p": pytest.approx(13.7)}
    assert isinstance(best["n"], int)


def test_every_category_is_searched_though_the_sample_has_none_of_it():
    def fn(law, a):
        return {"p": -((a - 1) ** 2) - 1, "q": -100 * (a + 3) ** 2, "r": -5 - a * a}[law]

    prior = {"law": wb.Choice(["p", "q", "r"], [1, 1e-9, 1]), "a": uniform(-5, 5)}
    target = wb.Target(fn, prior, by_name=True)
    result = wb.sample(target, ess=200, seed=0)
    assert wb.maximise(target, start=result, seed=0)["law"] == "p"
    best = wb.maximise(target, start=result, of="likelihood", seed=0)
    assert best.reliable and best.values == {"law": "q", "a": pytest.approx(-3)}


def test_only_integers_in_order():
    target = wb.Target(
        lambda x: -((x - [31.2, 12.9]) ** 2).sum(), {("i", "j"): wb.Ordered(stats.randint(0, 50))}
    )
    assert wb.maximise(target, start=[1, 2], of="likelihood", seed=0).values == {"i": 22, "j": 22}


def test_workers_do_not_change_the_answer():
    model = Gaussian(5)
    options = {"bounds": model.bounds, "start": model.scales, "seed": 0}
    alone = wb.maximise(model, **options)
    with ThreadPoolExecutor(3) as pool:
        shared = wb.maximise(model, executor=pool, **options)
    assert (shared.point == alone.point).all() and shared.n_evaluations == alone.n_evaluations


@pytest.mark.parametrize("budget", [1, 90])
def test_a_budget_stops_it_and_a_checkpoint_resumes_it(budget, tmp_path):
    model = Gaussian(5)
    target, start = wb.Target(model, bounds=model.bounds), model.scales
    early = unreliable(target, start=start, max_evaluations=budget, checkpoint=tmp_path / "run")
    assert not early.finished and says(early, "unfinished")
    assert early.n_evaluations == budget and early.log_likelihood == model(early.point)
    resumed = wb.maximise(target, start=start, seed=0, checkpoint=tmp_path / "run")
    assert target.n_evaluations < resumed.n_evaluations + 30
    assert (resumed.point == wb.maximise(target, start=start, seed=0).point).all()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_ctrl_c_or_a_failure_keeps_the_best_point(failure):
    seen = []

    def fn(x):
        if len(seen) == 12:
            raise failure
        seen.append(-(x @ x))
        return seen[-1]

    if failure is KeyboardInterrupt:
        best = unreliable(fn, x0=[1.0, 2.0])
    else:
        with pytest.raises(wb.EvaluationError) as caught:
            wb.maximise(fn, x0=[1.0, 2.0], seed=0)
        best = caught.value.result
    assert not best.finished and best.log_likelihood == max(seen)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"of": "prior"}, ValueError, "of must be one of"),
        ({"start": [2, 0]}, ValueError, "a=2, which the prior does not allow"),
        ({"start": [0, 0, 0]}, ValueError, "shape"),
        ({"start": {"c": 1}}, ValueError, "start names 'c'"),
        ({"start": "best"}, TypeError, "start must be"),
        ({"strat": None}, TypeError, "Did you mean 'start'"),
        ({"periodic": "a"}, TypeError, "complete already"),
        ({}, wb.ZeroDensityError, "zero density"),
    ],
)
def test_bad_input(options, error, words):
    target = wb.Target(lambda x: -np.inf, {"a": uniform(0, 1), "b": stats.norm()})
    with pytest.raises(error, match=words):
        wb.maximise(target, seed=0, **options)


def test_a_parameter_that_the_function_rounds_down():
    places = np.arange(30)
    data = np.random.default_rng(0).normal(1.0 * (places >= 11), 0.7)

    def fn(x):
        return -((data - np.where(places >= math.floor(x[0]), x[1], x[2])) ** 2).sum()

    exact = [fn([k, data[k:].mean(), data[:k].mean()]) for k in range(1, 30)]
    best = wb.maximise(fn, bounds=[(1, 30), (-5, 5), (-5, 5)], start=[25.5, 0, 0], seed=0)
    assert best.reliable and best.log_likelihood == pytest.approx(max(exact))
