"""Maps of a sensor network: its links, and where a posterior puts its sensors."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.results.figures.conventions import INK, PALETTE
from workbench.engine.results.figures.labels import text_label
from workbench.plots.charts.layout import panels
from workbench.problems.sensor_network import Network, positions

_MOST_DRAWS = 1200
_MOST_NAMES = 30


def clouds(network: Network, samples: Mapping[str, ArrayLike], *, columns: int = 4) -> Figure:
    """A map for each labelled array of draws, with a colour for each sensor.

    The first map also shows the names and the links, which end at the true positions if those are
    known and at that sample's means otherwise.
    """
    width = min(4.6, 10.8 / min(columns, len(samples)))
    size, titles = (width, width + 0.35), list(samples)
    figure, cells = panels(len(samples), columns=columns, size=size, titles=titles)
    for axes, draws in zip(cells, samples.values(), strict=True):
        places = positions(draws)
        _draw_cloud(axes, network, places)
        if axes is cells[0]:
            _draw_links(axes, network, places.mean(0) if network.truth is None else network.truth)
    handles, labels = cells[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _draw_cloud(axes: Axes, network: Network, places: Array) -> None:
    # Drawn at random, as evenly spaced rows of a chain or a bank can all share a pattern.
    shown = places[np.random.default_rng(0).permutation(len(places))[:_MOST_DRAWS]]
    for sensor, (x, y) in enumerate(shown.transpose(1, 2, 0)):
        axes.scatter(x, y, s=3, color=PALETTE[sensor % len(PALETTE)], alpha=0.4, linewidth=0)
    axes.plot(*network.anchor_positions.T, "s", color=INK, markersize=5, label="Anchor")
    axes.plot(*places.mean(0).T, "o", color=INK, fillstyle="none", markersize=6, label="Mean")
    if network.truth is not None:
        axes.plot(*network.truth.T, "x", color=INK, markersize=5, label="True position")
    corners = np.vstack([network.bounds.T, network.anchor_positions])
    margin = 0.02 * np.ptp(corners, axis=0)
    across, up = zip(corners.min(0) - margin, corners.max(0) + margin, strict=True)
    axes.set(xlim=across, ylim=up, aspect="equal")
    axes.locator_params(nbins=4)
    axes.tick_params(labelsize="small")


def _draw_links(axes: Axes, network: Network, sensors: Array) -> None:
    nodes, names = np.vstack([network.anchor_positions, sensors]), network.anchors + network.sensors
    lines = list(nodes[network.links])
    axes.add_collection(LineCollection(lines, colors="0.6", linewidths=0.7, zorder=0, label="Link"))
    if len(names) <= _MOST_NAMES:
        for name, node in zip(map(text_label, names), nodes, strict=True):
            axes.annotate(name, tuple(node), (7, 5), textcoords="offset points", size="small")
