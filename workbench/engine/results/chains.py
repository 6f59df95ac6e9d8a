"""Diagnostics of Markov chains, held as (chains, draws, d).

They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and
localization: an improved R-hat for assessing convergence of MCMC" (2021). A column that never
changes gets NaN.
"""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from workbench._typing import Array

FEWEST_DRAWS = 4


def r_hat_and_bulk_ess(chains: Array) -> tuple[Array, Array]:
    """Rank-normalised split R-hat, the worse of location and spread, and the bulk ESS."""
    r_hats, sizes = [], []
    for column in _split_columns(chains):
        scores = _normal_scores(column)
        folded = _normal_scores(np.abs(column - np.median(column)))
        r_hats.append(np.fmax(_r_hat(scores), _r_hat(folded)))
        sizes.append(_effective_size(scores))
    return np.array(r_hats), np.array(sizes)


def tail_ess(chains: Array) -> Array:
    """The effective sample size of the 5% or the 95% quantile, whichever is smaller."""
    sizes = []
    for column in _split_columns(chains):
        edges = np.quantile(column, [0.05, 0.95])
        sizes.append(np.fmin.reduce([_effective_size(1.0 * (column <= edge)) for edge in edges]))
    return np.array(sizes)


def errors_of_means(chains: Array) -> Array:
    """The Monte Carlo standard error of each column's mean, autocorrelation included."""
    if chains.shape[1] < FEWEST_DRAWS:
        return np.full(chains.shape[2], np.nan)
    sizes = np.array([_effective_size(column) for column in _split_columns(chains)])
    sds = (chains - chains[0, 0]).std((0, 1), ddof=1)
    return np.where(sds == 0, 0.0, sds / np.sqrt(sizes))


def _split_columns(chains: Array) -> Array:
    half = chains.shape[1] // 2
    return np.moveaxis(np.concatenate([chains[:, :half], chains[:, -half:]]), 2, 0)


def _normal_scores(column: Array) -> Array:
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (column.size + 1 / 4))[places].reshape(column.shape)


def _r_hat(column: Array) -> float:
    if not np.ptp(column):
        return np.nan
    if not np.ptp(column, axis=1).any():
        return np.inf
    within, between = column.var(1, ddof=1).mean(), column.mean(1).var(ddof=1)
    return float(np.sqrt(1 - 1 / column.shape[1] + between / within))


def _effective_size(column: Array) -> float:
    """By Geyer's rule: sum the autocorrelations in pairs, while those are positive and falling."""
    if not np.ptp(column):
        return np.nan
    column, length = column / np.abs(column).max(), column.shape[1]
    padded = fft.next_fast_len(2 * length, real=True)
    spectra = np.abs(fft.rfft(column - column.mean(1, keepdims=True), padded)) ** 2
    covariances = fft.irfft(spectra.mean(0), padded)[:length] / length
    within = covariances[0] * length / (length - 1)
    correlations = 1 - (within - covariances) / (covariances[0] + column.mean(1).var(ddof=1))
    correlations[0] = 1.0
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(1)
    stop = int(np.argmax(np.append(pairs[:-1], 0.0) <= 0))
    time = 2 * np.minimum.accumulate(pairs[:stop]).sum() - 1 + max(correlations[2 * stop], 0.0)
    return float(column.size / max(time, 1 / np.log10(column.size)))
