"""Stein variational gradient descent, from BlackJAX."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from blackjax.vi import svgd

from workbench._checks import check_choice
from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine
from workbench.baselines.optimisation import Descent, OptimiserState
from workbench.baselines.particles import (
    ParticleMethod,
    ParticleValues,
    kernel_matrix,
    kernel_units,
    moved,
)

_MOST_PAIRWISE_TERMS = 20_000
_FEW_DIMENSIONS = 3
_STEEPEST = 2.0
_LARGEST_SCORE = 1e30


@dataclass(frozen=True, eq=False, kw_only=True)
class SVGD(ParticleMethod):
    """Stein variational gradient descent (Liu and Wang, 2016), in unconstrained coordinates.

    Particle i moves along (1/n) Σ_j k_ij (∇ log p(z_j) + (z_i - z_j) / h²), where
    k_ij = exp(-|z_i - z_j|² / 2h²). The second term pushes the particles apart. They are the
    result's draws. Having no density, they give no evidence and are never called reliable; the
    warnings add whether they are still moving or have bunched. `history["objective"]` is the root
    mean square of that velocity, which is zero at rest.

    Parameters
    ----------
    particles
        By default 500, or as many as there are starting points.
    iterations
        Each takes one evaluation and gradient per particle.
    bandwidth
        h, or a rule that renews it at each step. "median", the paper's rule and the default up to
        three dimensions, sets 2h² to the median squared distance over log(n + 1). In more it lets
        the particles bunch, so the default is "wide", which leaves out the logarithm.
        "neighbours" narrows "median" until a share 0.1^d of the particles, and at least six, lie
        within √2 h of each. It is the default on a line unless the optimiser is "plain": there,
        rescaled steps drive the particles into clumps that a wider kernel cannot part. The last
        two rules measure each axis in its own sds. Above 128 particles, all look at 8,192 pairs.
    implementation
        "blackjax" sums over the pairs one by one, and "matrix" gets the same velocity from matrix
        products, several times faster. By default BlackJAX, unless n² d exceeds 20,000.
    start
        Points, or a `Mixture` or `Result` to draw them from. By default the prior.
    learning_rate, optimiser, decay, clip
        As for `MeanFieldVI`, and the warm-up also caps the steepest particles' gradients. The
        paper takes `optimiser="plain", decay=False, clip=None`.
    """

    iterations: int = 500
    implementation: str | None = None

    def _check(self) -> None:
        super()._check()
        if self.implementation is not None:
            check_choice("implementation", self.implementation, _VELOCITIES)

    def _descent(
        self,
        engine: Engine,
        z: Array,
        cloud: ParticleValues,
        spread: Array,
        rng: np.random.Generator,
    ) -> Descent:
        quick_enough = len(z) * z.size <= _MOST_PAIRWISE_TERMS
        bandwidth = self.bandwidth or self._default_bandwidth(z.shape[1])
        return Descent(
            engine,
            _update,
            (self.implementation or ("blackjax" if quick_enough else "matrix"), bandwidth),
            optimiser=self.optimiser,
            rule=self._rule(spread),
            parameters=z,
            context=cloud,
            cost=len(z),
            rng=rng,
        )

    def _default_bandwidth(self, dimension: int) -> str:
        if dimension == 1 and self.optimiser != "plain":
            return "neighbours"
        return "median" if dimension <= _FEW_DIMENSIONS else "wide"


def _by_blackjax(u: Any, scores: Any) -> Any:
    """Each particle carries its score, so that the density is not evaluated a second time."""
    keep_gradient = optax.GradientTransformation(lambda _: None, lambda loss, *_: (loss, loss))
    state = svgd.build_kernel(keep_gradient)(
        svgd.SVGDState((u, scores), {}, None),
        lambda particle: (particle[1], particle[1]),
        lambda one, other: svgd.rbf_kernel(one[0], other[0]),
    )
    return -state.opt_state[0]


def _by_matrix(u: Any, scores: Any) -> Any:
    sums = kernel_matrix(u) @ jnp.hstack([scores - 2 * u, jnp.ones_like(u[:, :1])])
    return (sums[:, :-1] + 2 * u * sums[:, -1:]) / len(u)


_VELOCITIES = {"blackjax": _by_blackjax, "matrix": _by_matrix}


def _tamed(scores: Any) -> Any:
    """The kernel shares each score out, so one particle on a cliff would fling the others away."""
    norms = jnp.linalg.norm(scores, axis=1, keepdims=True)
    limit = _STEEPEST * jnp.exp(jnp.log(norms + 1e-300).mean())
    return scores * jnp.where(norms > limit, limit / norms, 1.0)


def _update(
    density: Density,
    optimiser: optax.GradientTransformation,
    implementation: str,
    bandwidth: float | str,
    state: OptimiserState,
    _: Any,
) -> tuple[OptimiserState, Any]:
    u, unit = kernel_units(state.parameters, bandwidth)
    scores = (state.context.scores * unit).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    scores = jax.lax.cond(state.momentum.warmed_up, lambda same: same, _tamed, scores)
    scores = scores.astype(u.dtype)
    velocity = _VELOCITIES[implementation](u, scores).astype(float) / unit
    return moved(density, optimiser, state, -velocity), jnp.sqrt((velocity**2).mean())
