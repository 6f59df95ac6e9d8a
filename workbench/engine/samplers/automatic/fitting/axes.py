"""The axes along which a warp works, and the order in which it takes them."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import invert_triangular
from workbench.engine.mixture.em import safe_roots

_ICA_STEPS, _ICA_CLIP, _ICA_SETTLED = 40, 5.0, 1 - 1e-7
_SCALED, _MAX_COMMON_SCALES = 0.03, 3
_MAX_RIDGE_DIMENSION, _RIDGE_SHARE = 24, 0.6


def causes_first(y: Array, weights: Array) -> Array:
    """An order in which each coordinate follows those that its mean or scale depends on."""
    dimension = len(y)
    correlation = (y * weights) @ y.T
    precision = np.linalg.pinv(correlation + 1e-12 * np.eye(dimension), hermitian=True)
    residuals = precision @ y
    residuals /= np.sqrt(residuals**2 @ weights)[:, None] + 1e-300
    log_sizes = np.log(np.abs(residuals) + 1e-3 * np.median(np.abs(residuals), 1)[:, None] + 1e-300)
    log_sizes -= (log_sizes @ weights)[:, None]
    along_y, along_sizes = _along_cubics(y, y, weights), _along_cubics(y, log_sizes, weights)
    left = np.maximum(1 - np.cumsum(along_y**2, axis=1), 1e-12)
    bends = np.log(left[:, 1] / left[:, 3]) / 2
    scales = np.sqrt(np.diag(precision))
    centrality = ((precision / scales / scales[:, None]) ** 2).sum(1)
    order: list[int] = []
    waiting = list(range(dimension))
    while waiting:
        gains = (bends + (along_sizes**2).sum(1))[np.ix_(waiting, waiting)]
        dependence = np.maximum(gains - gains.T, 0.0)
        lateness = dependence.sum(0) - 0.1 * dependence.sum(1) - 0.1 * centrality[waiting]
        order.append(last := waiting.pop(int(lateness.argmin())))
        # Regress out a shared scale parameter, or its correlates would seem to explain the same.
        shared = ((along_sizes[last][:, waiting] ** 2).sum(0) > _SCALED).sum() > 2
        if shared and len(order) <= _MAX_COMMON_SCALES:
            log_sizes -= along_sizes[last].T @ _cubics(y[last], weights)
            along_sizes = _along_cubics(y, log_sizes, weights)
    return np.array(order)


def _cubics(values: Array, weights: Array) -> Array:
    """Polynomials of degree 0 to 3 in the values, orthonormal under the weights."""
    squares = values * values
    powers = np.array([np.ones(len(values)), values, squares, squares * values])
    gram = (powers * weights) @ powers.T
    root = np.linalg.cholesky(gram + 1e-13 * np.diag(np.diag(gram)))
    return invert_triangular(root[None])[0] @ powers


def _along_cubics(y: Array, targets: Array, weights: Array) -> Array:
    """The coefficients of each target on each coordinate's `_cubics`, as (d, 4, targets)."""
    weighted = (targets * weights).T
    return np.array([_cubics(values, weights) @ weighted for values in y])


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
        turn, before = left @ right, turn
        if np.abs((turn * before).sum(0)).min() > _ICA_SETTLED:
            break
    return turn
