from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb


@pytest.fixture(scope="module")
def models():
    def run(sd):
        return wb.sample(
            lambda x: stats.norm.logpdf(1, x[:, 0]), [stats.norm(0, sd)], vectorized=True, seed=0
        )

    return {"wide": run(10), "narrow": run(1)}


def test_models_are_ranked_with_their_bayes_factors(models):
    table = wb.compare(models)
    factor = stats.norm.pdf(1, 0, 101**0.5) / stats.norm.pdf(1, 0, 2**0.5)
    wide = table.loc["wide"]
    assert list(table.index) == ["narrow", "wide"]
    assert abs(wide["log_bayes_factor"] - np.log(factor)) < 4 * wide["log_bayes_factor_error"]
    assert wide["probability"] == pytest.approx(factor / (1 + factor), abs=0.01)
    assert table["reliable"].all()
    assert list(wb.compare(list(models.values())).index) == [1, 0]


def test_doubtful_and_missing_evidences_are_warned_of(models):
    doubtful = replace(models["wide"], run_faults=("A mode may be missing.",))
    empty = replace(models["narrow"], log_evidence=None, log_evidence_error=None)
    with pytest.warns(wb.WorkbenchWarning) as caught:
        table = wb.compare({"empty": empty, "doubtful": doubtful})
    assert "'empty' has no evidence" in str(caught[0].message)
    assert "A mode may be missing" in str(caught[1].message)
    np.testing.assert_array_equal(table["probability"], [1, np.nan])
    assert not table["reliable"].any()


def test_mistakes_are_named(models):
    with pytest.raises(TypeError, match="a list or a dict"):
        wb.compare(models["wide"])
    with pytest.raises(TypeError, match="Model 1 must be a Result"):
        wb.compare([models["wide"], -3.2])
    with pytest.raises(ValueError, match="at least one"):
        wb.compare([])


def test_a_narrow_terminal_hides_no_column(models):
    with pd.option_context("display.max_columns", 2):
        assert "log_bayes_factor_error" in str(wb.compare(models))
        assert "x0 mean" in str(models["wide"].modes())


def test_only_the_display_is_rounded(models):
    given = {"a": (-1234.56789012, 0.0123456), "b": (-1264.0, 0.0002123)}
    base = models["wide"]
    table = wb.compare(
        {k: replace(base, log_evidence=z, log_evidence_error=e) for k, (z, e) in given.items()}
    )
    assert isinstance(table, pd.DataFrame)
    assert [line.split() for line in str(table).splitlines()[2:]] == [
        ["a", "-1234.568", "0.012", "0.000", "0.000", "1.000", "True"],
        ["b", "-1264.000", "0.0002", "-29.432", "0.012", "1.7e-13", "True"],
    ]
    assert "<td>-1234.568</td>" in table._repr_html_()
    assert table.loc["a", "log_evidence"] == -1234.56789012


@pytest.fixture(scope="module")
def runs():
    def run(**where):
        return wb.sample(lambda x: -np.abs(x[:, 0]), vectorized=True, ess=300, seed=0, **where)

    return {
        "boxed": run(bounds=[(-25, 25)]),
        "ray": run(bounds=[(0, None)]),
        "started": run(x0=[1.0]),
        "uniform": run(prior=[stats.uniform(-25, 50)]),
        "unit": run(prior=[stats.uniform(0, 1)]),
        "transform": run(prior=lambda u: 50 * u - 25, names=["x0"]),
    }


@pytest.mark.parametrize("bare", ["boxed", "ray", "started"])
@pytest.mark.parametrize("proper", ["uniform", "unit", "transform"])
def test_a_run_without_a_prior_is_not_ranked_beside_one_with(runs, bare, proper, tmp_path):
    for name in (bare, proper):
        runs[name].save(tmp_path / name)
    for get in (runs.get, lambda name: wb.load(tmp_path / name)):
        with pytest.raises(ValueError, match=f"model '{bare}' ran with bounds.*normalised=True"):
            wb.compare({name: get(name) for name in (proper, bare)})


@pytest.mark.filterwarnings("error")
def test_runs_that_are_alike_or_vouched_for_are_ranked(runs):
    boxed, uniform = runs["boxed"], runs["uniform"]
    table = wb.compare([boxed, uniform], normalised=True)
    assert table.loc[1, "log_bayes_factor"] == pytest.approx(-np.log(50), abs=0.05)
    given = boxed.reweighted([stats.uniform(-25, 50)])
    table = wb.compare([given, uniform, runs["transform"]])
    np.testing.assert_allclose(table["probability"], 1 / 3, atol=0.02)
    assert wb.compare([runs["unit"], uniform]).index[0] == 0
    assert wb.compare([boxed, boxed])["probability"].tolist() == [0.5, 0.5]
    with pytest.warns(wb.WorkbenchWarning, match=f"{np.log(50):.3f} for 0"):
        wb.compare([boxed, runs["started"]])


@pytest.mark.parametrize("version", [1, 2])
def test_files_of_every_version_tell_whether_they_had_a_prior(root, version):
    folder = root / "tests" / "fixtures"
    saved = {name: wb.load(folder / f"v{version}_{name}.npz") for name in ("automatic", "wgma")}
    with pytest.raises(ValueError, match="model 'wgma' ran with bounds"):
        wb.compare(saved)


def test_a_prior_for_only_some_parameters_is_not_taken_for_a_normalised_one(tmp_path):
    def run(**prior):
        return wb.sample(lambda x: -0.5 * (x**2).sum(1), vectorized=True, seed=0, **prior)

    first, second = stats.uniform(-10, 20), stats.uniform(-50, 100)
    proper = run(prior={"a": first, "b": second})
    partly = run(bounds=[(-10, 10), (-50, 50)], names=["a", "b"]).reweighted({"a": first})
    partly.save(tmp_path / "partly")
    for each in (partly, wb.load(tmp_path / "partly")):
        with pytest.raises(ValueError, match=f"{np.log(100):.3f} for 0"):
            wb.compare([each, proper])
    table = wb.compare([partly.reweighted({"b": second}), proper])
    np.testing.assert_allclose(table["probability"], 0.5, atol=0.02)
