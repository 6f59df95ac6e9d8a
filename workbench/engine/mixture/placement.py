"""Where components go: means on a grid or spread over a box, and Laplace approximations."""

from typing import Any

import numpy as np

from workbench._checks import check_count, check_fits_in_memory
from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture.covariances import Full
from workbench.engine.mixture.gaussians import Gaussians

# As a share of the spacing: wide enough to hide the lattice, narrow enough to follow detail.
_SD_PER_SPACING = 0.6


def grid_means(limits: Array, per_axis: Any) -> tuple[Array, Array]:
    """The nodes of a grid with both ends included, and the spacing along each axis."""
    counts = [per_axis] * len(limits) if np.ndim(per_axis) == 0 else list(per_axis)
    if len(counts) != len(limits):
        raise ValueError(f"per_axis has {len(counts)} counts, but bounds has {len(limits)} pairs.")
    counts = [check_count("per_axis", count) for count in counts]
    size = np.prod(counts, dtype=float)
    check_fits_in_memory(
        f"A grid of {size:.3g} components",
        24 * size * len(counts),
        "Use fewer per axis, or Mixture.sobol, whose size does not grow with the dimension.",
    )
    axes = [
        np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])
        for (low, high), count in zip(limits, counts, strict=True)
    ]
    means = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    return means, np.ptp(limits, axis=1) / np.maximum(np.array(counts) - 1, 1)


def variances_for(spacing: Array) -> Array:
    """Variances, as (1, d), at which components this far apart overlap smoothly."""
    return (_SD_PER_SPACING * spacing[None]) ** 2


def laplace_gaussians(
    modes: Array, roots: Array, log_densities: Array, inflation: float, floor: float
) -> Gaussians:
    """Components of covariance inflation² R Rᵀ + floor I, weighted by their local evidence.

    The evidence of a mode is its density times the volume |R| of its plain Laplace fit, so
    inflation and floor do not move mass between modes.
    """
    roots = triangular_root(roots)
    log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(1)
    padding = np.broadcast_to(np.sqrt(floor) * np.eye(modes.shape[1]), roots.shape)
    widened = triangular_root(np.concatenate([inflation * roots, padding], axis=2))
    return Gaussians(modes, Full.from_roots(widened), normalise(log_densities + log_volumes))
