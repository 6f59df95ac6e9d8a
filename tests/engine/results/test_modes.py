import numpy as np
import pytest
from exact_targets import BOX, TWO_MODES
from scipy import stats

import workbench as wb


@pytest.fixture(scope="module")
def two():
    return wb.sample(TWO_MODES.target(), seed=0)


def test_the_table_has_one_row_per_mode(two):
    table = two.modes()
    assert (abs(table["mass"] - [0.7, 0.3]) < 4 * table["mass error"]).all()
    np.testing.assert_allclose(table["x0 mean"], [2, -2], atol=0.06)
    assert "Modes: 2" in two.summary()


def test_a_mode_is_a_result_with_its_own_evidence(two):
    minor = two.mode(1)
    assert abs(minor.log_evidence - np.log(0.3)) < 4 * minor.log_evidence_error
    assert minor["x1"].std() == pytest.approx(0.3**0.5, abs=0.04)
    assert len(minor.modes()) == 1
    assert "Modes" not in minor.summary()
    for index in (2, -1, 0.5):
        with pytest.raises(IndexError, match="lists 0 to 1"):
            two.mode(index)


def test_a_mode_of_an_uncorrected_result_can_still_be_corrected():
    sampler = wb.WGMA(wb.Mixture.grid(BOX, 8), draws_per_component=500)
    result = sampler.run(TWO_MODES.target(), seed=0)
    minor = result.mode(1).corrected()
    np.testing.assert_allclose(minor.weights, result.corrected().mode(1).weights)
    assert abs(minor.log_evidence - np.log(0.3)) < 4 * minor.log_evidence_error


@pytest.mark.parametrize("peak", [0.0, 0.2, 6.0])
def test_an_angle_across_the_seam_is_one_mode_with_a_circular_summary(peak):
    prior = {"angle": stats.uniform(0, 2 * np.pi), "fixed": 0.1}
    result = wb.sample(lambda x: 10 * np.cos(x[0] - peak), prior, periodic="angle", seed=0)
    table = result.summary().table
    assert len(result.modes()) == 1
    assert abs(table.loc["angle", "mean"] - peak) < 4 * table.loc["angle", "mc error"]
    assert table.loc["angle", "sd"] == pytest.approx(stats.vonmises(10).std(), rel=0.05)
    assert (table.loc["fixed", "mean"], table.loc["fixed", "sd"]) == (0.1, 0)


def test_an_extended_result_keeps_its_modes_whole_across_the_seams():
    def two_rings(x):
        return 20 * np.cos(2 * (x[:, 0] - x[:, 1])) + np.cos(x[:, 0])

    prior = dict.fromkeys("ab", stats.uniform(0, 2 * np.pi))
    options = {"periodic": ["a", "b"], "vectorized": True}
    first = wb.sample(two_rings, prior, ess=2000, seed=0, **options)
    longer = wb.sample(two_rings, prior, ess=6000, seed=10, start=first, **options)
    assert np.array_equal(longer.points[0], first.points[0])
    table = longer.modes()
    np.testing.assert_allclose(table["mass"], [0.5, 0.5], atol=0.03)
    np.testing.assert_allclose(table["a mean"], [0, 0], atol=0.12)
    np.testing.assert_allclose(np.sort(table["b mean"]), [0, np.pi], atol=0.12)
