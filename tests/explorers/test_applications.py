import re

import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.explorers import ApplicationsExplorer
from workbench.problems import dose_design, lotka_volterra, sensor_network, sir

PATIENCE = 300


def fitted(**settings):
    explorer = ApplicationsExplorer(**settings).wait(PATIENCE)
    assert explorer.message == ""
    return explorer


def drawn(explorer, layer):
    return getattr(explorer.figures, layer.split(".")[0]).figure.select_one({"name": layer}).data


def findings(explorer):
    return re.sub(r"(<[^>]*>)+", "|", explorer.figures.findings.object)


def rerun_code(explorer):
    names = {}
    exec(explorer.code, names)
    np.testing.assert_array_equal(names["result"].draws, explorer.result.draws)
    return names


def test_the_pelts_are_split_where_the_fit_ends_and_the_bands_hold_the_noise():
    explorer, census = fitted(years=15), lotka_volterra.read()
    rerun_code(explorer)
    draws, inside = explorer.result.draws, 0
    centres = np.log(lotka_volterra.expected(census, draws))
    for species, name in enumerate(("prey", "predators")):
        counts, bands = census.counts[:, species], drawn(explorer, f"{name}.bands")
        np.testing.assert_array_equal(drawn(explorer, f"{name}.used")["y"], counts[:15])
        np.testing.assert_array_equal(drawn(explorer, f"{name}.unused")["y"], counts[15:])
        low, high = (bands[end][np.isin(bands["x"], census.times)] for end in ("low", "high"))
        noise = stats.norm(centres[..., species], draws[:, [6 + species]])
        assert noise.cdf(np.log(low)).mean(axis=0) == pytest.approx(0.025, abs=0.01)
        assert noise.cdf(np.log(high)).mean(axis=0) == pytest.approx(0.975, abs=0.01)
        inside += ((low <= counts) & (counts <= high))[15:].sum()
    assert f"|{inside} of 12|" in findings(explorer)


def test_more_days_narrow_the_forecast_of_the_epidemic():
    def last_width():
        bands = drawn(explorer, "cases.bands")
        return np.log(bands["high"][-1] / bands["low"][-1])

    explorer = fitted(problem="sir", days=7)
    early = last_width()
    assert len(drawn(explorer, "cases.unused")["x"]) == 14
    explorer.days = 21
    rerun_code(explorer.wait(PATIENCE))
    assert last_width() < early / 2
    r0 = np.median(sir.reproduction_number(explorer.result.draws))
    assert f"|R0|{r0:.2f}|" in findings(explorer) and "None is held out" in findings(explorer)


@pytest.mark.parametrize(("design", "wells"), [("greedy", 9), ("d_optimal", 1), ("uniform", 42)])
def test_the_wells_are_the_designs_and_the_ec50_is_that_of_quadrature(design, wells):
    explorer = fitted(problem="dose_design", design=design, wells=wells, ess=4000, seed=2)
    names, bars = rerun_code(explorer), drawn(explorer, "wells.bars")
    assert bars["tested"].tolist() == names["counts"].tolist() and bars["tested"].sum() == wells
    assert bars["responded"].tolist() == names["responded"].tolist()
    exact = dose_design.Posterior(names["prior"], names["counts"], names["responded"]).ec50(0.5)
    shown = re.search(r"wb.sample\|(.+?)\|", findings(explorer))[1]
    assert float(shown) == pytest.approx(exact, rel=0.04)
    bands = drawn(explorer, "response.bands")
    assert np.interp(exact, bands["x"], bands["median"]) == pytest.approx(0.5, abs=0.04)


def test_a_fit_that_is_cut_short_shows_its_data_and_is_not_trusted():
    explorer = fitted(problem="sensor_network", ranges=9, max_seconds=0.01)
    for layer, links in (("ranged", 9), ("withheld", 5)):
        assert np.isfinite(drawn(explorer, f"network.{layer}")["x"]).sum() == 2 * links
    assert not explorer.result.reliable and explorer.step is None
    assert "not reliable" in explorer._report.object


@pytest.mark.slow
def test_the_clouds_are_the_draws_of_each_sensor():
    explorer = fitted(problem="sensor_network", max_seconds=PATIENCE)
    places = sensor_network.positions(rerun_code(explorer)["result"].draws)
    clouds = drawn(explorer, "network.clouds")
    np.testing.assert_array_equal(clouds["y"][clouds["sensor"] == 2], places[:1000, 2, 1])
    assert "Heaviest mirror modes" in findings(explorer)


def test_a_new_application_replaces_a_run_and_a_links_step_is_ignored():
    explorer = ApplicationsExplorer(problem="sensor_network")
    explorer.rerun()
    explorer.param.update(problem="dose_design", step=1)
    assert explorer.wait(PATIENCE).result.names == ("alpha", "beta") and explorer.result.reliable
    assert len(drawn(explorer, "network.clouds")["x"]) == 0


def test_a_target_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="use AutomaticExplorer"):
        ApplicationsExplorer(wb.Target(np.sum, bounds=[(0, 1)]))
