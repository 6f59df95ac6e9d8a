import numpy as np
import pytest

from workbench.plots import charts
from workbench.plots.charts import posteriors

DRAWS = np.random.default_rng(0).lognormal(size=(2000, 2))


@pytest.mark.parametrize("log", [False, True])
def test_each_row_shows_its_sample_under_the_reference(log):
    samples = {"right": DRAWS, "too large": 10 * DRAWS}
    figure = posteriors.stacked_marginals(samples, DRAWS, ["a", "b"], log=log)
    _, _, sample, outline = (patch.get_data() for patch in figure.axes[1].patches)
    np.testing.assert_allclose(sample.edges, 10 * outline.edges)
    assert (sample.baseline, sample.values.max()) == (-1, pytest.approx(-0.15))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == list(samples)


def test_pairs_show_the_chosen_columns():
    (axes,) = posteriors.pairs({"draws": DRAWS}, ["a", "b"], [(1, 0)]).axes
    np.testing.assert_array_equal(axes.collections[0].get_offsets(), DRAWS[::4, ::-1])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("b", "a")


def test_weight_lines_keep_a_weight_that_rose_and_fell():
    path = np.full((3, 100), 0.005)
    path[1:, 7] = 0.5, 0.0
    _, (axes,) = charts.panels()
    posteriors.weight_lines(axes, path)
    _, risen, fallen = axes.lines[-1].get_ydata()
    assert (len(axes.lines), risen) == (40, 0.5)
    assert np.isnan(fallen)
