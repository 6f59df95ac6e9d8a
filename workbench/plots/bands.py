"""The spread of many curves, such as a model's predictions under posterior draws."""

from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.core.properties import value
from numpy.typing import ArrayLike

from workbench._checks import check_range
from workbench.engine.results.figures.conventions import BLUE
from workbench.engine.results.figures.labels import INVISIBLE, legend_label
from workbench.plots.style import dots, framed, line, styled


def band(
    x: ArrayLike,
    curves: ArrayLike,
    *,
    observed: tuple[ArrayLike, ArrayLike] | None = None,
    mass: float = 0.9,
    axes: tuple[str, str] = ("x", "y"),
    label: str = "",
    colour: str = BLUE,
) -> hv.Overlay:
    """The median of `curves`, one per row, in a band that holds `mass` of them at each x.

    `observed` is a pair (x, y) of data to draw as dots.
    """
    x, curves = np.asarray(x, float), np.asarray(curves, float)
    if curves.ndim != 2 or curves.shape[1:] != x.shape:
        raise ValueError(f"curves has shape {curves.shape}, but needs one column for each x.")
    tail = (1 - check_range("mass", mass, 0, 1)) / 2
    low, median, high = np.quantile(curves, [tail, 0.5, 1 - tail], axis=0)
    area = hv.Area((x, low, high), axes[0], [axes[1], "upper"])
    # HoloViews takes a label that is also an axis's name for that axis's values.
    shown = legend_label(label) + INVISIBLE * (label in axes)
    layers = [
        styled(area, color=colour, alpha=0.2, bokeh={"line_width": 0}, matplotlib={"linewidth": 0}),
        line(hv.Curve((x, median), *axes, label=shown), colour),
    ]
    if shown != label:
        layers[1] = styled(layers[1], bokeh={"hooks": [partial(_unescape, shown, label)]})
    if observed is not None:
        layers.append(dots(hv.Scatter(tuple(map(np.asarray, observed)), *axes), colour, 6))
    return framed(hv.Overlay(layers), aspect=2.2, width=640)


def _unescape(shown: str, label: str, plot: Any, _: Any) -> None:
    """An element has one label for both backends, and Bokeh needs no escapes in a legend."""
    for item in (item for legend in plot.state.legend for item in legend.items):
        if getattr(item.label, "value", None) == shown:
            item.label = value(label)
