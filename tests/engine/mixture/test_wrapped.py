import numpy as np
import pytest
from sampler_parts import assert_draws_match, cell_masses, tilted_gaussians

from workbench.engine.coordinates.straightening import PERIOD
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.wrapped import WrappedGaussians

either_space = pytest.mark.parametrize(
    "periodic", [(True, False), (False, True), (True, True)], ids=["first", "last", "torus"]
)


@either_space
@pytest.mark.parametrize("sd", [0.25, 1.0])
def test_the_density_is_normalised_and_the_draws_follow_it(periodic, sd):
    gaussians, limits = (
        tilted_gaussians(3, periodic, sd),
        np.where(periodic, PERIOD / 2, 2 + 6 * sd),
    )
    masses = cell_masses(gaussians.log_density, limits)
    assert masses.sum() == pytest.approx(1, abs=1e-3)
    assert_draws_match(gaussians.draw(50_000, np.random.default_rng(0)), masses, limits)


@either_space
def test_the_density_is_the_same_on_every_turn(periodic):
    gaussians, rng = tilted_gaussians(3, periodic), np.random.default_rng(0)
    points, turns = rng.normal(size=(200, 2)), rng.integers(-3, 4, (200, 2))
    turned = gaussians.log_density(points + turns * gaussians.periods)
    np.testing.assert_allclose(turned, gaussians.log_density(points), atol=1e-9)


def test_a_thin_ridge_keeps_its_gaussian_density_several_times_round():
    periods, root = np.array([1.0, 0.0, 2.0]), [[3, 0, 0], [1, 0.01, 0], [-4, 0.01, 0.02]]
    parts = np.array([[0.3, 1, -0.9]]), Full.from_roots(np.array([root], float)), np.ones(1)
    plain, wrapped = Gaussians(*parts), WrappedGaussians(*parts, periods)
    points = plain.draw(500, np.random.default_rng(0))
    found = wrapped.log_density(wrapped.wrap(points))
    np.testing.assert_allclose(found, plain.log_density(points), atol=1e-7)
    offsets = wrapped.unwrap(wrapped.wrap(points) - wrapped.means, 0)
    np.testing.assert_allclose(offsets, points - plain.means, atol=1e-9)


def test_a_very_wide_component_is_uniform():
    points = np.random.default_rng(0).normal(size=(100, 2))
    density = np.exp(tilted_gaussians(1, (True, True), 1e4).log_density(points))
    np.testing.assert_allclose(density, PERIOD**-2, rtol=1e-5)
