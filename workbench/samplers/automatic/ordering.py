"""The axes along which a warp works, and the order in which it takes them."""

import numpy as np

from workbench._typing import Array
from workbench.mixture.em import safe_roots

_ICA_STEPS, _ICA_CLIP = 40, 5.0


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


def independent_axes(points: Array, weights: Array) -> Array:
    """Columns A such that the centred `points` are A y, with y white and as independent as may be.

    This is independent component analysis by skewness and kurtosis. It cannot tell Gaussian
    directions apart, so those are lined up with the way they bend the skewed ones.
    """
    root = safe_roots(((points.T * weights) @ points)[None])[0]
    white, turn = np.linalg.solve(root, points.T).T, np.eye(points.shape[1])
    for _ in range(_ICA_STEPS):
        y = np.clip(white @ turn, -_ICA_CLIP, _ICA_CLIP)
        squares = y * y
        skews, excesses = weights @ (squares * y), weights @ (squares * squares) - 3
        pulls = skews * squares + excesses / 8 * (squares - 3) * y + 0.1 * y
        left, _, right = np.linalg.svd((white.T * weights) @ pulls)
        turn = left @ right
    y = np.clip(white @ turn, -_ICA_CLIP, _ICA_CLIP)
    skews = weights @ y**3
    plain = np.abs(skews) < 0.35 * np.abs(skews).max()
    if plain.sum() > 1:
        distinct = np.sign(skews[~plain]) * np.linspace(-1, 1.5, (~plain).sum())
        bends = (y[:, plain].T * (weights * (y[:, ~plain] @ distinct))) @ y[:, plain]
        turn[:, plain] = turn[:, plain] @ np.linalg.eigh(bends)[1]
    return root @ turn
