"""A weighted sum of Gaussians, with no notion of the user's coordinates."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI, log, log_sum
from workbench.engine.kernels.resampling import stratified
from workbench.engine.kernels.threads import slices, spread
from workbench.engine.mixture.covariances import Covariances

_CHUNK_ENTRIES = 200_000


class Gaussians:
    """Σ_k w_k N(z | μ_k, Σ_k). Samplers compute with this; users get it wrapped in a `Mixture`.

    The arguments are trusted: (N, d) means, N covariances, and N weights that sum to one.
    """

    def __init__(self, means: Array, form: Covariances, weights: Array) -> None:
        self.means, self.form, self.weights = np.ascontiguousarray(means), form, weights
        self.dimension: int = means.shape[1]

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def log_peaks(self) -> Array:
        """Each component's log density at its own mean."""
        return -0.5 * (self.form.log_determinants(self.dimension) + self.dimension * LOG_2PI)

    def reweighted(self, weights: Array) -> Self:
        other = copy.copy(self)
        other.weights = weights
        return other

    def take(self, indices: Array) -> "Gaussians":
        """The chosen components, with their weights rescaled to sum to one."""
        weights = self.weights[indices]
        return self.rebuilt(self.means[indices], self.form.take(indices), weights / weights.sum())

    def rebuilt(self, means: Array, form: Covariances, weights: Array) -> "Gaussians":
        """Other components on the same space."""
        return Gaussians(means, form, weights)

    def unwrap(self, offsets: Array, component: int) -> Array:
        """Offsets from a component's mean, moved in place onto its turns if the space has any."""
        return offsets

    def unwrap_each(self, offsets: Array, components: Array) -> Array:
        """`unwrap`, where each row has a component of its own."""
        for component in np.unique(components):
            rows = components == component
            offsets[rows] = self.unwrap(offsets[rows], component)
        return offsets

    def wrap(self, points: Array) -> Array:
        """The points within the range of any periodic coordinates."""
        return points

    def distances(self, points: Array) -> Array:
        """Squared Mahalanobis distances, as (n, N)."""
        return self.form.distances(points, self.means)

    def log_components(self, points: Array) -> Array:
        """log N_k(z_i), as (n, N)."""
        return self.log_peaks - 0.5 * self.distances(points)

    def log_joint(self, points: Array) -> Array:
        """log w_k + log N_k(z_i), as (n, N)."""
        return (log(self.weights) + self.log_peaks) - 0.5 * self.distances(points)

    def log_density(self, points: Array) -> Array:
        chunks = slices(len(points), _CHUNK_ENTRIES // max(len(self), self.dimension))
        return np.concatenate(spread(lambda rows: log_sum(self.log_joint(points[rows])), chunks))

    def draw_from(self, components: Array, rng: np.random.Generator) -> Array:
        """One draw for each entry of `components`."""
        draws = self.form.offsets(components, self.dimension, rng)
        draws += self.means[components]
        return draws

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n draws in random order, with each component's count within one of its share."""
        return self.draw_from(stratified(self.weights, n, rng), rng)
