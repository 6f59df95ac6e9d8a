import math
from dataclasses import replace

import numpy as np
import pytest
from mixed_result import LAW, K, mixed_result, result_of
from round_trip import assert_survives_saving, reloaded
from scipy import stats

import workbench as wb


@pytest.fixture(scope="module")
def result():
    return mixed_result()


def test_each_kind_of_parameter_comes_back_as_itself(result):
    assert result["gain"].shape == (len(result.draws), 3)
    np.testing.assert_array_equal(result["gain[1]"], result["gain"][:, 1])
    assert result["k"].dtype == np.int64
    np.testing.assert_array_equal(result["law"] == "power", result.draws[:, 5] == 1)
    table = result.to_dataframe()
    assert (table["k"].dtype, list(table["law"].cat.categories)) == (np.int64, list(LAW))
    np.testing.assert_array_equal(table["law"], result["law"])


def test_a_scalar_named_like_an_element_stays_a_scalar(tmp_path):
    result = reloaded(result_of({"theta[0]": np.arange(9.0), "theta[1]": np.ones(9)}), tmp_path)
    assert list(result.to_xarray()) == ["theta[0]", "theta[1]"]
    with pytest.raises(KeyError, match="not in this result"):
        result["theta"]


def test_the_summary_gives_probabilities_and_no_mean_of_indices(result):
    summary = result.summary()
    assert list(summary.table.index) == ["gain[0]", "gain[1]", "gain[2]", "a", "k", "c"]
    for name, exact in (("law", LAW), ("k", {k: K.pmf(k) for k in range(5)})):
        found = summary.probabilities[name]
        assert list(found.index) == list(exact)
        assert (abs(found["probability"] - list(exact.values())) < 4 * found["mc error"]).all()
    assert "law = power 0.7" in summary
    assert "law = power" in summary._repr_html_()


def test_a_probability_scatters_by_its_error():
    tables = [mixed_result(300, seed=seed).summary().probabilities["law"] for seed in range(100)]
    found, errors = np.transpose([table.loc["power"] for table in tables])
    assert found.std() == pytest.approx(errors.mean(), rel=0.2)


def test_extras_are_summarised_where_they_are_finite():
    a = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    extras = {"half": np.where(a > 0, a, np.nan), "steps": np.arange(4000), "a": -a}
    summary = result_of({"a": a}, extras=extras | {"curve": np.ones((4000, 2))}).summary()
    assert list(summary.table.index) == ["a", "half", "steps", "extra_a"]
    assert summary.table.loc["half", "mean"] == pytest.approx(np.sqrt(2 / np.pi), abs=0.001)
    assert "half for 50% of the posterior" in summary
    assert summary.probabilities == {}


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_gets_dimensions_and_probabilities(result, tmp_path):
    import arviz

    result.to_netcdf(tmp_path / "posterior.nc")
    for data in (result.to_xarray(), arviz.from_netcdf(tmp_path / "posterior.nc").posterior):
        assert data["gain"].dims == ("chain", "draw", "gain_dim_0")
        np.testing.assert_array_equal(data["law"][0], result["law"])
        means = arviz.summary(data, kind="stats", round_to="none")["mean"]
        assert means["law_is[power]"] == pytest.approx(0.7, abs=0.03)
        assert means["gain[0]"] == pytest.approx(1, abs=0.08)
        assert "law" not in means


@pytest.mark.parametrize("options", [tuple(LAW), (None, 1.5, True), ((1, 2), (3, "x"), 7)])
def test_plain_options_survive_saving(options, tmp_path):
    result = mixed_result(200, options)
    assert_survives_saving(result, tmp_path)
    assert reloaded(result, tmp_path).variables[3].options == options


def test_other_options_are_saved_as_labels_until_the_prior_is_given(tmp_path):
    prior = {"a": stats.norm(), "law": wb.Choice([math.sin, math.cos])}
    result = wb.sample(lambda a, law: law(a), prior, by_name=True, ess=300, seed=0)
    loaded = reloaded(result, tmp_path)
    assert set(loaded["law"]) == {"sin", "cos"}
    assert repr(loaded.summary()) == repr(result.summary())
    with pytest.raises(ValueError, match="only as labels"):
        loaded.derive(odd=lambda law: law is math.sin)
    restored = reloaded(result, tmp_path, prior=prior).derive(value=lambda a, law: law(a))
    np.testing.assert_allclose(restored.extras["value"], result.log_likelihood)
    with pytest.raises(ValueError, match=r"options \['sin', 'cos'\]"):
        reloaded(result, tmp_path, prior=prior | {"law": wb.Choice([math.cos, math.sin])})


def test_each_option_has_its_own_modes_and_neighbouring_integers_share_one():
    def log_likelihood(a, k, law):
        centre = abs(a) if law == "two" else a
        return -50 * (centre - 1) ** 2 - (k - 3) ** 2 / 3

    prior = {"a": stats.uniform(-2, 4), "k": stats.randint(0, 7), "law": wb.Choice(["one", "two"])}
    sampled = wb.sample(log_likelihood, prior, by_name=True, ess=1500, seed=0)
    for result in (sampled, replace(sampled, mode_labels=None)):
        modes = result.modes()
        found = zip(modes["law option"], modes["a mean"].round(), strict=True)
        assert sorted(found) == [("one", 1), ("two", -1), ("two", 1)]
        assert (abs(modes["mass"] - 1 / 3) < 4 * modes["mass error"]).all()
        assert set(result.mode(0)["law"]) == {modes["law option"][0]}


@pytest.mark.filterwarnings("error")
def test_no_extra_keeps_the_summary_from_printing():
    a = np.linspace(-1, 1, 101)
    extras = {"huge": 1e300 * a, "never": a * np.nan, "tiny": np.where(a < 1, 1e-30 * a, np.inf)}
    summary = result_of({"a": a}, extras=extras, log_likelihood=a).summary()
    assert "never for 100%, tiny for 0.99% of the posterior" in summary
    assert "never & undefined" in summary.to_latex()
