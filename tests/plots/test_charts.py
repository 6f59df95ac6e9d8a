import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import plots, problems
from workbench.plots import charts

RUNS = pd.DataFrame(
    {"n": n, "method": method, "error": scale * (seed + 1) / n}
    for method, scale in (("slow", 2.0), ("fast", 1.0))
    for n in (10, 20)
    for seed in range(3)
)


def test_panels_leaves_no_spare_axes():
    figure, cells = charts.panels(4, columns=3, titles="abcd")
    assert figure.axes == cells
    assert [axes.get_title() for axes in cells] == list("abcd")


def test_curves_are_medians_in_the_order_of_the_table():
    _, (axes,) = charts.panels()
    charts.curves(axes, RUNS, "n", "error", by="method", log="xy")
    assert [line.get_label() for line in axes.lines] == ["slow", "fast"]
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[10, 0.4], [20, 0.2]])
    assert (axes.get_xscale(), axes.get_ylabel()) == ("log", "Error")


def test_ranking_shows_every_run_and_the_floor():
    _, (axes,) = charts.panels()
    charts.ranking(axes, RUNS, "error", floor=0.01)
    assert [label.get_text() for label in axes.get_yticklabels()] == ["slow", "fast"]
    np.testing.assert_array_equal(axes.lines[0].get_xdata(), RUNS["error"][:6])
    assert axes.lines[-1].get_xdata()[0] == 0.01


def test_heatmap_writes_the_median_in_each_cell():
    _, (axes,) = charts.panels()
    charts.heatmap(axes, RUNS, "n", "method", "error")
    assert [text.get_text() for text in axes.texts] == ["0.4", "0.2", "0.2", "0.1"]


def test_a_histogram_does_not_hide_draws_out_of_view():
    _, (axes,) = charts.panels()
    charts.sample(axes, [0.2, 0.4, 0.6, 7.0], [(0, 1)])
    heights, edges, _ = axes.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.75)
    assert axes.texts[0].get_text() == "25% out of view"


@pytest.mark.parametrize("name", ["connected_trimodal", "moon"])
def test_samples_stand_side_by_side_in_one_window(name):
    problem = problems.load(name)
    start = wb.Mixture.grid(problem.plot_bounds, 12)
    result = wb.WGMA(start).run(problem.target(), seed=0)
    samples = {"Exact": problem.exact_draws(100, seed=0), "WGMA": result}
    figure = charts.side_by_side(samples, problem.log_density, problem.plot_bounds)
    charts.components(figure.axes[1], result.mixture)
    assert [axes.get_title() for axes in figure.axes] == list(samples)
    assert {axes.get_xlim() for axes in figure.axes} == {tuple(problem.plot_bounds[0])}
    assert plots.png(figure).data.startswith(b"\x89PNG")


def test_a_figure_name_must_suit_a_file():
    with pytest.raises(ValueError, match="file name"):
        plots.png(charts.panels()[0], "../elsewhere")
