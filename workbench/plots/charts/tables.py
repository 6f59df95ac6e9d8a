"""Charts of tidy tables, such as those of `wb.sweep`."""

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from workbench.engine.results.figures.conventions import BLUE, INK, PALETTE
from workbench.engine.results.figures.labels import legend_label, text_label

if TYPE_CHECKING:
    import pandas as pd

_DASHES = ("-", "--", ":")
_MOST_MARKERS = 15
_TEXTS = ("xlabel", "ylabel", "title")


def curves(
    axes: Axes,
    table: "pd.DataFrame",
    x: str,
    y: str,
    *,
    by: str | None = None,
    log: str = "",
    legend: bool = True,
    **labels: Any,
) -> None:
    """The median of `y` against `x`, with a band over the range of rows that share an `x`.

    There is one curve for each value of the column `by`. `log` is "x", "y" or "xy", and `labels`
    go to `Axes.set`, as in `xlabel="Components"`.
    """
    groups = table.groupby(by, sort=False, observed=True) if by else [(None, table)]
    for (name, rows), (colour, dashes) in zip(groups, _line_styles(), strict=False):
        spread = rows.groupby(x)[y].agg(["min", "median", "max"]).astype(float)
        label = legend_label(name) if by else None
        marker = "o" if len(spread) <= _MOST_MARKERS else ""
        axes.plot(
            spread.index, spread["median"], label=label, c=colour, ls=dashes, marker=marker, ms=4
        )
        axes.fill_between(spread.index, spread["min"], spread["max"], color=colour, alpha=0.2, lw=0)
    _dress(axes, log, {"xlabel": _words(x), "ylabel": _words(y)} | labels)
    if by and legend:
        title = _words(by) if table[by].dtype.kind in "iufb" else None
        axes.legend(title=title, frameon=False, fontsize="small", title_fontsize="small")


def ranking(
    axes: Axes,
    table: "pd.DataFrame",
    value: str,
    *,
    by: str = "method",
    floor: float | None = None,
    log: bool = False,
    **labels: Any,
) -> None:
    """One row for each value of `by`: a dot for each run, and a stroke at their median.

    A dashed line marks `floor`, such as the score of exact draws.
    """
    groups = list(table.groupby(by, sort=False, observed=True)[value])
    for row, (_, values) in enumerate(groups):
        axes.plot(values, np.full(len(values), row), "o", color=BLUE, alpha=0.55, markersize=5)
        axes.plot(values.median(), row, "|", color=INK, markersize=12)
    if floor is not None:
        axes.axvline(floor, color=INK, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(groups)), [text_label(label) for label, _ in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.grid(axis="y", color="0.92")
    _dress(axes, "x" if log else "", {"xlabel": _words(value)} | labels)


def heatmap(
    axes: Axes,
    table: "pd.DataFrame",
    x: str,
    y: str,
    value: str,
    *,
    limits: tuple[float | None, float | None] = (None, None),
    log: bool = False,
    digits: str = ".2g",
    **labels: Any,
) -> None:
    """The median of `value` in each cell of `x` and `y`, as a shade and as a number."""
    cells = table.pivot_table(value, y, x, "median", sort=False).astype(float)
    scale = (colors.LogNorm if log else colors.Normalize)(*limits)
    axes.imshow(cells, cmap="Blues", norm=scale, origin="lower", aspect="auto")
    for (row, column), number in np.ndenumerate(cells):
        if np.isfinite(number):
            ink = "white" if scale(number) > 0.6 else INK
            axes.text(column, row, format(number, digits), c=ink, ha="center", va="center", size=9)
    axes.set_xticks(range(cells.shape[1]), map(_tick, cells.columns))
    axes.set_yticks(range(cells.shape[0]), map(_tick, cells.index))
    _dress(axes, "", {"xlabel": _words(x), "ylabel": _words(y)} | labels)


def _dress(axes: Axes, log: str, labels: dict[str, Any]) -> None:
    if log not in ("", "x", "y", "xy"):
        raise ValueError(f"log must be 'x', 'y', 'xy' or '', not {log!r}.")
    labels = {key: text_label(v) if key in _TEXTS else v for key, v in labels.items()}
    axes.set(**{f"{name}scale": "log" for name in log}, **labels)
    axes.title.set_fontsize("medium")
    for name in log:
        axis = getattr(axes, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        if high < 100 * low:  # Matplotlib's own labels collide on a short logarithmic axis
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(ticker.FuncFormatter(lambda number, _: f"{number:,g}"))
            axis.set_minor_formatter(ticker.NullFormatter())


def _line_styles() -> Iterator[tuple[str, str]]:
    return cycle((colour, dashes) for dashes in _DASHES for colour in PALETTE)


def _words(column: str) -> str:
    if "$" in column:
        return text_label(column)
    words = text_label(column).replace("_", " ")
    return words[:1].upper() + words[1:]


def _tick(label: Any) -> str:
    return f"{label:.3g}" if isinstance(label, float) else text_label(label)
