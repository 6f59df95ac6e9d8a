"""Examples from the peers' manuals, and one that `wb.sample` is known to miss. All are exact."""

import numpy as np
from scipy import special, stats

from workbench.problems.challenges import Challenge
from workbench.problems.challenges.challenge import draw_on_grid


def log_normal(x: np.ndarray, mean: np.ndarray | float, sd: np.ndarray | float) -> np.ndarray:
    return -0.5 * (((x - mean) / sd) ** 2 + np.log(2 * np.pi)) - np.log(sd)


def midpoints(low: float, high: float, cells: int = 20_000) -> np.ndarray:
    return low + (high - low) * (np.arange(cells) + 0.5) / cells


def log_mean(log_values: np.ndarray) -> float:
    return float(special.logsumexp(log_values) - np.log(len(log_values)))


def _box(low: float, high: float, dimension: int) -> dict:
    return {f"x{i}": stats.uniform(low, high - low) for i in range(dimension)}


def _normal_within(
    mean: np.ndarray | float, sd: np.ndarray | float, low: float, high: float, u: np.ndarray
) -> np.ndarray:
    below, above = special.ndtr((low - mean) / sd), special.ndtr((high - mean) / sd)
    return mean + sd * special.ndtri(below + u * (above - below))


def funnel() -> Challenge:
    """From the page "Convergence" of nautilus's manual."""

    def width(first: np.ndarray) -> np.ndarray:
        return 0.01 * np.exp(20 * first - 10)

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return log_normal(x[:, 0], 0.5, 0.1) + log_normal(x[:, 1], 0.5, width(x[:, 0]))

    grid = midpoints(0, 1)
    marginal = log_normal(grid, 0.5, 0.1) + np.log(2 * special.ndtr(0.5 / width(grid)) - 1)

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        first = draw_on_grid(grid, marginal, n, rng)
        return np.column_stack([first, _normal_within(0.5, width(first), 0, 1, rng.random(n))])

    return Challenge(log_likelihood, draw, log_mean(marginal), _box(0, 1, 2))


def shells() -> Challenge:
    """From the page "Examples" of dynesty's manual. The box cuts them five widths out."""
    centres, radius, width = np.array([-3.5, 3.5]), 2.0, 0.1

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return np.logaddexp(*log_normal(np.hypot(x[:, :1] - centres, x[:, 1:]), radius, width).T)

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        grid = midpoints(1.5, 2.5)
        distance = draw_on_grid(grid, np.log(grid) + log_normal(grid, radius, width), n, rng)
        z = rng.choice(centres, n) + distance * np.exp(2j * np.pi * rng.random(n))
        return np.column_stack([z.real, z.imag])

    return Challenge(log_likelihood, draw, np.log(4 * np.pi * radius / 12**2), _box(-6, 6, 2))


def rosenbrock(pairs: int = 5) -> Challenge:
    """From pocoMC's README: independent pairs, each a curved ridge."""

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        along, across = x[:, 0::2], x[:, 1::2]
        return -np.sum((along - 1) ** 2 + 10 * (across - along**2) ** 2, axis=1)

    grid, sd = midpoints(-3.4, 3.4), 20**-0.5
    marginal = special.log_ndtr((10 - grid**2) / sd) - (grid - 1) ** 2 + np.log(np.pi / 10) / 2

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        along = draw_on_grid(grid, marginal, n * pairs, rng)
        across = _normal_within(along**2, sd, -10, 10, rng.random(n * pairs))
        return np.column_stack([along, across]).reshape(n, 2 * pairs)

    log_evidence = pairs * (log_mean(marginal) + np.log(6.8 / 20**2))
    return Challenge(log_likelihood, draw, log_evidence, _box(-10, 10, 2 * pairs))


def spike(dimension: int = 10) -> Challenge:
    """Four fifths of the mass lie in a spike a tenth as wide as the slab, and off its centre."""
    shares, means, sds = np.array([0.2, 0.8]), np.array([0.0, 0.05]), np.array([0.1, 0.01])

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return np.logaddexp(*(np.log(shares) + log_normal(x[..., None], means, sds).sum(1)).T)

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        part = rng.choice(2, (n, 1), p=shares)
        return _normal_within(means[part], sds[part], -0.5, 0.5, rng.random((n, dimension)))

    return Challenge(log_likelihood, draw, 0.0, _box(-0.5, 0.5, dimension))
