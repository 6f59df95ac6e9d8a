import sys
import threading

import numpy as np
import panel as pn
import pytest

import workbench as wb
from workbench.explorers import RaceExplorer, race_methods
from workbench.explorers.race_controller import BUDGETS

PATIENCE = 300
BOX = [(-5, 5), (-5, 5)]


def race(*arguments, **settings):
    return RaceExplorer(*arguments, **settings).wait(PATIENCE)


def words(explorer, name):
    panes = explorer.layout.select(pn.pane.HTML)
    return [pane.object for pane in panes if name in pane.css_classes]


def charted(explorer, cost):
    (figure,) = (p.object for p in explorer.layout.select(pn.pane.Bokeh) if p.object.name == cost)
    return figure.select_one({"name": f"{cost}.laps"}).data


def bowl(on_call=lambda x: None):
    def log_density(x):
        on_call(x)
        return -0.5 * (x**2).sum(1)

    return wb.Target(log_density, bounds=BOX, vectorized=True)


def test_the_charts_and_the_verdicts_are_those_of_the_results():
    explorer = race(methods=["lma", "emgma"])
    result, dots = explorer.results["emgma"], charted(explorer, "n_evaluations")
    distance = explorer.subject.reference.total_variation(result.draws[:4000])
    assert (dots["x"][-1], dots["y"][-1]) == (result.n_evaluations, distance)
    assert charted(explorer, "seconds")["y"] == dots["y"]
    laplace, fitted = words(explorer, "caption")
    assert "✗ not reliable" in laplace and "✓ reliable" in fitted and f"{distance:.3f}" in fitted
    assert "LMA: not reliable" in words(explorer, "faults")[0]

    explorer.step = BUDGETS.index(10_000)
    laplace, fitted = words(explorer.wait(PATIENCE), "caption")
    assert "✗ not reliable" in laplace
    assert "No verdict yet" in fitted and "8,192 evaluations" in fitted


def test_finished_runs_are_kept_until_the_seed_changes():
    calls = []
    explorer = race(bowl(calls.append), methods=["wgma"])
    first, spent = explorer.result, len(calls)
    explorer.methods = ["corrected", "wgma"]
    assert explorer.wait(PATIENCE).result is first and len(calls) == spent
    np.testing.assert_array_equal(explorer.results["corrected"].draws, first.corrected().draws)
    assert "give exact_draws=" in words(explorer, "key")[0]
    explorer.seed = 1
    assert explorer.wait(PATIENCE).result.settings["seed"] == 1


def test_the_page_fills_in_during_a_run_and_stop_leaves_the_rest_unrun():
    reached, release = threading.Event(), threading.Event()

    def hold_the_first_sweep(x):
        if len(x) > 1000 and len(x) < 4097 and not release.is_set():
            reached.set()
            release.wait(PATIENCE)

    explorer = RaceExplorer(bowl(hold_the_first_sweep), methods=["wgma", "emgma", "automatic"])
    with pytest.raises(TimeoutError):
        explorer.wait(0)
    assert reached.wait(PATIENCE)
    with pytest.raises(TimeoutError):
        explorer.wait(0)
    done, _, waiting = words(explorer, "caption")
    assert "reliable" in done and "Waiting" in waiting
    explorer.stop()
    release.set()
    results = explorer.wait(PATIENCE).results
    assert {name: each.finished for name, each in results.items()} == {"wgma": True, "emgma": False}
    assert "Not run" in words(explorer, "caption")[2] and "cut short" in explorer.code
    explorer.methods = ["emgma"]
    assert explorer.wait(PATIENCE).result.finished


def test_without_jax_the_rest_run_and_the_page_says_how_to_install_it(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("workbench.baselines")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delitem(vars(wb), "baselines", raising=False)
    monkeypatch.setitem(sys.modules, "jax", None)
    explorer = race(methods=["lma", "nuts"])
    assert list(explorer.results) == ["lma"]
    assert "pip install" in words(explorer, "install")[0]
    assert "NUTS failed" in words(explorer, "faults")[0]
    assert "needs jax" in words(explorer, "faults")[0]
    mixtures, baselines = explorer.layout.select(pn.widgets.CheckBoxGroup)
    baselines.value = []
    assert explorer.wait(PATIENCE).methods == ["lma"]
    assert baselines.disabled and not mixtures.disabled


def test_no_method_is_explained_and_a_bad_link_is_named():
    explorer = race(methods=[])
    assert "Tick at least one" in explorer.message
    assert RaceExplorer.from_query(explorer.query())[0].methods == []
    explorer, (complaint,) = RaceExplorer.from_query({"methods": "lma-gibbs"})
    assert complaint.startswith("methods must be some of wgma") and "wgma" in explorer.methods


def test_every_baseline_is_entered():
    pytest.importorskip("blackjax")
    subject = RaceExplorer().subject
    built = [
        race_methods.RACE_METHODS[name].call(subject).build() for name in race_methods.BASELINES
    ]
    assert sorted(type(sampler).__name__ for sampler in built) == sorted(wb.baselines.__all__)


@pytest.mark.slow
def test_every_method_finishes_and_its_code_gives_the_same_draws():
    pytest.importorskip("blackjax")
    explorer = race(
        problem="connected_trimodal", methods=list(race_methods.RACE_METHODS), max_seconds=200
    )
    exec(explorer.code, variables := {})
    assert list(explorer.results) == list(race_methods.RACE_METHODS)
    for name, result in explorer.results.items():
        assert result.finished
        np.testing.assert_array_equal(variables[name].draws, result.draws)
