"""Distant, unequal, mirrored and aliased modes."""

from itertools import permutations

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import gammaln, logsumexp

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.problems.challenges.challenge import Challenge, draw_on_grid, in_box, rotation
from workbench.problems.formulas import log_normal


def _from_mixture(mixture: Mixture, half_width: float, modes: int | None) -> Challenge:
    return in_box(mixture.logpdf, mixture.sample, half_width, modes)


def scattered(dimension: int, count: int, layout: int = 0) -> Challenge:
    """Gaussian modes at random, whose widths differ up to fourfold. `layout` picks the places."""
    rng = np.random.default_rng([dimension, count, layout])
    sds = np.geomspace(0.1, 0.4, count)[:, None] * rng.uniform(0.6, 1.4, (count, dimension))
    roots = np.array([rotation(dimension, rng) * row for row in sds])
    means, weights = rng.uniform(-7, 7, (count, dimension)), rng.uniform(0.2, 1, count)
    apart = pdist(means).min() > 8 * sds.max()
    mixture = Mixture(means, roots @ roots.transpose(0, 2, 1), weights)
    return _from_mixture(mixture, 10.0, count if apart else None)


def narrow_second(dimension: int, ratio: float = 0.5) -> Challenge:
    """A fifth of the mass lies in a narrower mode, whose basin is a small part of the prior."""
    means = np.random.default_rng(dimension).uniform(-4, 4, (2, dimension))
    variances = np.array([1, ratio**2])[:, None, None] * np.eye(dimension)
    return _from_mixture(Mixture(means, variances, [0.8, 0.2]), 10.0, 2)


def skewed_modes(dimension: int, count: int, layout: int = 0) -> Challenge:
    """Distant modes that no parabola describes: each is a product of Gumbel densities."""
    rng = np.random.default_rng([dimension, count, layout, 1])
    centres, masses = rng.uniform(-6, 6, (count, dimension)), rng.dirichlet(np.full(count, 5))
    scales = np.geomspace(0.1, 0.3, count)[:, None] * rng.choice([-1, 1], (count, dimension))

    def log_density(x: Array) -> Array:
        z = np.maximum((x[:, None] - centres) / scales, -500)
        return logsumexp((-z - np.exp(-z) - np.log(np.abs(scales))).sum(2), axis=1, b=masses)

    def draw(n: int, rng: np.random.Generator) -> Array:
        picks = rng.choice(count, n, p=masses)
        return centres[picks] + scales[picks] * rng.gumbel(size=(n, dimension))

    return in_box(log_density, draw, 10.0, count)


def swapped_labels(groups: int) -> Challenge:
    """Groups of two parameters that can change places, as in fitting a mixture."""
    values = np.column_stack([np.linspace(-3, 4, groups), np.cos(np.arange(groups) * 2.0)])
    means = np.array([values[list(order)].ravel() for order in permutations(range(groups))])
    return _from_mixture(Mixture(means, 0.1**2), 6.0, int(np.exp(gammaln(groups + 1)) + 0.5))


def lost_signs(dimension: int) -> Challenge:
    """Every parameter is known only up to its sign."""
    sizes = np.linspace(1, 3, dimension)

    def log_density(x: Array) -> Array:
        both = np.logaddexp(log_normal(x, sizes, 0.1), log_normal(x, -sizes, 0.1))
        return (both - np.log(2)).sum(1)

    def draw(n: int, rng: np.random.Generator) -> Array:
        return rng.normal(sizes, 0.1, (n, dimension)) * rng.choice([-1, 1], (n, dimension))

    return in_box(log_density, draw, 5.0, 2**dimension)


def spike_on_slab(dimension: int, ratio: float) -> Challenge:
    """Half the mass lies in a spike on the flank of a broad hump."""
    means = np.array([np.zeros(dimension), np.full(dimension, 1 / np.sqrt(dimension))])
    variances = np.array([1, ratio**2])[:, None, None] * np.eye(dimension)
    return _from_mixture(Mixture(means, variances), 8.0, None)


def slab_under_spike(dimension: int, ratio: float) -> Challenge:
    """A quarter of the mass lies in a broad hump, which has no peak of its own."""
    variances = np.array([1, ratio**2])[:, None, None] * np.eye(dimension)
    return _from_mixture(Mixture(np.ones((2, dimension)), variances, [1, 3]), 8.0, None)


def aliased_frequency(nights: int, highest: float, layout: int = 0) -> Challenge:
    """A sinusoid seen about once a night: a forest of narrow peaks, a few of which hold the mass.

    The two amplitudes are linear, so each frequency's evidence is exact.
    """
    from scipy import stats

    rng = np.random.default_rng([nights, layout])
    times = np.sort(rng.choice(nights, 30, replace=False)) + rng.normal(0, 0.012, 30)
    times -= times.mean()
    noise, frequency = 0.5, rng.uniform(0.1, 0.9) * highest
    data = rng.normal(np.sin(2 * np.pi * frequency * times + 1.0), noise)

    def waves(frequencies: Array) -> Array:
        angles = 2 * np.pi * frequencies[:, None] * times
        return np.stack([np.sin(angles), np.cos(angles)], axis=1)

    def log_likelihood(x: Array) -> Array:
        return log_normal(data, np.einsum("nk,nkt->nt", x[:, 1:], waves(x[:, 0])), noise).sum(1)

    def amplitudes(frequencies: Array) -> tuple[Array, Array]:
        design = waves(frequencies) / noise
        precisions = design @ design.transpose(0, 2, 1) + np.eye(2)
        return np.linalg.solve(precisions, (design @ data / noise)[..., None])[..., 0], precisions

    grid = np.linspace(0, highest, int(200 * nights * highest))
    means, precisions = amplitudes(grid)
    marginal = log_likelihood(np.column_stack([grid, means])) - (means**2).sum(1) / 2
    marginal -= np.linalg.slogdet(precisions)[1] / 2

    def draw(n: int, rng: np.random.Generator) -> Array:
        frequencies = draw_on_grid(grid, marginal, n, rng)
        centres, precisions = amplitudes(frequencies)
        offsets = np.linalg.cholesky(np.linalg.inv(precisions)) @ rng.standard_normal((n, 2, 1))
        return np.column_stack([frequencies, centres + offsets[..., 0]])

    prior = {"frequency": stats.uniform(0, highest), "sine": stats.norm(), "cosine": stats.norm()}
    return Challenge(log_likelihood, draw, float(logsumexp(marginal) - np.log(len(grid))), prior)
