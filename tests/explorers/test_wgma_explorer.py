import asyncio

import numpy as np
import panel as pn
import pytest

import workbench as wb
from workbench import problems
from workbench.explorers import WGMAExplorer


def shown_after(*changes, **settings):
    """The explorer, and every result that it showed, after changes in quick succession."""

    async def change():
        explorer, shown = WGMAExplorer(components=100, variance=0.2, **settings), []
        explorer.param.watch(lambda event: shown.append(event.new), "result", onlychanged=False)
        for values in changes:
            explorer.param.update(**values)
            await asyncio.sleep(0)
        while pending := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(pending)
        return explorer, shown

    return asyncio.run(change())


def text_of(explorer):
    return " ".join(pane.object for pane in explorer.layout.select(pn.pane.Markdown))


@pytest.mark.parametrize("name", problems.PLANES)
def test_it_shows_what_the_same_lines_of_python_give(name):
    explorer, _ = shown_after({"problem": name, "draws_per_component": 7})
    problem = problems.load(name)
    start = wb.Mixture.grid(problem.plot_bounds, 10, variance=0.2)
    expected = wb.WGMA(start, draws_per_component=7).run(problem.target(), seed=0)
    np.testing.assert_array_equal(explorer.result.draws, expected.draws)
    assert f"{expected.n_evaluations} evaluations" in text_of(explorer)
    assert all(warning in text_of(explorer) for warning in expected.warnings)


@pytest.mark.parametrize("stabiliser", WGMAExplorer.param.stabiliser.objects[1:])
def test_a_stabiliser_changes_the_path_and_ends_at_the_same_fit(stabiliser):
    plain = shown_after({"ramp": 40})[0].result.history["objective"]
    eased = shown_after({"stabiliser": stabiliser, "strength": 1.0})[0].result.history["objective"]
    assert eased[2] > plain[2] + 0.01
    assert eased[-1] == pytest.approx(plain[-1], abs=0.01)


def test_only_the_newest_of_a_burst_of_changes_is_shown():
    _, shown = shown_after(*({"draws_per_component": m} for m in (40, 30, 3)))
    assert [result.n_evaluations for result in shown] == [300]


def test_a_sampler_error_appears_on_the_page(monkeypatch):
    nowhere = wb.Target(lambda x: -np.inf, bounds=[(-5, 5)] * 2)
    monkeypatch.setattr(problems.Problem, "target", lambda _: nowhere)
    explorer, _ = shown_after({"draws_per_component": 2})
    assert "The run failed" in text_of(explorer)
    assert "zero density" in text_of(explorer)
