"""The axes along which a warp works, and the order in which it takes them."""

import numpy as np

from workbench._typing import Array
from workbench.mixture.em import safe_roots

_ICA_STEPS, _ICA_CLIP = 40, 5.0
_MAX_RIDGE_DIMENSION, _RIDGE_SHARE = 24, 0.6


def causes_first(y: Array, weights: Array) -> Array:
    """An order in which a coordinate follows those that bend or scale it."""
    dimension = len(y)
    correlation = (y * weights) @ y.T
    precision = np.linalg.pinv(correlation + 1e-12 * np.eye(dimension), hermitian=True)
    residuals = precision @ y
    residuals /= np.sqrt(residuals**2 @ weights)[:, None] + 1e-300
    log_sizes = np.log(np.abs(residuals) + 1e-3 * np.median(np.abs(residuals), 1)[:, None] + 1e-300)
    log_sizes -= (log_sizes @ weights)[:, None]
    gains, root = np.zeros((dimension, dimension)), np.sqrt(weights)
    scaled_y, scaled_sizes = y * root, log_sizes * root
    for i in range(dimension):
        basis = np.linalg.qr((root * y[i] ** np.arange(4)[:, None]).T)[0]
        explained = np.cumsum((scaled_y @ basis) ** 2, axis=1)
        left = np.maximum(1 - explained, 1e-14)
        gains[i] = np.log(left[:, 1] / left[:, 3]) / 2 + ((scaled_sizes @ basis) ** 2).sum(1)
    dependence = np.maximum(gains - gains.T, 0.0)
    scales = np.sqrt(np.diag(precision))
    centrality = ((precision / scales / scales[:, None]) ** 2).sum(1)
    order, waiting = [], list(range(dimension))
    while waiting:
        block = dependence[np.ix_(waiting, waiting)]
        lateness = block.sum(0) - 0.1 * block.sum(1) - 0.1 * centrality[waiting]
        order.append(waiting.pop(int(lateness.argmin())))
    return np.array(order)


def turned_axes(points: Array, weights: Array) -> Array:
    """Columns A such that the centred `points` are A y, with y simple to warp one by one."""
    root = safe_roots(((points.T * weights) @ points)[None])[0]
    white = np.linalg.solve(root, points.T).T
    along_ridges = _ridge_axes(white, weights)
    return root @ (_independent_axes(white, weights) if along_ridges is None else along_ridges)


def _ridge_axes(white: Array, weights: Array) -> Array | None:
    """Axes along and across curved ridges, or None if there are none.

    Across a ridge, a linear function of the point is nearly a quadratic one. Canonical
    correlation finds both, and the quadratics' own axes run along the ridges.
    """
    dimension = white.shape[1]
    if dimension > _MAX_RIDGE_DIMENSION or 5 * dimension**2 * (weights @ weights) > 1:
        return None
    first, second = np.triu_indices(dimension)
    products = white[:, first] * white[:, second] - (first == second)
    moments = (products.T * weights) @ white
    slopes = np.linalg.lstsq((products.T * weights) @ products, moments, rcond=1e-10)[0]
    explained, directions = np.linalg.eigh(moments.T @ slopes)
    across = directions[:, explained > _RIDGE_SHARE][:, 1 - dimension :]
    if not (count := across.shape[1]):
        return None
    bends = np.zeros((count, dimension, dimension))
    bends[:, first, second] = (slopes @ across).T
    bends += bends.transpose(0, 2, 1)
    along = np.linalg.eigh((bends @ bends).sum(0))[1][:, count:]
    blend = np.tensordot(np.linspace(1, 2, count), bends, 1)
    readings = np.hstack([along @ np.linalg.eigh(along.T @ blend @ along)[1], across])
    return np.linalg.inv(readings.T) if np.linalg.cond(readings) < 10 else None


def _independent_axes(white: Array, weights: Array) -> Array:
    """Independent component analysis, by skewness and kurtosis."""
    turn = np.eye(white.shape[1])
    for _ in range(_ICA_STEPS):
        y = np.clip(white @ turn, -_ICA_CLIP, _ICA_CLIP)
        squares = y * y
        skews, excesses = weights @ (squares * y), weights @ (squares * squares) - 3
        pulls = skews * squares + excesses / 8 * (squares - 3) * y + 0.1 * y
        left, _, right = np.linalg.svd((white.T * weights) @ pulls)
        turn = left @ right
    return turn
