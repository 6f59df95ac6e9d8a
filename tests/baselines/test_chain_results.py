"""A result that holds chains: its diagnostics, its reports and its file."""

import warnings

import numpy as np
import pytest
from round_trip import assert_survives_saving
from scipy import signal, stats

import workbench as wb
from workbench.baselines import MH
from workbench.engine.results.chains import errors_of_means, r_hat_and_bulk_ess, tail_ess


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return pytest.importorskip("arviz")


@pytest.fixture(scope="module")
def result():
    prior = {"mean": stats.norm(), "fixed": 2.0, "rate": stats.gamma(3)}
    return MH(draws=3000, warmup=1000).run(wb.Target(lambda x: -x[2], prior), seed=0)


@pytest.mark.parametrize("correlation", [-0.5, 0.0, 0.9])
@pytest.mark.parametrize("shift", [0.0, 0.3])
def test_the_diagnostics_are_those_of_arviz(arviz, correlation, shift):
    noise = np.random.default_rng(0).standard_t(5, (4, 1000))
    values = signal.lfilter([1], [1, -correlation], noise) + shift * np.arange(4)[:, None]
    chains = values[..., None]
    r_hat, bulk = r_hat_and_bulk_ess(chains)
    assert r_hat[0] == pytest.approx(arviz.rhat(values), abs=1e-6)
    assert bulk[0] == pytest.approx(arviz.ess(values, method="bulk"), rel=0.02)
    tail = arviz.ess(values, method="tail", prob=(0.05, 0.95))
    assert tail_ess(chains)[0] == pytest.approx(tail, rel=0.02)
    assert errors_of_means(chains)[0] == pytest.approx(arviz.mcse(values).item(), rel=0.02)


def test_one_chain_is_judged_by_its_two_halves():
    values = np.random.default_rng(0).normal(size=1000) + np.linspace(0, 2, 1000)
    halves = stats.norm.ppf((stats.rankdata(values) - 3 / 8) / 1000.25).reshape(2, 500)
    expected = np.sqrt(499 / 500 + halves.mean(1).var(ddof=1) / halves.var(1, ddof=1).mean())
    assert expected > 1.1
    assert r_hat_and_bulk_ess(values[None, :, None])[0] == pytest.approx([expected], abs=1e-3)


def test_tiny_units_change_nothing_and_a_constant_has_no_diagnostics():
    values = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(4, 500)))
    chains = np.stack([values, 1e-21 * values, np.full_like(values, 0.1)], axis=2)
    for usual, tiny, constant in (*r_hat_and_bulk_ess(chains), tail_ess(chains)):
        assert tiny == pytest.approx(usual) and np.isnan(constant)
    usual, tiny, constant = errors_of_means(chains)
    assert 1e21 * tiny == pytest.approx(usual) and constant == 0


def test_the_dataset_keeps_the_chains_in_order(arviz, result):
    dataset = result.to_xarray()[["mean", "rate"]]
    np.testing.assert_array_equal(dataset["rate"], result.chains[..., 2])
    np.testing.assert_allclose(arviz.rhat(dataset).to_dataarray(), result.r_hat[[0, 2]], atol=1e-6)
    assert result.ess == pytest.approx(float(arviz.ess(dataset).to_dataarray().min()), rel=0.02)


def test_the_summary_allows_for_autocorrelation(result):
    summary = result.summary()
    assert "4 of 3,000 draws" in summary and "to compile" in summary
    row = summary.table.loc["mean"]
    assert row["R-hat"] == result.r_hat[0]
    assert row["mc error"] > 2 * row["sd"] / np.sqrt(len(result.draws))


def test_saving_and_loading(result, tmp_path):
    assert_survives_saving(result, tmp_path)


def test_chains_from_an_earlier_release_still_open(root):
    loaded = wb.load(root / "tests" / "fixtures" / "v2_chains.npz")
    assert loaded.chains.shape == (4, 100, 2)
    np.testing.assert_allclose(r_hat_and_bulk_ess(loaded.chains)[0], loaded.r_hat)


def test_figures(result):
    assert result.plot().axes[-1].get_xlabel() == "rate"
    assert len(result.plot(kind="marginals").axes) == 2
    assert len(result.plot(kind="convergence").axes) == len(result.history)


def test_what_chains_cannot_give_is_explained(result):
    assert result.corrected() is result
    for attempt in (
        result.modes,
        lambda: result.plot(kind="weights"),
        lambda: result.reweighted({"mean": stats.norm(), "rate": stats.gamma(2)}),
    ):
        with pytest.raises(ValueError, match="Markov chains"):
            attempt()
