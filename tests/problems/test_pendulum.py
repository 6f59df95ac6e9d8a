import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import workbench as wb
from workbench import metrics, problems
from workbench.errors import DataError, WorkbenchWarning
from workbench.problems import pendulum
from workbench.problems.pendulum import published

CURVES = {
    "linear": lambda length, a, b: a + b * length,
    "power": lambda length, a, b, c: a * length**b + c,
    "exponential": lambda length, a, gamma: a * 10 ** (length / 10) + gamma,
}
PRIORS = {
    "linear": [stats.norm(0, 2), stats.norm(0, 2), stats.halfnorm(0, 1)],
    "power": [
        stats.truncnorm(-3.8, 16, 2, 0.5),
        stats.truncnorm(-4, 5, 0.5, 0.1),
        stats.norm(0, 0.2),
        stats.halfnorm(0, 0.5),
    ],
    "exponential": [stats.norm(0, 5), stats.norm(0, 5), stats.halfnorm(0, 1)],
}


@pytest.fixture
def frame():
    own = pendulum.simulate([0.25, 0.5, 1.0, 2.5], repeats=2, seed=1)
    return pd.DataFrame({"length": own.length, "period": own.period.round(3)})


@pytest.mark.parametrize("law", pendulum.LAWS)
def test_the_density_is_the_stated_model(law):
    data, problem = pendulum.read(), problems.load("pendulum", law=law)
    draws = problem.exact_draws(5, seed=0)
    curves = np.array([CURVES[law](data.length, *draw[:-1]) for draw in draws])
    each = stats.norm.logpdf(data.period, curves, draws[:, -1:])
    prior = sum(one.logpdf(column) for one, column in zip(PRIORS[law], draws.T, strict=True))
    np.testing.assert_allclose(pendulum.pointwise_log_likelihood(law, draws, data), each)
    np.testing.assert_allclose(problem.log_density(draws), each.sum(1) + prior)
    np.testing.assert_allclose(
        published.plain_target(problem).log_density(draws), each.sum(1) + prior
    )


@pytest.mark.parametrize("law", pendulum.LAWS)
def test_the_exact_answer_matches_importance_sampling_where_the_priors_bounds_matter(law):
    # Falling periods press the power law's scale against its lower bound.
    data = pendulum.Measurements(np.array([0.2, 0.5, 1, 2, 3]), np.array([0.9, 0.2, 0.7, 0.3, 0.2]))
    problem, rng, n = pendulum.problem(data, law=law), np.random.default_rng(0), 600_000
    scale = np.ptp(problem.plot_bounds, axis=1) / 3
    source = stats.multivariate_t(np.mean(problem.plot_bounds, axis=1), np.diag(scale**2), df=4)
    points = source.rvs(n, rng)
    log_weights = problem.log_density(points) - source.logpdf(points)
    assert special.logsumexp(log_weights) - np.log(n) == pytest.approx(
        problem.log_evidence, abs=0.04
    )
    weighted = rng.choice(points, 50_000, p=special.softmax(log_weights))
    errors = metrics.moment_errors(problem.exact_draws(50_000, seed=0), weighted)
    assert errors["mean_error"] < 0.05 and abs(errors["sd_ratio"] - 1) < 0.05
    assert errors["correlation_error"] < 0.05


@pytest.mark.parametrize("law", pendulum.LAWS)
@pytest.mark.parametrize("lengths", [None, np.geomspace(0.05, 60, 2000)], ids=["paper", "many"])
def test_the_automatic_sampler_agrees_with_quadrature(law, lengths):
    data = pendulum.read() if lengths is None else pendulum.simulate(lengths, repeats=1)
    problem = pendulum.problem(data, law=law)
    result = wb.sample(problem.target(), seed=0, progress=False)
    errors = metrics.moment_errors(result, problem.exact_draws(20_000, seed=0))
    assert result.reliable and result.log_evidence == pytest.approx(problem.log_evidence, abs=0.04)
    assert errors["mean_error"] < 0.1 and abs(errors["sd_ratio"] - 1) < 0.08


@pytest.mark.parametrize(
    ("law", "elpd", "error"),
    [("power", 136.55, 5.07), ("linear", 53.75, 3.53), ("exponential", 44.05, 3.54)],
)
def test_exact_leave_one_out_gives_the_published_scores(law, elpd, error):
    each = pendulum.exact_leave_one_out(law, pendulum.read())
    assert each.sum() == pytest.approx(elpd, abs=0.2)
    assert each.std() * np.sqrt(48) == pytest.approx(error, abs=0.05)


def test_quadrature_finds_the_noise_of_very_precise_timings():
    length, rng = np.linspace(0.2, 2, 200), np.random.default_rng(0)
    data = pendulum.Measurements(length, 2 * length**0.47 + rng.normal(0, 1e-6, 200))
    problem = pendulum.problem(data)
    draws = problem.exact_draws(5000, seed=0)
    assert draws[:, 3].mean() == pytest.approx(1e-6, rel=0.15)
    gaussian = stats.multivariate_normal(np.zeros(4), np.corrcoef(draws.T))
    log_fit = gaussian.logpdf(stats.zscore(draws)) - np.log(draws.std(0)).sum()
    estimate = np.mean(problem.log_density(draws) - log_fit)
    assert problem.log_evidence == pytest.approx(estimate, abs=0.05)


def test_only_a_band_with_noise_holds_new_timings():
    draws = pendulum.problem().exact_draws(4000, seed=0)
    lengths = np.linspace(0.1, 1.2, 12)
    fresh = pendulum.simulate(lengths, repeats=500, seed=1).period.reshape(12, -1).T

    def held(noise):
        timings = pendulum.predict("power", draws, lengths, noise=noise, seed=0)
        low, high = np.quantile(timings, [0.025, 0.975], axis=0)
        return np.mean((low < fresh) & (fresh < high))

    assert held(True) == pytest.approx(0.95, abs=0.03)
    assert held(False) < 0.5


def test_the_papers_components_fill_its_box():
    start = pendulum.problem().paper_sampler(seed=0).start
    centres = np.column_stack([start.means[:, :3], np.log(start.means[:, 3])])
    ends = np.column_stack([centres.min(0), centres.max(0)])
    np.testing.assert_allclose(ends, published.BOXES["power"], atol=0.02)


def test_the_papers_baselines_start_from_seeded_draws_of_the_prior():
    problem = pendulum.problem()
    for build in published.paper_baselines("power").values():
        starts = [build(seed).start for seed in (0, 0, 1)]
        assert np.isfinite(problem.log_density(np.array(starts))).all()
        assert (starts[0] == starts[1]).all() and (starts[0] != starts[2]).all()


def test_a_file_in_other_units_and_order_gives_the_same_posterior(frame, tmp_path):
    path = tmp_path / "lab.csv"
    other = pd.DataFrame({"T (ms)": frame["period"] * 1000, "Länge": frame["length"] * 100})
    other[::-1].to_csv(path, sep=";", decimal=",", index=False, encoding="cp1252")
    names = {"length": "Länge", "period": "T (ms)", "length_unit": "cm", "period_unit": "ms"}
    for law in pendulum.LAWS:
        own = problems.load("pendulum", path, law=law, **names)
        assert own.log_evidence == pytest.approx(pendulum.problem(frame, law=law).log_evidence)


def test_a_likely_mistake_of_unit_is_named(frame):
    with pytest.warns(WorkbenchWarning, match="imply g = 3.*length_unit"):
        pendulum.read(frame.assign(length=frame["length"] / 0.0254))
    with pytest.warns(WorkbenchWarning, match="one whole swing"):
        pendulum.read(frame.assign(period=frame["period"] / 2))
    with pytest.raises(DataError, match=r"row 6.*250 m is longer.*length_unit"):
        pendulum.read(frame.assign(length=frame["length"] * 100))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(length=-f["length"]), "'length'.*negative"),
        (lambda f: f.assign(period=f["period"].mask(f.index == 3)), "row 3.*'period'"),
        (lambda f: f.assign(length=1.0), "at least two"),
        (lambda f: f.assign(period=2.0), "no noise"),
        (lambda f: f.assign(period=2 * f["length"] ** 0.5), "follow the law exactly"),
        (lambda f: f[:4], "at least 5"),
    ],
)
def test_bad_data_are_refused(frame, change, message):
    with pytest.raises(DataError, match=message):
        pendulum.problem(change(frame))


def test_mistakes_are_named(frame):
    with pytest.raises(ValueError, match="'power'"):
        pendulum.problem(law="square root")
    with pytest.raises(ValueError, match="'cm'"):
        pendulum.read(frame, length_unit="yards")
    with pytest.raises(TypeError, match="give its data too"):
        pendulum.problem(length_unit="cm")
    with pytest.raises(TypeError, match="already read"):
        pendulum.problem(pendulum.read(), period="T")
    with pytest.raises(ValueError, match="each row must be"):
        pendulum.predict("power", np.ones((5, 3)), [1.0])
    with pytest.raises(ValueError, match="positive numbers"):
        pendulum.simulate([0.0, 1.0])
