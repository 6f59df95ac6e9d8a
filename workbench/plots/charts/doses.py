"""Charts of dose-response screens, priors and designs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE
from workbench.engine.results.figures.labels import legend_label
from workbench.plots.charts.layout import panels
from workbench.problems.dose_design import Prior, Screen

_EXAMPLES, _MOST_TICKS = 6, 12
_PAST_THE_TOP = 5  # the factor by which curves are drawn beyond the highest dose


def overview(screen: Screen) -> Figure:
    """Some lines' viabilities, their mean with its standard error, and the binarised response."""
    titles = ["The first lines", "Mean and standard error", "Lines that respond"]
    figure, (examples, means, rates) = panels(3, titles=titles)
    viability = 1 - screen.responded / np.ma.masked_equal(screen.wells, 0)
    for name, row in zip(map(legend_label, screen.lines[:_EXAMPLES]), viability, strict=False):
        examples.plot(screen.doses[~row.mask], row.compressed(), "o-", ms=3, alpha=0.7, label=name)
    examples.legend(frameon=False, fontsize="small")
    errors = viability.std(axis=0) / np.sqrt(np.maximum(viability.count(axis=0) - 1, 1))
    means.errorbar(screen.doses, viability.mean(axis=0), errors, marker="o", ms=3, capsize=3)
    binary = screen.binarised()
    shares = binary.responded.sum(axis=0) / np.ma.masked_equal(binary.wells.sum(axis=0), 0)
    rates.plot(screen.doses, shares, "o-", ms=3)
    for axes, label in ((examples, "Viability"), (means, "Viability"), (rates, "Share")):
        axes.set(xscale="log", xlabel="Dose", ylabel=label, ylim=(-0.05, 1.05))
    return figure


def response_curves(axes: Axes, prior: Prior, curves: Array) -> None:
    """A faint line for each (alpha, beta), over shading where the prior has doses."""
    low, high = prior.doses.min(), prior.doses.max()
    fine = replace(prior, doses=np.geomspace(low, _PAST_THE_TOP * high, 200))
    axes.axvspan(low, high, color="0.94")
    axes.plot(fine.doses, fine.chances(curves).T, color=BLUE, alpha=0.25, linewidth=0.8)
    axes.set(xscale="log", xlabel="Dose", ylabel="Chance of a response")


def allocations(doses: Array, designs: Mapping[str, ArrayLike]) -> Figure:
    """A bar chart of the wells at each dose, for each labelled design."""
    figure, cells = panels(len(designs), size=(3.5, 2.2), titles=list(designs), sharey=True)
    places = np.arange(len(doses))
    ticks = places[:: -(-len(doses) // _MOST_TICKS)]
    for axes, counts in zip(cells, map(np.asarray, designs.values()), strict=True):
        axes.bar_label(axes.bar(places, counts), [f"{n}" if n else "" for n in counts])
        axes.set_xticks(ticks, [f"{dose:.5g}" for dose in doses[ticks]], rotation=45, size="small")
        axes.set(xlabel="Dose", ylabel="Wells", ymargin=0.15)
        axes.locator_params(axis="y", integer=True)
    return figure
