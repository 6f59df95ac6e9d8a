"""The geometry of densities and components as plain arrays, for static and live figures alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import contourpy
import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.kernels.logspace import normalise
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.gaussians import Gaussians

LogDensity = Callable[[Array], Array]

_CONTOUR_MASSES = (0.5, 0.9, 0.99)
_LINE_POINTS, _PLANE_POINTS, _CURVE_POINTS = 600, 240, 81
_FAINTEST_SHARE = 0.005


@dataclass(frozen=True)
class DensityGrid:
    """A density's share of the mass at each node. In a plane, rows follow the second axis."""

    axes: list[Array]
    masses: Array

    def marginal(self) -> tuple[Array, Array]:
        """The first axis, and the density along it."""
        x = self.axes[0]
        return x, np.atleast_2d(self.masses).sum(0) / (x[1] - x[0])

    def contours(self) -> list[Array]:
        """The lines around 50, 90 and 99% of the mass, each as (points, 2)."""
        ordered = np.sort(self.masses.ravel())[::-1]
        tracer = contourpy.contour_generator(self.axes[0], self.axes[1], self.masses)
        levels = ordered[np.searchsorted(np.cumsum(ordered), _CONTOUR_MASSES)]
        return [np.asarray(path) for level in levels for path in tracer.lines(level)]


def view(bounds: Any) -> Array:
    limits = finite_box(bounds)
    if len(limits) > 2:
        raise ValueError(f"A density can be drawn for one or two parameters, not {len(limits)}.")
    return limits


def tabulate(
    log_density: LogDensity, limits: Array, plane_points: int = _PLANE_POINTS
) -> DensityGrid:
    """A density on a grid over one or two pairs of limits."""
    count = _LINE_POINTS if len(limits) == 1 else plane_points
    axes = [np.linspace(low, high, count) for low, high in limits]
    nodes = np.stack(np.meshgrid(*axes), -1)
    values = np.asarray(log_density(nodes.reshape(-1, len(limits))), float)
    if not np.isfinite(values).any():
        raise ValueError(f"The density is zero everywhere within {limits.tolist()}.")
    masses = normalise(np.where(np.isnan(values), -np.inf, values))
    return DensityGrid(axes, masses.reshape(nodes.shape[:-1]))


def notable(weights: Array, most: int) -> Array:
    """The indices of the heaviest components, lightest first, and none below 0.5% of the top."""
    shown = np.argsort(weights)[-most:]
    return shown[weights[shown] >= _FAINTEST_SHARE * weights.max()]


def weighted_curves(mixture: Mixture, shown: Array, column: int = 0) -> Array:
    """Components' shares of a 1-D density in the user's coordinates, as (N, points, 2)."""
    gaussians = mixture.gaussians
    sds = np.sqrt(gaussians.form.marginal_variances(1))[shown]
    offsets = np.linspace(-4, 4, _CURVE_POINTS)
    z = (gaussians.means[shown] + sds * offsets).reshape(-1, 1)
    log_heights = gaussians.log_peaks[shown, None] - offsets**2 / 2
    log_heights -= mixture.coordinates.log_jacobian(z).reshape(log_heights.shape)
    x = mixture.coordinates.to_user(z)[:, column].reshape(log_heights.shape)
    return np.stack([x, gaussians.weights[shown, None] * np.exp(log_heights)], -1)


def outlines(
    mixture: Mixture,
    shown: Array,
    columns: Sequence[int] = (0, 1),
    *,
    points: int,
    sds: float = 1.0,
) -> Array:
    """Components' ellipses at `sds`, carried to two of the user's columns, as (N, points, 2).

    Beyond two dimensions each is cut in the plane that moves those columns, which gives the
    marginal's outline wherever the coordinates are affine.
    """
    gaussians = mixture.gaussians.take(shown)
    means, axes = gaussians.means[:, None], _principal_axes(gaussians)

    def seen(z: Array) -> Array:
        x = mixture.coordinates.to_user(z.reshape(-1, gaussians.dimension))
        return x[:, list(columns)].reshape(*z.shape[:-1], 2)

    if gaussians.dimension > 2:
        slopes = np.nan_to_num(seen(means + axes / 10) - seen(means - axes / 10))
        axes = np.linalg.svd(slopes, full_matrices=False)[0].mT @ axes
    angles = np.linspace(0, 2 * np.pi, points)
    return seen(means + sds * np.column_stack([np.cos(angles), np.sin(angles)]) @ axes)


def _principal_axes(gaussians: Gaussians) -> Array:
    """(N, d, d), each row an axis one sd long."""
    form, dimension = gaussians.form, gaussians.dimension
    if isinstance(form, Full):
        variances, axes = np.linalg.eigh(form.values)
        return (axes * np.sqrt(np.maximum(variances, 0))[:, None]).mT
    # Distances give the precision for every other form alike.
    probes = (np.eye(dimension)[:, None] + np.eye(dimension)).reshape(-1, dimension)
    sums = form.distances(probes, np.zeros_like(gaussians.means)).T
    sums = sums.reshape(-1, dimension, dimension)
    diagonal = np.diagonal(sums, axis1=1, axis2=2) / 4
    precisions, axes = np.linalg.eigh((sums - diagonal[:, None] - diagonal[..., None]) / 2)
    return (axes / np.sqrt(precisions)[:, None]).mT
