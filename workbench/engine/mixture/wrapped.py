"""Gaussians on a space in which some coordinates are periodic."""

from functools import cached_property

import numpy as np
from scipy.special import erf, erfinv

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.kernels.wrapped import unwrap, wrapped_distances
from workbench.engine.mixture.covariances import Covariances, Full
from workbench.engine.mixture.gaussians import Gaussians


def wrap(points: Array, periods: Array) -> Array:
    """The points with each periodic coordinate within half a period of 0."""
    return points - periods * np.floor(points / np.where(periods > 0, periods, np.inf) + 0.5)


class WrappedGaussians(Gaussians):
    """Each periodic coordinate is cut off half a period either side of its conditional mean.

    Periodic coordinates are conditioned on all others, and in turn on one another. A wide component
    tends to the uniform density. `periods` has 0 for a coordinate that is not periodic.
    """

    def __init__(self, means: Array, form: Covariances, weights: Array, periods: Array) -> None:
        assert isinstance(form, Full)
        self.periods, self._order = periods, np.argsort(periods > 0, kind="stable")
        self._periods, self._back = periods[self._order], np.argsort(self._order)
        self._ordered = Full.from_roots(triangular_root(form.roots[:, self._order]))
        super().__init__(wrap(means, periods), form, weights)

    @cached_property
    def log_peaks(self) -> Array:
        log_volumes = self.form.log_determinants(self.dimension) + self.dimension * LOG_2PI
        return -log_volumes / 2 - np.log(self._kept).sum(1)

    def rebuilt(self, means: Array, form: Covariances, weights: Array) -> "WrappedGaussians":
        return WrappedGaussians(means, form, weights, self.periods)

    def distances(self, points: Array) -> Array:
        columns = np.ascontiguousarray(points.T[self._order])
        means = np.ascontiguousarray(self.means[:, self._order])
        return wrapped_distances(columns, means, self._ordered.whiteners, self._periods).T

    def unwrap(self, offsets: Array, component: int) -> Array:
        unwrap(offsets, self._ordered.whiteners[component], self._order, self._periods)
        return offsets

    def wrap(self, points: Array) -> Array:
        return wrap(points, self.periods)

    def draw_from(self, components: Array, rng: np.random.Generator) -> Array:
        normals, cut = rng.standard_normal((len(components), self.dimension)), self._periods > 0
        kept = self._kept[components][:, cut]
        normals[:, cut] = np.sqrt(2) * erfinv(kept * erf(normals[:, cut] / np.sqrt(2)))
        offsets = self._ordered.coloured(components, normals)[:, self._back]
        return self.wrap(self.means[components] + offsets)

    @cached_property
    def _kept(self) -> Array:
        """The share of each conditional normal that lies within its cut, as (N, d)."""
        sds = np.diagonal(self._ordered.roots, axis1=1, axis2=2)
        return np.where(self._periods > 0, erf(self._periods / (2 * np.sqrt(2) * sds)), 1.0)
