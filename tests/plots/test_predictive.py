from dataclasses import replace

import numpy as np
import pytest
from mixed_result import result_of
from round_trip import reloaded
from scipy import stats

pytestmark = pytest.mark.filterwarnings("error")

X = np.array([2.0, -1.0, 0.0, 1.0])


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """The weights make a ~ N(1, 1) and b ~ N(0, 1) out of a ~ N(0, 1.5²)."""
    a, b = np.random.default_rng(0).normal(size=(2, 20_000)) * [[1.5], [1]]
    log_weights = stats.norm.logpdf(a, 1) - stats.norm.logpdf(a, 0, 1.5)
    made = result_of({"a": a, "b": b}, log_weights, extras={"line": np.outer(a, X) + b[:, None]})
    return reloaded(made, tmp_path_factory.mktemp("saved"))


@pytest.mark.parametrize(
    "model", ["line", lambda t, a, b: a * t + b, lambda a, b: a * X + b, lambda a, b, x: a * x + b]
)
def test_the_bands_are_the_exact_ones(result, model):
    (axes,) = result.plot_predictive(model, X, X + 0.5, 0.1).axes
    x, median = axes.lines[0].get_data()
    np.testing.assert_array_equal(x, np.sort(X))
    assert abs((median - x) / np.hypot(x, 1)).max() < 0.08
    for band, score in zip(axes.collections, (0.994, 1.96), strict=False):
        x, edge = band.get_paths()[0].vertices.T
        np.testing.assert_allclose(abs(edge - x) / np.hypot(x, 1), score, atol=0.15)
    np.testing.assert_array_equal(axes.containers[0].lines[0].get_ydata(), X + 0.5)


def test_curves_share_axes_and_tell_their_verdict(result):
    grid = np.linspace(0, 1, 9)
    figure = result.plot_predictive(lambda t, a: a * t, grid=grid, label="one", masses=[0.9])
    doubtful = replace(result, run_faults=("Unsure.",))
    assert doubtful.plot_predictive("line", label="two", axes=figure.axes[0]) is figure
    first, second = figure.axes[0].lines
    assert (len(first.get_xdata()), list(second.get_xdata())) == (9, [0, 1, 2, 3])
    assert first.get_color() != second.get_color()
    legend = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert legend == ["one", "90% credible band", "two (not reliable)"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("lines",), KeyError, "not in this result"),
        (("a",), ValueError, "a row of numbers"),
        (("line", X[:3]), ValueError, "4 values, but x has 3"),
        (("line", X, X[:3]), ValueError, "y has 3 values"),
        (("line", X, X, [1, 2]), ValueError, "yerr has the shape"),
        ((lambda a, bb: a * X + bb, X), TypeError, "takes 'bb'"),
    ],
)
def test_mistakes_are_named(result, arguments, error, message):
    with pytest.raises(error, match=message):
        result.plot_predictive(*arguments)
