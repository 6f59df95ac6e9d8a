from dataclasses import replace

import numpy as np
import pytest
from exact_targets import TILTED, TILTED_MEAN

import workbench as wb


@pytest.fixture(scope="module")
def too_wide():
    sampler = wb.EMGMA(wb.Mixture([[0, 0]], 4.0), sweeps=0, draws_per_sweep=20_000)
    return sampler.run(TILTED.target(names=["a", "b"]), seed=0)


def test_correction_reweights_the_same_points_towards_the_target(too_wide):
    corrected = too_wide.corrected()
    assert corrected.points is too_wide.points
    assert corrected.corrected() is corrected
    assert too_wide["a"].std() == pytest.approx(2, abs=0.04)
    assert corrected["a"].std() == pytest.approx(1, abs=0.04)
    assert (too_wide.reliable, corrected.reliable) == (False, True)
    assert "corrected()" in too_wide.warnings[0]


def test_the_summary_gives_moments_cost_and_verdict(too_wide):
    summary = too_wide.corrected().summary()
    table = summary.table
    assert (np.abs(table["mean"] - TILTED_MEAN) < 4 * table["mc error"]).all()
    assert table.loc["a", "97.5%"] == pytest.approx(0.5 + 1.96, abs=0.08)
    assert f"{too_wide.n_evaluations:,} evaluations" in summary
    assert "Verdict: reliable" in summary
    assert "NOT reliable" in too_wide._repr_html_()


def test_draws_by_name_and_as_a_table(too_wide):
    np.testing.assert_array_equal(too_wide.to_dataframe()["b"], too_wide["b"])
    with pytest.raises(KeyError, match="not in this result"):
        too_wide["c"]


def test_the_summary_takes_another_interval(too_wide):
    summary = too_wide.summary(mass=0.68)
    np.testing.assert_allclose(summary.table.loc["a", ["16%", "84%"]], [-2, 2], atol=0.08)
    assert "16%" in summary
    with pytest.raises(ValueError, match="mass must be"):
        too_wide.summary(mass=68)


def test_a_small_share_of_zero_density_is_not_rounded_away(too_wide):
    assert "about 0.4% of" in replace(too_wide, details={"zero_density_share": 0.004}).summary()
