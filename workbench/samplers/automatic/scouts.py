"""Where to look for modes that are not yet known, and which of the points seen there to follow."""

import numpy as np

from workbench._typing import Array
from workbench.kernels.moments import invert_triangular
from workbench.kernels.sobol import sobol_normals
from workbench.samplers.automatic.frame import SearchFrame
from workbench.samplers.search.peaks import Peak, Peaks

_WELL_PREDICTED = 0.03
_FAIR_SHARE, _NEARBY_SHARE, _IMAGE_SHARE = 0.35, 0.2, 0.06


def place_scouts(
    frame: SearchFrame, peaks: list[Peak], n: int, rng: np.random.Generator
) -> tuple[Array, int]:
    """About n points, and how many of them, at the front, are plain draws from the prior."""
    fair = int(n * _FAIR_SHARE * min(1, 6 / frame.dimension)) if peaks else n
    normals = sobol_normals(n, frame.dimension, rng)
    parts = [frame.straightening.from_user(frame.prior.spread(normals[:fair], rng))]
    if peaks:
        nearby = n - int(n * _IMAGE_SHARE)
        inner = nearby - int(n * _NEARBY_SHARE)
        parts.append(_across_the_middle(frame, peaks, normals[fair:inner], rng))
        parts.append(_nearby(frame, peaks, normals[inner:nearby], rng))
        parts.append(_images(peaks, n - nearby, rng))
    return np.concatenate(parts), fair


def _across_the_middle(
    frame: SearchFrame, peaks: list[Peak], normals: Array, rng: np.random.Generator
) -> Array:
    """Prior draws pulled in, and pushed away from a known peak.

    In many dimensions plain draws shun the middle, where modes tend to lie. And a narrow mode
    stands out over the widest region on its side that faces away from a broad one.
    """
    prior, n = frame.prior, len(normals)
    known = np.array([peak.z for peak in peaks])[rng.integers(len(peaks), size=n)] - prior.centre
    typical = np.clip(np.sqrt(((known / prior.scale) ** 2).mean(1, keepdims=True)), 0.2, 0.9)
    widths = np.minimum(typical * rng.uniform(0.7, 1.4, (n, 1)), 1.0)
    if frame.dimension <= 3:
        widths = np.maximum(widths, rng.uniform(0.5, 1.0, (n, 1)))
    widths = np.where(prior.proper, widths, 10 ** rng.uniform(-0.5, 1.0, (n, 1)))
    pushes = rng.uniform(0, 0.45, (n, 1)) * np.clip(known, -2 * prior.scale, 2 * prior.scale)
    return frame.straightening.from_user(prior.spread(widths * normals, rng)) - pushes


def _nearby(
    frame: SearchFrame, peaks: list[Peak], normals: Array, rng: np.random.Generator
) -> Array:
    """Points around known peaks, at every scale between their widths and the prior's."""
    owners, scale = rng.integers(len(peaks), size=len(normals)), frame.prior.scale
    points = np.empty(normals.shape)
    for owner in np.unique(owners):
        peak, rows = peaks[owner], owners == owner
        axes, sds, _ = np.linalg.svd(peak.root / scale[:, None])
        widest = np.clip(0.7 / np.median(sds), 4.0, 1e6)
        factors = np.exp(rng.uniform(np.log(2.5), np.log(widest), (rows.sum(), 1)))
        lengths = np.minimum(factors * sds, np.maximum(0.7, 2.5 * sds))
        points[rows] = peak.z + scale * ((lengths * normals[rows]) @ axes.T)
    return points


def _images(peaks: list[Peak], n: int, rng: np.random.Generator) -> Array:
    """Known peaks reflected, with coordinates exchanged, or crossed with one another.

    Symmetries, swapped labels and independent parameters put further modes at such places.
    """
    positions = np.array([peak.z for peak in peaks])
    images, partners = positions[rng.integers(len(peaks), size=(2, n))]
    dimension = positions.shape[1]
    for image, partner, kind in zip(images, partners, rng.integers(3, size=n), strict=True):
        chosen = rng.random(dimension) < (1 / dimension, 0.5, 1.0)[rng.integers(3)]
        if kind == 0 or dimension == 1:
            image[chosen] *= -1
        elif kind == 1 and len(peaks) > 1:
            image[chosen] = partner[chosen]
        else:
            _exchange_blocks(image, rng)
    return np.unique(images, axis=0)


def _exchange_blocks(point: Array, rng: np.random.Generator) -> None:
    """Swap two runs of coordinates, or the same two places in each of several runs."""
    dimension = len(point)
    length = int(rng.integers(1, min(dimension // 2, 5) + 1))
    first = int(rng.integers(dimension - 2 * length + 1))
    groups = (dimension - first) // length
    if rng.random() < 0.5 or length == 1:
        a, b = (first + length * g + np.arange(length) for g in rng.choice(groups, 2, False))
    else:
        a, b = (first + p + length * np.arange(groups) for p in rng.choice(length, 2, False))
    point[a], point[b] = point[b], point[a]


def surprises(peaks: Peaks, v: Array, heights: Array) -> tuple[Array, Array, Array]:
    """How much higher each point is than the known peaks would make it.

    Returns that score; whether a peak's parabola predicts the point closely; and which peak.
    Where a peak has many points, its skew and tails are first learnt from them and taken off.
    """
    if not len(peaks):
        return heights, np.zeros(len(v), bool), np.zeros(len(v), int)
    predictions = peaks.heights - peaks.all_distances(v) / 2
    owners, top = predictions.argmax(1), max(peaks.heights.max(), heights.max())
    expected = np.log(top - np.fmax(predictions.max(1), -1e300) + 3)
    scores = expected - np.log(top - heights + 3)
    predicted = np.abs(scores) < _WELL_PREDICTED
    for owner in np.flatnonzero(np.bincount(owners) > 30 + 8 * v.shape[1]):
        rows, peak = owners == owner, peaks[int(owner)]
        white = (v[rows] - peak.z) @ invert_triangular(peak.root[None])[0].T
        directions = white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-300)
        far = (expected[rows] / expected[rows].max())[:, None]
        features = np.hstack([far ** np.arange(4), far * directions, far * directions**2])
        if np.isfinite(features).all():
            scores[rows] -= features @ np.linalg.lstsq(features, scores[rows], rcond=1e-8)[0]
    return scores, predicted, owners
