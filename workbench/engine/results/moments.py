"""Weighted means, quantiles and errors that respect periodic parameters."""

from typing import TYPE_CHECKING

import numpy as np

from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.results.quantities import Quantity

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

_ASTRIDE = 0.4


def unwrapped(result: "Result", points: Array, weights: Array) -> Array:
    """Shift each periodic column by whole periods to lie around its circular mean."""
    points = points.copy()
    for name in result.periodic:
        column = result.names.index(name)
        points[:, column] = _around_the_mean(points[:, column], weights, *result.limits[column])
    return points


def centred(quantity: Quantity, weights: Array) -> Array:
    """The quantity's values, which if it is periodic are shifted as in `unwrapped`."""
    values = quantity.values
    return _around_the_mean(values, weights, *quantity.limits) if quantity.periodic else values


def _around_the_mean(angles: Array, weights: Array, low: float, high: float) -> Array:
    turns = (angles - low) / (high - low)
    centre = np.angle(weights @ np.exp(2j * np.pi * turns)) / (2 * np.pi) % 1
    nearer_zero = abs(low + (centre - 1) * (high - low)) < abs(low + centre * (high - low))
    if nearer_zero and centre > 0.5 and weights @ (turns < centre - 0.5) > _ASTRIDE:
        centre -= 1  # a peak on the seam reads better as 0 than as 2π
    return angles - (high - low) * np.round(turns - centre)


def central(mass: float) -> tuple[float, float, float]:
    """The levels of a central interval's ends, and of the median between them."""
    tail = (1 - check_range("mass", mass, 0.01, 0.9999)) / 2
    return tail, 0.5, 1 - tail


def mean_and_sd(points: Array, weights: Array) -> tuple[Array, Array]:
    """Measured from the heaviest point, so that a fixed column has an sd of exactly zero."""
    origin = points[weights.argmax()]
    offsets = points - origin
    shift = weights @ offsets
    return origin + shift, np.sqrt(weights @ (offsets - shift) ** 2)


def quantiles(points: Array, weights: Array, levels: tuple[float, ...]) -> Array:
    """One row per level."""
    return np.quantile(points, levels, axis=0, weights=weights, method="inverted_cdf")


def ess_share(result: "Result") -> float:
    """The measured ESS over the nominal one: 1, unless the draws come from a surrogate."""
    return result.details.get("surrogate_ess_share", 1.0)


def searched_for_modes(result: "Result") -> bool:
    """Whether the run searched the whole prior. Such a run draws in independent rounds."""
    return "search_evaluations" in result.details


def error_after_reweighting(result: "Result", weights: Array) -> float:
    """The standard error of the log evidence, once the points have these normalised weights.

    For N independent draws its square is Σw² - 1/N. A result does not keep its draws of weight
    zero, so 1/N is read off its own error. In a stratified bank that would also count a gain that
    need not carry over to other weights, so there it is capped.
    """
    before, error = result.corrected().weights, result.log_evidence_error or 0.0
    if (share := ess_share(result)) < 1:
        return float(max(np.sqrt(weights @ weights / share), error))
    floor = before @ before - error**2
    if not searched_for_modes(result):
        floor = min(floor, 1 / len(before))
    return float(np.sqrt(max(weights @ weights - floor, error**2 / 4)))
