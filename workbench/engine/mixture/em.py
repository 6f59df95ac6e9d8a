"""Expectation-maximisation on weighted points."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import responsibilities, scatter_matrices, triangular_root
from workbench.engine.mixture.covariances import Covariances, Diagonal, Full, Isotropic
from workbench.engine.mixture.gaussians import Gaussians

FORMS = ("full", "diagonal", "isotropic", "tied")

# Eigenvalues of a correlation matrix below this are rounding error.
_SMALLEST_EIGENVALUE = 1e-14


@dataclass(frozen=True)
class Regularisation:
    """What keeps a fitted covariance sound.

    Attributes
    ----------
    form
        One of `FORMS`; "tied" is one full matrix shared by all components.
    ridge
        Added to every variance: one number, or one per dimension.
    max_condition
        Small eigenvalues are raised until the largest is at most this many times the least.
    inertia
        The present mean and covariance count as this many effective points.
    """

    form: str = "full"
    ridge: float | Array = 0.0
    max_condition: float | None = None
    inertia: float = 0.0


def em_step(
    gaussians: Gaussians,
    points: Array,
    weights: Array,
    regularisation: Regularisation,
    temperature: float = 1.0,
) -> Gaussians:
    """One step on points whose `weights` sum to one. A component with no mass stays in place.

    Responsibilities are raised to the power 1 / `temperature` and renormalised.
    """
    shares, _ = responsibilities(gaussians.log_joint(points) / temperature)
    masses = shares * weights[:, None]
    totals = masses.sum(0)
    masses /= np.maximum(totals, 1e-300)
    counts = np.where(totals > 1e-100, 1 / np.maximum((masses**2).sum(0), 1e-300), 0.0)
    # One point has no spread, so it cannot define a covariance whatever the inertia.
    inertia = np.where(counts < 1.5, max(regularisation.inertia, 1.0), regularisation.inertia)
    trust = counts / (counts + inertia)
    centroids = masses.T @ points
    means = gaussians.means + trust[:, None] * (centroids - gaussians.means)
    new_weights = totals / totals.sum()

    if regularisation.form in ("diagonal", "isotropic"):
        spreads = np.array([m @ (points - c) ** 2 for m, c in zip(masses.T, means, strict=True)])
        old = gaussians.form.marginal_variances(gaussians.dimension)
        variances = old + trust[:, None] * (spreads - old)
        return Gaussians(means, _diagonal(variances, regularisation), new_weights)
    old = covariance_matrices(gaussians)
    matrices = old + trust[:, None, None] * (scatter_matrices(points, masses, means) - old)
    if regularisation.form == "tied":
        matrices[:] = np.tensordot(new_weights, matrices, 1)
    return Gaussians(means, _full(matrices, regularisation), new_weights)


def refit_weights(gaussians: Gaussians, points: Array, weights: Array, steps: int) -> Gaussians:
    """Maximum-likelihood weights for fixed components."""
    densities, _ = responsibilities(gaussians.log_components(points))
    mixing = gaussians.weights
    for _ in range(steps):
        mixing = mixing * ((weights / (densities @ mixing)) @ densities)
    return gaussians.reweighted(mixing / mixing.sum())


def safe_roots(matrices: Array) -> Array:
    """Cholesky factors of (N, d, d) matrices that rounding may have left barely indefinite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        sds = np.sqrt(np.maximum(np.diagonal(matrices, axis1=1, axis2=2), 1e-300))
        values, axes = np.linalg.eigh(matrices / sds[:, :, None] / sds[:, None, :])
        lengths = np.sqrt(np.maximum(values, _SMALLEST_EIGENVALUE))
        return triangular_root(sds[:, :, None] * axes * lengths[:, None, :])


def covariance_matrices(gaussians: Gaussians) -> Array:
    form = gaussians.form
    if isinstance(form, Full):
        return form.values
    if isinstance(form, Diagonal):
        return form.marginal_variances(gaussians.dimension)[..., None] * np.eye(gaussians.dimension)
    low_rank = form.values
    diagonals = low_rank.variances[..., None] * np.eye(gaussians.dimension)
    return diagonals + low_rank.factors @ low_rank.factors.transpose(0, 2, 1)


def _diagonal(variances: Array, regularisation: Regularisation) -> Covariances:
    variances = np.maximum(variances + regularisation.ridge, 1e-300)
    if regularisation.form == "isotropic":
        return Isotropic(variances.mean(1))
    if regularisation.max_condition is not None:
        least = variances.max(1, keepdims=True) / regularisation.max_condition
        variances = np.maximum(variances, least)
    return Diagonal(variances)


def _full(matrices: Array, regularisation: Regularisation) -> Full:
    matrices = matrices + regularisation.ridge * np.eye(matrices.shape[1])
    if regularisation.max_condition is not None:
        values, axes = np.linalg.eigh(matrices)
        values = np.maximum(values, values[:, -1:] / regularisation.max_condition)
        matrices = (axes * values[:, None, :]) @ axes.transpose(0, 2, 1)
    return Full.from_roots(safe_roots(matrices))
