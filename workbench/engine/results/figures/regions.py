"""Credible regions and histograms of a weighted sample.

One kernel width for a whole panel would fatten thin ridges and narrow modes. So each island of
points is smoothed on its own grid, along its own axes, with a width chosen by cross-validation.
The levels are quantiles of the density at the points, so each region holds its stated mass
however rough the smoothing is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from workbench._typing import Array
from workbench.engine.results.moments import quantiles

_ISLAND_CELLS, _ISLAND_MASS, _LEAST_ISLAND_POINTS = 64, 0.99, 12
_HEAVY_ISLAND = 0.02
_GRID_SIZES = (96, 288)
_WIDTHS = 0.7 * np.sqrt(2) ** np.arange(11)  # in cells
_SMOOTHNESS = 0.02  # the log-likelihood per point that a smoother outline may cost
_BIN_COUNTS = (24, 36, 54, 80, 120, 180)


@dataclass(frozen=True)
class Patch:
    """A density on a slanted grid, whose nodes are at (x, y)."""

    x: Array
    y: Array
    density: Array


def histogram(values: Array, weights: Array, low: float, high: float) -> tuple[Array, Array]:
    """The density and bin edges, with the number of bins that cross-validation favours."""
    unit = (values - low) / (high - low)
    inside = (unit >= 0) & (unit <= 1)
    tables = [
        np.histogram(unit[inside], n, (0, 1), weights=weights[inside])[0] for n in _BIN_COUNTS
    ]
    masses = min(tables, key=lambda table: len(table) * (4 * weights @ weights - table @ table))
    return masses * len(masses) / (high - low), np.linspace(low, high, len(masses) + 1)


def regions(
    points: Array, weights: Array, box: Array, masses: Sequence[float]
) -> tuple[list[Patch], Array]:
    """Patches of density within the (2, 2) `box`, and the level that encloses each mass.

    Points outside the box count as the least dense, so a region that runs out of it stays open.
    """
    corner, sides = box[:, 0], box[:, 1] - box[:, 0]
    unit = (points - corner) / sides
    rows = np.flatnonzero(((unit >= 0) & (unit <= 1)).all(1))
    if len(rows) < 3:
        return [], np.zeros(len(masses))
    islands, core = _islands(unit[rows], weights[rows])
    patches, heights = [], np.zeros(len(points))
    for island in np.unique(islands):
        own = rows[islands == island]
        nodes, density, heights[own] = _smoothed(unit[own], weights[own], core[islands == island])
        x, y = np.moveaxis(corner + sides * nodes, -1, 0)
        patches.append(Patch(x, y, density))
    levels = quantiles(heights, weights, tuple(1 - mass for mass in masses))
    return patches, np.maximum(levels, heights[heights > 0].min(initial=heights.max()))


def _islands(unit: Array, weights: Array) -> tuple[Array, Array]:
    """Each point's nearest island, and whether it lies on that island."""
    cells = tuple(np.minimum(unit * _ISLAND_CELLS, _ISLAND_CELLS - 1).astype(int).T)
    table = np.zeros((_ISLAND_CELLS, _ISLAND_CELLS))
    np.add.at(table, cells, weights)
    table = ndimage.gaussian_filter(table, 1.0)
    land = table >= quantiles(table[cells], weights, (1 - _ISLAND_MASS,))[0] / 4
    labels = ndimage.label(land, np.ones((3, 3)))[0]
    squares = np.bincount(labels[cells], weights**2, labels.max() + 1)
    sizes = np.bincount(labels[cells], weights, len(squares)) ** 2 / np.maximum(squares, 1e-300)
    # A chance clump in a tail would pass for a mode. A real light island has empty surroundings.
    masses = np.bincount(labels[cells], weights, len(sizes))
    with_surroundings = np.bincount(_nearest(labels, land)[cells], weights, len(sizes))
    distinct = (masses > _HEAVY_ISLAND) | (masses > 0.9 * with_surroundings)
    land &= np.isin(labels, np.flatnonzero(distinct & (sizes >= _LEAST_ISLAND_POINTS)))
    if not land.any():
        return np.zeros(len(unit), int), np.ones(len(unit), bool)
    return _nearest(labels, land)[cells], land[cells]


def _nearest(labels: Array, land: Array) -> Array:
    indices = ndimage.distance_transform_edt(~land, return_distances=False, return_indices=True)
    return labels[tuple(indices)]


def _smoothed(unit: Array, weights: Array, core: Array) -> tuple[Array, Array, Array]:
    """The grid's nodes, the density there, and the density at each point with itself left out."""
    shares = weights[core] / weights[core].sum()
    centre = shares @ unit[core]
    offsets = np.sqrt(shares)[:, None] * (unit[core] - centre)
    _, sds, axes = np.linalg.svd(offsets, full_matrices=False)
    if sds[1] > 0.8 * sds[0]:  # a round island has no axes of its own; a cross needs the panel's
        axes = np.eye(2)
    turned = (unit - centre) @ axes.T
    low, high = quantiles(turned[core], shares, (0.0, 1.0))
    reach = np.maximum(high - low, 1e-13)
    for size in _GRID_SIZES:
        start, step = low - 0.2 * reach, 1.4 * reach / (size - 1)
        indices = np.stack(np.meshgrid(np.arange(size), np.arange(size), indexing="ij"), -1)
        nodes = centre + (start + step * indices) @ axes
        grid = _Grid((turned - start) / step, weights, ((nodes >= 0) & (nodes <= 1)).all(-1))
        rung, pilot = grid.best_rung()
        if rung > 1:
            break
    # Abramson's rule: wider kernels where the points are sparse.
    log_pilot = np.log2(np.maximum(pilot, 1e-6 * pilot.max() + 1e-300))
    shifts = np.clip(np.round(weights @ log_pilot / weights.sum() - log_pilot), -2, 5)
    density, heights = grid.estimate(np.clip(rung + shifts.astype(int), 0, len(_WIDTHS) - 1))
    return nodes, density / step.prod(), heights / step.prod()


class _Grid:
    """Kernel estimates from points whose `positions` are in cells. `allowed` marks the support."""

    def __init__(self, positions: Array, weights: Array, allowed: Array) -> None:
        self.size, self.positions, self.allowed = len(allowed), positions, allowed.astype(float)
        cells = np.round(positions.clip(-1, self.size)).astype(int)
        self.weights = weights * ((cells >= 0) & (cells < self.size)).all(1)
        self.cells = cells.clip(0, self.size - 1) @ [self.size, 1]
        self._rungs: dict[int, tuple[Array, Array]] = {}

    def best_rung(self) -> tuple[int, Array]:
        """The widest kernel that predicts left-out points about as well as any, and its density."""
        heights = [self.estimate(np.full(len(self.cells), k))[1] for k in range(len(_WIDTHS))]
        shares = self.weights / self.weights.sum()
        floor = 0.02 * self.weights.sum() / self.size**2
        scores = np.log(np.array(heights) + floor) @ shares
        rung = int(np.flatnonzero(scores >= scores.max() - _SMOOTHNESS)[-1])
        return rung, heights[rung]

    def estimate(self, rungs: Array) -> tuple[Array, Array]:
        """The density on the grid and at each left-out point, given a width for each point."""
        density, own = np.zeros((self.size, self.size)), np.zeros(len(rungs))
        for rung in np.unique(rungs):
            kernel, coverage = self._kernel(rung)
            chosen = rungs == rung
            table = np.bincount(self.cells[chosen], self.weights[chosen], self.size**2)
            density += kernel @ table.reshape(density.shape) @ kernel / coverage
            peak = kernel[0, 0] ** 2 / coverage.ravel()[self.cells[chosen]]
            own[chosen] = self.weights[chosen] * peak
        heights = ndimage.map_coordinates(density, self.positions.T, order=1)
        return density, np.maximum(heights - own, 0.0)

    def _kernel(self, rung: int) -> tuple[Array, Array]:
        """The smoothing matrix, and the share of each node's kernel that lies in the support."""
        if rung not in self._rungs:
            gaps = np.subtract.outer(np.arange(self.size), np.arange(self.size)) / _WIDTHS[rung]
            kernel = np.exp(-np.minimum(gaps**2, 100) / 2) / (np.sqrt(2 * np.pi) * _WIDTHS[rung])
            coverage = 1 - kernel @ (1 - self.allowed) @ kernel
            self._rungs[rung] = kernel, np.maximum(coverage, 0.2)
        return self._rungs[rung]
