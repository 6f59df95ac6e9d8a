"""The density that JAX differentiates is the one that NumPy evaluates."""

import jax
import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench import problems
from workbench.baselines.density import Density
from workbench.baselines.priors import _STANDARD_FORMS
from workbench.baselines.starts import starting_points

FAMILIES = {
    "beta": (2, 3),
    "chi2": (4,),
    "gamma": (3,),
    "invgamma": (3,),
    "lognorm": (0.5,),
    "loguniform": (0.1, 7),
    "pareto": (3,),
    "t": (4,),
    "truncnorm": (-1, 2),
    "weibull_min": (1.5,),
}
PRIORS = {
    "formulas": {
        name: getattr(stats, name)(*FAMILIES.get(name, ()), loc=0.5, scale=2)
        for name in _STANDARD_FORMS
    },
    "joint": {
        ("a", "b"): stats.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]]),
        "fixed": 2.0,
        "half": stats.halfnorm(0, 2),
    },
    "through SciPy": {
        "skewed": stats.skewnorm(2),
        "plain": stats.norm(),
        ("low", "high"): wb.Ordered(stats.norm()),
    },
}


def assert_agrees_with_numpy(target, start=None):
    def in_numpy(z):
        return target.log_density(coordinates.to_user(z)) + coordinates.log_jacobian(z)

    with jax.enable_x64(True):
        density = Density(target, "NUTS", needs_gradient=True)
        z = starting_points(density, start, 5, np.random.default_rng(0))
        values, slopes = jax.jit(jax.vmap(density.value_and_gradient))(z)
    coordinates, shifts = density.coordinates, 1e-6 * np.eye(target.dimension)
    differences = [(in_numpy(z + shift) - in_numpy(z - shift)) / 2e-6 for shift in shifts]
    assert np.isfinite(values).all()
    np.testing.assert_allclose(values, in_numpy(z), rtol=1e-9)
    np.testing.assert_allclose(slopes, np.transpose(differences), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", problems.NAMES)
def test_every_problem(name):
    problem = problems.load(name)
    low, high = np.transpose(problem.plot_bounds)
    start = np.random.default_rng(0).uniform(low, high, (5, problem.dimension))
    assert_agrees_with_numpy(problem.target(), start)


@pytest.mark.parametrize("name", PRIORS)
def test_every_form_of_prior(name):
    assert_agrees_with_numpy(wb.Target(lambda x: -0.01 * x @ x, PRIORS[name]))


def test_functions_by_name_and_of_rows():
    bounds, names = [(0, 1), (-np.inf, 3)], ["a", "b"]
    assert_agrees_with_numpy(
        wb.Target(lambda a, b: (a * b, {"sum": a + b}), bounds=bounds, names=names, by_name=True)
    )
    assert_agrees_with_numpy(wb.Target(lambda x: x[:, 0] * x[:, 1], bounds=bounds, vectorized=True))
