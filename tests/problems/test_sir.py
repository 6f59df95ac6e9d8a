from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import workbench as wb
from workbench import problems
from workbench.errors import DataError
from workbench.problems import sir
from workbench.problems.priors import Beta, LogNormal, Normal

POINT = np.array([0.34, 0.14, 270.0, 0.26, 0.3])
OUTBREAK = np.array([0.6, 0.25, 20.0, 0.4, 0.1])


def scipy_infections(x, population, days):
    def slopes(_, state):
        infected, infectious = state
        flow = x[0] * (population - x[2] - infected) * infectious / population
        return flow, flow - x[1] * infectious

    times = np.arange(days + 1)
    solution = solve_ivp(slopes, (0, days), [0, x[2]], "DOP853", times, rtol=1e-12, atol=1e-12)
    return np.diff(solution.y[0])


def table(counts=(3, 5, 9, 14), step=1):
    dates = pd.date_range("2021-01-14", periods=len(counts), freq=f"{step}D")
    return pd.DataFrame({"date": dates, "cases": counts})


@pytest.mark.parametrize(
    ("x", "population", "days", "tolerance"),
    [
        (POINT, 56_550_138, 21, 1e-6),
        (OUTBREAK, 50_000, 80, 1e-5),
        ([0.1, 0.3, 500, 1.0], 10_000, 30, 1e-5),
        ([3.0, 0.5, 1, 1.0], 763, 14, 5e-3),
    ],
)
def test_the_solver_agrees_with_scipy(x, population, days, tolerance):
    cases = sir.simulate(x, days=days, population=population, seed=0)
    exact = x[3] * scipy_infections(x, population, days)
    np.testing.assert_allclose(sir.expected(cases, x)[0], exact, rtol=tolerance)


@pytest.mark.parametrize("noise", ["poisson", "negative_binomial"])
def test_the_likelihood_is_scipys_on_uneven_dates_with_weekly_totals(noise):
    frame = table([0, 900, 5000, 4000, 30_000], step=7).drop(index=2)
    problem = sir.problem(frame, noise=noise, population=10**6, days_per_count=7)
    means = POINT[3] * scipy_infections(POINT, 10**6, 35).reshape(5, 7).sum(axis=1)[[0, 1, 3, 4]]
    shape = POINT[4] ** -2
    law = (
        stats.poisson(means) if noise == "poisson" else stats.nbinom(shape, 1 / (1 + means / shape))
    )
    x, exact = POINT[None, : problem.dimension], law.logpmf(frame["cases"]).sum()
    assert problem.compiled(x) == pytest.approx(exact, rel=1e-4)
    assert problem.formula(x, np) == pytest.approx(exact, rel=1e-4)


def test_a_vanishing_dispersion_gives_the_poisson_likelihood():
    x = np.array([[*POINT[:4], 1e-12]])
    poisson = sir.problem(noise="poisson").compiled(x[:, :4])
    assert sir.problem().compiled(x) == pytest.approx(poisson, abs=0.5)


def test_impossible_epidemics_have_zero_density_and_no_predictions():
    cases, crowded = sir.read(table(), population=200), POINT[None]
    assert sir.problem(cases).target().log_density(crowded) == -np.inf
    with pytest.raises(ValueError, match="more people are infectious"):
        sir.predict(cases, crowded)


@pytest.mark.parametrize("columns", [4, 5])
def test_predictions_have_the_noise_of_the_model(columns):
    cases = sir.read()
    counts = sir.predict(cases, np.tile(POINT[:columns], (20_000, 1)), seed=0)
    means = sir.expected(cases, POINT)[0]
    np.testing.assert_allclose(counts.mean(axis=0), means, rtol=0.015)
    variances = means + (columns == 5) * (POINT[4] * means) ** 2
    np.testing.assert_allclose(counts.var(axis=0), variances, rtol=0.06)


def test_the_first_days_keep_the_origin_of_time():
    cases = sir.read(table([3, 5, 9, 14, 20]).drop(index=1), population=1000)
    early = cases.first(4)
    assert (early.days.tolist(), early.counts.tolist()) == ([1, 3, 4], [3, 9, 14])
    np.testing.assert_allclose(sir.expected(early, POINT), sir.expected(cases, POINT)[:, :3])


def test_the_papers_series_is_a_centred_mean_on_every_second_day():
    raw = sir.read(end="2020-04-15")
    means = pd.Series(raw.counts).rolling(7, center=True, min_periods=1).mean()
    series = sir.paper_series()
    np.testing.assert_allclose(series.counts, means[:21:2])
    assert series.days.tolist() == list(range(1, 22, 2))
    with pytest.raises(ValueError, match='noise="poisson"'):
        sir.problem(series)


def test_the_series_read_as_daily_has_one_mode_where_the_paper_reports_four():
    problem = sir.problem(sir.paper_series(real_dates=False), noise="poisson")
    target = wb.Target(problem.target().log_density, x0=[0.35, 0.14, 100, 0.2], vectorized=True)
    result = problem.paper_sampler(seed=0).run(target, seed=0)
    np.testing.assert_allclose(result.mixture.centres, [[0.4605, 0.112, 341, 0.315]], rtol=0.01)


def test_straight_coordinates_carry_their_jacobian():
    problem = sir.problem()
    target, z = sir.straightened(problem), np.array([0.2, -3.0, 3.2, -1.0, -1.1])
    steps = 1e-6 * np.eye(5)
    jacobian = (sir.unstraighten(z + steps) - sir.unstraighten(z - steps)) / 2e-6
    x = sir.unstraighten(z)
    exact = problem.log_density(x) + np.linalg.slogdet(jacobian).logabsdet
    assert (x[0] - x[1], np.log(x[0] * x[2] * x[3])) == pytest.approx((z[0], z[2]))
    assert target.log_density(z[None]) == pytest.approx(exact)
    assert target.log_density(np.full((1, 5), 1e4)) == -np.inf
    with jax.enable_x64(True):
        assert float(jax.jit(lambda at: target.formula(at, jnp))(z)) == pytest.approx(exact)


def test_the_automatic_sampler_agrees_with_importance_sampling_on_the_straight_ridge():
    problem = sir.problem()
    straight = sir.straightened(problem)
    laplace = wb.LMA(4, draws=10).run(straight, seed=0).mixture
    centre = laplace.centres[0]
    proposal = stats.multivariate_t(centre, np.cov(laplace.sample(2000, seed=0).T), df=5, seed=0)
    z = proposal.rvs(40_000)
    weights = np.exp(straight.log_density(z) - proposal.logpdf(z))
    logs = np.log(sir.unstraighten(z))
    means = np.average(logs, axis=0, weights=weights)
    sds = np.sqrt(np.average((logs - means) ** 2, axis=0, weights=weights))
    result = wb.sample(problem.target(), seed=0)
    assert result.reliable
    assert result.log_evidence == pytest.approx(np.log(weights.mean()), abs=0.05)
    assert (np.abs(np.log(result.draws).mean(axis=0) - means) < 0.1 * sds).all()
    np.testing.assert_allclose(np.log(result.draws).std(axis=0), sds, rtol=0.08)


def test_a_whole_outbreak_in_a_users_file_gives_back_its_parameters(tmp_path):
    cases = sir.simulate(OUTBREAK, days=60, population=50_000, seed=0)
    days = pd.to_datetime(cases.dates).strftime("%d.%m.%Y")
    frame = pd.DataFrame({"Tag": days, "Fälle": cases.counts.astype(int)})
    frame.sample(50, random_state=0).to_csv(path := tmp_path / "own.csv", sep=";", index=False)
    options = {"date": "tag", "cases": "fälle", "population": 50_000}
    problem = problems.load("sir", path, priors={"rho": Beta(1, 1)}, **options)
    result = wb.sample(problem.target(), ess=1000, seed=0)
    logs = np.log(result.draws)
    assert result.reliable
    assert (np.abs(logs.mean(axis=0) - np.log(OUTBREAK)) < 3.5 * logs.std(axis=0)).all()
    assert np.std(np.log(sir.reproduction_number(result.draws))) < 0.15


def test_a_window_includes_both_ends():
    cases = sir.read(start=pd.Timestamp("2020-03-02"), end=np.datetime64("2020-03-04"))
    assert cases.counts.tolist() == [40, 52, 49]
    assert len(sir.read()) == 21


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table([3, -5, 9]), {}, "row 1.*cases.*negative"),
        (table([3, 5.5, 9]), {}, "row 1.*cases.*whole"),
        (table([3, None, 9, 4]), {}, "row 1.*cases"),
        (table([0, 0, 0]), {}, "no cases"),
        (table().iloc[[0, 1, 1, 2]].reset_index(drop=True), {}, "also in row 1"),
        (table(), {"population": None}, "population="),
        (table(), {"population": 15}, "row 2.*whole population"),
        (table(), {"start": "2021-01-16"}, "2 counts.*2021-01-14 to 2021-01-17"),
        (table(step=7), {}, "days_per_count=7"),
        (table(step=3), {"days_per_count": 7}, "row 1.*overlap"),
        (table(step=400), {"days_per_count": 1}, "at most 1,000"),
    ],
)
def test_bad_data_are_refused_with_their_cause(frame, options, message):
    with pytest.raises(DataError, match=message):
        sir.read(frame, **{"population": 1000} | options)


def test_bad_options_are_named():
    for day in ("03/04/2020", "2020-03", 5):
        with pytest.raises(ValueError, match="start must be a date"):
            sir.read(start=day)
    with pytest.raises(ValueError, match="'gamma'"):
        sir.problem(priors={"gama": LogNormal(0, 1)})
    with pytest.raises(ValueError, match="between 0 and 1"):
        sir.problem(priors={"rho": Normal(0.5, 1)})
    with pytest.raises(TypeError, match="must come from"):
        sir.problem(priors={"rho": stats.beta(1, 1)})
    with pytest.raises(TypeError, match="already read"):
        sir.problem(sir.read(), population=10)
    with pytest.raises(ValueError, match="a point is"):
        sir.expected(sir.read(), [1, 2, 3])
    with pytest.raises(ValueError, match="for the SIR model"):
        sir.straightened(replace(sir.problem(), name="other"))
