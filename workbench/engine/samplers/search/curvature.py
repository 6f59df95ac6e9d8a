"""The shape of the log density around a peak."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.search.slopes import Differences, Probe, UserGradient

_MAX_HESSIANS = 4
_MAX_RESCALINGS = 12
_WELL_WHITENED = 30.0
_RIDGE_STEP, _RIDGE_REACH = 0.1, 1.2


@dataclass(frozen=True)
class Shape:
    """A peak's position and the root of its Laplace covariance.

    `regular` is False where a wall, a saddle or a flat direction made the Hessian meaningless.
    """

    z: Array
    height: float
    root: Array
    regular: bool


def measure_shape(
    slopes: Differences, z: Array, height: float, root: Array, step: float, symmetric: bool
) -> Probe[Shape]:
    """Whiten by the Hessian, measured `step` standard deviations out, until it is near one.

    `symmetric` doubles the cost of the cross terms and removes their first-order error.
    """
    step = float(np.clip(10 * np.sqrt(slopes.noise.at(height)), step, 3.0))
    regular = True
    for _ in range(_MAX_HESSIANS):
        root, ahead, behind = yield from fit_axes(z, height, root, step)
        if not np.isfinite(ahead + behind).all():
            return Shape(z, height, root, regular=False)
        if isinstance(slopes, UserGradient):
            hessian = yield from _from_gradients(slopes, z, root, step)
        else:
            hessian = yield from _from_values(z, height, root, step, ahead, behind, symmetric)
        values, axes = np.linalg.eigh(hessian)
        regular = bool(values[0] > 0)
        slope = (behind - ahead) / (2 * step)
        lengths = np.maximum(np.abs(values), 1e-6) ** -0.5
        root, newton = root @ axes * lengths, lengths * (axes.T @ slope)
        if regular and newton @ newton < 4:
            polished = float((yield (z + root @ newton)[None])[0])
            if polished > height:
                z, height = z + root @ newton, polished
        if np.abs(values).min() > 1 / _WELL_WHITENED:
            break
    return Shape(z, height, root, regular)


def ridge_shape(slopes: Differences, z: Array, height: float, root: Array) -> Probe[Shape]:
    """The shape at a point that need not be a peak, cut to where the density stays high."""
    shape = yield from measure_shape(slopes, z, height, root, _RIDGE_STEP, symmetric=False)
    root = (yield from fit_axes(shape.z, shape.height, shape.root, _RIDGE_REACH, slack=1.6))[0]
    return Shape(shape.z, shape.height, root, regular=False)


def fit_axes(
    z: Array, height: float, root: Array, step: float, slack: float = 4.0
) -> Probe[tuple[Array, Array, Array]]:
    """Rescale each column until the density drops by about step² / 2 at `step` along it.

    Returns the root, and the drops ahead and behind along each column. A drop is infinite where
    a wall stands on that side, and the other side then sets the length.
    """
    count, wanted = len(z), step**2 / 2
    factors, ahead, behind = np.ones(count), np.zeros(count), np.zeros(count)
    too_short, too_long = np.zeros(count), np.full(count, np.inf)
    open_axes = np.arange(count)
    for attempt in range(1, _MAX_RESCALINGS + 1):
        offsets = step * (root[:, open_axes] * factors[open_axes]).T
        drops = height - (yield np.concatenate([z + offsets, z - offsets])).reshape(2, -1)
        ahead[open_axes], behind[open_axes] = drops
        walled = np.isinf(drops).any(0)
        ratios = np.where(walled, np.abs(drops.min(0)), np.abs(drops.mean(0))) / wanted
        present = factors[open_axes]
        too_long[open_axes] = np.where(ratios > 1, present, too_long[open_axes])
        too_short[open_axes] = np.where(ratios <= 1, present, too_short[open_axes])
        low, high = too_short[open_axes], too_long[open_axes]
        off = ((ratios > slack) | (ratios < 1 / slack)) & (high > 1.3 * low)
        if attempt == _MAX_RESCALINGS or not off.any():
            break
        guesses = present / np.sqrt(np.clip(ratios, 1e-6, 1e6))
        guesses = np.where(np.isinf(ratios), present / 4, guesses)
        bracketed = (low > 0) & (high < np.inf)
        guesses[bracketed] = np.sqrt(low[bracketed] * high[bracketed])
        open_axes = open_axes[off]
        factors[open_axes] = guesses[off]
    return root * factors, ahead, behind


def _from_values(
    z: Array, height: float, root: Array, step: float, ahead: Array, behind: Array, symmetric: bool
) -> Probe[Array]:
    hessian = np.diag(ahead + behind)
    first, second = np.triu_indices(len(z), 1)
    if len(first):
        offsets = step * (root.T[first] + root.T[second])
        if symmetric:
            drops = height - (yield np.concatenate([z + offsets, z - offsets])).reshape(2, -1)
            both, alone = drops.mean(0), (ahead + behind) / 2
        else:
            both, alone = height - (yield z + offsets), ahead
        cross = both - alone[first] - alone[second]
        hessian[first, second] = hessian[second, first] = np.where(np.isfinite(cross), cross, 0.0)
    return hessian / step**2


def _from_gradients(slopes: UserGradient, z: Array, root: Array, step: float) -> Probe[Array]:
    offsets = step * root.T
    both = yield from slopes.slopes(np.concatenate([z - offsets, z + offsets]), root)
    rows = both[: len(offsets)] - both[len(offsets) :]
    return (rows + rows.T) / (4 * step)
