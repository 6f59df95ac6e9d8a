"""A hard problem with its exact answer, and the score of a result against it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.target import Target

LogDensity = Callable[[Array], Array]
Draw = Callable[[int, np.random.Generator], Array]

MAX_CDF_ERROR, MAX_EVIDENCE_ERROR = 0.03, 0.1

_LEVELS = np.arange(1, 100) / 100
_EXACT_DRAWS = 100_000


@dataclass(frozen=True)
class Score:
    """A sample's errors.

    Attributes
    ----------
    cdf_error
        The largest error in the distribution function of any parameter or of the log-likelihood.
    """

    cdf_error: float
    evidence_error: float

    @property
    def right(self) -> bool:
        """By limits that suit an effective sample size of 10,000."""
        return self.cdf_error <= MAX_CDF_ERROR and abs(self.evidence_error) <= MAX_EVIDENCE_ERROR


@dataclass(frozen=True)
class Challenge:
    """A log-likelihood over rows of points, with a prior or a starting point, and the truth.

    Attributes
    ----------
    draw
        Gives n exact draws from the posterior.
    modes
        The number of modes, where that is beyond dispute.
    """

    log_likelihood: LogDensity
    draw: Draw
    log_evidence: float
    prior: dict[str, Any] | None = None
    x0: Array | None = None
    modes: int | None = None
    periodic: tuple[str, ...] = ()

    def target(self) -> Target:
        return Target(
            self.log_likelihood, self.prior, x0=self.x0, periodic=self.periodic, vectorized=True
        )

    def score(self, points: Array, weights: Array, log_evidence: float) -> Score:
        exact = self.draw(_EXACT_DRAWS, np.random.default_rng(0))
        truth, found = (np.column_stack([x, self.log_likelihood(x)]) for x in (exact, points))
        worst = 0.0
        for true_column, column in zip(truth.T, found.T, strict=True):
            cuts = np.unique(np.quantile(true_column, _LEVELS))
            shares = np.bincount(np.searchsorted(cuts, column), weights, len(cuts) + 1)
            true_shares = np.bincount(np.searchsorted(cuts, true_column), None, len(cuts) + 1)
            gaps = np.cumsum(shares / weights.sum() - true_shares / len(exact))
            worst = max(worst, float(np.abs(gaps).max()))
        return Score(worst, log_evidence - self.log_evidence)


def in_box(
    log_density: LogDensity, draw: Draw, half_width: float, modes: int | None = None
) -> Challenge:
    """A normalised density under a uniform prior on ±half_width in each coordinate."""
    from scipy import stats

    def inside(x: Array) -> Array:
        return np.abs(x).max(1) < half_width

    def draw_inside(n: int, rng: np.random.Generator) -> Array:
        x = draw(n, rng)
        while not (kept := inside(x)).all():
            x[~kept] = draw(int((~kept).sum()), rng)
        return x

    probe = draw(_EXACT_DRAWS, np.random.default_rng(1))
    dimension = probe.shape[1]
    prior = {f"x{i}": stats.uniform(-half_width, 2 * half_width) for i in range(dimension)}
    log_evidence = np.log(inside(probe).mean()) - dimension * np.log(2 * half_width)
    return Challenge(log_density, draw_inside, float(log_evidence), prior, modes=modes)


def rotation(dimension: int, rng: np.random.Generator) -> Array:
    return np.linalg.qr(rng.standard_normal((dimension, dimension)))[0]


def draw_on_grid(grid: Array, log_density: Array, n: int, rng: np.random.Generator) -> Array:
    """n draws from a one-dimensional density tabulated on a fine grid."""
    cumulative = np.cumsum(np.exp(log_density - log_density.max()))
    return np.interp(rng.random(n) * cumulative[-1], cumulative, grid + (grid[1] - grid[0]) / 2)
