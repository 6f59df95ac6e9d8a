import numpy as np
import pytest
from scipy import stats

from workbench.engine.coordinates import Affine, Chain, Fixed, Identity, SideBySide
from workbench.engine.coordinates.bounds import HalfLine, Interval
from workbench.engine.coordinates.quantiles import Ascending, Quantile, TruncatedNormal
from workbench.engine.coordinates.unit_cube import UnitCube

MAPS = {
    "identity": Identity(2),
    "scaled": Affine([1, -2], [0.5, -3]),
    "sheared": Affine([1, -2], [[2, 1], [-1, 3]]),
    "interval": Interval(-1, 4),
    "above": HalfLine(2, 1),
    "below": HalfLine(2, -1),
    "quantile": Quantile(stats.gamma(2.5)),
    "truncated": TruncatedNormal(1, 2, 0, 4),
    "ascending": Ascending(3),
    "cube": UnitCube(lambda u: [3 * u[0], u[0] + u[1] ** 2], 2),
    "chain": Chain(Affine([0.3], [0.7]), Interval(0, 2)),
    "side by side": SideBySide([Interval(0, 1), Fixed(7), HalfLine(0, 1)]),
}
every_map = pytest.mark.parametrize("coordinates", MAPS.values(), ids=MAPS)


def inner_points(coordinates):
    return np.random.default_rng(0).normal(size=(30, coordinates.dimension))


@every_map
def test_round_trip(coordinates):
    z = inner_points(coordinates)
    np.testing.assert_allclose(coordinates.from_user(coordinates.to_user(z)), z, atol=1e-7)


@every_map
def test_jacobian_matches_finite_differences(coordinates):
    z, shifts = inner_points(coordinates), 1e-6 * np.eye(coordinates.dimension)
    slopes = [(coordinates.to_user(z + h) - coordinates.to_user(z - h)) / 2e-6 for h in shifts]
    expected = np.linalg.slogdet(np.einsum("anx,bnx->nab", slopes, slopes))[1] / 2
    np.testing.assert_allclose(coordinates.log_jacobian(z), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["interval", "above", "below", "quantile", "truncated"])
def test_no_point_lands_on_an_edge(name):
    x = MAPS[name].to_user(np.array([[-36.0], [-9.0], [9.0], [36.0]]))
    assert ((x > MAPS[name].low) & (x < MAPS[name].high)).all()


@pytest.mark.parametrize("name", ["interval", "above", "quantile", "truncated", "cube"])
def test_a_point_outside_has_no_inverse(name):
    assert not np.isfinite(MAPS[name].from_user(np.full((1, MAPS[name].columns), -5.0))).all()


def test_maps_are_equal_when_their_arguments_are():
    assert Quantile(stats.gamma(2)) == Quantile(stats.gamma(a=2.0, scale=1))
    assert Quantile(stats.gamma(2)) != Quantile(stats.gamma(3))
    assert Interval(0, 1) != HalfLine(0, 1)


@pytest.mark.parametrize(
    ("shift", "scale", "message"),
    [
        ([0, 0], [1, 0], "invertible"),
        ([0, 0], [[1, 1], [1, 1]], "invertible"),
        ([0, 0], [1, 2, 3], "2 parameters"),
        ([0, np.nan], [1, 1], "finite"),
    ],
)
def test_a_bad_affine_map_is_refused(shift, scale, message):
    with pytest.raises(ValueError, match=message):
        Affine(shift, scale)
