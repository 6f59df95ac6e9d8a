"""A figure of several charts."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.engine.results.figures.conventions import PALETTE
from workbench.engine.results.figures.labels import text_label


def panels(
    count: int = 1,
    *,
    columns: int = 3,
    size: tuple[float, float] | None = None,
    titles: Sequence[str] = (),
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and a flat list of `count` axes, each of `size` inches. pyplot does not keep it.

    `sharex` and `sharey` pass to Matplotlib.
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    width, height = size or (min(6.0, 10.5 / columns), 3.4 if columns < 3 else 3.0)
    figure = Figure((width * columns, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in grid[count:]:
        spare.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=PALETTE)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(text_label(title), fontsize="medium")
    return figure, grid[:count]
