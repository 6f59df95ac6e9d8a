"""Bokeh figures that are built once and then fed new data, which is quick and keeps the zoom.

Their methods change nothing. They return `Update`s, so that any thread may work out a picture and
the page's own thread apply it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh import models
from bokeh.palettes import Blues256

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE, PALETTE
from workbench.engine.results.figures.labels import bokeh_label
from workbench.pages.figures import GREY, Update, styled_figure
from workbench.plots import shapes

GREEN = PALETTE[2]
SHADES = Blues256[::-1][25:235]

_MOST_DISCS, _MOST_OUTLINES, _MOST_CURVES, _MOST_DOTS = 1600, 60, 120, 1000
_OUTLINE_POINTS, _BINS = 49, 90
# Points parted by a gap draw nothing, and give an empty chart the limits that Bokeh needs.
_BLANK = {"x": [0.0, np.nan, 1.0], "y": [0.0, np.nan, 1.0]}


class GlyphData:
    """The data of one glyph."""

    def __init__(self, name: str, *columns: str) -> None:
        self._columns = columns or ("x", "y")
        self.source = models.ColumnDataSource({column: [] for column in self._columns}, name=name)

    def show(self, *values: Any) -> Update:
        """One array for each column, or nothing to clear the layer."""
        columns = values or np.empty((len(self._columns), 0))
        arrays = [np.asarray(column, float) for column in columns]
        cells = [array.tolist() if array.ndim > 1 else array for array in arrays]
        return Update(self.source, {"data": dict(zip(self._columns, cells, strict=True))})

    def show_paths(self, paths: Sequence[Array] | Array) -> Update:
        """Several (points, 2) paths as one broken line, which is far cheaper to send than many."""
        gap = np.full((1, 2), np.nan)
        return self.show(*np.concatenate([gap, *(p for path in paths for p in (path, gap))]).T)


class Canvas:
    """A target with components, draws and climbs over it: in a plane, or as densities on a line."""

    def __init__(self, name: str = "canvas", *, beside: "Canvas | None" = None) -> None:
        """A canvas `beside` another shares its zoom."""
        self.x_range: Any = beside.x_range if beside else models.Range1d(start=0, end=1)
        self.y_range: Any = beside.y_range if beside else models.Range1d(start=0, end=1)
        plot = self.figure = styled_figure(name, x_range=self.x_range, y_range=self.y_range)
        plot.add_tools(models.PanTool(), models.BoxZoomTool(), models.WheelZoomTool())
        plot.add_tools(models.ResetTool())
        plot.update(toolbar_location="right", toolbar_inner=True)
        plot.toolbar.autohide = True
        plot.grid.visible = False
        self._exact, self._target, self._curves, self._dots, self._trails, self._climbers = (
            GlyphData(f"{name}.{layer}")
            for layer in ("exact", "target", "curves", "draws", "trails", "climbers")
        )
        self._discs = GlyphData(f"{name}.discs", "x", "y", "width", "height", "weight", "shade")
        self._outlines = GlyphData(f"{name}.outlines", "xs", "ys", "weight", "shade")
        self._idle = GlyphData(f"{name}.idle")
        self._bars = GlyphData(f"{name}.histogram", "left", "right", "top")
        shade = {
            "field": "shade",
            "transform": models.LinearColorMapper(palette=list(SHADES), low=0, high=1),
        }
        fading = models.LinearInterpolator(x=[0, 0.15, 1], y=[0.1, 0.5, 0.8])
        rim = {"field": "shade", "transform": fading}
        shaded = {"fill_color": shade, "line_color": BLUE}
        plot.scatter(source=self._exact.source, size=2.5, color=GREY, alpha=0.5, line_color=None)
        plot.scatter(source=self._idle.source, size=3, color=SHADES[50], line_color=None)
        components = [
            plot.ellipse(
                source=self._discs.source, **shaded, fill_alpha=0.85, line_alpha=rim, angle=0
            ),
            plot.patches(source=self._outlines.source, **shaded, fill_alpha=0.35, line_width=1.5),
        ]
        plot.quad(source=self._bars.source, bottom=0, color=ORANGE, alpha=0.45, line_color=None)
        plot.line(source=self._curves.source, color=BLUE, line_width=1.2)
        plot.scatter(source=self._dots.source, size=3.6, color=ORANGE, alpha=0.6, line_color=None)
        self._ink = plot.line(source=self._target.source, color=INK, line_width=1.1).glyph
        plot.line(source=self._trails.source, color=GREEN, line_width=1.8)
        plot.scatter(
            source=self._climbers.source, marker="triangle", size=11, color=GREEN, line_color=INK
        )
        tips = [("Weight", "@weight{0.00%}")]
        plot.add_tools(models.HoverTool(renderers=components, tooltips=tips, visible=False))

    def weight(self, *, fine: bool) -> Update:
        """On a small figure, only a `fine` line for the target leaves the draws in sight."""
        return Update(self._ink, {"line_width": 0.4 if fine else 1.1})

    def frame(self, home: Array, zoom: Sequence[float] | None = None) -> list[Update]:
        """Limits as (2, 2): those that the reset tool returns to, and those to show if others."""
        shown = home if zoom is None else np.reshape(zoom, (2, 2))
        return [
            Update(axis, {"start": low, "end": high, "reset_start": first, "reset_end": last})
            for axis, (low, high), (first, last) in zip(
                (self.x_range, self.y_range), shown.tolist(), home.tolist(), strict=True
            )
        ]

    def labels(self, names: Sequence[str]) -> list[Update]:
        return _labels(self.figure, names[0], names[1] if len(names) > 1 else "Density")

    def target(self, paths: Sequence[Array]) -> Update:
        return self._target.show_paths(paths)

    def exact(self, points: Array | None) -> Update:
        return self._exact.show() if points is None else self._exact.show(*points[:_MOST_DOTS].T)

    def draws(self, points: Array | None, span: Sequence[float] | None = None) -> list[Update]:
        """Dots for two columns. For one, a histogram of the part within `span`."""
        if points is None:
            return [self._dots.show(), self._bars.show()]
        if points.shape[1] == 2:
            return [self._dots.show(*points[:_MOST_DOTS].T), self._bars.show()]
        counts, edges = np.histogram(points, _BINS, None if span is None else (span[0], span[1]))
        heights = counts / len(points) / np.diff(edges)
        return [self._dots.show(), self._bars.show(edges[:-1], edges[1:], heights)]

    def components(
        self, mixture: Mixture | None, columns: Sequence[int], *, crowd: bool = False
    ) -> list[Update]:
        """Curves on a line, and in a plane outlines at 2 sd.

        A `crowd` of components, all upright in the user's coordinates, are cheap discs at 1 sd,
        and mere dots where their weight is next to nothing.
        """
        curves, discs, outlines = self._curves.show(), self._discs.show(), self._outlines.show()
        idle = self._idle.show()
        if mixture is None:
            return [curves, discs, outlines, idle]
        weights, shades = mixture.weights, mixture.weights / mixture.weights.max()
        if len(columns) == 1:
            shown = shapes.notable(weights, _MOST_CURVES)
            curves = self._curves.show_paths(shapes.weighted_curves(mixture, shown, columns[0]))
        elif crowd:
            shown = shapes.notable(weights, _MOST_DISCS)
            idle = self._idle.show(*mixture.centres[:, list(columns)].T)
            rims = shapes.outlines(mixture, shown, columns, points=5)
            sizes, centres = np.ptp(rims, axis=1), (rims.min(1) + rims.max(1)) / 2
            discs = self._discs.show(*centres.T, *sizes.T, weights[shown], shades[shown])
        else:
            shown = np.argsort(weights)[-_MOST_OUTLINES:]
            rims = shapes.outlines(mixture, shown, columns, points=_OUTLINE_POINTS, sds=2)
            rims = np.nan_to_num(rims)
            outlines = self._outlines.show(*rims.transpose(2, 0, 1), weights[shown], shades[shown])
        return [curves, discs, outlines, idle]

    def stems(self, tips: Array | None) -> Update:
        """A line up from zero to each of (n, 2) points, in place of any components' curves."""
        if tips is None:
            return self._curves.show()
        return self._curves.show_paths(np.stack([tips * [1, 0], tips], 1))

    def paths(self, positions: Array | None, *, heads: bool = True) -> list[Update]:
        """Trails through (steps, walkers, 2) positions, with a marker where each stands now."""
        if positions is None:
            return [self._trails.show(), self._climbers.show()]
        markers = self._climbers.show(*positions[-1].T) if heads else self._climbers.show()
        return [self._trails.show_paths(positions.transpose(1, 0, 2)), markers]


class HistoryChart:
    """Curves against a count, such as the iteration, with a dot on each at the moment shown."""

    def __init__(
        self,
        name: str,
        x_label: str,
        y_label: str,
        series: Mapping[str, tuple[str, str]] | None = None,
        *,
        framed: bool = False,
    ) -> None:
        """`series` maps each curve's name to its colour and its dash.

        A `framed` chart takes its limits from `frame`, not from its data, and so paints only once.
        """
        limits: dict[str, Any] = {
            "y_range": models.DataRange1d(range_padding=0.25, default_span=0.2)
        }
        if framed:
            limits = {
                "x_range": models.Range1d(start=0, end=1),
                "y_range": models.Range1d(start=0, end=1),
            }
        plot = self.figure = styled_figure(name, x_axis_label=x_label, min_border_left=58, **limits)
        plot.yaxis.axis_label = y_label
        plot.yaxis[0].ticker.desired_num_ticks = plot.xaxis[0].ticker.desired_num_ticks = 3
        plot.xaxis.formatter = models.NumeralTickFormatter(format="0,0[.]00")
        self._layers = {}
        for key, (colour, dash) in (series or {"": (BLUE, "solid")}).items():
            curve, now = self._layers[key] = GlyphData(f"{name}.{key or 'curve'}"), GlyphData("now")
            curve.source.data = _BLANK.copy()
            plot.line(source=curve.source, color=colour, line_dash=dash, line_width=2)
            plot.scatter(source=now.source, color=colour, size=8, line_color="white")

    def curve(self, x: Any, y: Any, now: float | None = None, series: str = "") -> list[Update]:
        """The dot goes on the last point at or before `now`."""
        (curve, dot), x, y = self._layers[series], np.asarray(x, float), np.asarray(y, float)
        y = np.where(np.isfinite(y), y, np.nan)
        reached = np.flatnonzero(x <= (-np.inf if now is None else now))[-1:]
        line = curve.show(x, y) if np.isfinite(y).any() else curve.show(*_BLANK.values())
        return [line, dot.show(x[reached], y[reached])]

    def frame(self, x_end: float, y_end: float) -> list[Update]:
        """Show from zero to these ends, with a margin."""
        return [
            Update(self.figure.x_range, {"start": 0, "end": 1.04 * x_end}),
            Update(self.figure.y_range, {"start": -0.08 * y_end, "end": 1.08 * y_end}),
        ]

    def abbreviate_x(self) -> None:
        """Write 20k for 20,000. Unlike the other methods, this is for building the chart."""
        self.figure.xaxis.formatter = models.NumeralTickFormatter(format="0[.]0a")

    def labels(self, x_label: str, y_label: str) -> list[Update]:
        return _labels(self.figure, x_label, y_label)


def _labels(plot: Any, x_label: str, y_label: str) -> list[Update]:
    return [
        Update(plot.xaxis[0], {"axis_label": bokeh_label(x_label)}),
        Update(plot.yaxis[0], {"axis_label": bokeh_label(y_label)}),
    ]
