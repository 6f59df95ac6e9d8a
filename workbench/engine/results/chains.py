"""ArviZ's diagnostics of Markov chains, which are held as (chains, draws, d).

A column that never changes gets NaN, where ArviZ would count every draw as independent. ArviZ is
imported late, because it loads `scipy.stats`.
"""

import numpy as np

from workbench._typing import Array

FEWEST_DRAWS = 4


def r_hat_and_bulk_ess(chains: Array) -> tuple[Array, Array]:
    """Rank-normalised split R-hat, the worse of location and spread, and the bulk ESS."""
    from arviz_stats.base import array_stats

    alone = len(chains) == 1
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = array_stats.rhat(chains[[0, 0]] if alone else chains, chain_axis=0, draw_axis=1)
    if alone:
        # ArviZ needs two chains. A copy leaves 2/3 of the variance between the halves of one.
        within = 1 - 1 / (chains.shape[1] // 2)
        r_hat = np.sqrt(within + 1.5 * (r_hat**2 - within))
    return np.where(_ranges(chains) > 0, r_hat, np.nan), _ess(chains, "bulk")


def tail_ess(chains: Array) -> Array:
    """The effective sample size of the 5% or the 95% quantile, whichever is smaller."""
    return _ess(chains, "tail", prob=0.05)


def errors_of_means(chains: Array) -> Array:
    """The Monte Carlo standard error of each column's mean, autocorrelation included."""
    if chains.shape[1] < FEWEST_DRAWS:
        return np.full(chains.shape[2], np.nan)
    sds = (chains - chains[0, 0]).std((0, 1), ddof=1)
    # ArviZ takes a column whose range is below 1e-15 for a constant, whatever its units.
    sizes = _ess(chains / np.where(sds == 0, 1.0, sds), "mean")
    return np.where(sds == 0, 0.0, sds / np.sqrt(sizes))


def _ess(chains: Array, method: str, prob: float | None = None) -> Array:
    from arviz_stats.base import array_stats

    sizes = array_stats.ess(chains, chain_axis=0, draw_axis=1, method=method, prob=prob)
    return np.where(_ranges(chains) > 0, sizes, np.nan)


def _ranges(chains: Array) -> Array:
    return np.ptp(chains, axis=(0, 1))
