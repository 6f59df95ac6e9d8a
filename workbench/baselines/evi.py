"""Energetic variational inference: particles that take implicit steps down a free energy."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._checks import check_range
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


@dataclass(frozen=True, eq=False, kw_only=True)
class EVI(ParticleMethod):
    """Particle-based energetic variational inference (Wang et al., 2021).

    The free energy is KL(q ‖ p), with q a kernel density estimate from the particles. Each
    implicit Euler step of length τ is solved by descending along

        v_i = (z_i - z_i,previous) / τ - ∇ log p(z_i) + Σ_j ∇_i k_ij (1 / S_i + 1 / S_j),

    where S_i = Σ_j k_ij. The result and its verdict are as for `SVGD`. `history["objective"]` is
    the free energy at each inner iteration, which estimates KL(q ‖ p) minus the log evidence.

    It is the smoothed particles that match the target, so they themselves are too narrow by about
    h² in variance. Beyond a few dimensions they gather at the peaks, and a warning says so.

    Parameters
    ----------
    iterations, inner_iterations
        The implicit steps, and the optimiser's steps within each, for which it starts afresh.
        An inner iteration takes one evaluation and gradient per particle.
    step_size
        τ. By default the variance of the start, so that a few steps reach equilibrium.
    bandwidth
        As for `SVGD`, but "neighbours" by default. The paper takes "median", under which
        particles bunch within modes that are narrow or far apart.
    particles, start, learning_rate, optimiser, decay, clip
        As for `SVGD`. The paper takes `optimiser="adagrad", decay=False, clip=None`.
    """

    iterations: int = 30
    inner_iterations: int = 20
    step_size: float | None = None

    def _check(self) -> None:
        super()._check()
        self._check_counts(inner_iterations=1)
        if self.step_size is not None:
            check_range("step_size", self.step_size, above=True)

    def _descent(
        self,
        engine: Engine,
        z: Array,
        cloud: ParticleValues,
        spread: Array,
        rng: np.random.Generator,
    ) -> Descent:
        step_size = spread**2 if self.step_size is None else np.full_like(spread, self.step_size)
        return Descent(
            engine,
            _update,
            (self.bandwidth or "neighbours",),
            optimiser=self.optimiser,
            rule=self._rule(spread, self.iterations * self.inner_iterations),
            parameters=z,
            context=cloud._replace(own=(z, step_size, self.inner_iterations)),
            cost=len(z),
            rng=rng,
        )


def negative_entropy(z: Any, bandwidth: float | str) -> tuple[Any, Any]:
    """The mean log of the kernel density estimate, and n times its gradient at a fixed h."""
    u, unit = kernel_units(z, bandwidth)
    kernel, padded = kernel_matrix(u), jnp.hstack([u, jnp.ones_like(u[:, :1])])
    plain = kernel @ padded
    totals = plain[:, -1:]
    sums = plain / totals + kernel @ (padded / totals)
    slopes = 2 * (sums[:, :-1] - u * sums[:, -1:]).astype(float) / unit
    log_volume = jnp.log(np.pi * unit**2).sum() / 2
    return jnp.log(totals / len(z)).mean() - log_volume, slopes


def _update(
    density: Density,
    optimiser: optax.GradientTransformation,
    bandwidth: float | str,
    state: OptimiserState,
    _: Any,
) -> tuple[OptimiserState, Any]:
    z, momentum, cloud = state
    previous, step_size, inner_iterations = cloud.own
    previous, moments = jax.tree.map(
        lambda fresh, kept: jnp.where(momentum.count % inner_iterations == 0, fresh, kept),
        (z, optimiser.init(z).moments),
        (previous, momentum.moments),
    )
    cloud = cloud._replace(own=(previous, step_size, inner_iterations))
    energy, slopes = negative_entropy(z, bandwidth)
    velocity = (z - previous) / step_size - cloud.scores + slopes
    state = OptimiserState(z, momentum._replace(moments=moments), cloud)
    return moved(density, optimiser, state, velocity), energy - cloud.log_densities.mean()
