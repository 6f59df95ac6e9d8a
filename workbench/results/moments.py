"""Weighted means and quantiles that respect periodic parameters."""

from typing import TYPE_CHECKING

import numpy as np

from workbench._typing import Array

if TYPE_CHECKING:
    from workbench.results.result import Result


def unwrapped(result: "Result", points: Array, weights: Array) -> Array:
    """Shift each periodic column by whole periods to lie around its circular mean."""
    points = points.copy()
    for name in result.periodic:
        column = result.names.index(name)
        low, high = result.limits[column]
        turns = (points[:, column] - low) / (high - low)
        centre = np.angle(weights @ np.exp(2j * np.pi * turns)) / (2 * np.pi) % 1
        points[:, column] -= (high - low) * np.round(turns - centre)
    return points


def mean_and_sd(points: Array, weights: Array) -> tuple[Array, Array]:
    """Measured from the first point, so that a fixed column has an sd of exactly zero."""
    offsets = points - points[0]
    shift = weights @ offsets
    return points[0] + shift, np.sqrt(weights @ (offsets - shift) ** 2)


def quantiles(points: Array, weights: Array, levels: tuple[float, ...]) -> Array:
    """One row per level."""
    return np.quantile(points, levels, axis=0, weights=weights, method="inverted_cdf")
