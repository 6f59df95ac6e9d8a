"""Where each run draws, and the partition of unity that follows from it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import chdtri

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates
from workbench.engine.coordinates.description import user_code
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.kernels.logspace import log_standard_normal, log_sum, normalise
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results.result import Result

# A run keeps its full share until its weights are this many times their usual size.
_TOLERATED_WEIGHT = 30.0
# Beyond this many times, a run is said not to reach a point.
_UNREACHABLE_WEIGHT = 100.0
# A run with faulty weights counts only where the others hardly draw.
_FAULTY_PRIORITY = 1e-3
# Where no run draws, all count equally, so that a lucky hit still shows as a heavy weight.
_FLOOR = 1e-8
_TABLE_ENTRIES, _LEAST_COUNTED, _EM_STEPS, _OUTLIER_SHARE = 4_000_000, 500, 20, 1e-3


class PooledRuns:
    """The points of all runs in one table, with the density of each run's draws at each of them.

    Attributes
    ----------
    rows
        The slice of the table that belongs to each run.
    log_terms
        Each point's term in its own run's evidence.
    log_target
        The log of the unnormalised posterior density at each point.
    log_draws
        As (runs, points): the log density of a run's draws, which integrates to their number.
    """

    def __init__(self, runs: Sequence[Result]) -> None:
        self.runs = runs
        ends = np.cumsum([0, *(len(run.points) for run in runs)])
        self.rows = [slice(start, end) for start, end in pairwise(ends)]
        self.owners = np.repeat(np.arange(len(runs)), np.diff(ends))
        self.points = np.concatenate([run.points for run in runs])
        self.log_evidences = np.array([run.log_evidence for run in runs], float)
        self.sizes = np.array([run.ess for run in runs], float)
        self.sound = np.array([not run.weighting.faults for run in runs])
        self.log_terms = np.concatenate([run.log_weights for run in runs])
        self.log_terms += self.log_evidences[self.owners]
        self._pulled_back: list[tuple[Coordinates, Array, Array]] = []
        self.log_likelihood = np.concatenate([np.asarray(run.log_likelihood) for run in runs])
        self.log_prior = self._log_prior()
        self.log_target = self.log_likelihood + self.log_prior
        self.log_draws = np.array([self._log_draws(index) for index in range(len(runs))])

    @cached_property
    def log_reach(self) -> Array:
        """A run's usual importance weight over the one it would give each point, in logs."""
        log_usual = self.log_evidences - np.log(self.sizes)
        with np.errstate(invalid="ignore"):
            values = log_usual[:, None] + self.log_draws - self.log_target
        return np.where(np.isnan(values), -np.inf, values)

    @cached_property
    def reached(self) -> Array:
        return self.log_reach > -np.log(_UNREACHABLE_WEIGHT)

    @cached_property
    def log_shares(self) -> Array:
        """The log of the share that each point's own run has in a partition of unity there.

        Where runs draw well, their shares follow their effective draws per unit of mass, as in the
        balance heuristic of Veach and Guibas (1995). Where a run's draws thin out, its share falls
        with their square, as in the power heuristic, so that its rare heavy weights drop out.
        """
        log_rates = np.log(self.sizes * np.where(self.sound, 1, _FAULTY_PRIORITY))
        log_rates -= self.log_evidences - self.log_evidences.max()
        thinning = 2 * np.minimum(self.log_reach + np.log(_TOLERATED_WEIGHT), 0)
        claims = np.logaddexp(log_rates[:, None] + thinning, np.log(_FLOOR))
        return claims[self.owners, np.arange(len(self.owners))] - log_sum(claims, axis=0)

    @cached_property
    def log_evidence(self) -> float:
        return float(log_sum(self.log_terms + self.log_shares))

    @cached_property
    def log_weights(self) -> Array:
        return self.log_terms + self.log_shares - self.log_evidence

    @cached_property
    def weights(self) -> Array:
        return normalise(self.log_weights)

    def own_mass(self, index: int, region: Array) -> float:
        """What one run alone finds in a region, as a share of the pooled evidence."""
        rows = self.rows[index]
        return float(np.exp(log_sum(self.log_terms[rows][region[rows]]) - self.log_evidence))

    def mixture(self, index: int) -> Mixture:
        mixture = self.runs[index].mixture
        assert mixture is not None
        return mixture

    def pull_back(self, coordinates: Coordinates) -> tuple[Array, Array]:
        """Every point as z, with the log Jacobian. Both are NaN where no z gives the point."""
        if isinstance(coordinates, Chain):
            return _through(coordinates, *self.pull_back(outermost(coordinates)))
        # Runs share their prior's map, which is slow to invert if it is the user's function.
        for known, z, log_jacobian in self._pulled_back:
            if known == coordinates:
                return z, log_jacobian
        found = _inverted(coordinates, self.points, np.zeros(len(self.points)))
        self._pulled_back.append((coordinates, *found))
        return found

    def _log_prior(self) -> Array:
        if self.runs[0].log_prior is not None:
            return np.concatenate([np.asarray(run.log_prior) for run in self.runs])
        for index in range(len(self.runs)):
            if transform := prior_transform(self.mixture(index)):
                z, log_jacobian = self.pull_back(transform)
                return log_standard_normal(z) - log_jacobian
        raise ValueError(
            "The prior of these runs was your own transform, and none of them holds it. Write the "
            "prior as distributions, or build the starts with coordinates=target.coordinates."
        )

    def _log_draws(self, index: int) -> Array:
        mixture = self.mixture(index)
        z, log_jacobian = self.pull_back(mixture.coordinates)
        found = np.isfinite(log_jacobian)
        own = found & (self.owners == index)
        if self.runs[index].weights @ own[self.rows[index]] < 0.99:
            raise ValueError(
                f"The coordinates of run {index} cannot be inverted at its own draws. A prior "
                "transform must be smooth and one-to-one; or write the prior as distributions."
            )
        counts = _draw_counts(mixture.gaussians, z[own])
        values = np.full(len(z), -np.inf)
        values[found] = mixture.gaussians.reweighted(counts / counts.sum()).log_density(z[found])
        values[found] += np.log(counts.sum()) - log_jacobian[found]
        return values


def outermost(coordinates: Coordinates) -> Coordinates:
    while isinstance(coordinates, Chain):
        coordinates = coordinates.outer
    return coordinates


def prior_transform(mixture: Mixture) -> Coordinates | None:
    """The map from standard normal points to the prior, if that is the user's own function."""
    outer = outermost(mixture.coordinates)
    return outer if any(isinstance(part, UnitCube) for part in user_code(outer)) else None


def _through(coordinates: Coordinates, z: Array, log_jacobian: Array) -> tuple[Array, Array]:
    """Carry points on from the outermost map of a chain to its innermost."""
    if not isinstance(coordinates, Chain):
        return z, log_jacobian
    return _inverted(coordinates.inner, *_through(coordinates.outer, z, log_jacobian))


@np.errstate(all="ignore")
def _inverted(coordinates: Coordinates, x: Array, log_jacobian: Array) -> tuple[Array, Array]:
    z, total = np.full((len(x), coordinates.dimension), np.nan), np.full(len(x), np.nan)
    rows = np.isfinite(log_jacobian)
    z[rows] = coordinates.from_user(x[rows])
    rows &= (np.abs(z) < 1e100).all(1)
    total[rows] = log_jacobian[rows] + coordinates.log_jacobian(z[rows])
    lost = ~np.isfinite(total)
    z[lost], total[lost] = np.nan, np.nan
    return z, total


def _draw_counts(gaussians: Gaussians, z: Array) -> Array:
    """How many of a run's points each component accounts for, by EM.

    The mixture's own weights do not say: WGMA draws equally from all components, and an unfinished
    run may have one that it has not drawn from yet.
    """
    count = len(gaussians)
    most = max(_TABLE_ENTRIES // count, _LEAST_COUNTED)
    picked = z[np.linspace(0, len(z) - 1, min(most, len(z))).astype(int)]
    distances = gaussians.distances(picked)
    near = distances < chdtri(gaussians.dimension, _OUTLIER_SHARE)
    table = np.where(near, gaussians.log_peaks - distances / 2, -np.inf)[near.any(1)]
    table = np.exp(table - table.max(1, keepdims=True))
    counts = np.ones(count)
    for _ in range(_EM_STEPS):
        counts = 0.5 + counts * ((1 / (table @ counts)) @ table)
    return counts * len(z) / len(picked)
