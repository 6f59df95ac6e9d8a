"""GM-ADVI: a mixture of axis-aligned Gaussians, trained on stratified draws."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import softmax

from workbench._checks import check_choice
from workbench.baselines.density import Density
from workbench.baselines.optimisation import Descent, OptimiserState, start_cloud, stepped
from workbench.baselines.variational import (
    Variational,
    VariationalDensity,
    VariationalRun,
    diagonal,
    log_ratios,
    mixture_of,
)
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.samplers.plan import Plan

_DEFAULT_COMPONENTS = 20
_FIRST_WIDTH = 0.1
_SMALLEST_WEIGHT = 1e-8
_LOGIT_UNIT = 0.5
_BLOCK_ENTRIES = 250_000  # about what a processor's cache holds


class _Components(NamedTuple):
    logits: Any
    means: Any
    log_sds: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class GMADVI(Variational):
    """ADVI with a mixture (Morningstar et al., 2021), in unconstrained coordinates.

    Each step draws T points z_kt from every component k, whose weight is α_k. The result is q,
    and `corrected()` reweights its draws to the target. `history["objective"]` is minus the bound
    at each iteration.

    Parameters
    ----------
    components
        By default 20, or as many as a starting mixture has.
    draws_per_step
        T, for each component. Training takes iterations × components × T evaluations.
    objective
        "elbo" is (1/T) Σ_t Σ_k α_k log p(z_kt) / q(z_kt), which minimises KL(q ‖ p). The paper
        takes "siwae", log (1/T) Σ_t Σ_k α_k p(z_kt) / q(z_kt). That makes q a broad proposal and
        not a copy of the target, so judge it by `corrected()`.
    start
        A `Mixture`, or a `Result` with one, gives the first components. Otherwise the means are
        drawn from the given points or from the prior.
    iterations, draws, learning_rate, optimiser, decay, clip
        As for `MeanFieldVI`. The weights are held during the warm-up.
    """

    components: int | None = None
    draws_per_step: int = 4
    objective: str = "elbo"

    _default_rate: ClassVar[float] = 0.03
    _remedy: ClassVar[str] = "Use more components or iterations, or wb.sample."

    def _check(self) -> None:
        super()._check()
        self._check_counts(draws_per_step=1)
        check_choice("objective", self.objective, ("siwae", "elbo"))
        if self.components is not None:
            self._check_counts(components=1)

    def _train(self, run: VariationalRun) -> Plan[None]:
        first = self._first_components(run)
        descent = Descent(
            run.engine,
            _update,
            (self.draws_per_step, self.objective),
            optimiser=self.optimiser,
            rule=self._rule(_Components(_LOGIT_UNIT, run.spread, 1.0)),
            parameters=first,
            cost=len(first.means) * self.draws_per_step,
            rng=run.rng,
        )
        yield from run.follow(descent, _fit)

    def _first_components(self, run: VariationalRun) -> _Components:
        mixture = mixture_of(self.start)
        if mixture is not None and self.components in (None, len(mixture)):
            given = run.first_mixture()
            assert given is not None
            log_sds = np.log(given.form.marginal_variances(given.dimension)) / 2
            return _Components(np.log(given.weights + _SMALLEST_WEIGHT), given.means, log_sds)
        count = self.components or _DEFAULT_COMPONENTS
        means = start_cloud(run.density, self.start, count, run.rng)
        log_sds = np.tile(np.log(_FIRST_WIDTH * run.spread), (count, 1))
        return _Components(np.zeros(count), means, log_sds)


def _fit(q: _Components) -> VariationalDensity:
    return VariationalDensity(diagonal(q.means, np.exp(q.log_sds), softmax(q.logits)))


def _log_density(q: _Components, z: Any) -> Any:
    """log q at each row. The squares are expanded, so that one matrix product does the work."""
    origin = jax.lax.stop_gradient(jax.nn.softmax(q.logits) @ q.means)
    z, means, precisions = z - origin, q.means - origin, jnp.exp(-2 * q.log_sds)
    constants = (means**2 * precisions + 2 * q.log_sds + LOG_2PI).sum(1)
    offsets = jax.nn.log_softmax(q.logits) - constants / 2
    powers = jnp.column_stack([z**2, z, jnp.ones(len(z))])
    coefficients = jnp.column_stack([-precisions / 2, means * precisions, offsets])
    if len(z) * len(means) <= _BLOCK_ENTRIES:
        return jax.nn.logsumexp(powers @ coefficients.T, axis=1)
    count = math.ceil(len(z) * len(means) / _BLOCK_ENTRIES)
    padded = jnp.pad(powers, ((0, -len(z) % count), (0, 0)))
    blocks = padded.reshape(count, -1, powers.shape[1])
    return _log_sums(blocks, coefficients).ravel()[: len(z)]


@jax.custom_vjp
def _log_sums(blocks: Any, coefficients: Any) -> Any:
    """`logsumexp(blocks @ coefficients.T, axis=-1)`, without ever holding the whole product.

    Automatic differentiation would store it, and spend most of the step moving it through memory.
    """
    return _log_sums_forward(blocks, coefficients)[0]


def _log_sums_forward(blocks: Any, coefficients: Any) -> tuple[Any, Any]:
    def of_block(rows: Any) -> tuple[Any, Any]:
        logs = rows @ coefficients.T
        largest = logs.max(1, keepdims=True)
        terms = jnp.exp(logs - largest)
        total = terms.sum(1, keepdims=True)
        return (largest + jnp.log(total))[:, 0], terms @ coefficients / total

    values, slopes = jax.lax.map(of_block, blocks)
    return values, (blocks, coefficients, values, slopes)


def _log_sums_backward(kept: Any, cotangents: Any) -> tuple[Any, Any]:
    blocks, coefficients, values, slopes = kept

    def add_block(total: Any, block: Any) -> tuple[Any, None]:
        rows, log_totals, weights = block
        responsibilities = jnp.exp(rows @ coefficients.T - log_totals[:, None])
        return total + (weights[:, None] * rows).T @ responsibilities, None

    total, _ = jax.lax.scan(add_block, jnp.zeros_like(coefficients.T), (blocks, values, cotangents))
    return cotangents[..., None] * slopes, total.T


_log_sums.defvjp(_log_sums_forward, _log_sums_backward)


def bound(density: Density, objective: str, q: _Components, noise: Any) -> Any:
    """The SIWAE or the stratified ELBO, from standard normal `noise` of shape (T, K, d)."""
    z = (q.means + jnp.exp(q.log_sds) * noise).reshape(-1, noise.shape[-1])
    log_shares = jnp.tile(jax.nn.log_softmax(q.logits), len(noise)) - np.log(len(noise))
    if objective == "elbo":
        # q's own score has mean zero, so leaving it out only removes noise.
        ratios, _ = log_ratios(density, z, _log_density(jax.lax.stop_gradient(q), z))
        return jnp.exp(log_shares) @ ratios
    ratios, alive = log_ratios(density, z, _log_density(q, z))
    return jax.nn.logsumexp(log_shares + ratios, where=alive)


def _update(
    density: Density,
    optimiser: optax.GradientTransformation,
    draws: int,
    objective: str,
    state: OptimiserState,
    key: Any,
) -> tuple[OptimiserState, Any]:
    noise = jax.random.normal(key, (draws, *state.parameters.means.shape))
    loss, slopes = jax.value_and_grad(lambda q: -bound(density, objective, q, noise))(
        state.parameters
    )
    # A weight that learns during the warm-up starves its component before that has found a place.
    slopes = slopes._replace(logits=jnp.where(state.momentum.warmed_up, slopes.logits, 0.0))
    return stepped(optimiser, state, slopes), loss
