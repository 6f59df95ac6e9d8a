"""Distributions that roughly match draws from a prior whose family is not known.

They only set the sampler's coordinates. The density is always the model's own.
"""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr

from workbench._typing import Array

_SCORES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
_HEAVY_TAILED = 2.4  # the ratio of the 95% to the 68% range, which is 2 for a normal
_MOST_TABULATED, _UNIFORM_SHARE = 32, 0.2
_OVERDISPERSION = 1.5
_GAP_IN_WIDTHS, _MOST_CLUSTERS = 3.0, 6


def continuous_reference(draws: Array) -> Any:
    """A normal, or for heavy tails Johnson's SU, through the draws' quantiles."""
    draws = draws[np.isfinite(draws)]
    if not len(draws):
        return stats.norm()
    far_below, below, median, above, far_above = np.quantile(draws, ndtr(_SCORES))
    width = (above - below) / 2
    if not width > 0:
        return stats.norm(median, 1.0)
    ratio = (far_above - far_below) / (2 * width)
    if ratio < _HEAVY_TAILED:
        return stats.norm(median, width)
    stretch = np.arccosh(ratio / 2)
    return stats.johnsonsu(0.0, 1 / stretch, median, width / np.sinh(stretch))


def outlying_clusters(draws: Array) -> Array:
    """The middles of the largest groups of draws that a wide gap parts from the main one."""
    draws = np.sort(draws[np.isfinite(draws)])
    if len(draws) < 2:
        return np.empty(0)
    half = len(draws) // 2
    width = (draws[half:][:half] - draws[:half]).min()  # of the densest half
    clusters = np.split(draws, 1 + np.flatnonzero(np.diff(draws) > _GAP_IN_WIDTHS * width))
    clusters = sorted(clusters, key=len, reverse=True)[1 : 1 + _MOST_CLUSTERS]
    return np.array([np.median(cluster) for cluster in clusters if len(cluster) > 1])


def discrete_reference(draws: Array, low: float, high: float) -> Any:
    """It gives every whole number from `low` to `high` a chance."""
    mean, variance, n = draws.mean() - low, draws.var(), high - low
    if n < _MOST_TABULATED:
        values = np.arange(low, high + 1)
        shares = (draws[:, None] == values).mean(0) + _UNIFORM_SHARE / len(values)
        return stats.rv_discrete(values=(values, shares / shares.sum()))()
    if np.isfinite(n):
        p = (mean + 0.5) / (n + 1)
        excess = max(variance / (n * p * (1 - p)), _OVERDISPERSION)
        total = max((n - excess) / (excess - 1), 0.1)
        return stats.betabinom(n, p * total, (1 - p) * total, loc=low)
    if np.isfinite(low):
        mean = max(mean, 0.5)
        p = 1 / max(variance / mean, _OVERDISPERSION)
        return stats.nbinom(mean * p / (1 - p), p, loc=low)
    return stats.dlaplace(1 / np.sqrt(1 + variance), loc=np.round(np.median(draws)))
