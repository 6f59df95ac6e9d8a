"""Panels for integers and categories. Area is probability, and no two values are smoothed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from workbench._typing import Array
from workbench.engine.results.figures.layers import PlottedSample
from workbench.engine.results.figures.regions import histogram
from workbench.engine.results.figures.views import ParameterAxis

_WIDEST = 0.84  # of the step between two values
_MOST_BINS = 60
_LETTERS_ACROSS = 20
_OUTLINED = 0.995  # of a violin's mass, so that stray points do not draw it out


def bars(axes: Axes, layers: Sequence[PlottedSample], view: ParameterAxis) -> None:
    """A bar chart of the probabilities, with several results side by side."""
    for index, layer in enumerate(layers):
        places, codes = np.unique(view.values(layer), return_inverse=True)
        width = _WIDEST / len(layers)
        centres = places + (index - (len(layers) - 1) / 2) * width
        seen = (places > view.low) & (places < view.high)
        axes.bar(centres[seen], np.bincount(codes, layer.weights)[seen], width, **_style(layer))


def integer_histogram(
    values: Array, weights: Array, low: float, high: float
) -> tuple[Array, Array]:
    """The probability per value, and the edges of bins that each hold equally many integers."""
    step = np.ceil((high - low) / _MOST_BINS)
    edges = np.arange(np.ceil(low) - 0.5, np.floor(high) + 0.5 + step, step)
    edges[-1] = np.floor(high) + 0.5
    return np.histogram(values, edges, weights=weights)[0] / np.diff(edges), edges


def squares(
    axes: Axes, layers: Sequence[PlottedSample], x: ParameterAxis, y: ParameterAxis
) -> None:
    """A Hinton diagram of the joint probabilities."""
    tables = []
    for layer in layers:
        pairs = np.column_stack([x.values(layer), y.values(layer)])
        cells, codes = np.unique(pairs, axis=0, return_inverse=True)
        tables.append((cells, np.bincount(codes.ravel(), layer.weights)))
    largest = max((masses.max() for _, masses in tables), default=1.0)
    for layer, (cells, masses) in zip(layers, tables, strict=True):
        for cell, side in zip(cells, _WIDEST * np.sqrt(masses / largest), strict=True):
            axes.add_patch(Rectangle(cell - side / 2, side, side, **_style(layer)))


def violins(
    axes: Axes, layers: Sequence[PlottedSample], x: ParameterAxis, y: ParameterAxis
) -> None:
    """For each value of the discrete one, a width that follows the joint density."""
    apart, along = (x, y) if x.separate else (y, x)
    binned = integer_histogram if along.whole else histogram
    shapes = []
    for layer in layers:
        places, values = apart.values(layer), along.values(layer)
        low, high = along.support(layer)
        seen = (values >= low) & (values <= high) & (places > apart.low) & (places < apart.high)
        for place in np.unique(places[seen]):
            own = seen & (places == place)
            mass = layer.weights[own].sum()
            density, edges = binned(values[own], layer.weights[own] / mass, low, high)
            shapes.append((layer, place, mass * _without_strays(density), edges))
    tallest = max((density.max() for _, _, density, _ in shapes), default=1.0)
    fill = axes.fill_betweenx if x.separate else axes.fill_between
    for layer, place, density, edges in shapes:
        half = np.repeat(_WIDEST / 2 * density / tallest, 2)
        # A full outline would make an unlikely value look as wide as its two lines.
        style = _style(layer) | {"linewidth": 0.8 * min(1.0, np.sqrt(3 * density.max() / tallest))}
        fill(np.repeat(edges, 2)[1:-1], place - half, place + half, where=half > 0, **style)


def _without_strays(density: Array) -> Array:
    ordered = np.sort(density)
    least = ordered[np.searchsorted(np.cumsum(ordered), (1 - _OUTLINED) * ordered.sum())]
    return np.where(density >= least, density, 0.0)


def slant_options(axes: Axes, view: ParameterAxis, always: bool) -> None:
    """Turn the options' labels where they would run into each other."""
    if view.options and (
        always or len(view.options) * max(map(len, view.tick_lines)) > _LETTERS_ACROSS
    ):
        for label in axes.get_xticklabels():
            label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def _style(layer: PlottedSample) -> dict[str, Any]:
    shade = to_rgba(layer.colour, 0.3 * layer.filled)
    return {"facecolor": shade, "edgecolor": layer.colour, "linewidth": 0.8}
