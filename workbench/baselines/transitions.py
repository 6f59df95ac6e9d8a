"""BlackJAX's transitions, and the compiled loop that applies one to every chain.

Each chain moves in whitened coordinates u of its own, with z = centre + root u. So one adaptation
serves as the proposal covariance, the preconditioner and the inverse mass matrix alike.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.mcmc import diffusions, hmc, mala, nuts, random_walk

from workbench.baselines.density import Density

LONGEST_CHUNK = 256

# The faults, and the notes.
Findings: TypeAlias = tuple[list[str], list[str]]


class ChainState(NamedTuple):
    """A chain's place, in u. The field names are BlackJAX's."""

    position: Any
    logdensity: Any
    logdensity_grad: Any


class Preconditioner(NamedTuple):
    """`root` is a matrix, or a vector that stands for a diagonal one."""

    centre: Any
    root: Any

    def to_z(self, u: Any) -> Any:
        return self.centre + (self.root * u if self.root.ndim == 1 else self.root @ u)


class Trace(NamedTuple):
    """What iterations leave behind, each as (iterations, chains, ...). Slopes are in u."""

    z: Any
    log_density: Any
    slopes: Any
    step: Any
    acceptance: Any
    divergent: Any
    evaluations: Any


class Transition(ABC):
    """One kind of move. Instances are hashable, as they select the compiled code."""

    has_gradient: ClassVar[bool] = True
    in_lockstep: ClassVar[bool] = True

    @property
    def most_evaluations(self) -> int:
        """The most that one move of one chain can take."""
        return 1

    def shared(self, key: Any, steps: Any) -> Any:
        """What all chains have in common in one iteration."""
        return None

    @abstractmethod
    def move(
        self, key: Any, state: ChainState, log_density: Callable[[Any], Any], step: Any, shared: Any
    ) -> tuple[ChainState, Any, Any, Any]:
        """The new state, the acceptance probability, whether it diverged, and the evaluations."""


@dataclass(frozen=True)
class RandomWalk(Transition):
    has_gradient: ClassVar[bool] = False

    def move(self, key: Any, state: ChainState, log_density: Any, step: Any, shared: Any) -> Any:
        before = random_walk.RWState(state.position, state.logdensity)
        kernel = random_walk.build_additive_step()
        after, info = kernel(key, before, log_density, random_walk.normal(step))
        return state._replace(**after._asdict()), info.acceptance_rate, False, 1


@dataclass(frozen=True)
class Langevin(Transition):
    adjusted: bool

    def move(self, key: Any, state: ChainState, log_density: Any, step: Any, shared: Any) -> Any:
        if self.adjusted:
            after, info = mala.build_kernel()(key, mala.MALAState(*state), log_density, step)
            return ChainState(*after), info.acceptance_rate, False, 1
        diffuse = diffusions.overdamped_langevin(jax.value_and_grad(log_density))
        proposed = ChainState(*diffuse(key, diffusions.DiffusionState(*state), step))
        alive = jnp.isfinite(proposed.logdensity)
        return jax.tree.map(lambda a, b: jnp.where(alive, a, b), proposed, state), alive, ~alive, 1


@dataclass(frozen=True)
class Hamiltonian(Transition):
    """`leapfrog_steps` exactly, or with a `path_length` a random number up to that many."""

    leapfrog_steps: int
    path_length: float | None

    @property
    def most_evaluations(self) -> int:
        return self.leapfrog_steps

    def shared(self, key: Any, steps: Any) -> Any:
        if self.path_length is None:
            return self.leapfrog_steps
        longest = jnp.minimum(self.path_length / jnp.median(steps), self.leapfrog_steps)
        return jnp.maximum(jnp.ceil(jax.random.uniform(key) * longest), 1).astype(int)

    def move(self, key: Any, state: ChainState, log_density: Any, step: Any, shared: Any) -> Any:
        mass = jnp.ones_like(state.position)
        after, info = hmc.build_kernel()(key, hmc.HMCState(*state), log_density, step, mass, shared)
        return ChainState(*after), info.acceptance_rate, info.is_divergent, shared


@dataclass(frozen=True)
class NoUTurn(Transition):
    max_depth: int
    # In lockstep, every chain would pay for the longest trajectory of them all.
    in_lockstep: ClassVar[bool] = False

    @property
    def most_evaluations(self) -> int:
        return 2**self.max_depth - 1

    def move(self, key: Any, state: ChainState, log_density: Any, step: Any, shared: Any) -> Any:
        before, mass = hmc.HMCState(*state), jnp.ones_like(state.position)
        after, info = nuts.build_kernel()(key, before, log_density, step, mass, self.max_depth)
        return (
            ChainState(*after),
            info.acceptance_rate,
            info.is_divergent,
            info.num_integration_steps,
        )


def evaluate(density: Density, has_gradient: bool, z: Any) -> tuple[Any, Any]:
    """The log density and its slopes at each row. Without `has_gradient` the slopes are zero."""
    if has_gradient:
        return jax.vmap(density.value_and_gradient)(z)
    return jax.vmap(density.log_density)(z), jnp.zeros_like(z)


def start_tuning(density: Density, steps: Any) -> Any:
    """Dual averaging of each chain's step size, begun at `steps`."""
    return jax.vmap(dual_averaging_adaptation(math.nan)[0])(steps)


def advance(
    density: Density,
    transition: Transition,
    states: ChainState,
    frames: Preconditioner,
    tuning: Any,
    target_acceptance: Any,
    key: Any,
    span: Any,
    allowance: Any,
) -> tuple[Any, ChainState, Any, Trace]:
    """Run the iterations numbered in `span`, while `allowance` is sure to cover another.

    The steps are tuned unless `target_acceptance` is NaN. Returns the number of iterations done,
    the states, the tuning, and a trace of which that many rows are filled.
    """
    chains, dimension = states.position.shape
    tune = jax.vmap(dual_averaging_adaptation(target_acceptance)[1])
    each, point = np.zeros(chains), np.zeros((chains, dimension))
    row = Trace(point, each, point, each, each, each.astype(bool), each.astype(int))
    empty = jax.tree.map(lambda a: jnp.zeros((LONGEST_CHUNK, *a.shape), a.dtype), row)

    def goes_on(carried: Any) -> Any:
        done, spent = carried[:2]
        affordable = spent + chains * transition.most_evaluations <= allowance
        return (span[0] + done < span[1]) & affordable

    def iterate(carried: Any) -> Any:
        done, spent, states, tuning, trace = carried
        keys = jax.random.split(jax.random.fold_in(key, span[0] + done), chains + 1)
        steps = jnp.exp(tuning.log_step_size)
        shared = transition.shared(keys[0], steps)

        def move(chain: Any) -> tuple[ChainState, Trace]:
            key, state, frame, step = chain
            state, *outcome = transition.move(
                key, state, lambda u: density.log_density(frame.to_z(u)), step, shared
            )
            return state, Trace(frame.to_z(state.position), *state[1:], step, *outcome)

        every = keys[1:], states, frames, steps
        states, new = jax.vmap(move)(every) if transition.in_lockstep else jax.lax.map(move, every)
        tuned, frozen = tune(tuning, jnp.nan_to_num(new.acceptance)), jnp.isnan(target_acceptance)
        tuning = jax.tree.map(lambda a, b: jnp.where(frozen, a, b), tuning, tuned)
        trace = jax.tree.map(lambda rows, a: rows.at[done].set(a.astype(rows.dtype)), trace, new)
        return done + 1, spent + new.evaluations.sum(), states, tuning, trace

    done, _, states, tuning, trace = jax.lax.while_loop(
        goes_on, iterate, (0, 0, states, tuning, empty)
    )
    return done, states, tuning, trace
