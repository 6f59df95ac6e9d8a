"""Metropolis moves for many chains at once, in the target's unconstrained coordinates."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates.probing import evenly_spread
from workbench.engine.kernels.logspace import log_standard_normal
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.surface import Surface

# The chances of a redraw, a short step and differential evolution.
_BLIND = (0.3, 0.15, 0.55)
_SHORTEST_STEP, _SHORTEST_JUMP = 3e-4, 0.04
_WHOLE_JUMPS, _SHORTEST_HOP = 0.1, 2e-3

# New points, and the log of the Hastings ratio q(old | new) / q(new | old).
Proposed = tuple[Array, Array]
# Each kind of move, with its chance.
Repertoire = list[tuple[Callable[[Array], Proposed], float]]


class BlindMoves:
    """Moves that need no fit. Each leaves prior^(1 - β) target^β invariant.

    Parameters
    ----------
    periodic
        The coordinates that a jump may wrap round. By default, none.
    focus
        The chance of each coordinate to be the one that a redraw changes. By default, equal.
    """

    def __init__(
        self,
        surface: Surface,
        rng: np.random.Generator,
        periodic: Array | None = None,
        focus: Array | None = None,
    ) -> None:
        self._surface, self._prior, self._rng, self._focus = surface, surface.prior, rng, focus
        self._periodic = np.zeros(surface.dimension, bool) if periodic is None else periodic
        self._by_quantile = (evenly_spread(self._prior) & self._prior.proper) | self._periodic

    def advance(
        self, z: Array, heights: Array, partners: Array, beta: float = 1.0
    ) -> Plan[tuple[Array, Array]]:
        """Move every chain once. `partners` are fixed points, whose differences serve as jumps."""
        moves, chances = zip(*self._repertoire(partners), strict=True)
        kinds = self._rng.choice(len(chances), len(z), p=chances)
        trials, log_hastings = z.copy(), np.zeros(len(z))
        for kind, move in enumerate(moves):
            if (rows := kinds == kind).any():
                trials[rows], log_hastings[rows] = move(z[rows])
        rows = np.flatnonzero(np.isfinite(log_hastings) & np.isfinite(trials).all(1))
        trials = trials[rows]
        found = (yield from self._surface.evaluate(trials)).log_density
        before = self._tempered(z[rows], heights[rows], beta)
        log_odds = self._tempered(trials, found, beta) - before
        accepted = np.log(self._rng.random(len(rows))) < log_odds + log_hastings[rows]
        z, heights = z.copy(), heights.copy()
        z[rows[accepted]], heights[rows[accepted]] = trials[accepted], found[accepted]
        return z, heights

    def _repertoire(self, partners: Array) -> Repertoire:
        moves = self.redraw, self._short_step, lambda z: self._jump(z, partners)
        return list(zip(moves, _BLIND, strict=True))

    def _tempered(self, z: Array, heights: Array, beta: float) -> Array:
        if beta == 1:
            return heights
        return beta * heights + (1 - beta) * self._prior.log_spread_density(z)

    def redraw(self, z: Array) -> Proposed:
        """Draw a few coordinates afresh from the prior, and keep the rest at good values."""
        return self._towards_the_prior(z, np.ones((len(z), 1)), self._focus)

    def hop(self, z: Array) -> Proposed:
        """Move the same coordinates a shorter way, which may reach a neighbouring peak."""
        return self._towards_the_prior(z, self._log_uniform(_SHORTEST_HOP, len(z)), self._focus)

    def _short_step(self, z: Array) -> Proposed:
        return self._towards_the_prior(z, self._log_uniform(_SHORTEST_STEP, len(z)), None)

    def _towards_the_prior(self, z: Array, lengths: Array, focus: Array | None) -> Proposed:
        old = (z - self._prior.centre) / self._prior.scale
        subsets = self._subsets(len(z), focus)
        new = self._crank_nicolson(old, lengths * subsets)
        moved = np.where(subsets, self._prior.centre + self._prior.scale * new, z)
        return moved, log_standard_normal(old) - log_standard_normal(new)

    def _jump(self, z: Array, partners: Array) -> Proposed:
        """Differential evolution (ter Braak, 2006), in quantiles where the prior is uniform."""
        n, rng, even, periodic = len(z), self._rng, self._by_quantile, self._periodic
        both = partners[rng.integers(len(partners), size=(2, n))]
        both[..., even] = ndtr(both[..., even])
        gaps = both[0] - both[1]
        gaps[:, periodic] = (gaps[:, periodic] + 0.5) % 1 - 0.5
        subsets = self._subsets(n) | (rng.random((n, 1)) < 0.6)
        factors = self._log_uniform(_SHORTEST_JUMP, n) * 1.7 / np.sqrt(subsets.sum(1))[:, None]
        moved = np.where(even, ndtr(z), z)
        moved += np.where(rng.random((n, 1)) < _WHOLE_JUMPS, 1.0, factors) * gaps
        moved[:, periodic] %= 1
        moved[:, even] = ndtri(moved[:, even])
        moved = np.where(subsets, moved, z)
        return moved, log_standard_normal(z[:, even]) - log_standard_normal(moved[:, even])

    def _crank_nicolson(self, normals: Array, lengths: Array) -> Array:
        return np.sqrt(1 - lengths**2) * normals + lengths * self._rng.standard_normal(
            normals.shape
        )

    def _subsets(self, n: int, focus: Array | None = None) -> Array:
        """For each chain: one coordinate, a few, or many."""
        dimension = self._surface.dimension
        further = self._rng.choice([0.0, 1.5 / dimension, 0.4], (n, 1), p=[0.55, 0.3, 0.15])
        subsets = self._rng.random((n, dimension)) < further
        subsets[np.arange(n), self._rng.choice(dimension, n, p=focus)] = True
        return subsets

    def _log_uniform(self, least: float, n: int) -> Array:
        return least ** self._rng.random((n, 1))
