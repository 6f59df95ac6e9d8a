"""S-ADVI: independent parameters, each a monotone map of a standard normal."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.optimisation import Descent, OptimiserState, stepped
from workbench.baselines.variational import (
    Variational,
    VariationalDensity,
    VariationalRun,
    diagonal,
    log_ratios,
)
from workbench.engine.coordinates import Coordinates
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.samplers.plan import Plan

_FIRST_HEIGHT, _FIRST_STEEPNESS, _OUTERMOST_BEND = 0.3, 1.5, 2.0
_SHAPE_UNIT = 0.3
_BISECTIONS = 60


class _Map(NamedTuple):
    """z = mean + scale (ε + Σ_k height_k (logistic(steepness_k (ε - bend_k)) - 1/2))."""

    mean: Any
    log_scale: Any
    log_heights: Any
    log_steepness: Any
    bends: Any

    def apply(self, noise: Any, xp: ModuleType) -> tuple[Any, Any]:
        """z and log |dz/dε|, for each row ε."""
        halves, rates = xp.exp(self.log_heights) / 2, xp.exp(self.log_steepness) / 2
        turns = xp.tanh(rates * (noise[:, None] - self.bends))
        z = self.mean + xp.exp(self.log_scale) * (noise + (halves * turns).sum(1))
        log_slopes = self.log_scale + xp.log1p((halves * rates * (1 - turns**2)).sum(1))
        return z, log_slopes.sum(1)


class _Warp(Coordinates):
    """A fitted `_Map`, as a change of coordinates."""

    fills_space = True

    def __init__(self, fitted: _Map) -> None:
        self._map = fitted
        self.dimension = self.columns = len(fitted.mean)

    def to_user(self, z: Array) -> Array:
        return self._map.apply(z, np)[0]

    def from_user(self, x: Array) -> Array:
        guess = (x - self._map.mean) / np.exp(self._map.log_scale)
        reach = np.exp(self._map.log_heights).sum(0) / 2
        for _ in range(_BISECTIONS):
            reach = reach / 2
            guess = guess + np.where(self.to_user(guess) < x, reach, -reach)
        return guess

    def log_jacobian(self, z: Array) -> Array:
        return self._map.apply(z, np)[1]

    def arguments(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in self._map._asdict().items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class SADVI(Variational):
    """Mean-field VI with marginals of free shape, after Shao et al. (2024).

    Each unconstrained coordinate is μ + s (ε + Σ_k A_k logistic(B_k ε + C_k)), with ε standard
    normal and s, A and B positive. This is the form that the paper ran; Shao et al. use splines.
    It captures skew and heavy tails, but no correlation. The result is q, which is not a Gaussian
    mixture, so `mixture` is None. `history["objective"]` is minus the ELBO at each iteration.

    Parameters
    ----------
    terms
        The number of logistic terms. They start at different places, since equal ones would get
        equal gradients and act as one.
    iterations, draws_per_step, draws, learning_rate, optimiser, decay, clip, start
        As for `MeanFieldVI`.
    """

    terms: int = 4
    draws_per_step: int = 32

    _remedy: ClassVar[str] = "Use more iterations, or a method that fits dependence: wb.sample."

    def _check(self) -> None:
        super()._check()
        self._check_counts(terms=1, draws_per_step=1)

    def _train(self, run: VariationalRun) -> Plan[None]:
        mean, sds = yield from run.first_gaussian()
        places = _OUTERMOST_BEND * np.linspace(-1, 1, self.terms) * (self.terms > 1)
        bends = np.tile(places[:, None], len(mean))
        heights = np.full_like(bends, np.log(_FIRST_HEIGHT))
        steepness = np.full_like(bends, np.log(_FIRST_STEEPNESS))
        descent = Descent(
            run.engine,
            _update,
            (self.draws_per_step,),
            optimiser=self.optimiser,
            rule=self._rule(_Map(run.spread, 1.0, *[_SHAPE_UNIT] * 3)),
            parameters=_Map(mean, np.log(sds), heights, steepness, bends),
            cost=self.draws_per_step,
            rng=run.rng,
        )
        yield from run.follow(descent, _fit)


def _fit(fitted: _Map) -> VariationalDensity:
    return VariationalDensity(
        diagonal(np.zeros_like(fitted.mean), np.ones_like(fitted.mean)), _Warp(fitted)
    )


def _update(
    density: Density,
    optimiser: optax.GradientTransformation,
    draws: int,
    state: OptimiserState,
    key: Any,
) -> tuple[OptimiserState, Any]:
    held = state.parameters
    noise = jax.random.normal(key, (draws, len(held.mean)))

    def with_log_q(noise: Any) -> tuple[Any, Any]:
        z, log_jacobian = held.apply(noise, jnp)
        return z, -(noise**2 + LOG_2PI).sum(1) / 2 - log_jacobian

    # Differentiating log q through z alone is unbiased, and free of noise once q fits.
    (z, log_q), pull = jax.vjp(with_log_q, noise)
    (stretches,) = pull((jnp.ones_like(z), jnp.zeros_like(log_q)))
    scores = pull((jnp.zeros_like(z), jnp.ones_like(log_q)))[0] / stretches

    def loss(moved: _Map) -> Any:
        near, _ = moved.apply(noise, jnp)
        return -log_ratios(density, near, log_q + (scores * (near - z)).sum(1))[0].mean()

    value, slopes = jax.value_and_grad(loss)(held)
    return stepped(optimiser, state, slopes), value
