"""The modes and the mixture of a pooled sample."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.clustering import cluster_gaussians, k_means
from workbench.engine.mixture.em import Regularisation, em_step
from workbench.engine.results.combining.pooled_runs import PooledRuns, outermost
from workbench.engine.results.modes import labels_of

_DRAWS_PER_MODE, _EDGE_QUANTILE, _LEAST_MATCH = 100, 0.02, 0.2
_MOST_FITTED, _DRAWS_PER_PARAMETER, _MOST_PER_MODE, _EM_STEPS = 10_000, 20, 6, 8


@dataclass(frozen=True)
class _Modes:
    """Draws from each of one run's modes, as rows of the pooled points, with their labels."""

    rows: Array
    labels: Array


def pooled_labels(coverage: PooledRuns, rng: np.random.Generator) -> Array:
    """Each run's own modes, joined where they coincide, and numbered from the heaviest."""
    own = [np.unique(labels_of(run), return_inverse=True)[1] for run in coverage.runs]
    starts = np.cumsum([0, *(each.max() + 1 for each in own)])
    labels = np.concatenate([each + start for each, start in zip(own, starts, strict=False)])
    modes = [_sampled(coverage, labels, index, rng) for index in range(len(own))]
    matches = np.zeros((starts[-1], starts[-1]))
    every = _Modes(*(np.concatenate([vars(m)[key] for m in modes]) for key in ("rows", "labels")))
    for index, host in enumerate(modes):
        found = _modes_at(coverage, index, host, every.rows)
        visitors = coverage.owners[every.rows]
        # The modes of a run with faulty weights may be wrong, so they cannot join those of others.
        usable = (found >= 0) & (visitors != index)
        usable &= coverage.sound[index] | ~coverage.sound[visitors]
        np.add.at(matches, (every.labels[usable], found[usable]), 1 / _DRAWS_PER_MODE)
    sound = np.repeat(coverage.sound, np.diff(starts))
    best = np.arange(len(matches)) == matches.argmax(1)[:, None]
    links = (matches >= _LEAST_MATCH) & (sound[:, None] | best)
    groups = connected_components(coo_array(links), directed=False)[1][labels]
    return np.argsort(np.argsort(-np.bincount(groups, coverage.weights), kind="stable"))[groups]


def _sampled(coverage: PooledRuns, labels: Array, index: int, rng: np.random.Generator) -> _Modes:
    own = (coverage.owners == index) & np.isfinite(coverage.log_draws[index])
    picked = []
    for label in np.unique(labels[own]):
        rows = np.flatnonzero(own & (labels == label))
        weights = np.exp(coverage.log_weights[rows] - coverage.log_weights[rows].max())
        picked.append(rows[stratified(weights, _DRAWS_PER_MODE, rng)])
    rows = np.concatenate(picked)
    return _Modes(rows, labels[rows])


def _modes_at(coverage: PooledRuns, index: int, host: _Modes, rows: Array) -> Array:
    """The mode of one run that holds each of those rows, or -1."""
    z, log_draws = coverage.pull_back(coverage.mixture(index).coordinates)[0], coverage.log_draws
    by_mode = z[host.rows].reshape(-1, _DRAWS_PER_MODE, z.shape[1])
    scales = np.median(by_mode.std(1), axis=0) + 1e-9 * z[host.rows].std(0) + 1e-100
    heights = log_draws[index, host.rows].reshape(-1, _DRAWS_PER_MODE)
    edges = np.repeat(np.quantile(heights, _EDGE_QUANTILE, axis=1), _DRAWS_PER_MODE)
    found = np.full(len(rows), -1)
    near = coverage.reached[index, rows] & (log_draws[index, rows] >= edges.min())
    nearest = cKDTree(z[host.rows] / scales).query(z[rows[near]] / scales)[1]
    inside = log_draws[index, rows[near]] >= edges[nearest]
    found[near] = np.where(inside, host.labels[nearest], -1)
    return found


def fitted_mixture(coverage: PooledRuns, labels: Array, rng: np.random.Generator) -> Mixture:
    """Gaussians on each mode of the pooled sample, in the coordinates of one run's prior."""
    weights = coverage.weights
    candidates = [outermost(coverage.mixture(i).coordinates) for i in range(len(coverage.runs))]
    coordinates = max(
        candidates,
        key=lambda c: (
            np.round(weights @ np.isfinite(coverage.pull_back(c)[1]), 3),
            not c.fills_space,
        ),
    )
    z, log_jacobian = coverage.pull_back(coordinates)
    drawn = stratified(weights * np.isfinite(log_jacobian), _MOST_FITTED, rng)
    rows, repeats = np.unique(drawn, return_counts=True)
    z, weights, labels = z[rows], repeats / repeats.sum(), labels[rows]
    dimension = z.shape[1]
    per_component = _DRAWS_PER_PARAMETER * (dimension + 1) * (dimension + 2) / 2
    clusters = np.zeros(len(z), int)
    for label in np.unique(labels):
        mode = labels == label
        within = weights[mode] / weights[mode].sum()
        count = int(np.clip(1 / (within @ within) / per_component, 1, _MOST_PER_MODE))
        scaled = (z[mode] - z[mode].mean(0)) / (z[mode].std(0) + 1e-100)
        clusters[mode] = clusters.max() + 1 + k_means(scaled, within, count, rng)
    if len(z) <= dimension + 1:
        return coverage.mixture(int(coverage.owners[rows[0]]))
    gaussians = cluster_gaussians(z, weights, clusters - 1)
    for _ in range(_EM_STEPS):
        gaussians = em_step(gaussians, z, weights, Regularisation(inertia=dimension + 2.0))
    return Mixture.wrap(gaussians, coordinates, coverage.runs[0].names)
