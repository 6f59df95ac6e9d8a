import numpy as np
import pytest
from scipy.integrate import solve_ivp

import workbench as wb
from workbench.problems import lotka_volterra
from workbench.problems.datasets import read_table


@pytest.mark.parametrize("per_year", [1, 7])
def test_the_solver_agrees_with_scipy(per_year):
    low, high = np.transpose(lotka_volterra.problem().plot_bounds)
    rows = np.random.default_rng(0).uniform(low, high, (5, 8))
    times = np.linspace(0, 20, 20 * per_year + 1)

    def slopes(_, y, alpha, beta, gamma, delta):
        return [alpha * y[0] - beta * y[0] * y[1], delta * y[0] * y[1] - gamma * y[1]]

    for row, path in zip(rows, lotka_volterra.populations(rows, per_year=per_year), strict=True):
        exact = solve_ivp(slopes, (0, 20), row[4:6], "DOP853", times, args=row[:4], rtol=1e-10)
        np.testing.assert_allclose(path, exact.y.T, rtol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_solution_that_blows_up_has_zero_density():
    problem, point = lotka_volterra.problem(), [3, 0.2, 3, 0.2, 5000, 5000, 0.3, 0.3]
    assert problem.log_density(point) == problem.target().log_density(point) == -np.inf


def test_the_solver_refuses_short_rows():
    with pytest.raises(ValueError, match="a point is"):
        lotka_volterra.populations(np.ones((3, 4)))


@pytest.mark.parametrize("seed", range(3))
def test_lma_then_em_agrees_with_the_published_posterior(seed):
    target, published = lotka_volterra.problem().target(), read_table("lynx_hare_reference")
    laplace = wb.LMA(components=6).run(target, seed=seed)
    result = wb.EMGMA(laplace).run(target, seed=seed).corrected()
    assert result.reliable
    assert (np.abs(result.draws.mean(0) - published["mean"]) < 0.15 * published["sd"]).all()
    np.testing.assert_allclose(result.draws.std(0), published["sd"], rtol=0.15)
