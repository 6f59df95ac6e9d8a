"""Metropolis-Hastings, Hamiltonian Monte Carlo, the no-U-turn sampler and Langevin Monte Carlo."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench._checks import check_range
from workbench._typing import Array
from workbench.baselines.chains import MarkovChains
from workbench.baselines.transitions import (
    Findings,
    Hamiltonian,
    Langevin,
    NoUTurn,
    RandomWalk,
    Trace,
    Transition,
)

_Presets = Mapping[str, Mapping[str, Any]]

_PAPER = {"chains": 1, "start": "origin", "draws": 2000, "warmup": 0}
_MOST_LEAPFROG_STEPS, _DEEPEST_TREE = 256, 20
_NOTABLE_SATURATION = 0.05
# Shares by which an unadjusted chain overstates the variance of the narrowest direction.
_AIMED_BIAS, _ACCEPTED_BIAS = 0.02, 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class MH(MarkovChains):
    """Random-walk Metropolis-Hastings. It needs no gradient, so any function will do.

    Warm-up learns each chain's proposal covariance, and scales it to an acceptance rate between
    0.44, for one parameter, and 0.234, for many.

    Parameters
    ----------
    proposal_variance
        Fixes the proposal at this variance in each unconstrained coordinate.
    draws, chains, warmup, thin, start, metric, target_acceptance, preset
        See `MarkovChains`.
    """

    draws: int = 10_000
    warmup: int = 5000
    proposal_variance: float | None = None

    _needs_gradient: ClassVar[bool] = False
    _presets: ClassVar[_Presets] = {"paper": _PAPER | {"proposal_variance": 1.0}}

    def _check(self) -> None:
        super()._check()
        self._check_if_given("proposal_variance")

    @property
    def _fixed_step(self) -> float | None:
        return self.proposal_variance and math.sqrt(self.proposal_variance)

    def _first_step(self, dimension: int) -> float:
        return 2.38 / math.sqrt(dimension)

    def _usual_acceptance(self, dimension: int) -> float:
        return 0.234 + (0.44 - 0.234) / dimension

    def _independent_share(self, dimension: int) -> float:
        return 0.3 / dimension

    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        return RandomWalk()


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithGradients(MarkovChains):
    step_size: float | None = None

    def _check(self) -> None:
        super()._check()
        self._check_if_given("step_size")

    @property
    def _fixed_step(self) -> float | None:
        return self.step_size

    def _first_step(self, dimension: int) -> float:
        return 0.5 * dimension**-0.25

    def _usual_acceptance(self, dimension: int) -> float:
        return 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class HMC(_WithGradients):
    """Hamiltonian Monte Carlo, with the step and the mass matrix tuned in warm-up.

    Parameters
    ----------
    step_size
        Fixes the leapfrog step. By default it is tuned to an acceptance rate of 0.8.
    leapfrog_steps
        Fixes their number. By default it is drawn anew in each iteration, up to 256.
    path_length
        The longest of those random paths, in the target's sds once the metric has learnt them.
    draws, chains, warmup, thin, start, metric, target_acceptance, preset
        See `MarkovChains`.
    """

    draws: int = 2000
    leapfrog_steps: int | None = None
    path_length: float = 4.0

    _presets: ClassVar[_Presets] = {
        "paper": _PAPER | {"warmup": 1000, "step_size": 0.01, "leapfrog_steps": 20}
    }

    def _check(self) -> None:
        super()._check()
        vars(self)["path_length"] = check_range("path_length", self.path_length, above=True)
        if self.leapfrog_steps is not None:
            self._check_counts(leapfrog_steps=1)

    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        if self.leapfrog_steps is not None:
            return Hamiltonian(self.leapfrog_steps, None)
        return Hamiltonian(int(min(_MOST_LEAPFROG_STEPS, most_evaluations)), self.path_length)


@dataclass(frozen=True, eq=False, kw_only=True)
class NUTS(_WithGradients):
    """The no-U-turn sampler, with the step and the mass matrix tuned in warm-up.

    Parameters
    ----------
    step_size
        Fixes the leapfrog step. By default it is tuned to an acceptance rate of 0.8.
    max_depth
        A trajectory doubles at most this often. A small `max_evaluations` lowers it.
    draws, chains, warmup, thin, start, metric, target_acceptance, preset
        See `MarkovChains`.
    """

    draws: int = 2000
    max_depth: int = 10

    _presets: ClassVar[_Presets] = {"paper": _PAPER | {"warmup": 1000, "step_size": 0.01}}

    def _check(self) -> None:
        super()._check()
        self._check_counts(max_depth=1)
        check_range("max_depth", self.max_depth, 1, _DEEPEST_TREE)

    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        return NoUTurn(int(min(self.max_depth, math.log2(most_evaluations + 1))))

    def _judge(self, kept: Trace, ess: float, transition: Transition) -> Findings:
        share = np.mean(kept.evaluations == transition.most_evaluations)
        if share < _NOTABLE_SATURATION:
            return [], []
        return [], [
            f"{share:.0%} of the trajectories reached their limit of {transition.most_evaluations} "
            'steps, which slows the chains. Raise max_depth, or try metric="dense".'
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class LMC(_WithGradients):
    """Langevin Monte Carlo: z moves by step ∇log p, plus noise of sd sqrt(2 step).

    Unadjusted, it samples a distribution somewhat wider than the target, and its warnings say by
    how much. Warm-up then uses the Metropolis correction, and ends on a step that overstates no
    variance by much more than 2%. The result is not reliable if that bias is above 5%, or above
    two Monte Carlo errors.

    Parameters
    ----------
    step_size
        Fixes the step. By default it is tuned.
    adjusted
        Whether to accept or reject each move (MALA), which removes the bias.
    draws, chains, warmup, thin, start, metric, target_acceptance, preset
        See `MarkovChains`.
    """

    draws: int = 20_000
    warmup: int = 2000
    adjusted: bool = False

    _presets: ClassVar[_Presets] = {"paper": _PAPER | {"step_size": 0.01}}

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.adjusted, bool | np.bool_):
            raise ValueError(f"adjusted must be True or False, not {self.adjusted!r}.")

    def _first_step(self, dimension: int) -> float:
        return dimension ** (-1 / 3) if self.adjusted or self.warmup else 2 * _AIMED_BIAS

    def _usual_acceptance(self, dimension: int) -> float:
        return 0.574

    def _independent_share(self, dimension: int) -> float:
        return 0.4 * dimension ** (-1 / 3)

    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        return Langevin(bool(self.adjusted) or (warming_up and self.step_size is None))

    def _final_steps(self, tuned: Array, last_stretch: Trace) -> Array:
        if self.adjusted:
            return tuned
        with np.errstate(divide="ignore"):
            return np.minimum(tuned, 2 * _AIMED_BIAS / _curvatures(last_stretch.slopes))

    def _judge(self, kept: Trace, ess: float, transition: Transition) -> Findings:
        if self.adjusted:
            return [], []
        bias = float(np.mean(kept.step[-1] * _curvatures(kept.slopes)) / 2)
        size = f"about {bias:.1%}" if bias < 10 else "more than tenfold"
        message = (
            "Without the Metropolis correction, the step biases the draws: it overstates the "
            f"variance of the narrowest direction by {size}. Set adjusted=True, or lower step_size."
        )
        error_of_a_variance = math.sqrt(2 / ess)
        hidden_by_noise = bias <= min(_ACCEPTED_BIAS, 2 * error_of_a_variance)
        return ([], [message]) if hidden_by_noise else ([message], [])


def _curvatures(slopes: Array) -> Array:
    """Each chain's largest eigenvalue of the mean of ∇log p ∇log pᵀ.

    Under p that matrix is the mean curvature. Under an unadjusted chain on a Gaussian, half the
    step times this eigenvalue is exactly the share by which the variance is overstated.
    """
    bounded = np.clip(slopes, -1e100, 1e100).swapaxes(0, 1)
    return np.linalg.eigvalsh(bounded.swapaxes(1, 2) @ bounded / len(slopes))[:, -1]
