"""Figures of how a run went: its importance weights and its history."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import INK, PALETTE, history_label
from workbench.engine.results.figures.figure import FONT_SIZE, ReportFigure, captioned, tidy

_DECADES_BELOW_THE_MEAN = 3
_WEIGHT_BINS, _CURVE_POINTS, _MOST_MARKERS = 60, 400, 40


def weights(results: Sequence[Result], names: Sequence[str]) -> ReportFigure:
    """The spread of the importance weights, and how much of their sum the largest hold."""
    results = [result.corrected() for result in results]
    if any(result.chains is not None for result in results):
        raise ValueError("Markov chains have no importance weights. Try kind='convergence'.")
    if any(result.ess is None for result in results):
        raise ValueError("A result that was never compared with its target has no weights to show.")
    figure = ReportFigure((8.0, 3.2 + 0.2 * len(results)), layout="constrained")
    spread, shares = figure.subplots(1, 2)
    top = max(np.log10(result.weights.max() * len(result.weights)) for result in results)
    edges = np.logspace(-_DECADES_BELOW_THE_MEAN, top + 0.1, _WEIGHT_BINS + 1)
    for result, name, colour in zip(results, names, cycle(PALETTE)):
        ordered = np.sort(result.weights)[::-1]
        counts = np.histogram(np.maximum(ordered * len(ordered), edges[0]), edges)[0]
        spread.stairs(counts, edges, color=colour, linewidth=1.1)
        ranks = np.unique(np.geomspace(1, len(ordered), _CURVE_POINTS).round().astype(int))
        facts = f"ESS {result.ess:,.0f} of {len(ordered):,} points"
        facts += "" if result.pareto_k is None else f", Pareto k {result.pareto_k:.2f}"
        label = captioned(f"{name}: {facts}" if name else facts, result.reliable)
        shares.plot(ranks, np.cumsum(ordered)[ranks - 1], color=colour, label=label)
    count = len(results[0].points)
    shares.plot([1, count], [1 / count, 1], ":", color=INK, linewidth=1, label="Equal weights")
    spread.set(xscale="log", yscale="log", ylim=(0.7, None), ylabel="Points")
    spread.set_xlabel("Weight / mean weight (first bin: all smaller)")
    shares.set(xscale="log", yscale="log", xlabel="Number of heaviest points")
    shares.set_ylabel("Their share of the weight")
    shares.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    figure.legend(loc="outside upper center", frameon=False, ncols=2 if len(results) == 1 else 1)
    for axes in figure.axes:
        tidy(axes)
    return figure


def convergence(results: Sequence[Result], names: Sequence[str]) -> ReportFigure:
    """One panel for each quantity in the history. One with an error gets a band of two errors."""
    recorded = dict.fromkeys(key for result in results for key in result.history)
    quantities = [key for key in recorded if key.removesuffix("_error") == key]
    if not quantities:
        raise ValueError("This result has no history: it was reweighted, or stopped at its start.")
    columns = 2 if len(quantities) == 4 else min(3, len(quantities))
    rows = -(-len(quantities) // columns)
    figure = ReportFigure((3.6 * columns, 2.4 * rows + 0.3), layout="constrained")
    for index, quantity in enumerate(quantities):
        axes = figure.add_subplot(rows, columns, index + 1)
        curves = [
            _trace(axes, result.history, quantity, colour)
            for result, colour in zip(results, cycle(PALETTE))
            if quantity in result.history
        ]
        _scale(axes, quantity, np.concatenate(curves))
        axes.set_xlabel("Iteration")
        axes.set_title(history_label(quantity), fontsize=FONT_SIZE, loc="left")
        axes.set_xlim(0.5, max(map(len, curves)) + 0.5)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.grid(linewidth=0.4, alpha=0.5)
        tidy(axes)
    handles = [
        Line2D([], [], color=colour, label=label)
        for result, name, colour in zip(results, names, cycle(PALETTE))
        if (label := captioned(name, result.reliable))
    ]
    if handles:
        figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _trace(axes: Axes, history: dict[str, Array], quantity: str, colour: str) -> Array:
    values = np.where(np.isfinite(history[quantity]), history[quantity], np.nan)
    steps = np.arange(1, len(values) + 1)
    marker = "o" if np.isfinite(values).sum() <= _MOST_MARKERS else ""
    axes.plot(steps, values, color=colour, linewidth=1.3, marker=marker, markersize=3)
    if (errors := history.get(f"{quantity}_error")) is not None:
        band = values - 2 * errors, values + 2 * errors
        axes.fill_between(steps, *band, color=colour, alpha=0.2, linewidth=0)
    return values


def _scale(axes: Axes, quantity: str, values: Array) -> None:
    """Keep a wild start from flattening the rest of the curve."""
    values = values[np.isfinite(values)]
    if not len(values):
        return
    if quantity == "efficiency":
        axes.set_ylim(0, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif (values == values.round()).all():
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    elif values.min() > 0 and values.max() > 300 * values.min():
        axes.set_yscale("log")
    elif quantity == "log_evidence" and np.ptp(values) > 4 and len(axes.lines) == 1:
        axes.set_ylim(values[-1] - 2, values[-1] + 2)
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
