"""Splines that make each parameter's marginal normal, as in a Gaussian copula.

Nearly independent parameters that each have two peaks, or a plateau and a peak, would otherwise
need a component for every combination.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates.spline import Spline
from workbench.engine.kernels.logspace import log_standard_normal

_LEAST_ESS, _POINTS_BEYOND = 100, 5
_MOST_KNOTS = 32
# A column gets a spline if each knot gains this many nats on the effective sample.
_EVIDENCE_PER_KNOT = 1.5
_TAIL_FLATTENING = 0.8
_BROAD, _STEEPEST_BROAD_TAIL = 0.05, 1.5  # where the prior's sd is about 1


def normalising_splines(v: Array, weights: Array) -> dict[int, Spline]:
    """A spline for each column of the weighted points that is clearly not normal."""
    ess = 1 / (weights @ weights)
    if ess < _LEAST_ESS:
        return {}
    count = int(min(1.6 * ess ** (1 / 3), _MOST_KNOTS))
    scores = ndtri(_POINTS_BEYOND / ess) * np.linspace(1, -1, count)
    splines = {}
    for column, values in enumerate(v.T):
        spline = _through_quantiles(values, weights, scores)
        if spline and _gain(spline, values, weights) > _EVIDENCE_PER_KNOT * count / ess:
            splines[column] = spline
    return splines


def _through_quantiles(values: Array, weights: Array, scores: Array) -> Spline | None:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    knots, rows = np.unique(np.interp(ndtr(scores), below, values[order]), return_index=True)
    if len(knots) < 3:
        return None
    chords = np.diff(scores[rows]) / np.diff(knots)
    inner = np.sqrt(chords[:-1] * chords[1:])
    slopes = np.concatenate([_TAIL_FLATTENING * chords[:1], inner, _TAIL_FLATTENING * chords[-1:]])
    if knots[-1] - knots[0] > _BROAD:
        # A plateau with too little mass to get a knot may extend across the whole prior.
        slopes[[0, -1]] = np.minimum(slopes[[0, -1]], _STEEPEST_BROAD_TAIL)
    return Spline(knots, scores[rows], slopes) if np.isfinite(slopes).all() else None


def _gain(spline: Spline, values: Array, weights: Array) -> float:
    """The mean log density that the spline gains over the best normal distribution."""
    images, log_slopes = spline.at(values)
    variance = weights @ (values - weights @ values) ** 2
    log_normal = -np.log(2 * np.pi * np.e * variance) / 2
    return float(weights @ (log_standard_normal(images[:, None]) + log_slopes) - log_normal)
