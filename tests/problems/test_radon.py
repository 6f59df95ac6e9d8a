import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import workbench as wb
from workbench import problems
from workbench.problems import radon


def homes(counties=6, each=4, spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    county = np.repeat(np.arange(counties), each)
    uranium, floor = rng.normal(size=counties)[county], rng.integers(2, size=len(county))
    level = 1 + 0.5 * uranium + rng.normal(0, spread, counties)[county] - 0.6 * floor
    columns = {"county": county, "floor": floor, "log_uranium": uranium}
    return pd.DataFrame(columns | {"log_radon": rng.normal(level, 0.7)})


def test_the_likelihood_is_the_sum_over_the_homes():
    table = homes().sample(frac=1, random_state=0)
    survey, problem = radon.read(table), radon.problem(table)
    x = problem.exact_draws(1, seed=0)[0]
    offsets = dict(zip(map(int, survey.counties), x[5:], strict=True))
    mean = x[0] + x[1] * table.log_uranium + x[2] * table.floor + x[3] * table.county.map(offsets)
    expected = stats.norm.logpdf(table.log_radon, mean, x[4]).sum()
    assert problem.formula(x, np) == pytest.approx(expected)
    np.testing.assert_allclose(radon.predict(survey, x[None]), mean)


def test_the_evidence_is_that_of_the_dense_gaussian_integrated_over_its_scales():
    table = homes()
    design = np.column_stack([np.ones(len(table)), table.log_uranium, table.floor])
    together = np.equal.outer(*[table.county.to_numpy()] * 2)
    between, within = np.linspace(-9, 4, 80), np.linspace(-1.5, 1, 40)

    def height(a, b):
        covariance = 100 * design @ design.T + a**2 * together + b**2 * np.eye(len(table))
        likelihood = stats.multivariate_normal.pdf(table.log_radon, cov=covariance)
        return likelihood * a * b * 2 / (np.pi * 5 * (1 + (a / 5) ** 2)) / 100

    heights = [[height(a, b) for b in np.exp(within)] for a in np.exp(between)]
    expected = np.log(integrate.trapezoid(integrate.trapezoid(heights, within), between))
    assert radon.problem(table).log_evidence == pytest.approx(expected, abs=0.002)


def test_exact_draws_meet_steins_identity():
    """Under the density, each coordinate's offset times its slope averages -1."""
    problem = problems.load("radon")
    draws = problem.exact_draws(20_000, seed=0)
    for column in (0, 1, 2, 3, 4, 5, 40):
        step = 1e-7 * (np.arange(90) == column)
        slope = (problem.log_density(draws + step) - problem.log_density(draws)) / 1e-7
        origin = 0.0 if column == 3 else draws[:, column].mean()
        terms = (draws[:, column] - origin) * slope
        assert terms.mean() == pytest.approx(-1, abs=4 * stats.sem(terms))


def test_the_papers_split_keeps_every_county():
    training, test = radon.read().split()
    assert (len(training), len(test), len(training.counties)) == (735, 184, 85)


def test_a_file_with_other_names_and_raw_activity_gives_the_same_survey(tmp_path):
    table = homes().assign(log_radon=lambda each: each.log_radon.abs())
    saved = table.assign(log_radon=np.exp(table.log_radon) - 0.1)
    saved.columns = ["Kreis", "Floor", "Log Uranium", "Aktivität"]
    saved.to_csv(tmp_path / "homes.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    own = problems.load("radon", tmp_path / "homes.csv", county="Kreis", activity="Aktivität")
    assert own.log_evidence == pytest.approx(radon.problem(table).log_evidence)


def test_a_county_with_two_uranium_levels_is_refused():
    table = homes()
    table.loc[2, "log_uranium"] = 9.0
    with pytest.raises(wb.DataError, match=r"row 2, column 'log_uranium': 9.0 differs .* row 0"):
        radon.read(table)


@pytest.mark.slow
@pytest.mark.parametrize(
    "table", [None, homes(40, 3, 0.2), homes(25, 30, 1.0)], ids=["paper", "sparse", "dense"]
)
def test_the_automatic_sampler_matches_the_exact_posterior(table):
    problem = radon.problem(table)
    result, exact = wb.sample(problem.target(), seed=0), problem.exact_draws(40_000, seed=0)[:, :5]
    assert result.reliable
    assert np.abs((result.draws[:, :5].mean(0) - exact.mean(0)) / exact.std(0)).max() < 0.15
    np.testing.assert_allclose(result.draws[:, :5].std(0), exact.std(0), rtol=0.15)
    assert result.log_evidence == pytest.approx(problem.log_evidence, abs=0.2)
