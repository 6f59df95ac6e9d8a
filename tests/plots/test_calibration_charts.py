import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from workbench.engine.results.figures.conventions import BLUE, ORANGE
from workbench.metrics import Predictions
from workbench.plots.charts import calibration

METHODS = {"net": Predictions.of(np.log([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4]]), [0, 1, 0])}


@pytest.mark.parametrize(
    ("chart", "options", "points"),
    [
        (calibration.reliability, {"bins": 4}, [[0.6, 1], [0.85, 0.5]]),
        (calibration.confidences, {"bins": 2}, [[0, 0], [0.5, 3], [1, 3]]),
        (calibration.risk_coverage, {}, [[1 / 3, 0], [2 / 3, 1 / 2], [1, 1 / 3]]),
    ],
)
def test_each_method_gets_a_labelled_line(chart, options, points):
    axes = Figure().subplots()
    chart(axes, METHODS, **options)
    (line,), labels = axes.get_legend_handles_labels()
    assert labels == ["net"]
    assert line.get_xydata() == pytest.approx(np.array(points))


def test_a_change_is_coloured_only_if_its_interval_leaves_out_zero():
    pairs = [("a", "net"), ("b", "net"), ("a", "a, equal weights")]
    rows = [[-2, -3, -1], [2, 1, 3], [1, -1, 2]]
    table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(pairs), ["value", "low", "high"])
    axes = Figure().subplots()
    calibration.changes(axes, table)
    dots = [line for line in axes.lines if line.get_marker() == "o"]
    assert [dot.get_color() for dot in dots] == [BLUE, ORANGE, "0.45"]
    assert [dot.get_xdata()[0] for dot in dots] == [-2, 2, 1]
    assert [text.get_text() for text in axes.get_yticklabels()] == ["a", "b", "a vs equal weights"]
