"""The maximum mean discrepancy under Gaussian kernels, summed block by block."""

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_range
from workbench._typing import Array
from workbench.metrics.samples import Sample, paired, rows_of, thinned

_BLOCK = 192  # two blocks of this side stay in a core's cache
_MEDIAN_DRAWS = 1000
_LOWEST_EXPONENT = -700.0  # exp is many times slower where it underflows


def mmd_squared(
    sample: Sample, reference: Sample, *, bandwidth: ArrayLike | None = None, biased: bool = False
) -> float:
    """The squared maximum mean discrepancy, with the kernel exp(-r² / (2 h²)).

    r is the Euclidean distance, in any dimension. Every pair of draws counts, so the time grows
    with the square of their number. The memory does not.

    Parameters
    ----------
    bandwidth
        h, or several, whose kernels are then added. By default `median_distance(reference)`, so
        that every sample scored against one reference meets the same kernel.
    biased
        Whether to pair each draw with itself too. That estimate is never negative, and too high by
        about 1 / n. The unbiased one scatters about zero for independent, exact draws.

    Examples
    --------
    >>> round(mmd_squared([0.0], [1.0], bandwidth=1, biased=True), 4)
    0.7869
    """
    rows, trusted = paired(sample, reference)
    return KernelMean(trusted, bandwidths_for(trusted, bandwidth), biased).mmd_squared(rows)


def median_distance(sample: Sample) -> float:
    """The median heuristic: the median distance between distinct draws, of at most 1,000."""
    from scipy.spatial.distance import pdist

    distances = pdist(thinned(rows_of("sample", sample), _MEDIAN_DRAWS))
    if not distances.any():
        raise ValueError("The draws are all one point, so they set no scale. Give a bandwidth.")
    return float(np.median(distances[distances > 0]))


def bandwidths_for(reference: Array, given: ArrayLike | None) -> list[float]:
    return [median_distance(reference)] if given is None else checked_bandwidths(given)


def checked_bandwidths(given: ArrayLike) -> list[float]:
    if not np.size(given):
        raise ValueError("bandwidth is empty. Give one or more, or None for the median heuristic.")
    return [check_range("bandwidth", width, above=True) for width in np.ravel(given).tolist()]


class KernelMean:
    """A reference with its own share of the MMD² worked out once."""

    def __init__(self, reference: Array, bandwidths: list[float], biased: bool) -> None:
        self._reference, self._bandwidths, self._biased = reference, bandwidths, biased
        self._within_reference = self._mean_within("reference", reference)

    def mmd_squared(self, rows: Array) -> float:
        within = self._mean_within("sample", rows)
        between = self._sum(rows, self._reference) / (len(rows) * len(self._reference))
        estimate = within + self._within_reference - 2 * between
        return max(estimate, 0.0) if self._biased else estimate

    def _mean_within(self, name: str, rows: Array) -> float:
        n, total = len(rows), 0.0
        if n < 2 and not self._biased:
            raise ValueError(f"The unbiased MMD² needs at least 2 draws, and {name} has 1.")
        for start in range(0, n, _BLOCK):
            block, later = rows[start : start + _BLOCK], rows[start + _BLOCK :]
            total += self._sum(block, block) + 2 * self._sum(block, later)
        if self._biased:
            return total / n**2
        return (total - n * len(self._bandwidths)) / (n * (n - 1))

    def _sum(self, left: Array, right: Array) -> float:
        from scipy.spatial.distance import cdist

        total = 0.0
        for i in range(0, len(left), _BLOCK):
            for j in range(0, len(right), _BLOCK):
                squares = cdist(left[i : i + _BLOCK], right[j : j + _BLOCK], "sqeuclidean")
                for width in self._bandwidths:
                    exponents = squares * (-0.5 / width**2)
                    if exponents.min() < _LOWEST_EXPONENT:
                        np.maximum(exponents, _LOWEST_EXPONENT, out=exponents)
                    total += np.exp(exponents, out=exponents).sum()
        return float(total)
