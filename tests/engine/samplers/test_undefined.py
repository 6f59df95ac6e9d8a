import numpy as np
import pytest
from right_answers import assert_right, bowl, flagged, sampled
from scipy import stats

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:The function returned NaN")


def normals(dimension):
    return {f"x{i}": stats.norm(0, 3) for i in range(dimension)}


def undefined(where):
    return lambda x: np.where(where(x), np.nan, bowl(x))


@pytest.mark.parametrize("dimension", [1, 3, 12])
@pytest.mark.parametrize(
    "where",
    [
        lambda x: x[:, 0] > -1,
        lambda x: x[:, 0] > 1.6,
        lambda x: np.abs(x[:, 0] - 0.3) < 0.1,
        lambda x: np.sin(1e6 * x.sum(1)) > 0.99,
    ],
    ids=["most", "a tail", "a strip", "scattered"],
)
def test_nan_that_cuts_out_mass_fails_the_verdict(dimension, where):
    result = flagged(undefined(where), normals(dimension), max_evaluations=100_000)
    assert any("NaN where the posterior would have mass" in each for each in result.warnings)


@pytest.mark.parametrize("dimension", [1, 3, 12])
def test_nan_far_from_the_posterior_is_only_a_note(dimension):
    result = sampled(undefined(lambda x: x[:, 0] > 4), normals(dimension))
    assert_right(result, dimension / 2 * np.log(0.1))
    assert "NaN" in result.warnings[0]


@pytest.mark.parametrize("dimension", [1, 8])
def test_nan_beyond_an_edge_where_the_density_fades_is_only_a_note(dimension):
    def with_a_scale(x):
        with np.errstate(invalid="ignore"):
            return -4 * np.log(x[:, 0]) - 1 / x[:, 0] ** 2 + bowl(x[:, 1:])

    assert sampled(with_a_scale, normals(dimension)).reliable


def test_the_papers_samplers_are_checked_too():
    target = wb.Target(undefined(lambda x: x[:, 0] > 1), normals(2), vectorized=True)
    result = wb.EMGMA(wb.Mixture([[0, 0]], 1.0)).run(target, seed=0).corrected()
    assert "NaN where the posterior would have mass" in result.warnings[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dimension", [2, 6])
def test_noise_in_one_tail_fails_the_verdict(dimension, seed):
    rng = np.random.default_rng(seed)

    def noisy(x):
        return bowl(x) + 0.4 * (x[:, 0] > 1.5) * rng.normal(size=len(x))

    result = flagged(noisy, normals(dimension), seed=seed, max_evaluations=60_000)
    assert any("not deterministic" in each for each in result.warnings)
