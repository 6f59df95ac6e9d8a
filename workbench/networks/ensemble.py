"""Networks drawn from a distribution over parameters, one at a time, to predict with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from workbench._checks import check_count
from workbench._typing import Array
from workbench.networks.bank import NetworkComponents
from workbench.networks.subset import Tree

Prediction = Callable[[Tree], Any]
Maker = Callable[[jax.Array], Tree]


class Ensemble(ABC):
    """Equally weighted networks. The same `count` always gives the same ones."""

    def members(self, count: int) -> Iterator[Tree]:
        """Each network in turn, shaped like the trained parameters."""
        maker, tickets = self._tickets(check_count("count", count))
        return (_make(maker, ticket) for ticket in tickets)

    def map(self, function: Prediction, count: int, *, batch_size: int = 1) -> Any:
        """`function(network)` for `count` networks, stacked along a new first axis.

        JAX compiles the function, and runs it on `batch_size` networks at once.
        """
        maker, tickets = self._tickets(check_count("count", count))
        at_once = min(check_count("batch_size", batch_size), len(tickets))
        return _map(maker, tickets, function, at_once)

    def average(self, function: Prediction, count: int) -> Any:
        """The mean of `function(network)`, holding one output at a time.

        Average probabilities, not logits or parameters, for the posterior predictive.
        """
        return _average(*self._tickets(check_count("count", count)), function)

    @property
    @abstractmethod
    def sampled(self) -> tuple[str, ...]:
        """The path of each array that differs among the members, such as "head/weight"."""

    @abstractmethod
    def mean(self) -> Tree:
        """The one network whose parameters are the distribution's mean."""

    @abstractmethod
    def _tickets(self, count: int) -> tuple[Maker, jax.Array]:
        """A pytree that makes a network from a ticket, and a ticket for each member."""


@dataclass(frozen=True, eq=False)
class MixtureEnsemble(Ensemble):
    """What `NetworkWGMA.run` returns: components, their weights, and how the fit went.

    Members are shared out among the components by weight, to within one pair. They use the
    bank's own noise first, and then continue its seeded sequence, so no member repeats.

    Attributes
    ----------
    weights, widths
        Of each component. A width multiplies the scale.
    history
        Per iteration: `objective`, `weight_entropy`, `top_k_mass`, `l1_movement` and `weights`.
    log_evidence_bound
        An estimate of log evidence - KL(q ‖ p). Of two fits to one posterior, the higher is closer.
    ess
        The effective sample size of the bank under importance weights p / q. Near 1, as is usual
        for many parameters, the mixture is not the posterior: judge it on held-out data.
    warnings
        Each names a cause and the next step.
    """

    _components: NetworkComponents = field(repr=False)
    weights: Array = field(repr=False)
    history: dict[str, Array] = field(repr=False)
    log_evidence_bound: float | None
    ess: float | None
    n_evaluations: int
    seconds: float
    warnings: tuple[str, ...]
    settings: dict[str, Any] = field(repr=False)

    @property
    def widths(self) -> Array:
        return np.asarray(self._components.widths)

    @property
    def dimension(self) -> int:
        """The number of sampled parameters."""
        return self._components.dimension

    @property
    def sampled(self) -> tuple[str, ...]:
        return self._components.subset.paths

    def equally_weighted(self) -> Self:
        """The same bank with no fitting: the control that shows what the weights add."""
        equal = np.full(len(self.weights), 1 / len(self.weights))
        return replace(
            self, weights=equal, history={}, log_evidence_bound=None, ess=None, warnings=()
        )

    def mean(self) -> Tree:
        held = np.flatnonzero(self.weights > 1e-12)
        return _mean(self._components, jnp.asarray(held), jnp.asarray(self.weights[held]))

    def _tickets(self, count: int) -> tuple[Maker, jax.Array]:
        together = 2 if self._components.paired else 1
        units = -(-count // together)
        levels = (np.arange(units) + 0.5) / units * self.weights.sum()
        owners = np.searchsorted(np.cumsum(self.weights), levels).repeat(together)
        draws = np.arange(len(owners))
        if not self._components.paired:  # shared noise must not repeat between components
            draws -= np.searchsorted(owners, owners)
        # Shuffled, so that the first few members are a fair sample too.
        order = np.random.default_rng(self.settings["seed"]).permutation(units)
        tickets = np.stack([owners, draws], axis=1).reshape(units, together, 2)[order]
        return self._components, jnp.asarray(tickets.reshape(-1, 2)[:count])


@eqx.filter_jit
def _make(maker: Maker, ticket: jax.Array) -> Tree:
    return maker(ticket)


@eqx.filter_jit
def _map(maker: Maker, tickets: jax.Array, function: Prediction, batch_size: int) -> Any:
    batch = batch_size if batch_size > 1 else None
    return jax.lax.map(lambda ticket: function(maker(ticket)), tickets, batch_size=batch)


@eqx.filter_jit
def _average(maker: Maker, tickets: jax.Array, function: Prediction) -> Any:
    def share(ticket: jax.Array) -> Any:
        return jax.tree.map(lambda value: value / len(tickets), function(maker(ticket)))

    def add(total: Any, ticket: jax.Array) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, share(ticket)), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(share, tickets[0]))
    return jax.lax.scan(add, zeros, tickets)[0]


@eqx.filter_jit
def _mean(components: NetworkComponents, indices: jax.Array, weights: jax.Array) -> Tree:
    def add(position: jax.Array, total: jax.Array) -> jax.Array:
        return total + weights[position].astype(total.dtype) * components.offset(indices[position])

    return components.network(jax.lax.fori_loop(0, len(indices), add, 0 * components.scale))
