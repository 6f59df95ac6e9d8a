"""The gradient descent that the variational and the particle methods share."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._checks import check_choice, check_range
from workbench._typing import Array
from workbench.baselines.base import Baseline
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine, random_key
from workbench.baselines.starts import checked_start, starting_points
from workbench.engine.samplers.plan import Plan

OPTIMISERS = ("adam", "adagrad", "plain")

_LONGEST_CHUNK = 512
_FINAL_RATE = 1e-3
_SPIKE = 3.0
_WARM_UP_SHARE, _WARM_UP_MEMORY = 0.25, 0.9
_LARGEST_SLOPE = 1e100
_POINTS_FOR_SPREAD = 1000
_QUARTILES_APART = 1.349


class Rule(NamedTuple):
    """The numbers that steer a descent. They are arguments, so changing one compiles nothing.

    Attributes
    ----------
    rates
        The first learning rate of each parameter, as a tree like theirs.
    final_rate
        The share of those rates that is left after `iterations`.
    max_norm, max_spike
        The gradient's largest norm, and its largest ratio to the recent norms.
    memory
        The factor by which Adam's mean square fades at each step.
    warm_up
        The number of first steps, in which gradients may still fall by many orders of magnitude.
    """

    rates: Any
    final_rate: float
    iterations: int
    max_norm: float
    max_spike: float
    memory: float
    warm_up: int


class Momentum(NamedTuple):
    """What the optimiser remembers."""

    count: Any
    recent_norm: Any
    moments: Any
    warmed_up: Any


class OptimiserState(NamedTuple):
    """What is being optimised, and whatever else a method carries between iterations."""

    parameters: Any
    momentum: Momentum
    context: Any = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimising(Baseline):
    """A baseline that follows gradients. `MeanFieldVI` describes these settings."""

    iterations: int = 2000
    learning_rate: float | None = None
    optimiser: str = "adam"
    decay: bool = True
    clip: float | str | None = "spikes"
    start: Any = None

    _default_rate: ClassVar[float] = 0.05
    _memory: ClassVar[float] = 0.99

    def _check(self) -> None:
        self._check_counts(iterations=1)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        if self.learning_rate is not None:
            check_range("learning_rate", self.learning_rate, above=True)
        elif self.optimiser == "plain":
            raise ValueError('optimiser="plain" needs a learning_rate, which is its step size.')
        if not isinstance(self.decay, bool | np.bool_):
            raise ValueError(f"decay must be True or False, not {self.decay!r}.")
        if isinstance(self.clip, str):
            check_choice("clip, unless a number or None,", self.clip, ["spikes"])
        elif self.clip is not None:
            check_range("clip", self.clip, above=True)
        vars(self)["start"] = checked_start(self.start)

    def _rule(self, units: Any, iterations: int | None = None) -> Rule:
        """`units` is a tree of each parameter's natural size, which scales the default rate."""
        given, iterations = self.learning_rate, iterations or self.iterations
        return Rule(
            jax.tree.map(lambda unit: float(given or 0) or self._default_rate * unit, units),
            _FINAL_RATE if self.decay else 1.0,
            iterations,
            math.inf if self.clip is None or isinstance(self.clip, str) else float(self.clip),
            _SPIKE if self.clip == "spikes" else math.inf,
            self._memory,
            int(_WARM_UP_SHARE * iterations) if self.clip == "spikes" else 0,
        )


class Descent:
    """One descent, run in compiled chunks. Its path does not depend on their lengths.

    `update(density, optimiser, *static, state, key)` is a module-level function that returns the
    next `OptimiserState` and the objective. Each call takes `cost` evaluations.
    """

    def __init__(
        self,
        engine: Engine,
        update: Callable[..., tuple[OptimiserState, Any]],
        static: tuple[Hashable, ...],
        *,
        optimiser: str,
        rule: Rule,
        parameters: Any,
        context: Any = None,
        cost: int,
        rng: np.random.Generator,
    ) -> None:
        self._engine, self._rule, self._cost, self._key = engine, rule, cost, random_key(rng)
        self._advance = engine.compile(_advance, update, optimiser, static)
        shapes = jax.eval_shape(transformation(optimiser, rule).init, parameters)
        at_rest = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        at_rest = at_rest._replace(warmed_up=np.array(rule.warm_up == 0))
        self.state = OptimiserState(parameters, at_rest, context)
        self.length, self.done, self._objectives = rule.iterations, 0, np.empty(rule.iterations)

    @property
    def finished(self) -> bool:
        return self.done == self.length

    @property
    def history(self) -> dict[str, Array]:
        return {"objective": self._objectives[: self.done]}

    @property
    def record(self) -> dict[str, float]:
        return {"objective": float(self._objectives[self.done - 1])} if self.done else {}

    def advance(self, until: int | None = None) -> Plan[None]:
        """Run one chunk, which does not pass iteration `until`."""
        wanted = min((until or self.length) - self.done, _LONGEST_CHUNK)
        length = yield from self._engine.afford(self._cost, wanted)
        self.state, trace = self._advance(self.state, self._rule, self._key, self.done, length)
        self._engine.charge(length * self._cost)
        self._objectives[self.done : self.done + length] = trace[:length]
        self.done += length


def transformation(name: str, rule: Rule) -> optax.GradientTransformation:
    """Clip the gradient, rescale it as the named optimiser does, and apply the decaying rates."""

    def rescaling(memory: Any) -> optax.GradientTransformation:
        return {
            "adam": optax.scale_by_adam(b2=memory, eps=1e-12),
            "adagrad": optax.scale_by_rss(0.0, eps=1e-24),
            "plain": optax.identity(),
        }[name]

    def init(parameters: Any) -> Momentum:
        moments = rescaling(rule.memory).init(parameters)
        return Momentum(jnp.zeros((), int), jnp.zeros(()), moments, jnp.zeros((), bool))

    def update(slopes: Any, momentum: Momentum, _: Any = None) -> tuple[Any, Momentum]:
        slopes = jax.tree.map(
            lambda leaf: jnp.nan_to_num(leaf).clip(-_LARGEST_SLOPE, _LARGEST_SLOPE), slopes
        )
        norm, recent = optax.tree.norm(slopes), momentum.recent_norm
        limit = jnp.minimum(rule.max_norm, jnp.where(recent > 0, rule.max_spike * recent, jnp.inf))
        share = jnp.where(norm > limit, limit / norm, 1.0)
        rescale = rescaling(jnp.where(momentum.warmed_up, rule.memory, _WARM_UP_MEMORY)).update
        directions, moments = rescale(optax.tree.scale(share, slopes), momentum.moments)
        # The rate holds while the fit travels, and then falls far enough to suit a narrow target.
        decay = rule.final_rate ** ((momentum.count / rule.iterations) ** 3)
        steps = jax.tree.map(lambda rate, way: -decay * rate * way, rule.rates, directions)
        recent = jnp.where(recent > 0, 0.9 * recent + 0.1 * share * norm, share * norm)
        count = momentum.count + 1
        return steps, Momentum(count, recent, moments, count >= rule.warm_up)

    return optax.GradientTransformation(init, update)


def stepped(
    optimiser: optax.GradientTransformation, state: OptimiserState, slopes: Any
) -> OptimiserState:
    """The state after one step against `slopes`."""
    steps, momentum = optimiser.update(slopes, state.momentum)
    return OptimiserState(optax.apply_updates(state.parameters, steps), momentum, state.context)


def log_densities(engine: Engine, z: Array) -> Plan[Array]:
    """The log density at each row, paid for from the budget."""
    yield from engine.afford(len(z))
    values = engine.compile(_log_densities)(z)
    engine.charge(len(z), gradients=0)
    return values


def start_cloud(density: Density, start: Any, count: int, rng: np.random.Generator) -> Array:
    """`count` distinct rows of z. Given points are thinned, or repeated with a little jitter."""
    if isinstance(start, np.ndarray) and len(start) != count:
        start = np.resize(rng.permutation(start), (count, start.shape[1]))
    z = starting_points(density, start, count, rng).copy()
    repeated = np.ones(count, bool)
    repeated[np.unique(z, axis=0, return_index=True)[1]] = False
    if repeated.any():
        spread = z.std(0) if repeated.sum() < count - 1 else prior_extent(density, rng)[1]
        z[repeated] += 0.1 * spread * rng.standard_normal(z[repeated].shape)
    return z


def extent(z: Array) -> tuple[Array, Array]:
    """Each column's centre and spread, from quartiles, which a heavy-tailed prior also has."""
    lower, centre, upper = np.quantile(z, [0.25, 0.5, 0.75], axis=0)
    return centre, (upper - lower) / _QUARTILES_APART


def prior_extent(density: Density, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centre and spread in z of the prior, or of the region around x0."""
    return extent(starting_points(density, None, _POINTS_FOR_SPREAD, rng))


def start_extent(density: Density, start: Any, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centre and spread in z of `start`. Where it has no spread, a tenth of the prior's."""
    centre, spread = extent(start_cloud(density, start, _POINTS_FOR_SPREAD, rng))
    return centre, np.where(spread > 0, spread, 0.1 * prior_extent(density, rng)[1])


def _log_densities(density: Density, z: Any) -> Any:
    return jax.vmap(density.log_density)(z)


def _advance(
    density: Density,
    update: Callable[..., tuple[OptimiserState, Any]],
    name: str,
    static: tuple[Hashable, ...],
    state: OptimiserState,
    rule: Rule,
    key: Any,
    first: Any,
    length: Any,
) -> tuple[OptimiserState, Any]:
    optimiser = transformation(name, rule)

    def iterate(index: Any, carried: tuple[OptimiserState, Any]) -> tuple[OptimiserState, Any]:
        own_key = jax.random.fold_in(key, first + index)
        state, objective = update(density, optimiser, *static, carried[0], own_key)
        return state, carried[1].at[index].set(objective)

    return jax.lax.fori_loop(0, length, iterate, (state, jnp.zeros(_LONGEST_CHUNK)))
