"""Charts of draws, components and a density, on a line or in a plane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.mixture import as_rows
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.engine.results.figures.labels import text_label
from workbench.plots import shapes
from workbench.plots.charts.layout import panels

_MOST_DRAWS, _BINS = 2000, 80
_OUTLINE_POINTS, _MOST_COMPONENTS = 41, 400
_NOTABLE_SPILL = 0.01


def side_by_side(
    samples: Mapping[str, Result | ArrayLike],
    log_density: shapes.LogDensity,
    bounds: Any,
    *,
    names: Sequence[str] = ("z1", "z2"),
    columns: int = 4,
) -> Figure:
    """One panel for each labelled sample, each under the same density."""
    limits = shapes.view(bounds)
    grid, width = shapes.tabulate(log_density, limits), min(3.6, 10.8 / columns)
    size = (width, width * (0.72 if len(limits) == 1 else 1.0))
    figure, cells = panels(len(samples), columns=columns, size=size, titles=list(samples))
    for place, (axes, draws) in enumerate(zip(cells, samples.values(), strict=True)):
        sample(axes, draws, limits)
        _draw_grid(axes, grid, limits)
        axes.tick_params(labelsize="small")
        if place % columns == 0:
            axes.set_ylabel(text_label(names[1]) if len(limits) == 2 else "Density")
        if place + columns >= len(samples):
            axes.set_xlabel(text_label(names[0]))
    return figure


def density(axes: Axes, log_density: shapes.LogDensity, bounds: Any) -> None:
    """A curve of unit area, or contours around 50, 90 and 99% of the mass within `bounds`."""
    limits = shapes.view(bounds)
    _draw_grid(axes, shapes.tabulate(log_density, limits), limits)


def sample(axes: Axes, draws: Result | ArrayLike, bounds: Any, *, colour: str = ORANGE) -> None:
    """A histogram, or up to 2,000 evenly spaced draws. A note gives the share out of view."""
    limits = shapes.view(bounds)
    rows = as_rows("draws", draws.draws if isinstance(draws, Result) else draws)
    if rows.shape[1] != len(limits):
        raise ValueError(f"draws has {rows.shape[1]} columns, but bounds has {len(limits)} pairs.")
    if len(limits) == 1:
        counts, edges = np.histogram(rows, _BINS, tuple(limits[0]))
        axes.stairs(counts / len(rows) / np.diff(edges), edges, fill=True, color=colour, alpha=0.5)
    else:
        shown = rows[:: -(-len(rows) // _MOST_DRAWS)]
        axes.scatter(shown[:, 0], shown[:, 1], s=3, color=colour, alpha=0.5, linewidth=0)
    outside = np.mean(((rows < limits[:, 0]) | (rows > limits[:, 1])).any(1))
    if outside >= _NOTABLE_SPILL:
        note = f"{outside:.0%} out of view"
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.9, "pad": 1.5}
        axes.text(
            0.98, 0.97, note, transform=axes.transAxes, ha="right", va="top", size="small", bbox=box
        )
    _frame(axes, limits)


def components(axes: Axes, mixture: Mixture, *, sds: float = 1.0) -> None:
    """Each component's share of the density, or its outline at `sds`, darker where it is heavier.

    Only the heaviest 400 are drawn, and none below 0.5% of the largest weight.
    """
    weights = mixture.weights
    shown = shapes.notable(weights, _MOST_COMPONENTS)
    if mixture.dimension == 1:
        curves = list(shapes.weighted_curves(mixture, shown))
        axes.add_collection(LineCollection(curves, colors=BLUE, linewidths=1))
    else:
        outlines = list(shapes.outlines(mixture, shown, points=_OUTLINE_POINTS, sds=sds))
        shades = [colors.to_rgba(BLUE, 0.6 * share) for share in weights[shown] / weights.max()]
        axes.add_collection(PolyCollection(outlines, fc=shades, ec=BLUE, linewidths=0.4))
    axes.autoscale_view()


def _draw_grid(axes: Axes, grid: shapes.DensityGrid, limits: Array) -> None:
    if len(limits) == 1:
        axes.plot(*grid.marginal(), color=INK, linewidth=1.2)
    else:
        axes.add_collection(LineCollection(grid.contours(), colors=INK, linewidths=0.6, alpha=0.8))
    _frame(axes, limits)


def _frame(axes: Axes, limits: Array) -> None:
    axes.set(**dict(zip(("xlim", "ylim"), map(tuple, limits), strict=False)))
