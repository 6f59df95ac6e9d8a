"""Matplotlib charts for comparing runs.

Each draws on axes from `panels`, so that a notebook can set several side by side and add to them.
"""

from workbench.plots.charts.layout import panels
from workbench.plots.charts.samples import components, density, sample, side_by_side
from workbench.plots.charts.tables import curves, heatmap, ranking

__all__ = [
    "components",
    "curves",
    "density",
    "heatmap",
    "panels",
    "ranking",
    "sample",
    "side_by_side",
]
