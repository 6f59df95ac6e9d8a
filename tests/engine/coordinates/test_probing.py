import numpy as np
from scipy import stats

import workbench as wb
from workbench.engine.coordinates.probing import MarginalMaps, evenly_spread


def prior_of(prior):
    return wb.Target(lambda x: 0.0, prior).prior


def test_uniform_and_log_uniform_priors_are_known_however_they_are_written():
    def transform(u):
        return [5 - 3 * u[0], 10 ** (4 * u[1]), stats.norm.ppf(u[2]), u[3] * u[0], u[4] // 0.25]

    named = {"f": stats.uniform(), "g": 1.0, "h": stats.loguniform(1, 9), "i": stats.expon()}
    found = evenly_spread(prior_of({("a", "b", "c", "d", "e"): transform} | named))
    assert found.tolist() == [True, True, False, False, False, True, True, False]


def test_a_profile_has_each_free_parameter_and_its_slope():
    profile = MarginalMaps.of(prior_of({"a": stats.norm(1, 2), "b": 3.0, "c": stats.lognorm(0.5)}))
    z = profile.z[:, 0]
    np.testing.assert_allclose(profile.x.T, [1 + 2 * z, np.exp(z / 2)])
    np.testing.assert_allclose(profile.slopes.T, [0 * z + 2, np.exp(z / 2) / 2], rtol=1e-6)
