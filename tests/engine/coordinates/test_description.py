import inspect
import json

import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.coordinates import Coordinates, build_prior, description

SHIPPED = {
    "x": [
        stats.norm(1, 2),
        stats.uniform(0, 3),
        stats.lognorm(0.5),
        stats.halfnorm(),
        stats.beta(2, b=3),
        stats.loguniform(1e-3, 10),
        stats.Normal(mu=1, sigma=2),
        stats.truncate(stats.Normal(mu=1, sigma=2), lb=0.0),
        2 * stats.exp(stats.Normal(mu=1, sigma=0.5)) + 1,
        stats.make_distribution(stats.gamma)(a=2.0),
        stats.Mixture([stats.Normal(), stats.Normal(mu=3)], weights=[0.3, 0.7]),
        stats.abs(stats.Normal(mu=1)),
    ],
    ("x", "y"): [
        wb.Ordered(stats.gamma(2)),
        stats.multivariate_normal([0, 1], [[1, 0.5], [0.5, 1]]),
        stats.multivariate_t([0, 1], df=4),
        wb.Mixture([[0, 0], [1, 1]], 0.5),
    ],
}


def coordinates_of(prior):
    return build_prior(prior, None, None, None, None).coordinates


def through_json(coordinates):
    return description.rebuild(json.loads(json.dumps(description.describe(coordinates))))


@pytest.mark.parametrize(("key", "value"), [(k, v) for k in SHIPPED for v in SHIPPED[k]])
def test_priors_from_scipy_come_back_equal(key, value):
    original = coordinates_of({key: value, "fixed": 1.0})
    rebuilt = through_json(through_json(original))
    z = np.random.default_rng(0).standard_normal((20, original.dimension))
    assert rebuilt == original
    assert original == rebuilt
    assert rebuilt != coordinates_of({"x": stats.truncate(stats.Normal(), lb=1.0), "fixed": 1.0})
    np.testing.assert_allclose(rebuilt.to_user(z), original.to_user(z))
    np.testing.assert_allclose(rebuilt.log_jacobian(z), original.log_jacobian(z))


def test_the_users_own_parts_are_put_back_in_their_places():
    prior = {
        "a": stats.rv_histogram(([1, 3], [0, 1, 2]))(),
        "b": stats.gamma(2),
        ("c", "d"): lambda u: 2 * u,
    }
    original = coordinates_of(prior)
    bare = through_json(original)
    assert len(description.user_code(bare)) == 2
    np.testing.assert_array_equal(bare.limits(), original.limits())
    assert description.completed(bare, coordinates_of(prior)) == original


def test_every_map_of_the_engine_is_listed():
    def descendants(kind):
        return {kind}.union(*map(descendants, kind.__subclasses__()))

    concrete = {
        kind.__name__
        for kind in descendants(Coordinates)
        if kind.__module__.startswith("workbench.engine.") and not inspect.isabstract(kind)
    }
    assert concrete == {*description.CLASSES, "UnitCube", "UserCode"}
