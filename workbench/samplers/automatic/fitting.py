"""Choose the next fit, given everything evaluated so far."""

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum, normalise
from workbench.kernels.moments import triangular_root
from workbench.mixture import Full
from workbench.mixture.clustering import cluster_gaussians
from workbench.mixture.em import safe_roots
from workbench.mixture.gaussians import Gaussians
from workbench.results.basins import mode_labels
from workbench.samplers.automatic.archive import Archive
from workbench.samplers.automatic.fit import Fit
from workbench.samplers.automatic.growth import grown, split
from workbench.samplers.automatic.refit import Comparison, Training, polished, pruned
from workbench.samplers.automatic.warp_fit import fit_warp

_GOOD_ENOUGH = 0.03
_MAX_COMPONENTS = 400


def parameters_per_component(dimension: int) -> int:
    return (dimension + 1) * (dimension + 2) // 2


def training_set(
    archive: Archive, fit: Fit, log_target: Array, rng: np.random.Generator
) -> Training:
    """The points that matter to the target or to the fit, thinned to what the fit can use."""
    dimension = archive.v.shape[1]
    log_source = archive.log_source
    log_ratios = log_target - log_source
    # Capping the largest weights by raising their source density keeps p / q true at each point.
    enough = min(20 + 3 * dimension, int((log_ratios > -np.inf).sum()))
    level = np.partition(log_ratios, -enough)[-enough]
    cap = max(level, log_sum(np.minimum(log_ratios, level + 3)) - np.log(2 * enough))
    log_source = np.maximum(log_source, log_target - cap)
    weights, own = (
        normalise(log_target - log_source),
        normalise(fit.log_density(archive.v) - log_source),
    )
    size = 3000 + 8 * len(fit.gaussians) * parameters_per_component(dimension)
    size = max(min(size, 16_000), 12 * parameters_per_component(dimension))
    rare = np.sqrt(weights)
    chances = np.minimum(size * (0.6 * weights + 0.25 * own + 0.15 * rare / rare.sum()), 1.0)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    weights = weights[kept] / chances[kept]
    log_source = log_source[kept] + np.log(chances[kept])
    return Training(archive.v[kept], weights / weights.sum(), log_source)


def refitted(fit: Fit, training: Training, growths: int = 1) -> tuple[Fit, float]:
    """The fit after EM, with more components if they pay; and its divergence from the target."""
    training = _pulled_back(fit, training)
    best = polished(fit.gaussians, training, steps=5)
    per_component = parameters_per_component(fit.gaussians.dimension)
    for _ in range(growths):
        count = len(best.gaussians)
        room = min(_MAX_COMPONENTS, 5 + len(training.weights) / (2 * per_component + 10)) - count
        outliers = _uncovered_share(best) > 0.002
        if room < 1 or (best.divergence < _GOOD_ENOUGH and not outliers):
            break
        added = int(min(room, 2 + count / (3 if best.divergence > 2 * _GOOD_ENOUGH else 10)))
        trial = polished(split(best) or grown(best, added), training, steps=6)
        price = 0.5 * added * per_component / training.ess * min(best.divergence, 1.0)
        if trial.divergence > best.divergence - price and not outliers:
            break
        best = trial
    return Fit(pruned(best.gaussians), fit.warp), best.divergence


def rival(
    fit: Fit, training: Training, margins: Array, turn: bool, rng: np.random.Generator
) -> tuple[Fit, float] | None:
    """A fresh start: a new warp, and in it one component per mode, grown as far as it pays."""
    alive = training.weights > 0
    v, weights = training.points[alive], training.weights[alive]
    chances = np.minimum(1.0, (3000 + 50 * v.shape[1]) * (weights + 1 / len(weights)) / 2)
    few = rng.random(len(v)) < chances
    thinned = weights[few] / chances[few]
    warp = fit_warp(v[few], thinned / thinned.sum(), _overall_root(fit, rng), margins, turn)
    if warp is None and fit.warp is None and len(fit.gaussians) < 4:
        return None
    heights = np.log(weights) + training.log_source[alive]
    labels = mode_labels(fit.gaussians, fit.pull_back(v)[0], weights, heights)
    u = Fit(fit.gaussians, warp).pull_back(v)[0]
    usable = _populous(labels, weights, v.shape[1]) & (np.abs(u).max(1) < 1e50)
    if not usable.any():
        return None
    labels = np.unique(labels[usable], return_inverse=True)[1]
    gaussians = cluster_gaussians(u[usable], weights[usable] / weights[usable].sum(), labels)
    if warp is not None:
        gaussians = _decorrelated(gaussians, labels, weights[usable])
    return refitted(Fit(gaussians, warp), training, growths=2)


def _overall_root(fit: Fit, rng: np.random.Generator) -> Array:
    """A square root of the fit's covariance, in which wild draws count as merely far."""
    gaussians = fit.gaussians
    v = fit.push_forward(gaussians.draw(max(1000, 4 * gaussians.dimension**2), rng))
    v = np.clip(v[np.isfinite(v).all(1)], *np.nanquantile(v, [0.001, 0.999], axis=0))
    return triangular_root((v - v.mean(0)).T / np.sqrt(len(v)))


def _decorrelated(gaussians: Gaussians, labels: Array, weights: Array) -> Gaussians:
    """Shrink correlations by as much of them as is noise: a warp leaves few that are real."""
    matrices, dimension = gaussians.form.values, gaussians.dimension
    variances = gaussians.form.marginal_variances(dimension)
    signals = (matrices**2 / variances[:, None] / variances[..., None]).sum((1, 2)) - dimension
    noises = dimension**2 * np.bincount(labels, weights**2) / np.bincount(labels, weights) ** 2
    trust = np.maximum(1 - 1.5 * noises / np.maximum(signals, 1e-300), 0.0)[:, None, None]
    matrices = trust * matrices + (1 - trust) * variances[..., None] * np.eye(dimension)
    return Gaussians(gaussians.means, Full.from_roots(safe_roots(matrices)), gaussians.weights)


def _populous(labels: Array, weights: Array, dimension: int) -> Array:
    return (np.bincount(labels) > dimension + 1)[labels] & (np.bincount(labels, weights) > 1e-9)[
        labels
    ]


def _pulled_back(fit: Fit, training: Training) -> Training:
    u, log_jacobian = fit.pull_back(training.points)
    return Training(u, training.weights, training.log_source + log_jacobian)


def _uncovered_share(comparison: Comparison) -> float:
    usual = comparison.divergence + 3 * np.sqrt(2 * max(comparison.divergence, 0.0))
    return float(comparison.training.weights[comparison.log_excess > usual + np.log(10)].sum())
