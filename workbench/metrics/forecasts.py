"""Scores of a probabilistic forecast that is an equal mixture of normals at each date."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, logsumexp, ndtr, ndtri

from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI

_HALVINGS = 40


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each member's `means` and the `sds` of its observation noise, as (members, dates).

    The two are broadcast, so a plain normal forecast is a list of means and one sd. Each score has
    a value for each date.
    """

    means: Array
    sds: Array

    def __post_init__(self) -> None:
        given = np.atleast_2d(np.asarray(self.means, float)), np.asarray(self.sds, float)
        means, sds = np.broadcast_arrays(*given)
        if means.ndim != 2 or not means.size:
            raise ValueError(f"means must have the shape (members, dates), not {means.shape}.")
        if not (np.isfinite(means) & np.isfinite(sds) & (sds > 0)).all():
            raise ValueError("A forecast needs finite means, and finite sds above 0.")
        vars(self).update(means=means, sds=sds)

    def with_noise_times(self, factor: float) -> Self:
        return replace(self, sds=check_range("factor", factor, above=True) * self.sds)

    def log_score(self, observed: ArrayLike) -> Array:
        """The negative log density (NLL) of what was observed. Lower is better."""
        errors = self._errors(observed) / self.sds
        densities = -(errors**2 + LOG_2PI) / 2 - np.log(self.sds)
        return np.log(len(errors)) - logsumexp(densities, axis=0)

    def crps(self, observed: ArrayLike) -> Array:
        """The continuous ranked probability score E|X - y| - E|X - X'| / 2, exactly.

        It is in the units of y, and is the absolute error for a forecast with no spread.
        """
        means, variances = self.means, self.sds**2
        half_of_pairs = np.sum(self.sds, axis=0) / np.pi**0.5
        for k in range(1, len(means)):
            pairs = _mean_size(means[:k] - means[k], np.sqrt(variances[:k] + variances[k]))
            half_of_pairs += pairs.sum(0)
        miss = _mean_size(self._errors(observed), self.sds).mean(0)
        return miss - half_of_pairs / len(means) ** 2

    def cdf(self, observed: ArrayLike) -> Array:
        """The probability of a lower value. For a calibrated forecast these are uniform."""
        return ndtr(self._errors(observed) / self.sds).mean(0)

    def covers(self, observed: ArrayLike, level: float = 0.9) -> Array:
        """Whether each value lies in the central `band`. Their mean is the coverage."""
        return np.abs(self.cdf(observed) - 0.5) <= 0.5 - _tail(level)

    def band(self, level: float = 0.9) -> tuple[Array, Array]:
        """The ends of the central interval, observation noise included."""
        return self._quantile(_tail(level)), self._quantile(1 - _tail(level))

    def median(self) -> Array:
        return self._quantile(0.5)

    def _quantile(self, probability: float) -> Array:
        each = self.means + ndtri(probability) * self.sds
        low, high = each.min(0), each.max(0)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            short = self.cdf(middle) < probability
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2

    def _errors(self, observed: ArrayLike) -> Array:
        values, dates = np.asarray(observed, float), self.means.shape[1]
        if values.shape != (dates,) or not np.isfinite(values).all():
            raise ValueError(
                f"observed must be {dates} finite values, one for each date. Its shape is "
                f"{values.shape}."
            )
        return values - self.means


def _tail(level: float) -> float:
    if check_range("level", level, 0, 1, above=True) == 1:
        raise ValueError("level must be below 1: the whole of a normal has no ends.")
    return (1 - level) / 2


def _mean_size(mean: Array, sd: Array) -> Array:
    """E|X| of a normal X."""
    z = mean / sd
    return mean * erf(z / 2**0.5) + sd * (2 / np.pi) ** 0.5 * np.exp(-(z**2) / 2)
