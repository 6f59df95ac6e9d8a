import holoviews as hv
import numpy as np
import pytest
from matplotlib.path import Path
from scipy import stats

import workbench as wb
from workbench import plots, problems


def fitted(name):
    problem = problems.load(name)
    start = wb.Mixture.grid(problem.plot_bounds, 12)
    return problem, wb.WGMA(start).run(problem.target(), seed=0)


def figures():
    for name in ("connected_trimodal", "moon"):
        problem, result = fitted(name)
        yield plots.fit(result, problem.log_density, problem.plot_bounds)
    yield plots.convergence(result, "weight_entropy")
    yield plots.band([0, 1], [[0, 1], [1, 2]], observed=([0], [1]), label="model")


def test_every_figure_renders_with_both_backends_without_complaint(caplog):
    for figure in figures():
        assert hv.render(figure, backend="bokeh").renderers
        assert plots.png(figure).data.startswith(b"\x89PNG")
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == []


def test_contours_hold_the_stated_masses():
    problem = problems.load("double_banana")
    points = problem.exact_draws(20_000, seed=0)
    paths = plots.density(problem.log_density, problem.plot_bounds).split(datatype="array")
    depth = sum(Path(path).contains_points(points) for path in paths)
    np.testing.assert_allclose([(depth > k).mean() for k in range(3)], [0.99, 0.9, 0.5], atol=0.02)


def test_a_curve_has_unit_area_whatever_the_constant():
    curve = plots.density(lambda x: 1000 - x[:, 0] ** 2 / 2, [(-8, 8)])
    np.testing.assert_allclose(curve["Density"], stats.norm.pdf(curve["x0"]), atol=1e-9)


@pytest.mark.parametrize(
    ("covariances", "matrix"),
    [
        (0.5, np.eye(2) / 2),
        ([[4.0, 0.1]], np.diag([4, 0.1])),
        ([[[2, -0.9], [-0.9, 0.5]]], [[2, -0.9], [-0.9, 0.5]]),
        (wb.LowRank([[1.0, 1.0]], [[[1.0], [2.0]]]), [[2, 2], [2, 5]]),
    ],
)
def test_outlines_lie_one_sd_from_the_mean(covariances, matrix):
    shapes = plots.components(wb.Mixture([[1, 2]], covariances))
    offsets = np.column_stack([shapes["x0"] - 1, shapes["x1"] - 2])
    np.testing.assert_allclose(np.sum(offsets @ np.linalg.inv(matrix) * offsets, 1), 1)


def test_components_are_drawn_in_the_users_coordinates():
    mixture = wb.Mixture([0.0], 1.0).preconditioned(2.0, centre=[10.0])
    x, heights = plots.components(mixture).split(datatype="array")[0].T
    np.testing.assert_allclose(heights, stats.norm.pdf(x, 10, 2))


def test_a_band_spans_the_quantiles():
    area = plots.band([0], np.arange(101)[:, None], mass=0.8).Area.I
    np.testing.assert_allclose(area.array()[0], [0, 10, 90])


def test_mistakes_are_named():
    problem, result = fitted("moon")
    with pytest.raises(ValueError, match="one or two parameters, not 3"):
        plots.components(wb.Mixture(np.zeros((1, 3)), 1.0))
    with pytest.raises(ValueError, match="the parameters are"):
        plots.fit(result, problem.log_density, [(0, 1)])
    with pytest.raises(ValueError, match="'objective'"):
        plots.convergence(result, "loss")
    with pytest.raises(ValueError, match="zero everywhere"):
        plots.density(problems.load("wave").log_density, [(6, 7), (0, 1)])
