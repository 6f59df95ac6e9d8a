"""Thin a finished run's archive to the survey that its mixture keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.survey import UNEXPLAINED, ThinnedEvaluations, split
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.search.peaks import Peak, Peaks
from workbench.engine.samplers.search.trial_points import promising

_CANDIDATES = 5000
_DRAWS, _DRAWS_PER_DIMENSION, _MOST_DRAWS = 2500, 300, 5000
_MOST_PEAKS, _PER_PEAK = 16, 40
_BANDS, _BEST_PER_BAND, _OTHERS_PER_BAND = 24, 8, 40


def survey_of(
    frame: Frame, pool: Pool, mixture: Mixture, peaks: Sequence[Peak], rng: np.random.Generator
) -> ThinnedEvaluations:
    """The best points of far regions, the light peaks, the tails and a sample of the draws."""
    inner = split(mixture.coordinates)[0]

    def log_mixture(z: Array) -> Array:
        u = inner.from_user(z)
        values = mixture.gaussians.log_density(u) - inner.log_jacobian(u)
        return np.where(np.isfinite(values), values, -np.inf) + pool.log_evidence

    light = _light_peaks(peaks, log_mixture(np.array([p.z for p in peaks]))) if peaks else []
    met = frame.archive.since(0, set(frame.archive.costs) - {"draws"}, zeros=True)
    met = met.take(np.isfinite(met.z).all(1) & ~np.isnan(met.heights))
    met = met.take(_candidates(met.heights, rng))
    rows = np.concatenate([_by_depth(met, log_mixture(met.z), rng), _around(light, met, rng)])
    met = met.take(rows[np.sort(np.unique(rows, return_index=True)[1])])
    count = min(_DRAWS + _DRAWS_PER_DIMENSION * frame.dimension, _MOST_DRAWS)
    drawn = pool.draws.take(rng.permutation(len(pool.draws))[:count])
    own = frame.to_z(drawn.z, drawn.log_density)
    log_prior = np.where(met.heights > -np.inf, frame.prior.log_density_unconstrained(met.z), 0.0)
    both = Points.join([met, own])
    survey = ThinnedEvaluations.of(
        np.concatenate([frame.target.coordinates.to_user(met.z), drawn.x]),
        both.z,
        np.append(met.heights - log_prior, drawn.log_likelihood),
        both.heights,
    )
    if light:
        survey = replace(
            survey,
            peak_means=np.array([peak.z for peak in light]),
            peak_roots=np.array([peak.root for peak in light]),
            peak_log_masses=np.array([peak.log_mass for peak in light]),
        )
    return replace(survey, explored=True).rescaled(-pool.log_evidence)


def _light_peaks(peaks: Sequence[Peak], log_mixture: Array) -> list[Peak]:
    pairs = zip(peaks, log_mixture, strict=True)
    missed = [peak for peak, fitted in pairs if peak.height > fitted + UNEXPLAINED]
    return sorted(missed, key=lambda peak: -peak.log_mass)[:_MOST_PEAKS]


def _candidates(heights: Array, rng: np.random.Generator) -> Array:
    """The rows of a long archive to consider: a random subset, and the highest of each block.

    A climb's evaluations are consecutive, so the highest of each block represents it.
    """
    count = len(heights)
    if count <= 2 * _CANDIDATES:
        return np.arange(count)
    stretch = -(-count // _CANDIDATES)
    padded = np.append(heights, np.full(-count % stretch, -np.inf)).reshape(-1, stretch)
    highest = padded.argmax(1) + stretch * np.arange(len(padded))
    return np.union1d(highest, rng.choice(count, _CANDIDATES, replace=False))


def _by_depth(points: Points, log_mixture: Array, rng: np.random.Generator) -> Array:
    """From each band of the mixture's density, its best points that are apart, and some others."""
    if not (points.heights > -np.inf).any():
        return np.empty(0, int)
    depths = np.log1p(np.minimum(points.heights.max() - log_mixture, 1e30).clip(0))
    edges = np.quantile(depths, np.linspace(0, 1, _BANDS // 2, endpoint=False))
    bands = np.digitize(depths, np.union1d(edges, np.linspace(1.5, 5, _BANDS // 2)))
    scores = np.where(points.heights > log_mixture + UNEXPLAINED, points.heights, -np.inf)
    scale = points.z.std(0) + 1e-300
    best, others = [], []
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        best.append(rows[promising(points.z[rows], scores[rows], _BEST_PER_BAND, scale)])
        others.append(rng.permutation(rows)[:_OTHERS_PER_BAND])
    return np.concatenate([*best, *others])


def _around(peaks: Sequence[Peak], points: Points, rng: np.random.Generator) -> Array:
    dimension, rows = points.z.shape[1], [np.empty(0, int)]
    for peak in peaks if len(points) else ():
        one = Peaks(dimension)
        one.add(peak.z, peak.height, peak.root)
        distances = one.all_distances(points.z)[:, 0]
        near = np.flatnonzero((distances > 0.1) & (distances < 25 + 2 * dimension))
        rows.append(rng.permutation(near)[:_PER_PEAK])
    return np.concatenate(rows)
