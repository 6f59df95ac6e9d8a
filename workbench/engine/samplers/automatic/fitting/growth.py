"""Add components where a mixture falls short of the target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.fitting.em import TrainingScore

# Kurtosis less squared skewness is 3 for a Gaussian, 1.8 for a box and 1 for two points.
_TWO_HUMPS = 1.6
_ENOUGH_TO_SPLIT, _MOST_ENTRIES = 60, 700_000
_LEAST_TO_FLARE, _CLEAR_FLARE, _LEAST_FLARE = 0.1, 3.0, 0.1
_LEAST_FLARING_DIMENSION = 4


def split(comparison: TrainingScore) -> Gaussians | None:
    """Split in two the heavy components that span two peaks, or return None if none does.

    In many dimensions no single point indicates the direction of either peak, so `grown` cannot do
    this.
    """
    return _halved(comparison, _between_humps, heaviest=4)


def flared(comparison: TrainingScore) -> Gaussians | None:
    """Split the heavy components along which the target widens, or None if there are none.

    Many posteriors widen like a cone, as when the noise or the size of the effects is unknown. The
    widening is faint in each coordinate and at each point, but clear in the sum over all.
    """
    if comparison.gaussians.dimension < _LEAST_FLARING_DIMENSION:
        return None
    return _halved(comparison, _along_a_flare, heaviest=2)


class _Half(NamedTuple):
    """A share of a component: its mean and sd along a whitened direction, and its sd across."""

    direction: Array
    share: float
    mean: float
    sd: float
    width: float = 1.0


def _halved(
    comparison: TrainingScore, halves_of: Callable[[TrainingScore, int], list[_Half]], heaviest: int
) -> Gaussians | None:
    gaussians = comparison.gaussians
    assert isinstance(gaussians.form, Full)
    whole = list(zip(gaussians.means, gaussians.form.roots, gaussians.weights, strict=True))
    for k in np.argsort(-gaussians.weights)[:heaviest]:
        (mean, root, weight), halves = whole[k], []
        for half in halves_of(comparison, k):
            axis = root @ half.direction
            stretched = half.width * root + (half.sd - half.width) * np.outer(axis, half.direction)
            halves.append(
                (mean + half.mean * axis, triangular_root(stretched), half.share * weight)
            )
        if halves:
            whole[k] = halves[0]
            whole.append(halves[1])
    if len(whole) == len(gaussians):
        return None
    means, roots, weights = map(np.array, zip(*whole, strict=True))
    return gaussians.rebuilt(means, Full.from_roots(roots), weights)


def _between_humps(comparison: TrainingScore, k: int) -> list[_Half]:
    gaussians, training = comparison.gaussians, comparison.training
    assert isinstance(gaussians.form, Full)
    masses, root = comparison.shares[k] * training.weights, gaussians.form.roots[k]
    rows = np.flatnonzero(masses > 1e-4 * masses.max())
    rows = rows[:: 1 + len(rows) * gaussians.dimension // _MOST_ENTRIES]
    masses = masses[rows] / masses[rows].sum()
    if _ENOUGH_TO_SPLIT * (masses @ masses) > 1 or len(rows) < _ENOUGH_TO_SPLIT:
        return []
    white = comparison.whitened(k, rows)
    directions = np.hstack([root.T / np.linalg.norm(root, axis=1), np.linalg.svd(root)[2].T])
    shadows = white @ directions
    offsets = shadows - masses @ shadows
    squares = offsets**2
    variances = masses @ squares + 1e-300
    skews = masses @ (squares * offsets) / variances**1.5
    flatness = masses @ squares**2 / variances**2 - skews**2
    if not flatness[best := int(flatness.argmin())] < _TWO_HUMPS:
        return []
    below = offsets[:, best] < 0
    return [_half(directions[:, best], shadows[:, best], masses * side) for side in (below, ~below)]


def _along_a_flare(comparison: TrainingScore, k: int) -> list[_Half]:
    """Split along the mean of |y|² y under the target, less that under the mixture."""
    gaussians, shares = comparison.gaussians, comparison.shares[k]
    assert isinstance(gaussians.form, Full)
    masses, own = shares * comparison.weights, shares * comparison.own_weights
    if not (masses.sum() > _LEAST_TO_FLARE and own.sum() > 0):
        return []
    masses, own, dimension = masses / masses.sum(), own / own.sum(), gaussians.dimension
    white = comparison.whitened(k)
    squares = np.minimum(np.einsum("nd,nd->n", white, white), 10 * dimension + 30)
    pulls = (masses - own) * (squares - dimension - 2)
    flare, noise = pulls @ white, pulls**2 @ squares
    if not flare @ flare > max(_CLEAR_FLARE * noise, _LEAST_FLARE * dimension):
        return []
    direction = flare / np.linalg.norm(flare)
    shadow = white @ direction
    across = np.maximum(squares - shadow**2, 1e-3)
    across /= masses @ across
    sides = masses * expit(-2 * shadow), masses * expit(2 * shadow)
    if not min(side.sum() for side in sides) > 0.01:
        return []
    return [_half(direction, shadow, side, np.sqrt(side @ across / side.sum())) for side in sides]


def _half(direction: Array, shadow: Array, masses: Array, width: float = 1.0) -> _Half:
    share = masses.sum()
    mean = masses @ shadow / share
    sd = max(np.sqrt(masses @ (shadow - mean) ** 2 / share), 0.05)
    return _Half(direction, share, mean, sd, width)


def grown(comparison: TrainingScore, count: int) -> Gaussians:
    """Add up to `count` components where the target most exceeds the mixture."""
    gaussians, training = comparison.gaussians, comparison.training
    form, dimension = gaussians.form, gaussians.dimension
    assert isinstance(form, Full)
    excess = np.clip(comparison.log_excess, 0.0, 30.0)
    need = np.sqrt(training.weights) * excess
    surplus = training.weights * -np.expm1(-excess)
    narrowing = np.sqrt(dimension / (dimension + 2))
    means, roots, weights = [], [], []
    for parent, variance, rows in _radial_gaps(comparison, surplus)[: (count + 1) // 2]:
        means.append(gaussians.means[parent])
        roots.append(np.sqrt(variance) * form.roots[parent])
        weights.append(surplus[rows].sum())
        need[rows] = surplus[rows] = 0.0
    for _ in range(count - len(means)):
        seed = int(need.argmax())
        if need[seed] <= 0:
            break
        parent = int(comparison.shares[:, seed].argmax())
        white = comparison.whitened(parent)
        # In many dimensions most of a point's offset is noise, not the way to the missing mass.
        reach = np.clip(1 - (dimension - 3) / (white[seed] @ white[seed] + 1e-9), 0.4, 1.0)
        gaps = ((white - reach * white[seed]) ** 2).sum(1) / narrowing**2
        covered = gaps < np.minimum((white**2).sum(1), dimension + 4 * np.sqrt(2 * dimension))
        covered[seed] = True
        means.append(gaussians.means[parent] + form.roots[parent] @ (reach * white[seed]))
        roots.append(narrowing * form.roots[parent])
        weights.append(surplus[covered].sum())
        need[covered] = surplus[covered] = 0.0
    if not means:
        return gaussians
    added = np.array(weights) * min(1.0, 0.7 / sum(weights))
    return gaussians.rebuilt(
        np.concatenate([gaussians.means, means]),
        Full.from_roots(np.concatenate([form.roots, roots])),
        np.concatenate([gaussians.weights * (1 - added.sum()), added]),
    )


def _radial_gaps(comparison: TrainingScore, surplus: Array) -> list[tuple[int, float, Array]]:
    """Components that need a wider or narrower copy: (component, variance ratio, its points).

    A copy is needed where the missing mass lies in all directions, far out or close in.
    """
    gaussians = comparison.gaussians
    dimension, owners = gaussians.dimension, comparison.shares.argmax(0)
    lacking = np.bincount(owners, surplus, len(gaussians))
    gaps = []
    for parent in np.argsort(-lacking)[:4]:
        rows = np.flatnonzero((owners == parent) & (surplus > 0))
        white = comparison.whitened(parent, rows)
        variances = (white**2).mean(1)
        scores = np.log(variances + 1e-300) * np.sqrt(dimension / 2)
        for side in (scores > 1.5, scores < -2.0):
            masses = surplus[rows[side]]
            if len(masses) < 3 or masses.sum() < 0.3 * lacking[parent]:
                continue
            directions = white[side] / np.sqrt(dimension * variances[side, None])
            spectrum = np.linalg.eigvalsh((directions.T * masses) @ directions) / masses.sum()
            if dimension > 2 and spectrum[-1] < 0.5 + (masses @ masses) / masses.sum() ** 2:
                variance = np.exp(masses @ np.log(variances[side]) / masses.sum())
                gaps.append((int(parent), float(variance), rows[side]))
    return gaps
