import numpy as np
import pytest
from right_answers import bowl, flat_where
from scipy import optimize

import workbench as wb
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import measure_shape
from workbench.engine.samplers.search.slopes import (
    Differences,
    GradientRequest,
    Noise,
    UserGradient,
)
from workbench.engine.samplers.search.trial_points import promising
from workbench.engine.samplers.surface import Surface

ROOT = np.array([[2.0, 0, 0], [1.9, 0.01, 0], [-30, 5, 40]])
MEAN, PRECISION = np.array([1.0, -2, 50]), np.linalg.inv(ROOT @ ROOT.T)

either_way = pytest.mark.parametrize("exact", [False, True], ids=["differences", "gradient"])


def tilted(x):
    return bowl(np.linalg.solve(ROOT, (x - MEAN).T).T)


def tilted_gradient(x):
    return (MEAN - x) @ PRECISION


def followed(probe, fn, gradient=None):
    """The probe's outcome, and the number of values that it asked for."""
    reply, cost = None, 0
    with np.errstate(all="ignore"):
        while True:
            try:
                request = probe.send(reply)
            except StopIteration as end:
                return end.value, cost
            if isinstance(request, GradientRequest):
                reply = gradient(request.z)
            else:
                reply, cost = fn(request), cost + len(request)


def slopes_of(fn, gradient, dimension):
    if gradient is None:
        return Differences(Noise())
    target = wb.Target(fn, x0=np.zeros(dimension), vectorized=True, gradient=gradient)
    return UserGradient(Noise(), Surface(target))


def climbed(fn, start, gradient=None, tolerance=1e-4):
    z = np.array(start, float)
    climb = Climb(z, fn(z[None])[0], np.eye(len(z)), np.ones(len(z)))
    slopes = slopes_of(fn, gradient, len(z))
    arrived, cost = followed(climb.ascend(slopes, tolerance, 80, lambda _: False), fn, gradient)
    assert arrived
    return climb, cost


@either_way
def test_a_climb_reaches_the_top_of_a_thin_ridge(exact):
    climb, _ = climbed(tilted, [0, 0, 0], tilted_gradient if exact else None, tolerance=1e-8)
    assert tilted(climb.z[None])[0] > -1e-4


def test_a_gradient_takes_a_climb_along_a_curved_valley_in_fewer_calls():
    def valley(x):
        return -optimize.rosen(x.T)

    plain, plain_cost = climbed(valley, [-1.2, 1], tolerance=1e-8)
    helped, cost = climbed(valley, [-1.2, 1], lambda x: -optimize.rosen_der(x.T).T, 1e-8)
    np.testing.assert_allclose([plain.z, helped.z], 1, atol=0.01)
    assert cost < plain_cost


def test_a_climb_stops_at_a_wall():
    climb, _ = climbed(lambda x: bowl(x - 2) + flat_where(x[:, 0] < 1), [-3])
    assert 0.99 < climb.z[0] < 1


def test_a_climb_recovers_from_an_exponential_wall():
    climb, _ = climbed(lambda z: (z + 45 - np.exp(z + 45)).sum(1), [0])
    assert climb.z[0] == pytest.approx(-45, abs=0.1)


def test_a_climb_can_be_given_up():
    climb = Climb(np.zeros(3), tilted(np.zeros((1, 3)))[0], np.eye(3), np.ones(3))
    arrived, _ = followed(climb.ascend(Differences(Noise()), 0.01, 80, lambda _: True), tilted)
    assert not arrived and len(climb.gains) == 1


@either_way
@pytest.mark.parametrize("symmetric", [False, True])
def test_the_shape_of_a_gaussian_is_its_covariance(exact, symmetric):
    slopes, z = slopes_of(tilted, tilted_gradient if exact else None, 3), MEAN + ROOT @ [0.1, 0, 0]
    probe = measure_shape(slopes, z, tilted(z[None])[0], np.eye(3), 0.1, symmetric)
    shape, _ = followed(probe, tilted, tilted_gradient)
    assert shape.regular
    np.testing.assert_allclose(shape.root.T @ PRECISION @ shape.root, np.eye(3), atol=1e-4)
    np.testing.assert_allclose(shape.z, MEAN, atol=1e-4)


@pytest.mark.parametrize(
    "fn",
    [lambda x: x[:, 0] ** 2 - x[:, 1] ** 2, lambda x: bowl(x) + flat_where(x[:, 0] >= 0)],
    ids=["saddle", "wall"],
)
def test_a_saddle_or_a_wall_is_not_regular(fn):
    probe = measure_shape(Differences(Noise()), np.zeros(2), 0.0, np.eye(2), 0.1, False)
    shape, _ = followed(probe, fn)
    assert not shape.regular and np.isfinite(shape.root).all()


def test_single_precision_is_recognised():
    values = np.random.default_rng(0).normal(size=20)
    single = Noise.judged_from(values.astype(np.float32).astype(float))
    assert single.at(1) > 1e6 * Noise.judged_from(values).at(1)


def test_promising_points_are_the_best_of_separate_basins():
    z = np.linspace(-5, 5, 101)[:, None]
    heights = np.maximum(bowl(z - 3), bowl(z + 3) - 0.1)
    np.testing.assert_allclose(z[promising(z, heights, 2, np.ones(1)), 0], [3, -3])
