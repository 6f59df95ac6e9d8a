"""Charts that set many methods' posteriors, or their weights, against each other."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK
from workbench.engine.results.figures.labels import legend_label, text_label
from workbench.plots.charts.layout import panels

_BINS, _DOTS = 40, 500
_HEAVIEST, _LEAST_WEIGHT = 40, 1e-6


def stacked_marginals(
    samples: Mapping[str, Array], reference: Array, names: Sequence[str], *, log: bool = False
) -> Figure:
    """A panel for each parameter, with a row for each sample under the reference's outline.

    Every histogram has the same height. `log` gives logarithmic axes, for positive parameters.
    """
    size = (2.6, 0.9 + 0.36 * len(samples))
    figure, cells = panels(len(names), columns=4, size=size, titles=names, sharey=True)
    forth, back = (np.log, np.exp) if log else (np.asarray, np.asarray)
    for column, axes in enumerate(cells):
        for row, draws in enumerate(samples.values()):
            for values, fill in ((draws[:, column], True), (reference[:, column], False)):
                ends = np.quantile(forth(values), [0.001, 0.999])
                counts, edges = np.histogram(forth(values), _BINS, tuple(ends))
                colour, width = ((BLUE, 0.5), 0.0) if fill else ((INK, 1.0), 0.7)
                heights = 0.85 * counts / counts.max() - row
                axes.stairs(heights, back(edges), baseline=-row, fill=fill, color=colour, lw=width)
        axes.set_yticks(0.3 - np.arange(len(samples)), map(text_label, samples), fontsize="small")
        axes.tick_params(axis="y", length=0)
        if log:
            axes.set_xscale("log")
            _label_plainly(axes.xaxis)
    return figure


def pairs(
    samples: Mapping[str, Array], names: Sequence[str], chosen: Sequence[tuple[int, int]]
) -> Figure:
    """A panel for each chosen pair of positive parameters, with some draws of every sample."""
    figure, cells = panels(len(chosen), columns=4, size=(2.7, 2.9))
    for axes, (across, up) in zip(cells, chosen, strict=True):
        for name, draws in samples.items():
            shown, label = draws[:: -(-len(draws) // _DOTS)], legend_label(name)
            axes.scatter(shown[:, across], shown[:, up], s=4, alpha=0.5, linewidth=0, label=label)
        axes.set(xscale="log", yscale="log")
        axes.set(xlabel=text_label(names[across]), ylabel=text_label(names[up]))
        _label_plainly(axes.xaxis)
        _label_plainly(axes.yaxis)
    entries = cells[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=5, frameon=False, markerscale=4)
    return figure


def weight_lines(axes: Axes, path: Array) -> None:
    """The 40 weights that rise highest in `path`, a row to an iteration. Zeros leave gaps."""
    highest = path[:, np.argsort(path.max(axis=0))[-_HEAVIEST:]]
    shown = np.where(highest > 0, highest, np.nan)
    axes.plot(np.arange(1, len(path) + 1), shown, ".-", c=BLUE, alpha=0.4, lw=0.7, ms=4, mew=0)
    axes.set(xscale="log", yscale="log", ylim=(_LEAST_WEIGHT, 2), xlabel="Iteration")


def _label_plainly(axis: Axis) -> None:
    """Powers of ten alone leave a short logarithmic axis with one label."""
    low, high = axis.get_data_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 25 * low else (1, 3)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
