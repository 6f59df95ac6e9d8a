"""A target, a mixture and draws, on a line or in a plane."""

from collections.abc import Callable, Sequence
from typing import Any

import contourpy
import holoviews as hv
import numpy as np

from workbench._checks import check_choice
from workbench._typing import Array
from workbench.kernels.logspace import normalise
from workbench.mixture import Mixture
from workbench.mixture.gaussians import Gaussians
from workbench.mixture.placement import box
from workbench.plots.style import BLUE, INK, ORANGE, dots, framed, line, styled
from workbench.results import Result

LogDensity = Callable[[Array], Array]

_CONTOUR_MASSES = (0.5, 0.9, 0.99)
_LINE_POINTS, _PLANE_POINTS, _OUTLINE_POINTS = 600, 240, 25
_MOST_COMPONENTS, _FAINTEST_SHARE = 400, 0.005
_MOST_DRAWS, _BINS = 2000, 80


def fit(result: Result, log_density: LogDensity, bounds: Any) -> hv.Overlay:
    """The result's components and draws under the target, for one or two parameters."""
    limits, names = _view(bounds), result.names
    if len(limits) != len(names):
        raise ValueError(f"bounds has {len(limits)} pairs, but the parameters are {names}.")
    layers = [draws(result), density(log_density, limits, names)]
    if result.mixture is not None:
        layers.insert(0, components(result.mixture, names))
    ranges: dict[str, Any] = dict(zip(("xlim", "ylim"), map(tuple, limits), strict=False))
    return framed(hv.Overlay(layers), aspect=2.0 if len(names) == 1 else 1.0, **ranges)


def density(log_density: LogDensity, bounds: Any, names: Sequence[str] | None = None) -> Any:
    """A density within `bounds`: a curve of unit area, or contours around 50, 90 and 99% of it.

    `log_density` takes (n, d) points, as that of a `Target` or a `Problem` does, and is given 600
    of them on a line and 57,600 in a plane.
    """
    limits = _view(bounds)
    count = _LINE_POINTS if len(limits) == 1 else _PLANE_POINTS
    axes = [np.linspace(low, high, count) for low, high in limits]
    grid = np.stack(np.meshgrid(*axes), -1)
    values = np.asarray(log_density(grid.reshape(-1, len(limits))), float)
    if not np.isfinite(values).any():
        raise ValueError(f"The density is zero everywhere within {limits.tolist()}.")
    masses = normalise(np.where(np.isnan(values), -np.inf, values)).reshape(grid.shape[:-1])
    labels = _labels(names, len(limits))
    if len(limits) == 1:
        return line(hv.Curve((axes[0], masses / np.diff(axes[0][:2])), labels, "Density"), INK)
    ordered = np.sort(masses.ravel())[::-1]
    tracer = contourpy.contour_generator(axes[0], axes[1], masses)
    levels = ordered[np.searchsorted(np.cumsum(ordered), _CONTOUR_MASSES)]
    return line(hv.Path([path for level in levels for path in tracer.lines(level)], labels), INK, 1)


def components(mixture: Mixture, names: Sequence[str] | None = None) -> Any:
    """Each component's share of the density on a line, or its 1-sd outline shaded by weight.

    Only the heaviest 400 are drawn, and none below 0.5% of the largest weight.
    """
    if mixture.dimension > 2 or mixture.coordinates.columns != mixture.dimension:
        raise ValueError(
            f"Components can be drawn for one or two parameters, not {mixture.coordinates.columns}."
        )
    labels, weights = _labels(names or mixture.names, mixture.dimension), mixture.weights
    shown = np.argsort(weights)[-_MOST_COMPONENTS:]
    shown = shown[weights[shown] >= _FAINTEST_SHARE * weights.max()]
    if mixture.dimension == 1:
        curves = [_weighted_curve(mixture, index) for index in shown]
        return line(hv.Path(curves, [*labels, "Density"]), BLUE, 1)
    outlines = _outlines(mixture.gaussians.take(shown))
    outlines = mixture.coordinates.to_user(outlines.reshape(-1, 2)).reshape(outlines.shape)
    shapes = [
        {labels[0]: outline[:, 0], labels[1]: outline[:, 1], "Weight": weight}
        for outline, weight in zip(outlines, weights[shown], strict=True)
    ]
    return styled(
        hv.Polygons(shapes, labels, "Weight"),
        color="Weight",
        cmap="Blues",
        clim=(0, weights.max()),
        colorbar=True,
        clabel="Component weight",
        alpha=0.8,
        bokeh={"line_color": BLUE, "line_width": 0.4, "colorbar_opts": {"width": 12}},
        matplotlib={"edgecolor": BLUE, "linewidth": 0.3},
    )


def draws(result: Result, names: Sequence[str] | str | None = None) -> Any:
    """A histogram of one parameter's draws, or the first 2,000 draws of two."""
    chosen = [names] if isinstance(names, str) else list(names or result.names)
    if len(chosen) > 2:
        raise ValueError(f"Choose one or two of the parameters {result.names} with names=.")
    columns = [result[check_choice("names", name, result.names)] for name in chosen]
    if len(columns) == 2:
        points = hv.Points(np.column_stack(columns)[:_MOST_DRAWS], chosen)
        return dots(points, ORANGE, 2.5, alpha=0.6)
    heights, edges = np.histogram(columns[0], _BINS, density=True)
    return styled(
        hv.Histogram((edges, heights), kdims=chosen, vdims="Density"),
        alpha=0.4,
        bokeh={"color": ORANGE, "line_width": 0},
        matplotlib={"facecolor": ORANGE, "linewidth": 0},
    )


def _view(bounds: Any) -> Array:
    limits = box(bounds)
    if len(limits) > 2:
        raise ValueError(f"A density can be drawn for one or two parameters, not {len(limits)}.")
    return limits


def _labels(names: Sequence[str] | None, dimension: int) -> list[str]:
    return list(names or (f"x{i}" for i in range(dimension)))


def _weighted_curve(mixture: Mixture, index: int) -> Array:
    alone = mixture.gaussians.take(np.array([index]))
    sd = np.sqrt(alone.form.marginal_variances(1))
    x = mixture.coordinates.to_user(alone.means + sd * np.linspace(-4, 4, 81)[:, None])
    heights = np.exp(Mixture.wrap(alone, mixture.coordinates).logpdf(x))
    return np.column_stack([x, mixture.weights[index] * heights])


def _outlines(gaussians: Gaussians) -> Array:
    """The (N, points, 2) ellipses at one sd. Distances give the precision for every form alike."""
    probes = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
    first, second, both = gaussians.form.distances(probes, np.zeros_like(gaussians.means))
    cross = (both - first - second) / 2
    precisions, axes = np.linalg.eigh(np.array([[first, cross], [cross, second]]).T)
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return gaussians.means[:, None] + (circle / np.sqrt(precisions)[:, None]) @ axes.mT
