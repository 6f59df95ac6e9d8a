"""A corner plot's densities from points that are binned once, so that new weights draw quickly.

All panels lie side by side in one array, and so in one figure. The panel in row r and column c
fills the unit square whose lower left corner is (c, k - 1 - r), apart from a margin.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator

from workbench._typing import Array
from workbench.engine.kernels.histograms import pair_histograms
from workbench.engine.results.figures.views import ParameterAxis

MASSES = (0.68, 0.95)

_WIDTHS = np.array([0.4, 0.8, 1.3, 2.1, 3.4, 5.5]) / 96  # of the smoothing, as shares of an axis
_BAR = 0.8  # of the step between two values
_HEADROOM = 0.94


@dataclass(frozen=True)
class Binned:
    """A sample's bin along each axis that it has, as (axes, points). The last is off the axis."""

    axes: tuple[int, ...]
    bins: Array


@dataclass(frozen=True)
class Densities:
    """One weighting of a sample.

    Attributes
    ----------
    marginals
        The smoothed mass in each bin, by axis.
    image
        The pairs' densities, each scaled to a peak of one. If `crowded`, their credible regions.
    contours
        The outlines of the credible regions, as (n, 2), parted by NaN.
    """

    marginals: dict[int, Array]
    image: Array
    contours: Array


class BinnedCorner:
    def __init__(self, views: Sequence[ParameterAxis]) -> None:
        self.views, count = list(views), len(views)
        self.size = 96 if count <= 6 else 64 if count <= 10 else 32
        # Outlines in so many panels would blur, and be slow to draw.
        self.crowded = count > 10
        self._padding = self.size // 32
        self._cell = self.size + 2 * self._padding
        self.margin = self._padding / self._cell
        self._grid = np.meshgrid(*[(np.arange(count * self._cell) + 0.5) / self._cell] * 2)
        gaps = np.subtract.outer(np.arange(self.size), np.arange(self.size)) / self.size
        exponents = 0.5 * (gaps / _WIDTHS[:, None, None]) ** 2
        self._gaussians = np.where(exponents < 8, np.exp(-exponents), 0).astype(np.float32)

    def place(self, axis: int, values: Array) -> Array:
        """Where values of a view lie across its panel's unit square."""
        view = self.views[axis]
        return self.margin + (1 - 2 * self.margin) * (values - view.low) / (view.high - view.low)

    def value(self, axis: int, place: float) -> float:
        view = self.views[axis]
        return view.low + (view.high - view.low) * (place - self.margin) / (1 - 2 * self.margin)

    def binned(self, values: Mapping[int, Array]) -> Binned:
        """`values` holds the points' positions in each view that the sample has."""
        rows = []
        for axis, column in values.items():
            view = self.views[axis]
            if (view.whole or view.options) and not self._has_bars(axis):
                # Otherwise some bins would hold one integer more than their neighbours.
                column = column + np.random.default_rng(axis).uniform(-0.5, 0.5, len(column))
            bins = self.size * (column - view.low) / (view.high - view.low)
            rows.append(np.where((bins >= 0) & (bins < self.size), bins, self.size))
            rows[-1] = rows[-1].astype(np.uint8)
        return Binned(tuple(values), np.array(rows, np.uint8, ndmin=2))

    def densities(self, sample: Binned, weights: Array, worth: float, outlined: bool) -> Densities:
        """`weights` need not sum to one. Each point counts as `worth` independent ones."""
        side = len(self.views) * self._cell
        image, total = np.zeros((side, side), np.float32), weights.sum()
        if not (total > 0 and sample.axes):
            return Densities({}, image, np.empty((0, 2)))
        bins = sample.bins
        if np.count_nonzero(weights) < 0.7 * len(weights):
            rows = np.flatnonzero(weights)
            bins, weights = bins.take(rows, axis=1), weights[rows]
        weights = weights / total
        # Twice the noise, since cross-validation alone leaves ragged outlines.
        noise = 2 * float(weights @ weights) / worth
        tables = pair_histograms(bins, weights, self.size + 1)
        rows, columns = np.tril_indices(len(bins), -1)
        singles = [tables[0].sum(0)] if len(tables) else [np.bincount(bins[0], weights, self.size)]
        singles += [table.sum(1) for table in tables[columns == 0]]
        masses = np.array(singles, np.float32)[:, : self.size]
        kernels = np.array([self._kernels(*each) for each in zip(sample.axes, masses, strict=True)])
        peaks = np.einsum("awii,ai->aw", kernels, masses)
        lines = np.einsum("awij,aj->wai", kernels, masses)
        lines = _best(lines, masses, 2 * noise * peaks.T)
        marginals = dict(zip(sample.axes, total * lines, strict=True))
        if not len(tables):
            return Densities(marginals, image, np.empty((0, 2)))
        tables = tables[:, :-1, :-1].astype(np.float32)
        tables[tables < 1e-20] = 0  # subnormal numbers are slow
        smoothed = np.array(
            [each[rows] @ tables @ each[columns].swapaxes(1, 2) for each in kernels.swapaxes(0, 1)]
        )
        pairs = _best(smoothed, tables, noise * (peaks[rows] * peaks[columns]).T)
        places = np.array(sample.axes)[rows], np.array(sample.axes)[columns]
        ratios = [pairs / levels[:, None, None] for levels in _levels(pairs, tables)]
        if self.crowded:
            shades = (np.array(ratios) >= 1).mean(0, np.float32) ** 2
        else:
            shades = pairs / (pairs.max((1, 2), keepdims=True) + 1e-30)
        contours = [self._outline(self._tiled(each, *places)) for each in ratios if outlined]
        outlines = np.concatenate([np.empty((0, 2)), *contours])
        return Densities(marginals, self._tiled(shades, *places), outlines)

    def curves(self, marginals: Mapping[int, Array], heights: Mapping[int, float]) -> Array:
        """Outlines for the diagonal, as (n, 2), parted by NaN. `heights` fills each panel."""
        paths, span = [np.empty((0, 2))], 1 - 2 * self.margin
        for axis, masses in marginals.items():
            edges = np.linspace(0, 1, self.size + 1)
            if self._has_bars(axis):
                x, y = np.repeat(edges, 2), np.pad(np.repeat(masses, 2), 1)
            else:
                x = np.concatenate([[0, 0], (edges[1:] + edges[:-1]) / 2, [1, 1]])
                y = np.concatenate([[0, masses[0]], masses, [masses[-1], 0]])
            corner = np.array([axis, len(self.views) - 1 - axis]) + self.margin
            path = np.column_stack([x, _HEADROOM * y / (heights[axis] or 1.0)])
            paths += [corner + span * path, np.full((1, 2), np.nan)]
        return np.concatenate(paths)

    def _has_bars(self, axis: int) -> bool:
        view = self.views[axis]
        return view.separate and _BAR * self.size > view.high - view.low

    def _kernels(self, axis: int, masses: Array) -> Array:
        """A smoothing matrix for each width. None carries mass beyond the outermost points."""
        view = self.views[axis]
        if self._has_bars(axis):
            step = (view.high - view.low) / self.size
            centres = view.low + step * (np.arange(self.size) + 0.5)
            bars = np.abs(centres[:, None] - np.round(centres)) <= _BAR / 2
            return np.broadcast_to(bars * np.float32(step / _BAR), self._gaussians.shape)
        occupied = masses > 0
        within = np.logical_or.accumulate(occupied) & np.logical_or.accumulate(occupied[::-1])[::-1]
        kernels = self._gaussians * np.outer(within, within)
        return kernels / np.maximum(kernels.sum(2, keepdims=True), np.float32(1))

    def _tiled(self, panels: Array, rows: Array, columns: Array) -> Array:
        count, inner = len(self.views), slice(self._padding, -self._padding)
        tiles = np.zeros((count, self._cell, count, self._cell), np.float32)
        tiles[count - 1 - rows, inner, columns, inner] = panels
        return tiles.reshape(count * self._cell, -1)

    def _outline(self, ratios: Array) -> Array:
        generator = contour_generator(
            self._grid[0], self._grid[1], ratios, line_type="ChunkCombinedNan"
        )
        points = generator.lines(1.0)[0][0]
        if points is None:
            return np.empty((0, 2))
        return np.vstack([np.asarray(points), [np.nan, np.nan]])


def _best(estimates: Array, tables: Array, own: Array) -> Array:
    """Each panel's estimate of least cross-validated squared error.

    `estimates` runs over widths and then panels. `own` is what points add to their own density.
    """
    flat, raw = estimates.reshape(*own.shape, -1), tables.reshape(len(tables), -1)
    scores = np.einsum("wpi,wpi->wp", flat, flat - 2 * raw) + 2 * own
    return estimates[scores.argmin(0), np.arange(len(tables))]


def _levels(densities: Array, tables: Array) -> list[Array]:
    """The densities that enclose `MASSES` of the points' own weight, however they were smoothed."""
    flat = densities.reshape(len(tables), -1)
    order = np.argsort(-flat, axis=1)
    held = np.take_along_axis(tables.reshape(flat.shape), order, 1).cumsum(1)
    panels, levels = np.arange(len(flat)), []
    for mass in MASSES:
        # Points off the axes count as the least dense.
        last = (held >= np.minimum(mass, held[:, -1:])).argmax(1)
        levels.append(np.maximum(0.999 * flat[panels, order[panels, last]], 1e-20))
    return levels
