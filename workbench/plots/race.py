"""A live chart of several methods' error against their cost. Like `live`, it returns updates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh import models
from bokeh.models.annotations.geometry import Span

from workbench.engine.results.figures.conventions import INK
from workbench.pages.figures import GREY, Update, styled_figure
from workbench.studies.races import Lap

_DOT, _LAST_DOT = 6, 13
_MARGIN = 1.5
_TICK = """
if (tick >= 1e6) return `${+(tick / 1e6).toPrecision(3)}M`
return tick >= 1000 ? `${+(tick / 1000).toPrecision(3)}k` : `${+tick.toPrecision(3)}`
"""
_TIPS = [
    ("Method", "@label"),
    ("Distance", "@y{0.000}"),
    ("Noise", "@floor{0.000}, for @draws{0,0} draws"),
    ("Cost", "@evaluations{0,0} evaluations, @seconds{0.000} s"),
]
_DOT_COLUMNS = "x y label colour fill marker size floor draws evaluations seconds"


class Style(NamedTuple):
    label: str
    colour: str
    marker: str


class CostChart:
    """`cost` is the field of a `Lap` to put along x. Both axes are logarithmic."""

    def __init__(self, cost: str, label: str) -> None:
        self._cost = cost
        plot = self.figure = styled_figure(
            cost,
            x_axis_type="log",
            y_axis_type="log",
            x_axis_label=label,
            y_axis_label="Distance to exact draws",
            min_border_left=72,
            min_border_bottom=50,
            min_border_right=18,
            min_border_top=8,
            x_range=models.Range1d(start=1, end=10),
            y_range=models.Range1d(start=0.01, end=1),
        )
        plot.axis.formatter = models.CustomJSTickFormatter(code=_TICK)
        plot.yaxis.ticker = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1]
        plot.xaxis.ticker = [step * 10.0**power for power in range(-4, 9) for step in (1, 3)]
        self._lines = models.ColumnDataSource({"xs": [], "ys": [], "colour": []})
        self._dots = models.ColumnDataSource(_columns([]), name=f"{cost}.laps")
        self._floor = Span(dimension="width", line_color=INK, line_dash="dashed")
        self._limit = Span(dimension="height", line_color=GREY, line_width=2)
        plot.add_layout(self._floor)
        plot.add_layout(self._limit)
        plot.multi_line(source=self._lines, color="colour", line_width=1.6)
        dots = plot.scatter(
            source=self._dots, marker="marker", size="size", fill_color="fill", line_color="colour"
        )
        plot.add_tools(models.HoverTool(renderers=[dots], tooltips=_TIPS, limit=2))

    def show(
        self,
        curves: Mapping[Style, Sequence[Lap]],
        floor: float | None,
        full_size: int,
        limit: float | None = None,
    ) -> list[Update]:
        """A curve's last dot is large. A hollow one has under `full_size` draws, and more noise.

        `floor` is drawn across the chart, and `limit` is a cost to mark.
        """
        lines: dict[str, list[Any]] = {"xs": [], "ys": [], "colour": []}
        dots = []
        for style, laps in curves.items():
            scored = [lap for lap in laps if lap.distance and getattr(lap, self._cost) > 0]
            lines["xs"].append([getattr(lap, self._cost) for lap in scored])
            lines["ys"].append([lap.distance for lap in scored])
            lines["colour"].append(style.colour)
            dots += [self._dot(style, lap, lap is scored[-1], full_size) for lap in scored]
        columns = _columns(dots)
        costs, lowest = columns["x"] or [1, 10], min([*columns["y"], floor or 1])
        across = {"start": min(costs) / _MARGIN, "end": max(costs) * _MARGIN}
        return [
            Update(self._lines, {"data": lines}),
            Update(self._dots, {"data": columns}),
            Update(self._floor, {"location": floor}),
            Update(self._limit, {"location": limit}),
            Update(self.figure.x_range, across),
            Update(self.figure.y_range, {"start": lowest / _MARGIN, "end": np.sqrt(_MARGIN)}),
        ]

    def _dot(self, style: Style, lap: Lap, last: bool, full_size: int) -> tuple[Any, ...]:
        fill = style.colour if len(lap.draws) >= full_size else "white"
        look = style.label, style.colour, fill, style.marker, _LAST_DOT if last else _DOT
        facts = lap.noise_floor, len(lap.draws), lap.n_evaluations, lap.seconds
        return getattr(lap, self._cost), lap.distance, *look, *facts


def _columns(dots: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    return {name: [dot[i] for dot in dots] for i, name in enumerate(_DOT_COLUMNS.split())}
