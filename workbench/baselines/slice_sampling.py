"""Slice sampling (Neal, 2003) along random directions, by BlackJAX's kernel."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
from blackjax.mcmc import slice as slicing

from workbench._checks import check_range
from workbench.baselines.chains import MarkovChains
from workbench.baselines.transitions import ChainState, Transition

# A move that runs out of shrinkages stays put, which leaves the target invariant.
_MOST_WIDTHS, _MOST_SHRINKAGES = 10, 30


@dataclass(frozen=True)
class SliceMove(Transition):
    """One slice along a line, from a bracket that either steps out or only shrinks."""

    step_out: bool
    has_gradient: ClassVar[bool] = False
    # In lockstep, every chain would evaluate until the last had found its point.
    in_lockstep: ClassVar[bool] = False

    @property
    def most_evaluations(self) -> int:
        return _MOST_SHRINKAGES + self.step_out * (_MOST_WIDTHS + 1)

    @property
    def kernel(self) -> Any:
        interval = slicing.stepping_out if self.step_out else _fixed_bracket
        return slicing.build_kernel(interval, _MOST_WIDTHS, _MOST_SHRINKAGES)

    def evaluations(self, info: slicing.SliceInfo) -> Any:
        """Stepping out also evaluates both ends of the first bracket, which BlackJAX leaves out."""
        return info.num_shrink + self.step_out * (info.num_expansions + 2)

    def move(self, key: Any, state: ChainState, log_density: Any, step: Any, shared: Any) -> Any:
        before = slicing.SliceState(state.position, state.logdensity)
        after, info = self.kernel(key, before, log_density, slicing.direction_proposal(), step)
        return state._replace(**after._asdict()), info.is_accepted, False, self.evaluations(info)


@dataclass(frozen=True, eq=False, kw_only=True)
class SliceSampling(MarkovChains):
    """Chains of slice moves. They need no gradient, and the cost of a move varies.

    Parameters
    ----------
    width
        The length of the first bracket, in unconstrained coordinates. It is not tuned.
    step_out
        Extend the bracket until its ends leave the slice, to at most ten widths.
    draws, chains, warmup, thin, start, metric
        See `MarkovChains`.
    """

    draws: int = 4000
    warmup: int = 200
    width: float = 2.0
    step_out: bool = True

    _needs_gradient: ClassVar[bool] = False

    def _check(self) -> None:
        super()._check()
        vars(self)["width"] = check_range("width", self.width, above=True)

    @property
    def _fixed_step(self) -> float:
        return self.width

    def _first_step(self, dimension: int) -> float:
        return self.width

    def _usual_acceptance(self, dimension: int) -> float:
        return 1.0

    def _independent_share(self, dimension: int) -> float:
        return 0.5 / dimension

    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        return SliceMove(bool(self.step_out))


def _fixed_bracket(key: Any, in_slice: Any, width: Any, most_expansions: int) -> Any:
    """BlackJAX's `stepping_out` pays for both ends even where it is allowed no step."""
    left = -width * jax.random.uniform(key)
    return left, left + width, 0, lambda t: True
