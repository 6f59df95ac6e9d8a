"""The order in which a warp takes the coordinates."""

import numpy as np

from workbench._typing import Array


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
