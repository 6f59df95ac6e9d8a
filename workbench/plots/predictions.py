"""Live figures of a model's data and its predictions. Like `live`, they return updates."""

from typing import Any

import numpy as np
from bokeh import models

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE, PALETTE
from workbench.engine.results.figures.labels import bokeh_label
from workbench.pages.figures import GREY, Update, styled_figure
from workbench.plots.live import Canvas, GlyphData
from workbench.problems.sensor_network import Network
from workbench.studies.forecasts import Spread

_CLOUD_DOTS, _BAR_RATIO, _MAP_MARGIN = 1000, 1.25, 0.03
_HEADROOM = 1.2
_PLAIN_TICK = "return tick.toLocaleString('en', {maximumSignificantDigits: 4})"
_ROUND_NUMBERS = [step * 10.0**power for power in range(-4, 10) for step in (1, 3)]


class BandChart:
    """Predictions as bands, under the data. `frame` sets the limits."""

    def __init__(self, name: str, *, log_axis: str) -> None:
        """`log_axis` is "x" or "y"."""
        plot = self.figure = _framed_figure(name, log_axis)
        self._bands = GlyphData(f"{name}.bands", "x", *Spread._fields)
        self._used, self._unused, self._truth, self._edge = (
            GlyphData(f"{name}.{layer}") for layer in ("used", "unused", "truth", "edge")
        )
        bands = self._bands.source
        plot.varea("x", "low", "high", source=bands, color=BLUE, alpha=0.18)
        plot.varea("x", "lower_quartile", "upper_quartile", source=bands, color=BLUE, alpha=0.25)
        plot.line("x", "median", source=bands, color=BLUE, line_width=2)
        plot.vspan(x="x", source=self._edge.source, line_color=GREY)
        plot.line(source=self._truth.source, color=ORANGE, line_dash="dashed", line_width=2)
        hollow = {"fill_color": "white", "line_color": ORANGE, "line_width": 2}
        dots = [
            plot.scatter(source=self._used.source, size=7, color=INK),
            plot.scatter(source=self._unused.source, size=7, **hollow),
        ]
        tips = [("At", "@x{0[.]000}"), ("Observed", "@y{0,0[.]00}")]
        plot.add_tools(models.HoverTool(renderers=dots, tooltips=tips))

    @staticmethod
    def holding(
        usual: tuple[float, float], spread: Spread | None, least: float
    ) -> tuple[float, float]:
        """Limits for a logarithmic y: the `usual` ones, widened if a band would leave them."""
        if spread is None:
            return usual
        low = min(usual[0], max(spread.low.min() / _HEADROOM, least))
        return low, max(usual[1], min(_HEADROOM * spread.high.max(), _ROUND_NUMBERS[-1]))

    def frame(self, labels: tuple[str, str], limits: list[tuple[float, float]]) -> list[Update]:
        return _frame(self.figure, labels, limits)

    def data(self, x: Array, y: Array, used: int) -> list[Update]:
        """Those after the first `used` are hollow, and lie beyond a line."""
        edge = [np.mean(x[used - 1 : used + 1])] * (used < len(x))
        return [
            self._used.show(x[:used], y[:used]),
            self._unused.show(x[used:], y[used:]),
            self._edge.show(edge, edge),
        ]

    def truth(self, x: Array, y: Array) -> Update:
        return self._truth.show(x, y)

    def bands(self, x: Array, spread: Spread | None, *, floor: float = 0.0) -> Update:
        """A logarithmic axis needs a `floor` above zero, such as its own lower limit."""
        if spread is None:
            return self._bands.show()
        return self._bands.show(x, *np.maximum(spread, floor))


class WellChart:
    """A bar of wells at each dose, filled as high as they responded."""

    def __init__(self, name: str) -> None:
        plot = self.figure = _framed_figure(name, "x")
        plot.yaxis[0].ticker.update(min_interval=1, desired_num_ticks=4)
        self._bars = GlyphData(f"{name}.bars", "left", "right", "tested", "responded")
        bars = {"source": self._bars.source, "bottom": 0}
        whole = plot.quad(**bars, top="tested", fill_color="#d5dbe0", line_color=GREY)
        plot.quad(**bars, top="responded", color=INK)
        tips = [("Wells", "@tested"), ("Responded", "@responded")]
        plot.add_tools(models.HoverTool(renderers=[whole], tooltips=tips))

    def show(
        self, doses: Array, tested: Array, responded: Array, span: tuple[float, float]
    ) -> list[Update]:
        bars = self._bars.show(doses / _BAR_RATIO, doses * _BAR_RATIO, tested, responded)
        return [bars, *_frame(self.figure, ("Dose", "Wells"), [span, (0, 1.1 * tested.max())])]


class NetworkMap:
    """A simulated network, with a cloud of draws for each sensor, on a canvas that can zoom."""

    def __init__(self, canvas: Canvas) -> None:
        plot = self.figure = canvas.figure
        plot.xaxis.axis_label, plot.yaxis.axis_label = "x", "y"
        self._clouds = GlyphData("network.clouds", "x", "y", "sensor")
        self._ranged, self._withheld, self._anchors = (
            GlyphData(f"network.{layer}") for layer in ("ranged", "withheld", "anchors")
        )
        self._sensors = models.ColumnDataSource({"x": [], "y": [], "text": []})
        mapper = models.LinearColorMapper(palette=list(PALETTE), low=-0.5, high=len(PALETTE) - 0.5)
        colour = {"field": "sensor", "transform": mapper}
        plot.scatter(source=self._clouds.source, size=3, color=colour, alpha=0.4, line_color=None)
        plot.line(source=self._ranged.source, color=INK, line_width=1.1)
        plot.line(source=self._withheld.source, color=ORANGE, line_dash="dashed", line_width=1.5)
        plot.scatter(source=self._anchors.source, marker="square", size=10, color=INK)
        hollow = {"fill_color": "white", "line_color": INK, "line_width": 1.5}
        plot.scatter(source=self._sensors, marker="diamond", size=14, **hollow)
        tag = {"background_fill_color": "white", "background_fill_alpha": 0.8, "padding": 1}
        plot.text(source=self._sensors, x_offset=9, y_offset=-7, text_font_size="13px", **tag)

    @staticmethod
    def view(network: Network) -> Array:
        return network.bounds + np.ptp(network.bounds) * _MAP_MARGIN * np.array([-1, 1])

    def show(self, network: Network, positions: Array | None) -> list[Update]:
        """`positions` are draws, as (n, sensors, 2). Links join the true places."""
        if network.truth is None:
            raise ValueError("The map joins the sensors' true places, so it needs a simulation.")
        links = np.vstack([network.anchor_positions, network.truth])[network.links]
        shades, (x, y) = np.arange(len(network.sensors)) % len(PALETTE), network.truth.T
        clouds = self._clouds.show()
        if positions is not None:
            shown = positions[:_CLOUD_DOTS]
            clouds = self._clouds.show(*shown.reshape(-1, 2).T, np.tile(shades, len(shown)))
        return [
            clouds,
            self._ranged.show_paths(links[network.measured]),
            self._withheld.show_paths(links[~network.measured]),
            self._anchors.show(*network.anchor_positions.T),
            Update(self._sensors, {"data": {"x": x, "y": y, "text": list(network.sensors)}}),
        ]


def _framed_figure(name: str, log_axis: str) -> Any:
    ranges = {f"{axis}_range": models.Range1d(start=1, end=10) for axis in "xy"}
    scale = {f"{log_axis}_axis_type": "log"}
    plot = styled_figure(name, min_border_left=66, min_border_bottom=44, **ranges, **scale)
    axis = getattr(plot, f"{log_axis}axis")
    axis.ticker, axis.formatter = _ROUND_NUMBERS, models.CustomJSTickFormatter(code=_PLAIN_TICK)
    return plot


def _frame(plot: Any, labels: tuple[str, str], limits: list[tuple[float, float]]) -> list[Update]:
    axes, ranges = (plot.xaxis[0], plot.yaxis[0]), (plot.x_range, plot.y_range)
    updates = []
    for axis, label, span, (low, high) in zip(axes, labels, ranges, limits, strict=True):
        updates.append(Update(axis, {"axis_label": bokeh_label(label)}))
        updates.append(Update(span, {"start": float(low), "end": float(high)}))
    return updates
