"""The style of a page's Bokeh figures, and the form in which any thread can prepare a change."""

from typing import Any, NamedTuple

from bokeh import models
from bokeh.plotting import figure

GREY = "#8a939b"


class Update(NamedTuple):
    """New values for the properties of a Bokeh model or a Panel object."""

    model: Any
    values: dict[str, Any]


def styled_figure(name: str, **options: Any) -> Any:
    plot: Any = figure(name=name, tools="", sizing_mode="stretch_width", **options)
    plot.update(toolbar_location=None, outline_line_color="#d5dbe0", lod_threshold=None)
    plot.toolbar.logo, plot.grid.grid_line_color = None, "#eef1f3"
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font_size="12px",
            axis_label_standoff=3,
            axis_line_color=None,
            major_tick_line_color=GREY,
            major_label_policy=models.NoOverlap(min_distance=6),
            major_tick_in=0,
            major_tick_out=4,
            minor_tick_line_color=None,
        )
    return plot
