"""The distinct peaks found so far."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.gaussian import full_distances
from workbench.engine.kernels.logspace import LOG_2PI, log_sum
from workbench.engine.kernels.moments import invert_triangular, triangular_root
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.placement import laplace_gaussians


@dataclass
class Peak:
    """A local maximum in z, with the lower-triangular root of its covariance.

    Attributes
    ----------
    hits
        The number of climbs that ended here.
    regular
        Whether its Hessian was negative definite.
    """

    z: Array
    height: float
    root: Array
    hits: int = 1
    regular: bool = True

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the evidence under this peak."""
        return float(self.height + np.log(np.diag(self.root)).sum() + len(self.z) * LOG_2PI / 2)


class Peaks:
    """A list of peaks that can say quickly how far a point is from each."""

    def __init__(self, dimension: int) -> None:
        self._peaks: list[Peak] = []
        self.positions, self.heights = np.empty((0, dimension)), np.empty(0)
        self.log_masses = np.empty(0)
        self._whiteners = np.empty((0, dimension, dimension))

    def __len__(self) -> int:
        return len(self._peaks)

    def __iter__(self) -> Iterator[Peak]:
        return iter(self._peaks)

    def __getitem__(self, index: int) -> Peak:
        return self._peaks[index]

    @property
    def log_evidence(self) -> float:
        return float(log_sum(self.log_masses))

    def add(self, z: Array, height: float, root: Array) -> int:
        self._peaks.append(Peak(z, height, root))
        self.positions = np.concatenate([self.positions, z[None]])
        self._whiteners = np.concatenate([self._whiteners, root[None]])
        self.heights, self.log_masses = np.append(self.heights, 0), np.append(self.log_masses, 0)
        self.revise(len(self) - 1, z, height, root)
        return len(self) - 1

    def revise(self, index: int, z: Array, height: float, root: Array) -> None:
        peak, lower = self._peaks[index], triangular_root(root)
        # A width below the resolution of z would be a division by zero.
        np.fill_diagonal(lower, np.maximum(np.diag(lower), 1e-16 * np.abs(z) + 1e-150))
        peak.z, peak.height, peak.root = z, height, lower
        self.positions[index], self.heights[index] = z, height
        self._whiteners[index] = invert_triangular(lower[None])[0]
        self.log_masses[index] = peak.log_mass

    def distances(self, z: Array) -> Array:
        """The squared Mahalanobis distance of one point from each peak."""
        white = (self._whiteners @ (z - self.positions)[..., None])[..., 0]
        return np.einsum("nd,nd->n", white, white)

    def all_distances(self, z: Array) -> Array:
        """The squared Mahalanobis distances of many points, as (n, peaks)."""
        return full_distances(z, self.positions, self._whiteners)

    def distinct(self, within: float) -> list[Peak]:
        """The peaks from the highest down, less any within `within` sds of a higher one."""
        kept: list[int] = []
        for index in np.argsort(-self.heights, kind="stable"):
            if not (self.distances(self.positions[index])[kept] < within**2).any():
                kept.append(int(index))
        return [self._peaks[index] for index in kept]


def as_gaussians(peaks: list[Peak], inflation: float = 1.0, floor: float = 0.0) -> Gaussians:
    return laplace_gaussians(
        np.array([peak.z for peak in peaks]),
        np.array([peak.root for peak in peaks]),
        np.array([peak.height for peak in peaks]),
        inflation,
        floor,
    )
