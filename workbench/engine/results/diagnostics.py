"""Diagnostics of importance weights."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise

_MIN_TAIL = 5
_FLAT_TAIL = 1e-9


@dataclass(frozen=True)
class Importance:
    """Diagnostics of importance weights p / q.

    Attributes
    ----------
    ess
        The effective sample size (Σw)² / Σw².
    pareto_k
        The shape of the weights' upper tail, or None if too few weights are positive to tell.
    largest_share
        The largest weight over the sum.
    """

    log_evidence: float
    log_evidence_error: float
    ess: float
    pareto_k: float | None
    largest_share: float


def assess(log_weights: Array) -> Importance:
    """Assess the weights of n independent draws, or of an (N, M) bank with one row per stratum.

    Draws of weight zero count in the evidence's denominator. Differences between strata add no
    error, because every stratum is drawn from equally often.
    """
    top = log_weights.max()
    weights = np.atleast_2d(np.exp(log_weights - top))
    total = weights.sum()
    # One draw per stratum says nothing of the variance within, so take the larger, overall one.
    within = weights.var(1, ddof=1).mean() if weights.shape[1] > 1 else weights.var()
    return Importance(
        log_evidence=float(top + np.log(total / weights.size)),
        log_evidence_error=float(np.sqrt(within * weights.size) / total),
        ess=float(total**2 / (weights**2).sum()),
        pareto_k=pareto_k(weights.ravel()),
        largest_share=float(1 / total),
    )


def effective_size(log_weights: Array) -> float:
    return float(1 / (normalise(log_weights) ** 2).sum())


def pareto_k(weights: Array) -> float | None:
    """The shape of a generalised Pareto fit to the largest weights.

    Above 0.5 their variance is infinite, and above 0.7 averages converge too slowly to be of use
    (Vehtari et al., "Pareto smoothed importance sampling", 2024). The estimator is that of Zhang
    and Stephens (2009), with the weak prior towards 0.5 of the former.
    """
    positive = weights[weights > 0]
    size = int(np.ceil(min(len(positive) / 5, 3 * np.sqrt(len(positive)))))
    if size < _MIN_TAIL:
        return None
    largest = np.sort(np.partition(positive, -size - 1)[-size - 1 :])
    excess = (largest[1:] - largest[0]) / largest[-1]
    excess = excess[excess > _FLAT_TAIL * largest[0] / largest[-1]]
    if len(excess) < _MIN_TAIL:
        return -1.0  # the shape of a tail that ends abruptly
    n, grid = len(excess), 30 + int(np.sqrt(len(excess)))
    quartile = max(excess[int(n / 4 + 0.5) - 1], 1e-290)
    rates = 1 / excess[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    rates = rates[rates != 0]
    shapes = np.log1p(-rates[:, None] * excess).mean(1)
    rate = normalise(n * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((n * np.log1p(-rate * excess).mean() + 5) / (n + 10))


def clip_largest(log_weights: Array, count: int) -> Array:
    """Normalised weights whose `count` largest are cut to one level, for fitting only."""
    finite = log_weights[np.isfinite(log_weights)]
    count = max(1, min(count, len(finite)))
    return normalise(np.minimum(log_weights, np.partition(finite, -count)[-count]))
