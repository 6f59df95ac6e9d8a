from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from exact_targets import BOX, TILTED
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.path import Path

import workbench as wb
from workbench.engine.results.result import Weighting

pytestmark = pytest.mark.filterwarnings("error")


def result_of(points, log_weights=None, limits=None, **fields):
    n, d = points.shape
    weighting = Weighting(np.zeros(n) if log_weights is None else log_weights, np.arange(n))
    limits = np.array(limits or [(-np.inf, np.inf)] * d, float)
    names = tuple("abcdefghijklmnop"[:d])
    return wb.Result(names=names, points=points, weighting=weighting, limits=limits, **fields)


def normal(n, rng=None, d=2):
    return (rng or np.random.default_rng(0)).standard_normal((n, d))


def ring(n, rng):
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * rng.normal(1, 0.01, (n, 1))


def enclosed(axes, points):
    """The share of the points inside the inner and the outer shading."""
    inside = np.zeros((2, len(points)), bool)
    for contours in axes.findobj(ContourSet):
        for band, path in enumerate(contours.get_paths() if contours.filled else []):
            starts = np.flatnonzero(path.codes == Path.MOVETO)[1:]
            loops = np.split(path.vertices, starts)
            inside[band] |= sum(Path(loop).contains_points(points) for loop in loops) % 2 == 1
    return inside[1], inside.any(0)


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


# Each shape, and how far its points are moved to lie well outside a contour that hugs it.
SHAPES = {
    "round": (normal, lambda x: x + np.array([6, 0])),
    "ridge": (lambda n, rng: normal(n, rng) @ [[1, -1], [0, 1e-8]], lambda x: x + 1e-7),
    "ring": (ring, lambda x: 0.93 * x),
    "modes": (
        lambda n, rng: rng.integers(4, size=(n, 2)) + normal(n, rng) / 500,
        lambda x: x + 0.01,
    ),
    "scales": (lambda n, rng: normal(n, rng) * [1e-20, 1e20], lambda x: x + np.array([6e-20, 0])),
    "tails": (lambda n, rng: rng.standard_t(2, (n, 2)), lambda x: x + 20),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_contours_hold_their_mass_of_fresh_points_and_little_else(shape):
    (draw, moved), rng = SHAPES[shape], np.random.default_rng(0)
    axes, fresh = result_of(draw(4000, rng)).plot().axes[1], draw(5000, rng)
    np.testing.assert_allclose(np.mean(enclosed(axes, fresh), 1), [0.68, 0.95], atol=0.035)
    assert enclosed(axes, moved(fresh))[1].mean() < 0.02


def test_modes_too_small_to_outline_are_dots():
    points = normal(2000) / 1e7 + np.arange(2000)[:, None] % 2
    dots = [line.get_xydata()[0] for line in result_of(points).plot().axes[1].lines]
    np.testing.assert_allclose(dots, [[0, 0], [1, 1]], atol=1e-6)


def test_weights_count():
    wide = 2 * normal(12_000)
    axes = result_of(wide, -0.375 * (wide**2).sum(1)).plot().axes[1]
    fresh = normal(5000, np.random.default_rng(1))
    np.testing.assert_allclose(np.mean(enclosed(axes, fresh), 1), [0.68, 0.95], atol=0.03)


def test_a_region_reaches_a_limit_on_which_the_density_peaks():
    axes = result_of(np.abs(normal(4000)), limits=[(0, np.inf)] * 2).plot().axes[1]
    assert enclosed(axes, np.array([[0.01, 0.01], [0.01, 1.2]]))[0].all()


def test_axes_suit_angles_scales_and_offsets_and_leave_out_fixed_parameters():
    a, b, c, d = normal(2000, d=4).T
    points = np.column_stack([a / 5 % 6, np.ones(2000), 1e-20 * b, 5000 + c / 1000, np.exp(4 * d)])
    limits = [(0, 6), (1, 1), *[(-np.inf, np.inf)] * 2, (0, np.inf)]
    figure = result_of(points, limits=limits, periodic=("a",)).plot(truths={"a": 5.9, "b": 1})
    labels = [axes.get_xlabel() for axes in figure.axes[-4:]]
    assert labels == ["a", "c (×10⁻²⁰)", "d − 5000\n(×10⁻³)", "log₁₀ e"]
    np.testing.assert_allclose(figure.axes[0].get_xlim(), (-0.7, 0.7), atol=0.15)
    assert figure.axes[0].lines[0].get_xdata()[0] == pytest.approx(-0.1)


def test_long_labels_stay_within_their_panels_and_the_figure():
    labels = ["continuum", r"Line width $\sigma + 1$ [km/s]", "characteristic_strain", "d", "e"]
    figure = result_of(normal(500, d=5) * [1e-16, 1, 1, 1, 1]).plot(labels=labels)
    figure.draw_without_rendering()
    bottom = figure.axes[-5:]
    assert [axes.get_xlabel() for axes in bottom[:2]] == [
        "continuum\n(×10⁻¹⁶)",
        "Line width\n$\\sigma + 1$ [km/s]",
    ]
    boxes = [axes.xaxis.label.get_window_extent() for axes in bottom]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert min(box.y0 for box in boxes) > 0


def test_a_light_distant_mode_stays_in_view():
    light = np.arange(4000) < 40
    result = result_of(normal(4000, d=1) + 500 * light[:, None], mode_labels=light.astype(int))
    (axes,) = result.plot().axes
    assert axes.get_xlim()[1] > 500


def test_many_parameters_are_cut_short_with_a_note(monkeypatch):
    monkeypatch.setattr("workbench.engine.results.figures._MOST_IN_A_CORNER", 2)
    result = result_of(normal(300, d=12), extras={"sum": np.arange(300.0)})
    assert "The first 2 of 12 parameters" in legend_of(result.plot())
    assert len(result.plot(kind="marginals").axes) == 12
    chosen = result.plot(parameters=["k", "sum"], labels={"k": "κ"})
    assert [axes.get_xlabel() for axes in chosen.axes[1:]] == ["κ", "sum"]


def test_overlays_get_a_legend_that_tells_the_verdict():
    doubtful = result_of(normal(500, d=3) + 9, run_faults=("Unsure.",))
    figure = result_of(normal(500)).plot(doubtful, legend=["old", "new"])
    assert legend_of(figure)[:2] == ["old", "new (not reliable)"]
    low, high = figure.axes[0].get_xlim()
    assert (len(figure.axes), low < -2, high > 11) == (6, True, True)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_collapsed_sample_still_draws(count):
    assert result_of(normal(count)).plot()._repr_png_().startswith(b"\x89PNG")
    assert len(result_of(np.repeat(normal(count), 50, 0)).plot().axes) == 3


def test_every_kind_draws_for_every_sampler():
    grid = wb.Mixture.grid(BOX, 8)
    samplers = [wb.Automatic(ess=300), wb.WGMA(grid), wb.LMA(), wb.EMGMA(wb.Mixture([[0, 0]], 2.0))]
    results = [sampler.run(TILTED.target(), seed=0) for sampler in samplers]
    for result in results:
        assert legend_of(result.plot(kind="mixture"))[1] == f"Mixture, N = {len(result.mixture)}"
        first = result.plot(kind="convergence").axes[0].lines[0].get_ydata()
        np.testing.assert_array_equal(first, next(iter(result.history.values())))
    figure = results[0].plot(results[1:], kind="weights")
    assert figure.axes[1].lines[1].get_ydata()[0] == results[1].corrected().weights.max()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_threads_draw_the_same_figure_and_pyplot_keeps_none():
    import matplotlib.pyplot as plt

    result, before = result_of(normal(500)), plt.get_fignums()
    with ThreadPoolExecutor(2) as pool:
        figures = list(pool.map(lambda _: result.plot(), range(2)))
        assert len(set(pool.map(lambda figure: figure._repr_png_(), figures))) == 1
    assert isinstance(figures[0], Figure)
    assert plt.get_fignums() == before


@pytest.mark.filterwarnings("default")
def test_a_notebook_shows_a_figure_exactly_once(root):
    import nbformat
    from nbclient import NotebookClient

    path = root / "tests" / "fixtures" / "v1_wgma.npz"
    cells = {
        f"import workbench as wb; result = wb.load({str(path)!r})": 0,
        "result.plot()": 1,
        "figure = result.plot()": 0,
        "figure.show()": 1,
        "%matplotlib inline\nresult.plot()": 1,
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, kernel_name="python3").execute()
    shown = [sum("image/png" in o.get("data", {}) for o in cell.outputs) for cell in notebook.cells]
    assert shown == list(cells.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "trace"}, "'convergence'"),
        ({"parameters": ["z"]}, "'z', which is unknown"),
        ({"truths": [1, 2, 3]}, "truths has 3 entries"),
        ({"legend": ["one", "two"]}, "legend has 2 names"),
        ({"masses": [68]}, "at most 0.999"),
        ({"log": "a"}, "not always positive"),
        ({"kind": "weights", "truths": [0, 0]}, "takes no truths"),
        ({"kind": "mixture"}, "needs a fitted mixture"),
        ({"kind": "convergence"}, "no history"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        result_of(normal(50)).plot(**options)
