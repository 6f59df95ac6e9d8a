"""Small densities whose evidence and draws are known exactly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import workbench as wb

BOX = [(-5, 5), (-5, 5)]


@dataclass(frozen=True)
class Exact:
    log_density: Callable
    draw: Callable
    dimension: int
    log_evidence: float = 0.0
    bounds: list | None = None

    def target(self, shift=0.0, **options):
        bounds = self.bounds or [(None, None)] * self.dimension
        return wb.Target(
            lambda x: self.log_density(x) + shift, bounds=bounds, vectorized=True, **options
        )

    def reference(self, n=200_000):
        return self.draw(n, np.random.default_rng(2025))

    def total_variation(self, points, weights=None, bins=20):
        """Against exact draws, on a grid over the central box plus one cell for all the rest."""
        reference = self.reference()
        box = np.quantile(reference, [0.001, 0.999], axis=0).T
        weights = np.full(len(points), 1 / len(points)) if weights is None else weights
        gaps = np.histogramdd(points, bins, box, weights=weights)[0]
        gaps -= np.histogramdd(reference, bins, box)[0] / len(reference)
        return (np.abs(gaps).sum() + abs(gaps.sum())) / 2


def gaussians(means, covariances, weights=(1.0,)):
    parts = [stats.multivariate_normal(m, c) for m, c in zip(means, covariances, strict=True)]

    def log_density(x):
        terms = [np.reshape(part.logpdf(x), len(x)) for part in parts]
        return special.logsumexp(terms, axis=0, b=np.reshape(weights, (-1, 1)))

    def draw(n, rng):
        counts = zip(parts, rng.multinomial(n, weights), strict=True)
        return np.vstack([part.rvs(count, rng).reshape(count, -1) for part, count in counts])

    return Exact(log_density, draw, len(means[0]))


def standard_normal(dimension):
    return gaussians([np.zeros(dimension)], [np.eye(dimension)])


def conditional_normal(first, mean, sd, bounds=None):
    """x0 follows `first`, and x1 given x0 is normal with the functions `mean` and `sd` of x0."""

    def log_density(x):
        return first.logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], mean(x[:, 0]), sd(x[:, 0]))

    def draw(n, rng):
        x0 = first.rvs(n, rng)
        return np.column_stack([x0, rng.normal(mean(x0), sd(x0), n)])

    return Exact(log_density, draw, 2, bounds=bounds)


def independent(*distributions):
    return Exact(
        lambda x: sum(d.logpdf(column) for d, column in zip(distributions, x.T, strict=True)),
        lambda n, rng: np.column_stack([d.rvs(n, rng) for d in distributions]),
        len(distributions),
    )


TILTED_MEAN, TILTED_COVARIANCE = np.array([0.5, -0.3]), np.array([[1.0, 0.5], [0.5, 0.8]])
TILTED = gaussians([TILTED_MEAN], [TILTED_COVARIANCE])
TWO_MODES = gaussians([[-2, -2], [2, 1.5]], [0.3, [[0.5, 0.2], [0.2, 0.4]]], [0.3, 0.7])
THREE_MODES_1D = gaussians([[-3.0], [0.0], [3.0]], [0.36, 0.64, 0.36], [0.2, 0.5, 0.3])
BANANA = conditional_normal(stats.norm(), lambda a: 0.3 - 0.3 * a**2, lambda a: 0.5)
MOON = conditional_normal(stats.norm(), lambda a: 0.3 - 0.3 * a**2, lambda a: 0.1)
FUNNEL = conditional_normal(stats.norm(0, 3), lambda a: 0.0, lambda a: np.exp(a / 2))
WAVE = conditional_normal(
    stats.uniform(-5, 10), lambda a: np.sin(np.pi * a / 2), lambda a: 0.4, [(-5, 5), (None, None)]
)
# The function itself returns -inf below zero, where this density is at its highest.
EDGE = independent(stats.expon())
