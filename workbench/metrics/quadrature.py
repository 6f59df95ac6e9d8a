"""A density on a line or a plane, integrated on a grid and turned into evenly spread draws."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench._checks import check_count, check_fits_in_memory
from workbench._typing import Array
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.kernels.resampling import stratified
from workbench.errors import ZeroDensityError, warn

_DEFAULT_NODES = {1: 20_000, 2: 1000}
_BATCH = 50_000
_MARGIN = 0.05
_MOST_MASS_IN_MARGIN = 0.002
_MOST_ROUGHNESS = 0.1


class Quadrature:
    """The midpoint rule on a box, which warns where the box or the grid does not suit the density.

    Attributes
    ----------
    log_evidence
        The log of the density's integral over the box.
    """

    def __init__(self, log_density: Callable[[Array], Any], bounds: Any, nodes: int | None) -> None:
        limits = finite_box(bounds)
        dimension = len(limits)
        if dimension not in _DEFAULT_NODES:
            raise ValueError(
                f"Quadrature serves 1 or 2 dimensions, and bounds has {dimension} pairs. Build the "
                "Reference from the draws of a long, trusted run."
            )
        nodes = _DEFAULT_NODES[dimension] if nodes is None else check_count("nodes", nodes, 3)
        check_fits_in_memory("The grid", 64.0 * nodes**dimension, "Use fewer nodes.")
        self._low, self._spacing = limits[:, 0], np.ptp(limits, axis=1) / nodes

        # One more cell on every side shows whether the density goes on beyond the box.
        shape, inner = (nodes + 2,) * dimension, (slice(1, -1),) * dimension
        cells = np.indices(shape).reshape(dimension, -1).T - 1
        values = _evaluated(log_density, self._low + (cells + 0.5) * self._spacing).reshape(shape)
        top = values[inner].max()
        if top == -np.inf:
            raise ZeroDensityError("The density is zero at every node. Check the bounds.")
        if not np.isfinite(top):
            raise ValueError(f"log_density returned {top} within the bounds.")
        with np.errstate(over="ignore"):
            heights = np.exp(values - top)
        total = heights[inner].sum()
        self._masses = heights[inner] / total
        self.log_evidence = float(top + np.log(total) + np.log(self._spacing).sum())
        self._check_resolution()
        if (np.nansum(heights) / total - 1) * _MARGIN * nodes > _MOST_MASS_IN_MARGIN:
            warn(
                "The density goes on beyond the bounds, and the reference leaves that mass out. "
                "Widen them, or return -inf outside if they are the support."
            )

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """n draws in random order, of which each cell gets its share to within one."""
        chosen = stratified(self._masses.ravel(), n, rng)
        cells = np.column_stack(np.unravel_index(chosen, self._masses.shape))
        return self._low + (cells + rng.random(cells.shape)) * self._spacing

    def _check_resolution(self) -> None:
        """Second differences sum to about (spacing / sd)² across a Gaussian ridge."""
        axes = range(self._masses.ndim)
        if max(np.abs(np.diff(self._masses, 2, axis)).sum() for axis in axes) > _MOST_ROUGHNESS:
            warn(
                "The density changes too fast for the grid, so the reference is blurred. Give more "
                "nodes, or tighter bounds."
            )


def _evaluated(log_density: Callable[[Array], Any], points: Array) -> Array:
    values = np.empty(len(points))
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        with np.errstate(all="ignore"):
            returned = np.asarray(log_density(batch), float)
        if returned.shape not in ((len(batch),), (len(batch), 1)):
            raise ValueError(
                f"log_density must give one value for each row. For points of shape {batch.shape} "
                f"it returned shape {returned.shape}."
            )
        values[start : start + _BATCH] = returned.ravel()
    return values
