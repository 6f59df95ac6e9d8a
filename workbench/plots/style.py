"""Styling for both backends at once."""

from collections.abc import Mapping
from typing import Any

import holoviews.plotting.bokeh
import holoviews.plotting.mpl

from workbench.engine.results.figures.labels import bokeh_label, text_label


def styled(
    figure: Any,
    *,
    bokeh: Mapping[str, Any] | None = None,
    matplotlib: Mapping[str, Any] | None = None,
    **shared: Any,
) -> Any:
    """Apply options to each backend, because HoloViews carries none from one to the other."""
    for backend, own in (("bokeh", bokeh), ("matplotlib", matplotlib)):
        if options := {**_escapes(figure, backend), **shared, **(own or {})}:
            figure = figure.opts(**options, backend=backend)
    return figure


def _escapes(figure: Any, backend: str) -> dict[str, Any]:
    """The options that keep names as text. A dimension has only one label for both backends."""
    if not isinstance(figure, holoviews.Element):
        return {}
    escape = bokeh_label if backend == "bokeh" else text_label
    names = zip(("xlabel", "ylabel"), (d.pprint_label for d in figure.dimensions()), strict=False)
    return {key: escape(name) for key, name in names if escape(name) != name}


def framed(figure: Any, *, aspect: float, width: int = 420, **shared: Any) -> Any:
    """Give a figure its size, where `aspect` is its width over its height."""
    return styled(
        figure,
        bokeh={"frame_width": width, "frame_height": round(width / aspect)},
        matplotlib={"aspect": aspect, "fig_inches": width / 70},
        **shared,
    )


def line(figure: Any, colour: str, width: float = 1.5, **shared: Any) -> Any:
    return styled(
        figure, color=colour, bokeh={"line_width": width}, matplotlib={"linewidth": width}, **shared
    )


def dots(figure: Any, colour: str, size: float, **shared: Any) -> Any:
    """`size` is a diameter, in Bokeh's pixels."""
    return styled(
        figure,
        color=colour,
        bokeh={"size": size, "line_color": None},
        matplotlib={"s": 0.7 * size**2, "linewidth": 0},
        **shared,
    )
