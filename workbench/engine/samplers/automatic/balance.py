"""Weigh recent points for fitting, by the balance heuristic (Veach and Guibas, 1995).

A point's weight is the target's density over the mixture of all recent proposals. So a draw with an
outlying weight under an early, poor proposal is down-weighted once later ones cover it. The states
of Markov chains count as draws from the target itself, as in bridge sampling (Meng and Wong, 1996).
They stand in for the draws wherever the proposals miss mass.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.proposal import Proposal, Pulled
from workbench.engine.samplers.surface import Evaluated

_ROUNDS_KEPT, _COMPONENTS_KEPT, _STATES_KEPT = (7, 14), 5000, 30_000
_POINTS_KEPT = (6000, 30_000)  # per round, rising with the dimension
_LUCKY_DRAWS = 3
_LARGEST_TAIL_RATIO = 3000.0
_STATE = -1  # the origin of a chain's state


@dataclass(frozen=True)
class Round:
    """Draws from one proposal.

    Attributes
    ----------
    log_ratios
        log p - log q for the round's own proposal, which was fixed before the draws were seen.
    of_the_fit
        Whether the proposal was meant for the whole target, and not to look at a part of it.
    """

    proposal: Proposal
    draws: Evaluated
    log_ratios: Array
    of_the_fit: bool


@dataclass(frozen=True)
class _Columns:
    """Points with their densities. A point of a subsampled round counts for several."""

    v: Array
    log_target: Array
    log_prior: Array
    log_counts: Array
    origins: Array

    def take(self, rows: Array) -> "_Columns":
        return _Columns(*(values[rows] for values in vars(self).values()))

    def plus(self, other: "_Columns") -> "_Columns":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Columns(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class BalanceHeuristic:
    """All rounds in one frame, and the points of the recent ones.

    Attributes
    ----------
    log_proposals
        The log density of each recent proposal at each point.
    retired
        For each older round, its efficiency when it was last judged, and the log evidence then.
    """

    frame: Frame
    rounds: tuple[Round, ...]
    columns: _Columns
    log_proposals: Array
    retired: tuple[tuple[float, float], ...] = ()

    @classmethod
    def empty(cls, frame: Frame) -> "BalanceHeuristic":
        none = np.empty(0)
        columns = _Columns(np.empty((0, frame.dimension)), none, none, none, none.astype(int))
        return cls(frame, (), columns, np.empty((0, 0)))

    @property
    def v(self) -> Array:
        return self.columns.v

    @property
    def log_target(self) -> Array:
        return self.columns.log_target

    @property
    def has_density(self) -> bool:
        return bool((self.log_target > -np.inf).any())

    def plus(
        self, proposal: Proposal, draws: Evaluated, of_the_fit: bool = True
    ) -> "BalanceHeuristic":
        if self._is_full:
            return self._without_oldest().plus(proposal, draws, of_the_fit)
        # A warp can throw a draw to infinity, where no target has mass.
        finite = np.abs(draws.z).max(1) < 1e100
        v = np.where(finite[:, None], draws.z, 1e100)
        log_target = np.where(finite, draws.log_density, -np.inf)
        log_prior = self.frame.log_prior_density(v)
        log_own = np.maximum(proposal.log_density(v, log_prior), -1e30)
        latest = Round(proposal, draws, log_target - log_own, of_the_fit)

        rows, log_counts = _thinned(latest.log_ratios, self.frame.dimension)
        origins = np.full(len(rows), len(self.rounds))
        new = _Columns(v[rows], log_target[rows], log_prior[rows], log_counts, origins)
        at_old = proposal.log_density(self.v, self.columns.log_prior) if len(self.v) else v[:0, 0]
        table = np.vstack([self._table_with(new), np.concatenate([at_old, log_own[rows]])])
        return replace(
            self, rounds=(*self.rounds, latest), columns=self.columns.plus(new), log_proposals=table
        )

    def plus_states(self, v: Array, log_target: Array, weights: Array) -> "BalanceHeuristic":
        """A copy that includes the weighted states of Markov chains on the target."""
        log_prior, n = self.frame.log_prior_density(v), len(v)
        new = _Columns(v, log_target, log_prior, np.log(n * weights), np.full(n, _STATE))
        larger = replace(self, columns=self.columns.plus(new), log_proposals=self._table_with(new))
        states = larger.columns.origins == _STATE
        return larger._only(~states | (np.cumsum(states) > states.sum() - _STATES_KEPT))

    @property
    def log_latest_proposals(self) -> Array:
        """At each point, the larger log density of the fit's last proposal and of any since."""
        last = max((k for k, each in enumerate(self._recent) if each.of_the_fit), default=0)
        return self.log_proposals[last:].max(0)

    @cached_property
    def log_source(self) -> Array:
        """The log density of the points as a sample: their weights are p over this."""
        return self._log_all_sources - self.columns.log_counts

    @cached_property
    def log_evidence(self) -> float:
        """The log evidence from the draws alone: stable, but biased low by overfitting to them."""
        return float(log_sum(self._log_draw_weights))

    @cached_property
    def robust_log_evidence(self) -> float:
        """`log_evidence`, leaving out the few largest weights if they dwarf the rest.

        One draw in a narrow spike can inflate the evidence until the spike itself looks negligible.
        """
        rest = float(log_sum(np.sort(self._log_draw_weights)[:-_LUCKY_DRAWS]))
        return rest if -np.inf < rest < self.log_evidence - 1 else self.log_evidence

    @cached_property
    def efficiencies(self) -> Array:
        """Each round's ESS per draw, as judged on all recent draws.

        A retired round counts as it last did, unless mass has been found since.
        """
        if not self.has_density:
            return np.zeros(len(self.rounds))
        weights = normalise(self._log_draw_weights)
        rows = np.flatnonzero(weights > 1e-30)
        weights, log_target = weights[rows], self.log_target[rows]
        # The mean of p / q under p is the number of draws that one effective draw costs.
        log_ratios = log_target - self.log_evidence - self.log_proposals[:, rows]
        # Cap the ratio, which is unbounded on negligible mass far out in a tail.
        log_ratios = np.clip(log_ratios, -60.0, np.log(_LARGEST_TAIL_RATIO))
        costs = np.exp(log_ratios.astype(np.float32)) @ weights
        older = [old * (abs(then - self.log_evidence) < 0.02) for old, then in self.retired]
        return np.concatenate([older, np.minimum(1 / costs, 1.0)])

    @property
    def efficiency(self) -> float:
        """The higher efficiency of the fit's latest two proposals."""
        of_the_fit = np.array([each.of_the_fit for each in self.rounds], bool)
        return float(self.efficiencies[of_the_fit][-2:].max(initial=0.0))

    @cached_property
    def _log_draw_sources(self) -> Array:
        top = self.log_proposals.max(0)
        relative = np.exp(np.maximum(self.log_proposals - top, -60.0).astype(np.float32))
        return top + np.log(np.array([len(r.draws) for r in self._recent], np.float32) @ relative)

    @cached_property
    def _log_draw_weights(self) -> Array:
        log_weights = self.log_target + self.columns.log_counts - self._log_draw_sources
        return np.where(self.columns.origins == _STATE, -np.inf, log_weights)

    @cached_property
    def _log_all_sources(self) -> Array:
        count = np.exp(self.columns.log_counts[self.columns.origins == _STATE]).sum()
        if not count:
            return self._log_draw_sources
        log_states = self.log_target + np.log(count)
        log_evidence = _bridge(log_states - self._log_draw_sources, self.columns.log_counts, count)
        return np.logaddexp(self._log_draw_sources, log_states - log_evidence)

    @property
    def _is_full(self) -> bool:
        fewest, most = _ROUNDS_KEPT
        sizes = [len(each.proposal.fit or ()) for each in self._recent]
        return len(sizes) >= most or (len(sizes) >= fewest and sum(sizes) > _COMPONENTS_KEPT)

    @property
    def _recent(self) -> tuple[Round, ...]:
        return self.rounds[len(self.retired) :]

    def _table_with(self, new: _Columns) -> Array:
        pulled: Pulled = {}
        rows = [each.proposal.log_density(new.v, new.log_prior, pulled) for each in self._recent]
        return np.hstack([self.log_proposals, np.reshape(rows, (len(rows), len(new.v)))])

    def _only(self, kept: Array) -> "BalanceHeuristic":
        table = self.log_proposals[:, kept]
        return replace(self, columns=self.columns.take(kept), log_proposals=table)

    def _without_oldest(self) -> "BalanceHeuristic":
        oldest = len(self.retired)
        verdict = float(self.efficiencies[oldest]), self.log_evidence
        rest = self._only(self.columns.origins != oldest)
        return replace(rest, log_proposals=rest.log_proposals[1:], retired=(*self.retired, verdict))


def _thinned(log_ratios: Array, dimension: int) -> tuple[Array, Array]:
    """Subsample a round, favouring large weights: the rows, and their log inverse probabilities."""
    n, size = len(log_ratios), np.clip(10 * dimension**2, *_POINTS_KEPT)
    if n <= size:
        return np.arange(n), np.zeros(n)
    roots = normalise(log_ratios / 2) if log_ratios.max() > -np.inf else np.full(n, 1 / n)
    chances = np.minimum(size * (0.75 * roots + 0.25 / n), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0.0))
    return rows, -np.log(chances[rows])


def _bridge(log_odds: Array, log_counts: Array, states: float) -> float:
    """The log evidence at which the points' chances of being a chain's state sum to `states`."""
    from scipy.optimize import brentq
    from scipy.special import expit

    alive = log_odds > -np.inf
    log_odds, counts = np.minimum(log_odds[alive], 1e300), np.exp(log_counts[alive])
    high = log_odds.max() + 50
    low = max(log_odds.min(), high - 1e4) - 50

    def surplus(log_evidence: float) -> float:
        return float(counts @ expit(log_odds - log_evidence) - states)

    return float(brentq(surplus, low, high, xtol=1e-3, disp=False) if surplus(low) > 0 else low)
