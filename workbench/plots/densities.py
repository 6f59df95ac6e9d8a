"""A target, a mixture and draws, on a line or in a plane."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np

from workbench._checks import check_choice
from workbench.engine.mixture import Mixture
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.plots import shapes
from workbench.plots.shapes import LogDensity
from workbench.plots.style import dots, framed, line, styled

_OUTLINE_POINTS, _MOST_COMPONENTS = 25, 400
_MOST_DRAWS, _BINS = 2000, 80


def fit(result: Result, log_density: LogDensity, bounds: Any) -> hv.Overlay:
    """The result's components and draws under the target, for one or two parameters."""
    limits, names = shapes.view(bounds), result.names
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
    limits = shapes.view(bounds)
    grid, labels = shapes.tabulate(log_density, limits), _labels(names, len(limits))
    if len(limits) == 1:
        return line(hv.Curve(grid.marginal(), labels, "Density"), INK)
    return line(hv.Path(grid.contours(), labels), INK, 1)


def components(mixture: Mixture, names: Sequence[str] | None = None) -> Any:
    """Each component's share of the density on a line, or its 1-sd outline shaded by weight.

    Only the heaviest 400 are drawn, and none below 0.5% of the largest weight.
    """
    if mixture.dimension > 2 or mixture.coordinates.columns != mixture.dimension:
        raise ValueError(
            f"Components can be drawn for one or two parameters, not {mixture.coordinates.columns}."
        )
    labels, weights = _labels(names or mixture.names, mixture.dimension), mixture.weights
    shown = shapes.notable(weights, _MOST_COMPONENTS)
    if mixture.dimension == 1:
        curves = list(shapes.weighted_curves(mixture, shown))
        return line(hv.Path(curves, [*labels, "Density"]), BLUE, 1)
    outlines = shapes.outlines(mixture, shown, points=_OUTLINE_POINTS)
    shade = "Component weight" if "Weight" in labels else "Weight"
    polygons = [
        {labels[0]: outline[:, 0], labels[1]: outline[:, 1], shade: weight}
        for outline, weight in zip(outlines, weights[shown], strict=True)
    ]
    return styled(
        hv.Polygons(polygons, labels, shade),
        color=shade,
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


def _labels(names: Sequence[str] | None, dimension: int) -> list[str]:
    return list(names or (f"x{i}" for i in range(dimension)))
