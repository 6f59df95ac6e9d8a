import io
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from workbench import explorers, problems
from workbench.explorers import (
    AutomaticExplorer,
    MovingExplorer,
    RaceExplorer,
    StabilisersExplorer,
    WGMAExplorer,
    advice,
)

PATIENCE = 120
SMALL = {"components": 100, "variance": 0.25}


def shown(demo, *arguments, **settings):
    if demo is AutomaticExplorer:
        settings = {"slow_motion": False, "ess": 500} | settings
    if demo is RaceExplorer:
        settings = {"methods": ["wgma", "corrected", "emgma"]} | settings
    explorer = demo(*arguments, **settings).wait(PATIENCE)
    assert explorer.message == ""
    return explorer


def drawn(explorer, layer):
    return explorer.canvas.figure.select_one({"name": f"canvas.{layer}"}).data


def part(explorer, name):
    (pane,) = explorer.layout.select(lambda part: name in part.css_classes)
    return pane


def faded(explorer):
    return float(explorer.body.styles["--figure-opacity"]) < 1


def words(explorer, name):
    return part(explorer, name).object


def assert_code_reproduces(explorer, **given):
    exec(explorer.code, given)
    assert explorer.results
    for name, result in explorer.results.items():
        np.testing.assert_array_equal(given[name].draws, result.draws)
        np.testing.assert_array_equal(given[name].mixture.weights, result.mixture.weights)


def own_target():
    """Axes of very different scales, and a fixed parameter between them."""
    prior = {"a": stats.uniform(0, 1000), "fixed": 2.0, "b": stats.norm(0, 0.01)}
    return wb.Target(lambda x: -0.5 * ((x[:, 0] - 400) / 90) ** 2, prior, vectorized=True)


@pytest.mark.parametrize(
    ("demo", "settings"),
    [
        (WGMAExplorer, {}),
        (WGMAExplorer, {"problem": "wave", "corrected": True, "placement": "sobol", "seed": 3}),
        (WGMAExplorer, {"step": 2, "update": "clip", "placement": "graded", "step_size": 0.001}),
        (WGMAExplorer, {"problem": "isolated_trimodal", "gradient": "mini_batch"}),
        (StabilisersExplorer, {"tempering_start": 0.2, "step_size_shape": "harmonic", "step": 9}),
        (StabilisersExplorer, {"problem": "connected_trimodal", "polyak_window_end": 10}),
        (MovingExplorer, {"step": 4}),
        (MovingExplorer, {"problem": "wave", "method": "lma", "corrected": True}),
        (MovingExplorer, {"problem": "connected_trimodal", "method": "lma"}),
        (MovingExplorer, {"problem": "moon", "method": "multi_stage"}),
        (AutomaticExplorer, {"problem": "aliased_3"}),
        (RaceExplorer, {"problem": "moon", "methods": ["corrected", "lma", "automatic"]}),
    ],
)
def test_the_code_and_the_link_reproduce_the_view(demo, settings):
    explorer = shown(demo, **settings)
    assert_code_reproduces(explorer)
    first = explorer.result.draws
    if first.shape[1] > 1:
        dots = drawn(explorer, "draws")["x"]
        assert len(dots) > 100
        np.testing.assert_array_equal(dots, first[: len(dots), 0])
    again, complaints = demo.from_query(explorer.query())
    assert complaints == []
    assert all(getattr(again, name) == getattr(explorer, name) for name in demo.state_names())


@pytest.mark.parametrize("name", [name for name in explorers.DEMOS if name != "applications"])
def test_a_demo_takes_a_target_of_the_users(name):
    target = own_target()
    explorer = shown(explorers.load(name), target)
    result = list(explorer.results.values())[-1].corrected()
    assert result["a"].mean() == pytest.approx(400, abs=20)
    assert result["b"].std() == pytest.approx(0.01, rel=0.2)
    assert np.abs(drawn(explorer, "draws")["y"]).max() < 0.1
    assert_code_reproduces(explorer, target=target)


def test_the_automatic_demo_takes_one_unbounded_parameter():
    explorer = shown(AutomaticExplorer, wb.Target(lambda x: -0.5 * (x[0] - 50) ** 2, x0=[45.0]))
    assert 40 < explorer.canvas.x_range.start < 48 < 52 < explorer.canvas.x_range.end < 60
    assert drawn(explorer, "histogram")["top"].max() == pytest.approx(0.4, abs=0.25)


def test_unsuitable_targets_are_refused_with_the_remedy():
    with pytest.raises(TypeError, match="Wrap the function"):
        WGMAExplorer(np.sum)
    with pytest.raises(ValueError, match="use AutomaticExplorer"):
        WGMAExplorer(wb.Target(np.sum, bounds=[(0, 1)] * 3))
    with pytest.raises(ValueError, match="which part to show"):
        MovingExplorer(wb.Target(np.sum, x0=[0.0]))
    with pytest.raises(TypeError, match="'component' is not a setting"):
        WGMAExplorer(component=9)


@pytest.mark.parametrize("name", ["connected_trimodal", "four_gaussians"])
def test_one_button_gives_the_papers_run(name):
    explorer, problem = WGMAExplorer(problem=name), problems.load(name)
    explorer.load_paper_settings()
    expected = problem.paper_sampler().run(problem.target(), seed=0)
    found = explorer.wait(PATIENCE).result
    np.testing.assert_allclose(found.mixture.weights, expected.mixture.weights, atol=1e-9)


def test_the_preset_collapses_and_its_cures_work():
    def held(result):
        return 1 / np.sum(result.mixture.weights**2)

    explorer = shown(StabilisersExplorer)
    assert 3 * held(explorer.results["projected"]) < held(explorer.results["mirror"])
    assert "✗ collapsed" in words(explorer, "report-projected")
    for cure in ("Mixing", "Decay", "0.1 / k"):
        explorer.load_preset(cure)
        assert explorer.wait(PATIENCE).results["projected"].details["total_variation"] < 0.25
        assert "✓ settled" in words(explorer, "report-projected")


def test_scrubbing_and_correcting_cost_no_evaluation():
    target = own_target()
    explorer = shown(WGMAExplorer, target, **SMALL)
    spent, last = target.n_evaluations, drawn(explorer, "discs")["weight"]
    explorer.param.update(step=0, corrected=True)
    explorer.wait(PATIENCE)
    assert np.ptp(drawn(explorer, "discs")["weight"]) == 0 < np.ptp(last)
    assert target.n_evaluations == spent


def test_a_new_target_resets_the_zoom_and_suits_the_sizes():
    explorer = shown(WGMAExplorer, zoom=(0, 1, 0, 2), step=1, **SMALL)
    explorer.seed = 1
    assert (explorer.wait(PATIENCE).canvas.y_range.end, explorer.step) == (2, None)
    explorer.problem = "isolated_trimodal"
    assert (explorer.wait(PATIENCE).canvas.x_range.end, explorer.components) == (7, 49)


class Gate:
    """A density that waits to be let through, once armed."""

    def __init__(self):
        self.armed, self.reached, self.opened = False, threading.Event(), threading.Event()
        self.target = wb.Target(self, bounds=[(-5, 5)] * 2, vectorized=True)

    def __call__(self, x):
        if self.armed:
            self.reached.set()
            assert self.opened.wait(PATIENCE)
        return -0.5 * np.sum(x**2, 1)


def test_a_slow_run_blocks_nobody_and_never_overwrites_a_newer_one():
    gate, seen = Gate(), []
    explorer = shown(WGMAExplorer, gate.target, **SMALL)
    explorer.param.watch(lambda event: seen.extend(event.new.values()), "results")
    gate.armed, explorer.draws_per_component = True, 40
    assert gate.reached.wait(PATIENCE)
    assert shown(WGMAExplorer, **SMALL).result.finished
    explorer.draws_per_component = 3
    gate.opened.set()
    explorer.wait(PATIENCE)
    assert [result.settings["draws_per_component"] for result in seen] == [3]


@pytest.mark.parametrize("demo", [WGMAExplorer, AutomaticExplorer, RaceExplorer])
def test_a_change_withdraws_the_result_though_the_worker_is_held_up(demo):
    gate = Gate()
    settings = {WGMAExplorer: SMALL, RaceExplorer: {"methods": ["lma"]}}.get(demo, {})
    explorer = shown(demo, gate.target, **settings)
    assert not faded(explorer)
    gate.armed, explorer.seed = True, 1
    assert faded(explorer)
    assert explorer.result is None and explorer.code == ""
    gate.opened.set()
    assert explorer.wait(PATIENCE).result.settings["seed"] == 1
    assert not faded(explorer)


def test_pauses_do_not_count_against_the_time_limit():
    class Lingering(AutomaticExplorer):
        def pause_after(self, run):
            return 2.2 * (len(run.steps) == 2)

    target = wb.Target(lambda x: -0.5 * x[:, 0] ** 2, bounds=[(-5, 5)], vectorized=True)
    shown(AutomaticExplorer, target)
    explorer, began = Lingering(target, ess=500, max_seconds=2), time.monotonic()
    explorer._controller.worker.attach(lambda paint: None)
    assert explorer.wait(PATIENCE).result.reliable and time.monotonic() - began > 2.2

    explorer.max_seconds = 1e-4
    explorer.rerun()
    assert not explorer.wait(PATIENCE).result.finished
    report = words(explorer, "report")
    assert "time limit" in report and "checkpoint" not in report


def test_advice_names_the_controls_that_the_page_has():
    collapsing = {"update": "projected", "step_size": 0.5, "iterations": 20, **SMALL}
    collapsing["problem"] = "four_gaussians"
    explorer = shown(WGMAExplorer, **collapsing)
    report = words(explorer, "report")
    assert "mirror descent" in report and "Switch on the importance correction" in report
    assert "corrected()" not in report
    assert "your own code" not in report
    bare = " ".join(advice.page_warnings(explorer.result, "", stopped=False))
    assert "Weight collapse" in bare and "total variation" in bare and "correct" not in bare

    reworded = replace(explorer.result, run_faults=("Cut.", "Biased."), details={"resumable": 0.0})
    first, second, *_ = advice.page_warnings(reworded, "", stopped=True)
    assert "you stopped it" in first and second == "Biased."
    assert advice.needs_code(reworded)
    assert not advice.needs_code(replace(reworded, run_faults=("Cut.",)))


def test_a_stopped_run_says_so_and_its_code_and_link_hold_the_step():
    gate = Gate()
    explorer = shown(MovingExplorer, gate.target, sweeps=1)
    gate.armed, explorer.sweeps = True, 80
    assert gate.reached.wait(PATIENCE)
    explorer.stop()
    gate.opened.set()
    result = explorer.wait(PATIENCE).result
    assert not result.finished and not result.reliable
    assert explorer.query()["step"] == "1"
    assert_code_reproduces(explorer, target=gate.target)


@pytest.mark.parametrize(
    ("demo", "settings", "reason"),
    [
        (WGMAExplorer, {"components": 1600, "draws_per_component": 200}, "Lower N, M or σ²"),
        (
            StabilisersExplorer,
            {"problem": "isolated_trimodal", "components": 625, "variance": 1},
            "Lower N",
        ),
        (
            StabilisersExplorer,
            {"entropy_penalty_start": 1, "entropy_penalty_shape": "geometric"},
            "λ, entropy penalty: A geometric ramp needs",
        ),
    ],
)
def test_bad_settings_give_their_reason_and_the_demo_recovers(demo, settings, reason):
    explorer = demo(**settings).wait(PATIENCE)
    assert reason in explorer.message and explorer.result is None
    explorer.param.update(**{name: demo.param[name].default for name in settings})
    assert explorer.wait(PATIENCE).message == "" and explorer.result.finished


def test_an_error_of_the_function_is_shown_escaped():
    def broken(x):
        raise RuntimeError("<b>no</b>")

    explorer = AutomaticExplorer(wb.Target(broken, bounds=[(0, 1)] * 2)).wait(PATIENCE)
    (pane,) = explorer.layout.select(lambda part: "message" in part.css_classes)
    assert pane.visible and "&lt;b&gt;no&lt;/b&gt;" in pane.object


def test_the_download_holds_the_draws():
    explorer = shown(AutomaticExplorer)
    table = pd.read_csv(io.StringIO(explorer.csv().read()))
    assert tuple(table) == explorer.result.names
    np.testing.assert_allclose(table, explorer.result.draws)


def test_the_download_keeps_a_name_from_being_a_spreadsheet_formula():
    target = wb.Target(lambda x: -0.5 * x @ x, bounds={"=1+1": (-5, 5), "a$_$b": (-5, 5)})
    explorer = shown(AutomaticExplorer, target)
    table = pd.read_csv(explorer.csv())
    assert list(table) == ["'=1+1", "a$_$b"]
    np.testing.assert_allclose(table, explorer.result.draws)
