"""The Matplotlib figure of a profile likelihood."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.engine.results.figures.figure import FONT_SIZE, ReportFigure, tidy
from workbench.engine.results.figures.labels import text_label

_HEADROOM, _MARGIN = 1.15, 0.04


def profile_figure(
    values: Array,
    delta_chi2: Array,
    curve: tuple[Array, Array] | None,
    intervals: dict[float, list[tuple[float, float]]],
    *,
    label: str,
    ticks: list[str] | None,
    depth: float,
    reliable: bool,
    of: str,
) -> ReportFigure:
    """A `curve` through the computed points, or only points. A category has `ticks`."""
    figure = ReportFigure(figsize=(5.6, 3.7), layout="constrained")
    axes, top = figure.subplots(), _HEADROOM * depth
    if ticks is not None:
        places = np.arange(len(ticks))
        bars = axes.bar(places, np.minimum(delta_chi2, top), 0.6, color=BLUE)
        axes.bar_label(bars, [f"{delta:.3g}" for delta in delta_chi2], fontsize=FONT_SIZE - 1.5)
        axes.set_xticks(places, list(map(text_label, ticks)))
        top *= 1.08
    else:
        low, high = _span(values, delta_chi2, depth, intervals[max(intervals)])
        if curve is None:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        else:
            axes.plot(*curve, color=BLUE, linewidth=1.5)
        seen = delta_chi2 <= top
        size = 5 if curve is None else 2.5
        axes.plot(values[seen], delta_chi2[seen], "o", color=BLUE, markersize=size)
        if low > 0 and high > 300 * low and curve is not None:
            axes.set_xscale("log")
            axes.set_xlim(low, high)
        elif high > low:
            axes.set_xlim(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
        pad = 0.3 * (curve is None)
        for level, shade in zip(intervals, (0.2, 0.08), strict=False):
            name = rf"$\Delta\chi^2 \leq {level:g}$"
            for index, ends in enumerate(intervals[level]):
                start, stop = np.where(np.isnan(ends), values[[0, -1]], ends).clip(low, high)
                style: dict[str, Any] = {"color": BLUE, "alpha": shade, "linewidth": 0}
                axes.axvspan(start - pad, stop + pad, label=None if index else name, **style)
        figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize=FONT_SIZE - 1.5)
    for level in intervals:
        axes.axhline(level, color=INK, linewidth=0.6, linestyle=":")
    sigmas = axes.secondary_yaxis("right")
    sigmas.set_yticks(list(intervals), [f"{np.sqrt(level):g}σ" for level in intervals])
    sigmas.tick_params(labelsize=FONT_SIZE - 1.5, length=0)
    axes.set_ylim(-0.02 * top, top)
    axes.set_xlabel(text_label(label), fontsize=FONT_SIZE)
    axes.set_ylabel(rf"$\Delta\chi^2 = -2\,\Delta\,\log$ {of}", fontsize=FONT_SIZE)
    if not reliable:
        axes.set_title("Not reliable", color=ORANGE, fontsize=FONT_SIZE, loc="left")
    tidy(axes)
    return figure


def _span(
    values: Array, delta_chi2: Array, depth: float, widest: list[tuple[float, float]]
) -> tuple[float, float]:
    """The values up to `depth` and their neighbours, without most of any unbounded plateau."""
    shown = np.flatnonzero(delta_chi2 <= depth)
    first, last = max(shown[0] - 1, 0), min(shown[-1] + 1, len(values) - 1)
    changing = np.flatnonzero(np.abs(np.diff(delta_chi2.clip(max=2 * depth))) > 0.01)
    if len(changing) and np.isinf(widest[0][0]):
        first = max(changing[0] - 1, 0)
    if len(changing) and np.isinf(widest[-1][1]):
        last = min(changing[-1] + 2, last)
    return values[first], values[last]
