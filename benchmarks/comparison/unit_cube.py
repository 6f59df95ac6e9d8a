"""Priors' quantile functions in closed form.

dynesty transforms one point at a time, and SciPy's `ppf` would then take most of its time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

# Each family's quantile at u, given its shape parameters, before location and scale.
_STANDARD: dict[str, Callable[..., np.ndarray]] = {
    "uniform": lambda u: u,
    "norm": ndtri,
    "halfcauchy": lambda u: np.tan(np.pi / 2 * u),
    "lognorm": lambda u, s: np.exp(s * ndtri(u)),
    "loguniform": lambda u, a, b: a * (b / a) ** u,
    "truncnorm": lambda u, a, b: ndtri((1 - u) * ndtr(a) + u * ndtr(b)),
    "truncweibull_min": lambda u, c, a, b: (
        (-np.log((1 - u) * np.exp(-(a**c)) + u * np.exp(-(b**c)))) ** (1 / c)
    ),
}


def from_unit_cube(prior: dict[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    """The map from a point of the unit cube, or from rows of them, to the parameters."""
    columns = [
        (_STANDARD[each.dist.name], each.args[: each.dist.numargs]) for each in prior.values()
    ]

    def standard(u: np.ndarray) -> np.ndarray:
        pairs = zip(columns, u.T, strict=True)
        return np.array([quantile(column, *shapes) for (quantile, shapes), column in pairs]).T

    quartiles = np.array([0.25, 0.75])
    low, high = np.array([each.ppf(quartiles) for each in prior.values()]).T
    standard_low, standard_high = standard(np.outer(quartiles, np.ones(len(prior))))
    scale = (high - low) / (standard_high - standard_low)
    location = low - scale * standard_low
    return lambda u: location + scale * standard(u)
