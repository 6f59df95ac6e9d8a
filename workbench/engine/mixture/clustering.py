"""A first mixture for a cloud of points, by k-means."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.gaussian import diagonal_distances
from workbench.engine.kernels.moments import scatter_matrices
from workbench.engine.kernels.resampling import multinomial
from workbench.engine.mixture.covariances import Covariances, Diagonal, Full, Isotropic
from workbench.engine.mixture.em import safe_roots
from workbench.engine.mixture.gaussians import Gaussians

_RESTARTS = 3
_LLOYD_STEPS = 20


def k_means(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Labels from 0 up, for at most `count` clusters of weighted points: the best of a few tries.

    SciPy's k-means takes no weights.
    """
    tries = [_lloyd(points, weights, _seeds(points, weights, count, rng)) for _ in range(_RESTARTS)]
    labels, _ = min(tries, key=lambda outcome: outcome[1])
    return np.unique(labels, return_inverse=True)[1]


def cluster_gaussians(
    points: Array, weights: Array, labels: Array, form: str = "full", ridge: float = 0.0
) -> Gaussians:
    """Each cluster's moments and mass. One point's worth of the overall variance pads each."""
    masses = weights[:, None] * (labels[:, None] == np.arange(labels.max() + 1))
    totals = masses.sum(0)
    masses /= totals
    means = masses.T @ points
    counts = 1 / (masses**2).sum(0)
    spreads = np.array([m @ (points - c) ** 2 for m, c in zip(masses.T, means, strict=True)])
    overall = weights @ (points - weights @ points) ** 2
    padding = np.maximum(totals @ spreads, 1e-6 * overall) / counts[:, None] ** 2 + ridge
    covariances: Covariances
    if form == "isotropic":
        covariances = Isotropic((spreads + padding).mean(1))
    elif form == "diagonal":
        covariances = Diagonal(spreads + padding)
    else:
        matrices = scatter_matrices(points, masses, means)
        matrices += padding[..., None] * np.eye(points.shape[1])
        if form == "tied":
            matrices[:] = np.tensordot(totals, matrices, 1)
        covariances = Full.from_roots(safe_roots(matrices))
    return Gaussians(means, covariances, totals / totals.sum())


def _distances(points: Array, centres: Array) -> Array:
    return diagonal_distances(points, np.ascontiguousarray(centres), np.ones((len(centres), 1)))


def _seeds(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """k-means++: each new centre is drawn in proportion to its squared distance from the rest."""
    chosen = [multinomial(weights, 1, rng)[0]]
    nearest = np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, ((points - points[chosen[-1]]) ** 2).sum(1))
        if not (weights * nearest).any():
            break
        chosen.append(multinomial(weights * nearest, 1, rng)[0])
    return points[chosen]


def _lloyd(points: Array, weights: Array, centres: Array) -> tuple[Array, float]:
    labels = np.full(len(points), -1)
    for _ in range(_LLOYD_STEPS):
        distances = _distances(points, centres)
        labels, before = distances.argmin(1), labels
        if np.array_equal(labels, before):
            break
        masses = weights[:, None] * (labels[:, None] == np.unique(labels))
        centres = masses.T @ points / masses.sum(0)[:, None]
    return labels, float(weights @ distances.min(1))
