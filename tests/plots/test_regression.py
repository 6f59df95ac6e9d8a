import numpy as np

from workbench.plots import charts
from workbench.plots.charts import regression


def test_marginals_say_what_is_out_of_view():
    reference = np.random.default_rng(0).normal(size=(4000, 2))
    stray = reference + np.array([0.0, 100.0]) * (np.arange(4000) < 1000)[:, None]
    figure = regression.marginals({"good": reference, "stray": stray}, reference, "ab", truths=[0])
    assert [axes.get_ylabel() for axes in figure.axes] == ["good", "", "stray", ""]
    assert [len(axes.lines) for axes in figure.axes] == [2, 1, 2, 1]
    notes = [[text.get_text() for text in axes.texts] for axes in figure.axes]
    assert notes == [[], [], [], ["25% out\nof view"]]


def test_a_band_holds_the_middle_95_percent():
    _, (axes,) = charts.panels()
    regression.band(axes, np.array([0.0, 1.0]), np.linspace([0, 0], [1, 1], 1001))
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([heights.min(), heights.max()], [0.025, 0.975])
    np.testing.assert_allclose(axes.lines[0].get_ydata(), 0.5)
