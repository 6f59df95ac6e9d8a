"""Add components where a mixture falls short of the target."""

import numpy as np

from workbench._typing import Array
from workbench.kernels.moments import triangular_root
from workbench.mixture import Full
from workbench.mixture.gaussians import Gaussians
from workbench.samplers.automatic.refit import Comparison

# Kurtosis less squared skewness is 3 for a Gaussian, 1.8 for a box and 1 for two points.
_TWO_HUMPS = 1.6
_ENOUGH_TO_SPLIT, _MOST_ENTRIES = 60, 700_000


def split(comparison: Comparison) -> Gaussians | None:
    """Halve the heavy components that straddle two humps, or None if none does.

    In many dimensions no single point shows the way to either hump, so `grown` cannot do this.
    """
    gaussians, training = comparison.gaussians, comparison.training
    form = gaussians.form
    assert isinstance(form, Full)
    means, roots, weights = list(gaussians.means), list(form.roots), list(gaussians.weights)
    for k in np.argsort(-gaussians.weights)[:4]:
        masses = comparison.shares[k] * training.weights
        rows = np.flatnonzero(masses > 1e-4 * masses.max())
        rows = rows[:: 1 + len(rows) * gaussians.dimension // _MOST_ENTRIES]
        masses = masses[rows] / masses[rows].sum()
        if _ENOUGH_TO_SPLIT * (masses @ masses) > 1 or len(rows) < _ENOUGH_TO_SPLIT:
            continue
        white = (training.points[rows] - means[k]) @ form.whiteners[k].T
        along_parameters = roots[k].T / np.linalg.norm(roots[k], axis=1)
        directions = np.hstack([along_parameters, np.linalg.svd(roots[k])[2].T])
        shadows = white @ directions
        centres = masses @ shadows
        squares = (shadows - centres) ** 2
        variances = masses @ squares + 1e-300
        skews = masses @ (squares * (shadows - centres)) / variances**1.5
        flatness = masses @ squares**2 / variances**2 - skews**2
        if not flatness[best := int(flatness.argmin())] < _TWO_HUMPS:
            continue
        direction, shadow, halves = directions[:, best], shadows[:, best], []
        for side in (shadow < centres[best], shadow >= centres[best]):
            mass = masses[side].sum()
            mean = masses[side] @ shadow[side] / mass
            sd = max(np.sqrt(masses[side] @ (shadow[side] - mean) ** 2 / mass), 0.05)
            axis = roots[k] @ direction
            root = triangular_root(roots[k] + (sd - 1) * np.outer(axis, direction))
            halves.append((means[k] + mean * axis, root, mass * weights[k]))
        means[k], roots[k], weights[k] = halves[0]
        for held, value in zip((means, roots, weights), halves[1], strict=True):
            held.append(value)
    if len(means) == len(gaussians):
        return None
    return Gaussians(np.array(means), Full.from_roots(np.array(roots)), np.array(weights))


def grown(comparison: Comparison, count: int) -> Gaussians:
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
        white = (training.points - gaussians.means[parent]) @ form.whiteners[parent].T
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
    return Gaussians(
        np.concatenate([gaussians.means, means]),
        Full.from_roots(np.concatenate([form.roots, roots])),
        np.concatenate([gaussians.weights * (1 - added.sum()), added]),
    )


def _radial_gaps(comparison: Comparison, surplus: Array) -> list[tuple[int, float, Array]]:
    """Components that want a wider or narrower copy: (component, variance ratio, points served).

    That is so where the missing mass lies all around, far out or close in.
    """
    gaussians, points = comparison.gaussians, comparison.training.points
    assert isinstance(gaussians.form, Full)
    dimension, owners = gaussians.dimension, comparison.shares.argmax(0)
    lacking = np.bincount(owners, surplus, len(gaussians))
    gaps = []
    for parent in np.argsort(-lacking)[:4]:
        rows = np.flatnonzero((owners == parent) & (surplus > 0))
        white = (points[rows] - gaussians.means[parent]) @ gaussians.form.whiteners[parent].T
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
