"""Errors in means, spreads and correlations, which stay meaningful in many dimensions."""

import numpy as np

from workbench._typing import Array
from workbench.metrics.samples import Sample, paired

MOMENT_ERRORS = ("mean_error", "sd_ratio", "correlation_error")


def moment_errors(sample: Sample, reference: Sample) -> dict[str, float]:
    """The worst errors over the parameters, leaving out those that the reference holds fixed.

    Returns
    -------
    dict
        `mean_error`, in the reference's standard deviations; `sd_ratio`, the sample's sd over the
        reference's where that is the largest factor away from 1, so below 1 if too narrow; and
        `correlation_error`, the largest difference in a correlation.

    Examples
    --------
    >>> moment_errors([0.5, 1.5], [-1, 1])
    {'mean_error': 1.0, 'sd_ratio': 0.5, 'correlation_error': 0.0}
    """
    rows, trusted = paired(sample, reference)
    return Moments(trusted).errors(rows)


class Moments:
    """A reference's means, standard deviations and correlations."""

    def __init__(self, reference: Array) -> None:
        self._free = np.ptp(reference, axis=0) > 0
        if not self._free.any():
            raise ValueError("The reference's draws are all one point, so they set no scale.")
        self._means, self._sds, self._correlations = _moments(reference[:, self._free])

    def errors(self, rows: Array) -> dict[str, float]:
        means, sds, correlations = _moments(rows[:, self._free])
        ratios = sds / self._sds
        with np.errstate(divide="ignore"):
            worst_ratio = ratios[np.abs(np.log(ratios)).argmax()]
        worst = (
            np.abs((means - self._means) / self._sds).max(),
            worst_ratio,
            np.abs(np.triu(correlations - self._correlations, 1)).max(),
        )
        return dict(zip(MOMENT_ERRORS, map(float, worst), strict=True))


def _moments(rows: Array) -> tuple[Array, Array, Array]:
    """A column that never moves has sd 0, and counts as uncorrelated."""
    means, moves = rows.mean(0), np.ptp(rows, axis=0) > 0
    sds = np.where(moves, rows.std(0), 0.0)
    standardised = (rows - means) / np.where(moves, sds, np.inf)
    return means, sds, standardised.T @ standardised / len(rows)
