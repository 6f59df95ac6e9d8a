import jax
import jax.numpy as jnp
import numpy as np
import pytest

import workbench as wb
from workbench import problems

DENSITIES = problems.LINES + problems.PLANES


def points_in_view(problem, n=50):
    low, high = np.transpose(problem.plot_bounds)
    return np.random.default_rng(0).uniform(low, high, (n, problem.dimension))


def cell_masses(problem, cells, bins):
    """The mass of each of `bins` bins per axis of the plot's box, by the midpoint rule."""
    low, high = np.transpose(problem.plot_bounds)
    axes = (low + (np.arange(cells)[:, None] + 0.5) * (high - low) / cells).T
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    masses = np.exp(problem.log_density(grid) - problem.log_evidence) * np.prod(
        (high - low) / cells
    )
    blocks = masses.reshape((bins, cells // bins) * problem.dimension)
    return blocks.sum(tuple(range(1, blocks.ndim, 2)))


@pytest.mark.parametrize("name", problems.NAMES)
def test_the_target_is_the_log_density(name):
    problem = problems.load(name)
    x, target = points_in_view(problem), problem.target()
    assert (problem.name, target.names) == (name, problem.names)
    np.testing.assert_allclose(target.log_density(x), problem.log_density(x), rtol=1e-9)
    assert problem.log_density(x[0]) == pytest.approx(problem.log_density(x)[0])


@pytest.mark.parametrize("name", problems.NAMES)
def test_jax_differentiates_the_same_density(name):
    problem = problems.load(name)
    point = points_in_view(problem)[0]
    with jax.enable_x64(True):
        value, slope = jax.jit(jax.value_and_grad(lambda x: problem.log_density(x, jnp)))(point)
    steps = 1e-6 * np.diag(np.ptp(problem.plot_bounds, axis=1))
    rises = problem.log_density(point + steps) - problem.log_density(point - steps)
    assert float(value) == pytest.approx(problem.log_density(point))
    np.testing.assert_allclose(slope, rises / (2 * steps.diagonal()), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", DENSITIES)
def test_exact_draws_and_evidence_agree_with_quadrature(name):
    problem, n = problems.load(name), 200_000
    expected = n * cell_masses(problem, cells=1000, bins=20)
    counts, _ = np.histogramdd(problem.exact_draws(n, seed=0), 20, problem.plot_bounds)
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected + 1)).all()
    assert counts.sum() == pytest.approx(expected.sum(), rel=0.004)


@pytest.mark.parametrize("name", problems.NAMES)
def test_the_papers_sampler_runs(name):
    problem = problems.load(name)
    sampler = problem.paper_sampler(seed=0)
    if isinstance(sampler, wb.MultiStage):
        sampler = sampler.replace(sampler=sampler.sampler.replace(iterations=3))
    elif isinstance(sampler, wb.WGMA):
        sampler = sampler.replace(iterations=3, draws_per_component=4)
    elif not isinstance(sampler, wb.LMA):
        sampler = sampler.replace(sweeps=2)
    result = sampler.run(problem.target(), seed=0)
    assert result.finished
    assert isinstance(sampler, wb.LMA) or result.settings["preset"] == "paper"
    assert np.isfinite(problem.log_density(result.draws)).all()


def test_the_wave_ends_at_its_walls():
    values = problems.load("wave").log_density([[4.9, 1.0], [5.1, 1.0]])
    assert np.isfinite(values).tolist() == [True, False]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'moon'"):
        problems.load("mon")
    with pytest.raises(ValueError, match="a point is"):
        problems.load("moon").log_density(np.zeros(3))
    with pytest.raises(ValueError, match="no exact way"):
        problems.load("iris").exact_draws(10)
