"""The surrogate of the log-likelihood around one mode."""

from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.threads import slices
from workbench.engine.samplers.automatic.surrogate.process import (
    Kernel,
    ProcessMean,
    squared_distances,
)
from workbench.engine.samplers.automatic.surrogate.walls import Wall

_MOST_POINTS, _MOST_FOR_TUNING, _MOST_DEEP = 2000, 300, 1000
_LEAST_GAP = 0.02  # in posterior sds, which leaves one point of each finite difference
# Values beyond the posterior's tails are down-weighted, and this much lower are only bounds.
_FURTHER_DEPTH, _BOUND_SD = 15.0, 2.0
_TAIL_NOISE, _DEEPEST_BOUND = 0.005, 60.0
# Tightly clustered Hessian points would dominate the tuning, so are used only if others are few.
_GAP_FOR_TUNING, _LEAST_FOR_TUNING = 0.3, 10
_CHUNK_ENTRIES = 60_000


@dataclass(frozen=True)
class Data:
    """Points in the surrogate's coordinates u, with the log density in u.

    That plus `log_jacobian` is the log density in the frame, which says how far out a point is.
    """

    u: Array
    log_density: Array
    log_jacobian: Array

    @property
    def heights(self) -> Array:
        return self.log_density + self.log_jacobian

    def take(self, rows: Array | slice) -> "Data":
        return Data(self.u[rows], self.log_density[rows], self.log_jacobian[rows])


@dataclass(frozen=True)
class Whitening:
    """The whitening whose coordinates stay closest to the parameters (ZCA-cor)."""

    centre: Array
    sds: Array
    matrix: Array

    @classmethod
    def of(cls, u: Array, weights: Array) -> "Whitening":
        centre = weights @ u
        spans = (u - centre) * np.sqrt(weights)[:, None]
        sds = np.linalg.norm(spans, axis=0) + 1e-14 * np.abs(centre) + 1e-100
        _, lengths, axes = np.linalg.svd(spans / sds, full_matrices=False)
        return cls(centre, sds, axes.T / np.maximum(lengths, 1e-9) @ axes)

    def __call__(self, u: Array) -> Array:
        return (u - self.centre) / self.sds @ self.matrix

    def features(self, u: Array) -> Array:
        return np.clip(np.hstack([self(u), (u - self.centre) / self.sds]), -1e6, 1e6)


def tail_depth(dimension: int) -> float:
    """A Gaussian has about a thousandth of its mass further than this below its peak."""
    return dimension / 2 + 2.2 * np.sqrt(dimension) + 2.5


@dataclass(frozen=True)
class LocalModel:
    """A Gaussian process, with a trust region around the evaluated points of high density."""

    whitening: Whitening
    regression: ProcessMean
    level: float
    anchors: Array
    anchor_heights: Array
    wall: Wall | None

    @classmethod
    def fitted(
        cls, data: Data, whitening: Whitening, kernel: Kernel, iterations: int
    ) -> "LocalModel":
        """Fit the model, tuning `kernel` for `iterations` steps."""
        w, dimension = whitening(data.u), data.u.shape[1]
        features = whitening.features(data.u)
        depths = data.heights.max() - data.heights
        excess = np.maximum(depths - tail_depth(dimension), 0)
        rows = _thinned(w, np.flatnonzero(excess < _FURTHER_DEPTH)[::-1][: 2 * _MOST_POINTS])
        rows = rows[:_MOST_POINTS]
        level = float(data.log_density[depths.argmin()])
        gaussian = level - (w**2).sum(1) / 2
        values, sds = data.log_density - gaussian, 1e-3 * depths + _TAIL_NOISE * excess**2
        if iterations:
            apart = _thinned(w, rows, _GAP_FOR_TUNING)
            some = np.random.default_rng(0).permutation(apart)[: _MOST_FOR_TUNING + 10 * dimension]
            if len(some) < _LEAST_FOR_TUNING * dimension:
                some = np.append(some, np.setdiff1d(rows, apart)[:_MOST_FOR_TUNING])
            kernel = kernel.tuned(features[some], values[some], sds[some], iterations)
        regression = ProcessMean.of(kernel, features[rows], values[rows], sds[rows])
        model = cls(whitening, regression, level, w[rows], data.heights[rows], None)

        bounds = data.heights.max() - tail_depth(dimension) - _FURTHER_DEPTH - data.log_jacobian
        deep = np.flatnonzero((excess >= _FURTHER_DEPTH) & (depths < np.inf))
        deep = deep[np.argsort(-gaussian[deep])[:_MOST_DEEP]]
        predicted = model.log_density(data.u[deep], data.log_jacobian[deep])
        if len(deep := _thinned(w, deep[predicted > bounds[deep] + _FURTHER_DEPTH / 3])):
            beyond = np.minimum(excess[deep] - _FURTHER_DEPTH, _DEEPEST_BOUND)
            values[deep], sds[deep] = (bounds - gaussian)[deep] - beyond, _BOUND_SD + beyond / 4
            both = np.concatenate([rows, deep])
            model = replace(
                model, regression=ProcessMean.of(kernel, features[both], values[both], sds[both])
            )

        dead = np.flatnonzero(depths == np.inf)[-2 * _MOST_POINTS :]
        dead = dead[model.log_density(data.u[dead], data.log_jacobian[dead]) > bounds[dead]]
        if not len(dead):
            return model
        both = np.concatenate([rows, dead])
        return replace(model, wall=Wall.between(w[both], depths[both] < np.inf))

    def log_density(self, u: Array, log_jacobian: Array) -> Array:
        chunks = slices(len(u), 1 + _CHUNK_ENTRIES // len(self.anchors))
        features = self.whitening.features(u)
        return np.concatenate(
            [[], *(self._chunk(features[rows], log_jacobian[rows]) for rows in chunks)]
        )

    def is_extrapolated(self, u: Array) -> Array:
        """Whether each point lies outside the trust region."""
        return self._beyond(self.whitening(u)).min(1) > 0

    def _beyond(self, w: Array) -> Array:
        return np.sqrt(squared_distances(w, self.anchors)) - (1 + np.sqrt(w.shape[1]))

    def _chunk(self, features: Array, log_jacobian: Array) -> Array:
        dimension = self.anchors.shape[1]
        w = features[:, :dimension]
        beyond = self._beyond(w)
        ceiling = (self.anchor_heights - np.maximum(beyond, 0) ** 2 / 2).max(1) + 2 + dimension / 4
        values = self.level - (w**2).sum(1) / 2 + self.regression.mean(features)
        values = np.minimum(values, ceiling - log_jacobian)
        return values if self.wall is None else values - np.logaddexp(0, -self.wall.log_odds(w))


def _thinned(w: Array, rows: Array, gap: float = _LEAST_GAP) -> Array:
    """The rows that are not close to an earlier one."""
    close = squared_distances(w[rows], w[rows]) < gap**2
    return rows[~np.tril(close, -1).any(1)]
