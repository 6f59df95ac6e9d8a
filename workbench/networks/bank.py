"""Gaussian components around a trained network, whose draws are made afresh from one key.

Draw j of component i is  trained + scale * (c_i + s_i e_ij),  with offset c_i ~ N(0, jitter² I),
width s_i and noise e_ij ~ N(0, I). Only a few vectors of the subset's length exist at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.samplers.progress import counted
from workbench.networks.subset import Subset, Tree

LogPosterior: TypeAlias = Callable[[Tree], jax.Array]

_VALUES_HELD = 64_000_000
# At this Bhattacharyya distance, one draw in e^35 has a density under another component that is
# within 30 nats of its own.
_APART = 50.0


class NetworkComponents(eqx.Module):
    """If `paired`, all components share their noise, and draw 2k + 1 is draw 2k mirrored."""

    subset: Subset
    scale: jax.Array
    widths: jax.Array
    key: jax.Array
    jitter: float = eqx.field(static=True)
    paired: bool = eqx.field(static=True)

    @property
    def dimension(self) -> int:
        return self.scale.size

    def offset(self, component: jax.Array) -> jax.Array:
        return self.jitter * self._normal(component, 0) if self.jitter else 0 * self.scale

    def noise(self, component: jax.Array, draw: jax.Array) -> jax.Array:
        if self.paired:
            return (1 - 2 * (draw % 2)) * self._normal(0, 1 + draw // 2)
        return self._normal(component, 1 + draw)

    def network(self, shift: jax.Array) -> Tree:
        return self.subset.network(self.subset.trained + self.scale * shift)

    def __call__(self, ticket: jax.Array) -> Tree:
        """The network of one (component, draw)."""
        component, draw = ticket
        step = self.widths[component] * self.noise(component, draw)
        return self.network(self.offset(component) + step)

    def log_peaks(self) -> Array:
        """Each component's log density at its own centre."""
        log_widths = np.log(np.asarray(self.widths, float))
        log_volume = np.log(np.asarray(self.scale, float)).sum()
        return -log_volume - self.dimension * (log_widths + LOG_2PI / 2)

    def _normal(self, component: jax.Array | int, position: jax.Array | int) -> jax.Array:
        key = jax.random.fold_in(jax.random.fold_in(self.key, component), position)
        return jax.random.normal(key, self.scale.shape, self.scale.dtype)


@dataclass(frozen=True)
class ScoredBank:
    """All that fitting the weights needs to know of N components with M draws each.

    Attributes
    ----------
    log_target, squared_noise
        log p and |e|² at each draw, as (N, M).
    log_ratios
        log N_l - log N_i at each draw of component i, as (N, M, N). None if no two overlap.
    """

    components: NetworkComponents
    log_target: Array
    squared_noise: Array
    log_ratios: Array | None


def score(
    components: NetworkComponents, log_posterior: LogPosterior, draws: int, progress: bool | None
) -> ScoredBank:
    indices = counted(np.arange(len(components.widths)), "scoring components", progress)
    rows = [
        np.asarray(_score_one(components, log_posterior, jnp.asarray(index), draws), float)
        for index in indices
    ]
    log_target, squared_noise = np.stack(rows, axis=1)
    return ScoredBank(components, log_target, squared_noise, _log_ratios(components, squared_noise))


@eqx.filter_jit
def _score_one(
    components: NetworkComponents, log_posterior: LogPosterior, index: jax.Array, draws: int
) -> tuple[jax.Array, jax.Array]:
    offset, width = components.offset(index), components.widths[index]

    def one(draw: jax.Array) -> tuple[jax.Array, jax.Array]:
        noise = components.noise(index, draw)
        return log_posterior(components.network(offset + width * noise)), jnp.sum(noise**2)

    return jax.lax.map(one, jnp.arange(draws))


def _log_ratios(components: NetworkComponents, squared_noise: Array) -> Array | None:
    """From |c_i - c_l + s_i e|², which needs only inner products with the offsets."""
    widths, dimension = np.asarray(components.widths, float), components.dimension
    # Only in many dimensions is every pair of offsets about as far apart as the average pair.
    if dimension > 1000 and components.jitter**2 * dimension / (4 * widths.max() ** 2) > _APART:
        return None
    own = widths[:, None, None]
    squared_distance = own**2 * squared_noise[..., None]
    if components.jitter:
        gram, along = _inner_products(components, squared_noise.shape[1])
        lengths = np.diag(gram)
        between = lengths[:, None] + lengths - 2 * gram
        towards = np.einsum("imi->im", along)[..., None] - along
        squared_distance = squared_distance + between[:, None] + 2 * own * towards
    exponents = squared_noise[..., None] - squared_distance / widths**2
    return exponents / 2 + dimension * np.log(own / widths)


def _inner_products(components: NetworkComponents, draws: int) -> tuple[Array, Array]:
    """c_i·c_l as (N, N) and e_ij·c_l as (N, M, N), holding a group of offsets at a time."""
    count = len(components.widths)
    groups = min(count, -(-count * components.dimension // _VALUES_HELD))
    products = [
        np.asarray(_products_with(components, jnp.asarray(group), draws), float)
        for group in np.array_split(np.arange(count), groups)
    ]
    joined = np.concatenate(products, axis=-1)
    return joined[:, 0], joined[:, 1:]


@eqx.filter_jit
def _products_with(components: NetworkComponents, group: jax.Array, draws: int) -> jax.Array:
    offsets = jax.lax.map(components.offset, group)
    at_once = max(1, min(draws + 1, _VALUES_HELD // 4 // components.dimension))

    def of_component(index: jax.Array) -> jax.Array:
        offset = components.offset(index)

        def of_row(row: jax.Array) -> jax.Array:
            vector = jnp.where(row < 0, offset, components.noise(index, jnp.maximum(row, 0)))
            return jnp.dot(offsets, vector, precision="highest")

        return jax.lax.map(of_row, jnp.arange(-1, draws), batch_size=at_once)

    return jax.lax.map(of_component, jnp.arange(len(components.widths)))
