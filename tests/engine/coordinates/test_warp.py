import numpy as np
import pytest
from scipy import stats

from workbench.engine.coordinates.straightening import UNCHANGED, Straightening, log_quantiles
from workbench.engine.coordinates.warp import (
    IMAGE,
    LOG_QUANTILE,
    PLAIN_SHAPE,
    QUANTILE,
    SIGNALS,
    VALUE,
    Warp,
)


def step(column, linear=(), shift=(), scale=(), shape=PLAIN_SHAPE, margin=None, reach=50):
    """`shift` and `scale` are pairs of a term and its coefficient."""
    shift, scale = [([], 0.1), *shift], [([], -0.2), *scale]
    return {
        "column": column,
        "linear": list(linear),
        "shift_terms": [term for term, _ in shift],
        "shift": [coefficient for _, coefficient in shift],
        "scale_terms": [term for term, _ in scale],
        "scale": [coefficient for _, coefficient in scale],
        "shape": list(shape),
        "margin": margin,
        "reach": [[-reach, reach]] * 2,
    }


def bent(spread, reach=50):
    steps = [
        step(2, shape=(0.2, 0.8, 0.4, 0.7), reach=reach),
        step(0, [0.5], [([VALUE, VALUE], 0.3)], [([IMAGE], 0.4)], reach=reach),
        step(1, [0.1, -1], [([VALUE, SIGNALS + VALUE], 0.1)], shape=(0, 1.2, -0.3, 1.1)),
    ]
    return Warp([1, -2, 0.5], spread, steps)


def hierarchical(margin):
    steps = [step(0, margin=margin), step(1, [0], [([QUANTILE], 2)], [([LOG_QUANTILE], 0.3)])]
    return Warp([-0.3, 0], [0.3, 2], steps)


def behind_a_spline():
    knots = np.linspace(-2, 3, 12)
    spline = {"column": 1, "knots": knots, "values": np.sinh(knots), "slopes": np.cosh(knots)}
    return Warp(**bent([2, 0.5, 1]).arguments(), splines=[spline])


MAPS = {
    "behind a spline": behind_a_spline(),
    "bent": bent([2, 0.5, 1]),
    "turned": bent([[2, 1, 0], [-1, 0.5, 0.3], [0.2, 0, 1]]),
    "beyond its reach": bent([2, 0.5, 1], reach=0.5),
    "quantile terms": hierarchical(UNCHANGED),
    "straightened quantile terms": hierarchical(0.2),
    "unchanged": Straightening([UNCHANGED] * 2),
    "straightened": Straightening([0.2, UNCHANGED, 0.1]),
    "seams": Straightening([0.2, UNCHANGED], [0.3, 0.8]),
}
every_map = pytest.mark.parametrize("coordinates", MAPS.values(), ids=MAPS)


def inner_points(coordinates):
    return np.random.default_rng(0).uniform(-1.6, 1.6, (200, coordinates.dimension))


@every_map
def test_round_trip(coordinates):
    z = inner_points(coordinates)
    np.testing.assert_allclose(coordinates.from_user(coordinates.to_user(z)), z, atol=1e-9)


@every_map
def test_jacobian_matches_finite_differences(coordinates):
    z, shifts = inner_points(coordinates), 1e-6 * np.eye(coordinates.dimension)
    slopes = [(coordinates.to_user(z + h) - coordinates.to_user(z - h)) / 2e-6 for h in shifts]
    expected = np.linalg.slogdet(np.stack(slopes, axis=-1))[1]
    np.testing.assert_allclose(coordinates.log_jacobian(z), expected, atol=1e-4)


@every_map
def test_a_map_is_rebuilt_from_its_arguments(coordinates):
    rebuilt, z = type(coordinates)(**coordinates.arguments()), inner_points(coordinates)
    assert rebuilt == coordinates
    np.testing.assert_array_equal(rebuilt.to_user(z), coordinates.to_user(z))


@pytest.mark.parametrize(
    "name", ["bent", "turned", "straightened quantile terms", "behind a spline"]
)
def test_pulling_back_gives_the_same_jacobian(name):
    warp, z = MAPS[name], inner_points(MAPS[name])
    np.testing.assert_allclose(warp.pull_back(warp.to_user(z))[1], warp.log_jacobian(z), atol=1e-9)


@pytest.mark.parametrize("name", ["bent", "turned", "behind a spline"])
def test_a_warp_is_kept_while_the_points_are_well_within_its_reach(name):
    assert MAPS[name].reaching(MAPS[name].to_user(inner_points(MAPS[name]))) is MAPS[name]


def test_a_warp_follows_its_curve_further_once_points_come_near_its_reach():
    whole, short = bent([2, 0.5, 1]), MAPS["beyond its reach"]
    z = inner_points(whole)
    x = whole.to_user(z)
    assert np.abs(short.from_user(x) - z).max() > 0.5
    np.testing.assert_allclose(short.reaching(x).from_user(x), z, atol=1e-9)


def test_hubs_are_the_columns_that_bend_or_scale_others():
    assert MAPS["bent"].hubs() == [2, 0]
    assert Warp([0, 0], [1, 1], [step(0), step(1, [1], [([VALUE], 2)])]).hubs() == []


@pytest.mark.parametrize("margin", [1e-12, 0.02, 0.3])
def test_straightening_is_linear_in_the_quantile_and_reaches_the_far_tails(margin):
    straightening = Straightening([margin])
    quantiles = np.linspace(margin, 1 - margin, 9)[:, None]
    v = straightening.from_user(stats.norm.ppf(quantiles))
    np.testing.assert_allclose(v, (quantiles - 0.5) * np.sqrt(2 * np.pi), atol=1e-12)
    np.testing.assert_allclose(log_quantiles(v[:, 0], margin), np.log(quantiles[:, 0]), atol=1e-3)
    far = np.array([[-30.0], [30.0]])
    np.testing.assert_allclose(straightening.to_user(straightening.from_user(far)), far, rtol=1e-5)


def test_a_seam_joins_the_two_ends_of_the_range():
    v = Straightening([0.1], [0.5]).from_user(np.array([[-6.0], [6.0]]))
    np.testing.assert_allclose(v, 0, atol=1e-8)
