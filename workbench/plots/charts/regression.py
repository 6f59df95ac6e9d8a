"""Charts of a fitted curve: its parameters under several methods, and its predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.engine.results.figures.labels import legend_label, text_label
from workbench.plots.charts.layout import panels

_BINS, _REACH_IN_SDS = 50, 6.0
_NOTABLE_SPILL = 0.01


def marginals(
    samples: Mapping[str, Array],
    reference: Array,
    names: Sequence[str],
    *,
    truths: Sequence[float] = (),
) -> Figure:
    """A row of histograms for each sample, under the reference's outline, with one column a name.

    Each histogram is scaled to its own peak. Dashed lines mark the first parameters' `truths`.
    """
    columns = len(names)
    figure, cells = panels(len(samples) * columns, columns=columns, size=(10.5 / columns, 0.85))
    rows = zip(samples.items(), np.reshape(np.array(cells, object), (-1, columns)), strict=True)
    for (label, draws), row in rows:
        for column, axes in enumerate(row):
            _marginal(axes, draws[:, column], reference[:, column])
            if column < len(truths):
                axes.axvline(truths[column], color=INK, linestyle="--", linewidth=0.8)
            axes.tick_params(labelbottom=axes in cells[-columns:], labelsize="small")
        row[0].set_ylabel(text_label(label), rotation=0, ha="right", va="center")
    for axes, name in zip(cells[-columns:], names, strict=True):
        axes.set_xlabel(text_label(name))
    return figure


def band(
    axes: Axes, x: Array, curves: Array, *, colour: str = BLUE, label: str | None = None
) -> None:
    """The median of `curves`, one to a row, and a band that holds 95% of them at each `x`."""
    low, median, high = np.quantile(curves, [0.025, 0.5, 0.975], axis=0)
    label = label and legend_label(label)
    axes.fill_between(x, low, high, color=colour, alpha=0.3, linewidth=0, label=label)
    axes.plot(x, median, color=colour, linewidth=1)


def _marginal(axes: Axes, values: Array, trusted: Array) -> None:
    edges = trusted.mean() + _REACH_IN_SDS * trusted.std() * np.linspace(-1, 1, _BINS + 1)
    counts, outline = np.histogram(values, edges)[0], np.histogram(trusted, edges)[0]
    axes.stairs(counts / max(counts.max(), 1), edges, fill=True, color=ORANGE, alpha=0.6)
    axes.plot((edges[1:] + edges[:-1]) / 2, outline / outline.max(), color=INK, linewidth=1)
    if (outside := 1 - counts.sum() / len(values)) >= _NOTABLE_SPILL:
        note = f"{outside:.0%} out\nof view"
        backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        axes.text(0.06, 0.95, note, transform=axes.transAxes, va="top", size="small", bbox=backing)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.1), yticks=[])
    axes.locator_params(axis="x", nbins=4)
    axes.spines["left"].set_visible(False)
