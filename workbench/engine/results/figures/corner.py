"""The corner plot, and its diagonal alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from workbench.engine.results.figures.conventions import INK
from workbench.engine.results.figures.discrete import (
    bars,
    integer_histogram,
    slant_options,
    squares,
    violins,
)
from workbench.engine.results.figures.figure import FONT_SIZE, ReportFigure, fit_labels, tidy
from workbench.engine.results.figures.layers import PlottedSample
from workbench.engine.results.figures.regions import histogram, regions
from workbench.engine.results.figures.views import ParameterAxis

_TRUTH: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (4, 2))}
_LABEL_ROOM, _EDGE_ROOM, _LETTER_ROOM = 1.05, 0.15, 0.07  # inches
_SMALLEST_OUTLINE = 0.02  # of the panel


def corner(
    layers: Sequence[PlottedSample],
    views: Sequence[ParameterAxis],
    masses: Sequence[float],
    notes: list[str],
) -> ReportFigure:
    """`figure.axes` holds the lower triangle, row by row."""
    count = len(views)
    if count == 1:
        return marginals(layers, views)
    longest = max((len(line) for view in views for line in view.tick_lines), default=0)
    room = max(_LABEL_ROOM, 0.45 + _LETTER_ROOM * longest)
    side = room + count * float(np.clip(5.4 / count, 1.2, 2.4)) + _EDGE_ROOM
    figure, near, far = ReportFigure((side, side)), room / side, 1 - _EDGE_ROOM / side
    grid = figure.add_gridspec(
        count, count, left=near, bottom=near, right=far, top=far, wspace=0.06, hspace=0.06
    )
    for row, vertical in enumerate(views):
        for column, horizontal in enumerate(views[: row + 1]):
            axes = figure.add_subplot(grid[row, column])
            if row == column:
                _marginal(axes, layers, horizontal)
            else:
                _pair(axes, layers, horizontal, vertical, masses)
                vertical.mark(axes.yaxis, labelled=column == 0)
                axes.set_ylim(vertical.low, vertical.high)
            horizontal.mark(axes.xaxis, labelled=row == count - 1)
            axes.set_xlim(horizontal.low, horizontal.high)
            axes.tick_params("x", labelrotation=45 if count > 2 else 0)
            slant_options(axes, horizontal, always=count > 2)
            tidy(axes)
    fit_labels(figure)
    # A category's long ticks must not push every other label away from its axis.
    figure.align_xlabels(
        [a for a, v in zip(figure.axes[-count:], views, strict=True) if not v.options]
    )
    figure.align_ylabels(
        [figure.axes[r * (r + 1) // 2] for r, v in enumerate(views) if not v.options]
    )
    if any(view.separate for view in views):
        notes = ["Areas are probabilities", *notes]
    if masses and sum(not view.separate for view in views) > 1:
        notes = [f"Contours: {', '.join(f'{100 * mass:.3g}%' for mass in masses)}", *notes]
    handles = _handles(layers, views)
    handles += [Line2D([], [], linestyle="none", label=note) for note in notes]
    figure.legend(
        handles=handles,
        loc="upper right",
        bbox_to_anchor=(far, far),
        borderaxespad=0,
        frameon=False,
        fontsize=FONT_SIZE + max(count - 5, 0) - (count == 2),
    )
    return figure


def marginals(layers: Sequence[PlottedSample], views: Sequence[ParameterAxis]) -> ReportFigure:
    columns = min(len(views), max(4, int(np.ceil(np.sqrt(len(views))))))
    rows, handles = -(-len(views) // columns), _handles(layers, views)
    width, height = (4.8, 3.2) if len(views) == 1 else (2.0 * columns, 1.6 * rows)
    figure = ReportFigure((width, height + 0.3 * bool(handles)), layout="constrained")
    for index, view in enumerate(views):
        axes = figure.add_subplot(rows, columns, index + 1)
        _marginal(axes, layers, view)
        view.mark(axes.xaxis, labelled=True)
        axes.set_xlim(view.low, view.high)
        slant_options(axes, view, always=False)
        tidy(axes)
        if view.separate or (view.whole and len(views) == 1):
            axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            axes.set_ylabel("Probability")
        elif len(views) == 1:
            axes.set_ylabel("Density")
    if handles:
        across = max(2, columns)
        figure.legend(handles=handles, loc="outside upper center", ncols=across, frameon=False)
    return figure


def _handles(layers: Sequence[PlottedSample], views: Sequence[ParameterAxis]) -> list[Line2D]:
    handles = [
        Line2D([], [], color=layer.colour, label=layer.name) for layer in layers if layer.name
    ]
    if any(view.truth is not None for view in views):
        handles.append(Line2D([], [], label="Truth", **_TRUTH))
    return handles


def _holding(layers: Sequence[PlottedSample], *views: ParameterAxis) -> list[PlottedSample]:
    return [
        layer
        for layer in layers
        if all(view.name in layer.columns and np.ptp(view.support(layer)) > 0 for view in views)
    ]


def _marginal(axes: Axes, layers: Sequence[PlottedSample], view: ParameterAxis) -> None:
    holding = _holding(layers, view)
    if view.separate:
        bars(axes, holding, view)
    for layer in () if view.separate else holding:
        binned = integer_histogram if view.whole else histogram
        density, edges = binned(view.values(layer), layer.weights, *view.support(layer))
        if layer.filled:
            axes.stairs(density, edges, fill=True, color=layer.colour, alpha=0.18, linewidth=0)
        axes.stairs(density, edges, color=layer.colour, linewidth=1.1)
    if view.truth is not None:
        axes.axvline(view.truth, **_TRUTH)
    axes.set_ylim(bottom=0)
    axes.set_yticks([])


def _pair(
    axes: Axes,
    layers: Sequence[PlottedSample],
    x: ParameterAxis,
    y: ParameterAxis,
    masses: Sequence[float],
) -> None:
    holding = _holding(layers, x, y)
    if x.separate and y.separate:
        squares(axes, holding, x, y)
    elif x.separate or y.separate:
        violins(axes, holding, x, y)
    else:
        _contours(axes, holding, x, y, masses, crowded=len(layers) > 1)
    if x.truth is not None:
        axes.axvline(x.truth, **_TRUTH)
    if y.truth is not None:
        axes.axhline(y.truth, **_TRUTH)


def _contours(
    axes: Axes,
    layers: Sequence[PlottedSample],
    x: ParameterAxis,
    y: ParameterAxis,
    masses: Sequence[float],
    crowded: bool,
) -> None:
    for layer in layers:
        points = np.column_stack([view.values(layer) for view in (x, y)])
        # Spread an integer over its unit cell, or the contours would close round each value.
        points += np.random.default_rng(0).uniform(-0.5, 0.5, points.shape) * [x.whole, y.whole]
        box = np.array([x.support(layer), y.support(layer)])
        patches, levels = regions(points, layer.weights, box, masses)
        if not patches:
            axes.plot(*points.T, "o", color=layer.colour, markersize=2.5)
        levels = np.unique(levels[levels > 0])
        opacities = np.linspace(0.2, 0.55, len(levels)) * (0.7 if crowded else 1)
        for patch in patches:
            if not (reached := levels[levels < patch.density.max()]).size:
                continue
            within = patch.density > reached[0]
            spot = patch.x[within], patch.y[within]
            if (np.ptp(spot, axis=1) < _SMALLEST_OUTLINE * np.ptp(box, axis=1)).all():
                axes.plot(*np.mean(spot, axis=1), "o", color=layer.colour, markersize=2.5)
            grid = patch.x, patch.y, patch.density
            drawn = [axes.contour(*grid, reached, colors=layer.colour, linewidths=0.8)]
            if layer.filled:
                shades = [to_rgba(layer.colour, alpha) for alpha in opacities[: len(reached)]]
                drawn.append(axes.contourf(*grid, [*reached, patch.density.max()], colors=shades))
            if (box != [[x.low, x.high], [y.low, y.high]]).any():
                for contours in drawn:
                    _clip(contours, axes, box)


def _clip(contours: Any, axes: Axes, box: Any) -> None:
    """Keep a sample's contours inside its own support."""
    width, height = np.ptp(box, axis=1)
    contours.set_clip_path(Rectangle(box[:, 0], width, height, transform=axes.transData))
