"""A corner plot as one Bokeh figure, since a figure for each of 210 panels takes seconds to draw.

As in `live`, its methods change nothing, and return `Update`s.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from bokeh import models
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE, PALETTE
from workbench.engine.results.figures.labels import bokeh_label
from workbench.engine.results.figures.views import ParameterAxis
from workbench.pages.figures import GREY, Update, styled_figure
from workbench.viewer.binned_corner import BinnedCorner, Densities

OTHER_COLOURS = (*PALETTE[2:], INK, "#7b3294", "#8c510a")

_SHADES = 16
_LONGEST_NAME, _LONGEST_OPTION = 20, 12
_LETTERS_ACROSS = 84  # of all the names along an edge

Spans = dict[int, tuple[float, float]]


class LinkedCorner:
    """A posterior in blue, a selected part of it in orange, and `others` more as outlines."""

    def __init__(self, others: int) -> None:
        self._range: Any = [models.Range1d(start=0, end=1) for _ in "xy"]
        plot = styled_figure("corner", x_range=self._range[0], y_range=self._range[1])
        plot.update(outline_line_color=None, min_border=4)
        plot.grid.visible = False
        self.figure, self._ticks = plot, [plot.xaxis[0], plot.yaxis[0]]
        self._names = [models.LinearAxis(), models.LinearAxis()]
        for names, ticks, side in zip(self._names, self._ticks, ("below", "left"), strict=True):
            names.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
            names.update(major_label_text_color=INK, ticker=models.FixedTicker())
            names.major_label_standoff = 8
            ticks.update(ticker=models.FixedTicker(), major_label_standoff=2)
            ticks.major_label_policy = names.major_label_policy = models.AllLabels()
            plot.add_layout(names, side)
        blank: dict[str, Any] = {"number": [], "image": [], "side": []}
        self._image = models.ColumnDataSource(blank, name="corner.image")
        self._numbers = itertools.count()
        shades = models.LinearColorMapper(palette=_palette(), low=-0.5, high=_SHADES**2 - 0.5)
        plot.image(source=self._image, x=0, y=0, dw="side", dh="side", color_mapper=shades)
        self._frames = self._paths("frames")
        frames = plot.line(source=self._frames, color="#c3cad1")
        self._before = self._sample("before", GREY, 0.0, line_dash=[4, 3])
        self._main = self._sample("posterior", BLUE, 0.16)
        self._others = [
            self._sample(f"other{index}", OTHER_COLOURS[index % len(OTHER_COLOURS)], 0.0)
            for index in range(others)
        ]
        self._selected = self._sample("selected", ORANGE, 0.45)
        self._boxes = self._paths("boxes")
        plot.line(source=self._boxes, color=INK, line_dash=[3, 2])
        # The tool only reports its box. The points never reach the browser.
        anchor = plot.scatter(source=self._paths("anchor"))
        tool = models.BoxSelectTool(renderers=[anchor])
        plot.add_tools(tool)
        plot.toolbar.active_drag, frames.level = tool, "underlay"

    def axes(self, corner: BinnedCorner) -> list[Update]:
        count = len(corner.views)
        frames = [
            _box(column, count - 1 - row, *[(corner.margin, 1 - corner.margin)] * 2)
            for row in range(count)
            for column in range(row + 1)
        ]
        updates = [_shown(self._frames, np.concatenate(frames))]
        updates += [Update(each, {"end": count}) for each in self._range]
        marks = [_marks(view, 4 if count <= 8 else 2) for view in corner.views]
        longest = max(len(line) for _, label in marks for line in label.split("\n"))
        crowded = longest * count > _LETTERS_ACROSS
        for vertical, (ticks, names) in enumerate(zip(self._ticks, self._names, strict=True)):
            starts = {axis: count - 1 - axis if vertical else axis for axis in range(count)}
            if vertical:
                del starts[0]
            numbers = {
                start + float(corner.place(axis, np.array(value))): text
                for axis, start in starts.items()
                for value, text in marks[axis][0].items()
            }
            labels = {start + 0.5: marks[axis][1] for axis, start in starts.items()}
            slant = 0.0 if vertical or count < 3 else np.pi / 4 if count <= 8 else np.pi / 2
            updates += _labelled(ticks, numbers, 11 if count <= 8 else 9, slant)
            turn = np.pi / 2 * (crowded != bool(vertical))
            updates += _labelled(names, labels, 13 if count <= 10 else 11, turn)
        return updates

    def samples(
        self,
        corner: BinnedCorner,
        main: Densities,
        selected: Densities | None,
        before: Densities | None,
        others: Sequence[Densities],
    ) -> Iterator[Update]:
        """`before` is the posterior as it was sampled, where `main` is a reweighted one."""
        shown = [main, selected, before, *others]
        heights = {
            axis: max(float(e.marginals[axis].max()) for e in shown if e and axis in e.marginals)
            for axis in {axis for each in shown if each for axis in each.marginals}
        }
        sources = [self._main, self._selected, self._before, *self._others]
        for (contours, curves), each in itertools.zip_longest(sources, shown):
            yield _shown(contours, each.contours if each else np.empty((0, 2)))
            yield _shown(curves, corner.curves(each.marginals if each else {}, heights))
        image = _shades(main.image)
        if selected is not None:
            image = image // 2 + _SHADES * _shades(selected.image)
        # Lists of arrays cannot be compared, so a number comes first to tell the pictures apart.
        data = {"number": [next(self._numbers)], "image": [image], "side": [len(corner.views)]}
        yield Update(self._image, {"data": data})

    def boxes(self, corner: BinnedCorner, spans: Spans) -> Update:
        """Outline the selected span of each view, and of each pair of those."""
        count, whole = len(corner.views), (corner.margin, 1 - corner.margin)
        places = {
            axis: np.clip(corner.place(axis, np.array(span)), *whole)
            for axis, span in spans.items()
        }
        boxes = [
            _box(column, count - 1 - row, places[column], whole if row == column else places[row])
            for row in places
            for column in places
            if column <= row
        ]
        return _shown(self._boxes, np.concatenate([np.empty((0, 2)), *boxes]))

    def _paths(self, name: str) -> Any:
        return models.ColumnDataSource({"x": [], "y": []}, name=f"corner.{name}")

    def _sample(self, name: str, colour: str, fill: float, **style: Any) -> tuple[Any, Any]:
        contours, curves = self._paths(f"{name}.contours"), self._paths(f"{name}.curves")
        self.figure.line(source=contours, color=colour, line_width=1.2, **style)
        self.figure.patch(source=curves, color=colour, fill_alpha=fill, line_width=1.2, **style)
        return contours, curves


def dragged(corner: BinnedCorner, x: Sequence[float], y: Sequence[float]) -> Spans:
    """The spans that a box selects in the panel that it covers most. An overhang has no end."""
    count, starts = len(corner.views), np.arange(len(corner.views))
    across, up = (np.minimum(max(e), starts + 1) - np.maximum(min(e), starts) for e in (x, y))
    # A level stroke is a natural way to select along the diagonal.
    areas = np.tril(np.outer(np.where(up < 0, 0, up + 1e-6)[::-1], across.clip(0)))
    if not areas.any():
        return {}
    row, column = map(int, np.unravel_index(areas.argmax(), areas.shape))
    edges = {row: np.sort(y) - (count - 1 - row), column: np.sort(x) - column}
    return {
        axis: (
            corner.value(axis, low) if low > corner.margin else -np.inf,
            corner.value(axis, high) if high < 1 - corner.margin else np.inf,
        )
        for axis, (low, high) in sorted(edges.items())
    }


def _marks(view: ParameterAxis, most: int) -> tuple[dict[float, str], str]:
    """The ticks and the label that `Result.plot` gives this view."""
    name = _short(view.name, _LONGEST_NAME)
    if view.options is not None:
        return dict(enumerate(_short(text, _LONGEST_OPTION) for text in view.options)), name
    axis = Figure().add_subplot().xaxis
    replace(view, label=name).mark(axis, labelled=True)
    ticks = np.asarray(axis.get_majorticklocs())
    texts = axis.get_major_formatter().format_ticks(list(ticks))
    step = -(-len(ticks) // (most + 1 if most > 2 else most)) or 1
    kept = slice((len(ticks) - 1) // 2 % step, None, step)
    return dict(zip(ticks[kept], texts[kept], strict=True)), axis.get_label_text()


def _short(text: str, most: int) -> str:
    """The end stays, since names often differ only there."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _labelled(axis: Any, labels: Mapping[float, str], size: int, angle: float) -> list[Update]:
    places = [round(place, 6) for place in labels]
    texts = dict(zip(places, map(bokeh_label, labels.values()), strict=True))
    style = {"major_label_text_font_size": f"{size}px", "major_label_orientation": angle}
    return [Update(axis.ticker, {"ticks": sorted(places)}), Update(axis, style | _overrides(texts))]


def _overrides(texts: Mapping[float, str]) -> dict[str, Any]:
    code = "return texts[places.findIndex(place => Math.abs(place - tick) < 1e-7)] ?? ''"
    given = {"places": list(texts), "texts": list(texts.values())}
    return {"formatter": models.CustomJSTickFormatter(args=given, code=code)}


def _box(left: int, bottom: int, x: Any, y: Any) -> Array:
    corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1]), (x[0], y[0])]
    return np.array([*corners, (np.nan, np.nan)]) + np.array([left, bottom])


def _shown(source: Any, points: Array) -> Update:
    x, y = np.ascontiguousarray(points.T, np.float32)
    return Update(source, {"data": {"x": x, "y": y}})


def _shades(image: Array) -> Array:
    return (np.sqrt(image) * (_SHADES - 0.01)).astype(np.uint8)


def _palette() -> list[str]:
    """Each shade of orange over each shade of blue. The first is clear, for the frames to show."""
    shares = np.linspace(0, 1, _SHADES)[:, None]
    blues = 1 + 0.6 * shares * (np.array(to_rgb(BLUE)) - 1)
    mixed = blues + 0.75 * shares[:, None] * (np.array(to_rgb(ORANGE)) - blues)
    return ["#ffffff00", *(to_hex(tuple(colour)) for colour in mixed.reshape(-1, 3)[1:])]
