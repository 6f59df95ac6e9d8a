"""One planet in the data sets of the EPRV3 evidence challenge, and its reference answer.

The reference needs no search. Given the period, eccentricity, mean anomaly and jitter, the velocity
is linear in the rest, which are drawn from their Gaussian likelihood. Periods are drawn from a
periodogram of the prior's whole range.
"""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from comparison.references import Tabulated, summarise
from comparison.unit_cube import from_unit_cube
from workbench.problems import planets

_PRIOR = planets.prior(1)
_ANGLES = ("periastron_1", "mean_anomaly_1")
_NONLINEAR = ("period_1", "eccentricity_1", "mean_anomaly_1", "jitter")
_BATCH, _BINS, _DEFENSIVE = 2000, 100, 0.2


def _read(path: Path | None) -> planets.Observations:
    return planets.Observations(*np.loadtxt(path).T) if path else planets.read()


def one_planet(number: int, path: Path | None = None) -> Tabulated:
    return Tabulated.stored(f"planet_{number}", _read(path).log_likelihood, _PRIOR, _ANGLES)


class _LinearFit:
    """The offset and the two terms of the amplitude, given rows of the `_NONLINEAR` parameters."""

    def __init__(self, data: planets.Observations) -> None:
        self._data = data
        self._variances, self._axes = np.linalg.eigh(
            data.activity_covariance() + np.diag(data.error**2)
        )

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best values, the Cholesky factor of their precision, and the best log-likelihood."""
        period, eccentricity, anomaly, jitter = rows.T
        ones, design = np.ones(len(rows)), np.empty((len(rows), 3, len(self._axes)))
        design[:, 0] = self._axes.sum(0)
        for term, periastron in ((1, 0), (2, np.pi / 2)):
            orbit = np.column_stack([period, ones, eccentricity, periastron * ones, anomaly])
            design[:, term] = planets.signal(orbit[:, None], self._data.time) @ self._axes
        scores, precisions = (
            self._data.velocity @ self._axes,
            1 / (self._variances + jitter[:, None] ** 2),
        )
        weighted = design * precisions[:, None]
        matrix, vector = weighted @ design.mT + 1e-9 * np.eye(3), weighted @ scores
        best = np.linalg.solve(matrix, vector[..., None])[..., 0]
        misfit = precisions @ scores**2 - (best * vector).sum(1)
        peak = 0.5 * (np.log(precisions / (2 * np.pi)).sum(1) - misfit)
        return best, np.linalg.cholesky(matrix), peak


def _periodogram(fit: _LinearFit) -> tuple[np.ndarray, np.ndarray]:
    """Cells of the period's prior quantile and their shares: sharp, blunted and prior parts."""
    periods = 1 / np.linspace(*1 / np.array(_PRIOR["period_1"].support())[::-1], 20_001)[::-1]
    edges, cells = _PRIOR["period_1"].cdf(periods), len(periods) - 1
    circular = np.column_stack([(periods[1:] + periods[:-1]) / 2, np.tile([0, 0, 2.0], (cells, 1))])
    power = np.concatenate([fit(rows)[2] for rows in np.split(circular, cells // _BATCH)])
    shares = [softmax(np.log(np.diff(edges)) + sharpness * power) for sharpness in (1, 0.4, 0)]
    return edges, np.average(shares, 0, [0.5, 0.4, 0.1])


def _stretch(u: np.ndarray, edges: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turns uniform draws into draws from a histogram, and gives their log density."""
    cumulative = np.append(0, np.cumsum(shares))
    cell = np.searchsorted(cumulative[1:-1], u)
    return np.interp(u, cumulative, edges), np.log(shares / np.diff(edges))[cell]


def reference(path: Path | None = None, seed: int = 0) -> dict:
    """Two short rounds fit a histogram to each nonlinear parameter, and the last round counts."""
    rng, fit = np.random.default_rng(seed), _LinearFit(_read(path))
    periodogram, edges = _periodogram(fit), np.linspace(0, 1, _BINS + 1)
    transform = from_unit_cube({name: _PRIOR[name] for name in _NONLINEAR})

    def batch(histograms: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        stretched = [_stretch(rng.random(_BATCH), edges, shares) for shares in histograms]
        u, log_proposals = np.transpose(stretched, (1, 2, 0))
        quantile, log_proposal = _stretch(u[:, 0], *periodogram)
        rows = transform(np.column_stack([quantile, u[:, 1:]]))
        best, factor, peak = fit(rows)
        noise = rng.standard_normal(best.shape)
        offset, cosine, sine = (best + np.linalg.solve(factor.mT, noise[..., None])[..., 0]).T
        amplitude, periastron = np.hypot(cosine, sine), np.arctan2(sine, cosine) % (2 * np.pi)
        log_weights = peak + 1.5 * np.log(2 * np.pi) - np.linalg.slogdet(factor)[1]
        log_weights += _PRIOR["offset"].logpdf(offset) + _PRIOR["amplitude_1"].logpdf(amplitude)
        log_weights -= np.log(2 * np.pi * amplitude) + log_proposal + log_proposals.sum(1)
        period, eccentricity, anomaly, jitter = rows.T
        points = [offset, jitter, period, amplitude, eccentricity, periastron, anomaly]
        return u, np.column_stack(points), peak - (noise**2).sum(1) / 2, log_weights

    histograms = [np.diff(edges)] * len(_NONLINEAR)
    for batches in (25, 25, 250):
        parts = zip(*(batch(histograms) for _ in range(batches)), strict=True)
        u, points, log_likelihoods, log_weights = map(np.concatenate, parts)
        fitted = [np.histogram(column, edges, weights=softmax(log_weights))[0] for column in u.T]
        histograms = [_DEFENSIVE / _BINS + (1 - _DEFENSIVE) * shares for shares in fitted]
    return summarise(points, log_likelihoods, log_weights)
