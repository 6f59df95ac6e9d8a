"""Boosting variational inference: grow a mixture by one Laplace component a round."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import expit

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.optimisation import Descent, OptimiserState, log_densities, stepped
from workbench.baselines.variational import (
    Variational,
    VariationalDensity,
    VariationalRun,
    diagonal,
)
from workbench.engine.kernels.logspace import log, log_sum
from workbench.engine.mixture import Full
from workbench.engine.mixture.em import covariance_matrices, safe_roots
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.plan import Plan, history_of

_WIDTHS = (1.0, 0.7, 0.45, 0.25, 0.1)
_SHARES = np.concatenate([[0.0], expit(np.linspace(-6, 6, 49)), [1.0]])
_FLOOR_QUANTILE = 0.05


class _Residual(NamedTuple):
    """log (p / Z + a) - log (q + a). The floor a keeps it bounded where q's tails are light."""

    means: Any
    whiteners: Any
    log_heights: Any
    log_evidence: Any
    log_floor: Any

    def between(self, log_p: Any, log_q: Any, xp: Any) -> Any:
        floor = self.log_floor
        return xp.logaddexp(log_p - self.log_evidence, floor) - xp.logaddexp(log_q, floor)

    def log_q(self, z: Any) -> Any:
        scores = jnp.einsum("kij,kj->ki", self.whiteners, z - self.means)
        return jax.nn.logsumexp(self.log_heights - (scores**2).sum(1) / 2)

    def at(self, density: Density, z: Any) -> Any:
        return self.between(density.log_density(z), self.log_q(z), jnp)


class _Sample(NamedTuple):
    z: Array
    log_p: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class BVI(Variational):
    """Boosting VI (Guo et al., 2016), with full covariances in unconstrained coordinates.

    Each round climbs to a peak of the residual, where the target most exceeds the mixture q, and
    places a Gaussian h with the curvature there. It then takes (1 - α) q + α h, with the α and the
    width of h that give the best ELBO on draws from both q and h. The result is q.
    `history["objective"]` is minus the ELBO after each round.

    Parameters
    ----------
    components
        The number of rounds. One that finds nothing to gain adds no component.
    iterations
        The steps of each climb, at one evaluation each. Its Hessian takes two per dimension.
    draws_per_step
        The draws from q, and from h at each of five widths, that settle a round's weight.
    start
        A `Mixture`, or a `Result` with one, is the first q. Otherwise it is one Gaussian over the
        given points or over the prior. For a hierarchical model, whose peak is far from its mass,
        give the result of `MeanFieldVI`: the rounds then only improve on that fit.
    draws, learning_rate, optimiser, decay, clip
        As for `MeanFieldVI`.
    """

    components: int = 60
    iterations: int = 250
    draws_per_step: int = 512

    _memory: ClassVar[float] = 0.9
    _remedy: ClassVar[str] = "Use more components, or wb.sample."

    def _check(self) -> None:
        super()._check()
        self._check_counts(components=1, draws_per_step=2)

    def _train(self, run: VariationalRun) -> Plan[None]:
        first = run.first_mixture() or diagonal(run.centre, run.spread)
        q = Gaussians(
            first.means, Full.from_roots(safe_roots(covariance_matrices(first))), first.weights
        )
        room, records = len(q) + self.components, []
        for _ in range(self.components):
            sample = yield from self._sample(run, q)
            peak, root = yield from self._climb(run, q, sample, room)
            options = []
            for width in _WIDTHS:
                new = Gaussians(peak[None], Full.from_roots(width * root[None]), np.ones(1))
                own = yield from self._sample(run, new)
                options.append((*best_share(q, sample, new, own), new))
            elbo, share, new = max(options, key=lambda option: option[0])
            q = _blended(q, new, share)
            records.append({"objective": -elbo, "new_weight": share})
            yield run.show(VariationalDensity(q), history_of(records), "boosting")

    def _sample(self, run: VariationalRun, gaussians: Gaussians) -> Plan[_Sample]:
        z = gaussians.draw(self.draws_per_step, run.rng)
        return _Sample(z, (yield from log_densities(run.engine, z)))

    def _climb(
        self, run: VariationalRun, q: Gaussians, sample: _Sample, room: int
    ) -> Plan[tuple[Array, Array]]:
        """A peak of the residual, and a Cholesky factor of the inverse curvature there."""
        residual = _residual(q, sample, room)
        z = np.vstack([sample.z, run.trial_points.z])
        heights = residual.between(
            np.append(sample.log_p, run.trial_points.log_density), q.log_density(z), np
        )
        # Chosen in proportion to the residual, so that a fruitless climb is not simply repeated.
        chosen = z[np.argmax(heights + run.rng.gumbel(size=len(z)))]
        descent = Descent(
            run.engine,
            _update,
            (),
            optimiser=self.optimiser,
            rule=self._rule(sample.z.std(0)),
            parameters=chosen,
            context=(residual, chosen),
            cost=1,
            rng=run.rng,
        )
        while not descent.finished:
            yield from descent.advance()
        _, peak = descent.state.context
        yield from run.engine.afford(2 * len(peak))
        hessian = run.engine.compile(_hessian)(residual, peak, sample.z.std(0))
        run.engine.charge(2 * len(peak))
        return peak, _root(hessian, run.spread)


def best_share(
    q: Gaussians, from_q: _Sample, new: Gaussians, from_new: _Sample
) -> tuple[float, float]:
    """The best ELBO of (1 - α) q + α new, and its α. Each sample stands for its own part.

    The blend is cut to where the target is positive, as the result's draws are.
    """
    log_p = np.stack([from_q.log_p, from_new.log_p])
    alive = log_p > -np.inf
    z = np.vstack([from_q.z, from_new.z])
    shares = _SHARES[:, None]
    blend = np.logaddexp(log(1 - shares) + q.log_density(z), log(shares) + new.log_density(z))
    parts = np.hstack([1 - shares, shares])
    sums = np.where(alive, log_p - blend.reshape(len(shares), 2, -1), 0.0).mean(2)
    live_mass = parts @ alive.mean(1)
    elbos = (parts * sums).sum(1) / np.maximum(live_mass, 1e-300) + log(live_mass)
    # A part with no live draw changes nothing but the waste, so it gets no share.
    elbos[(parts[:, ~alive.any(1)] > 0).any(1)] = -np.inf
    return float(elbos.max()), float(_SHARES[elbos.argmax()])


def _blended(q: Gaussians, new: Gaussians, share: float) -> Gaussians:
    assert isinstance(q.form, Full) and isinstance(new.form, Full)
    weights = np.append((1 - share) * q.weights, share)
    form = Full.from_roots(np.concatenate([q.form.roots, new.form.roots]))
    return Gaussians(np.vstack([q.means, new.means]), form, weights).take(np.flatnonzero(weights))


def _residual(q: Gaussians, sample: _Sample, room: int) -> _Residual:
    """Padded with empty components up to `room`, so that every round runs the same code."""
    assert isinstance(q.form, Full)
    rows, log_q = np.arange(room) % len(q), q.log_density(sample.z)
    log_heights = np.where(np.arange(room) < len(q), (log(q.weights) + q.log_peaks)[rows], -np.inf)
    log_evidence = 0.0
    if (sample.log_p > -np.inf).any():
        log_evidence = float(log_sum(sample.log_p - log_q) - np.log(len(log_q)))
    floor = np.quantile(log_q, _FLOOR_QUANTILE)
    return _Residual(q.means[rows], q.form.whiteners[rows], log_heights, log_evidence, floor)


def _root(hessian: Array, spread: Array) -> Array:
    """Along a flat or upturned direction, the component is as wide as the start."""
    scaled = np.nan_to_num(-(hessian + hessian.T) / 2 * np.outer(spread, spread))
    curvatures, axes = np.linalg.eigh(scaled)
    factor = spread[:, None] * axes / np.sqrt(np.maximum(curvatures, 1.0))
    return safe_roots((factor @ factor.T)[None])[0]


def _hessian(density: Density, residual: _Residual, peak: Any, scale: Any) -> Any:
    """By differences of the gradient, which a target's own `gradient` also allows."""
    steps = 1e-4 * scale
    slopes = jax.vmap(jax.grad(lambda z: residual.at(density, z)))
    above, below = jnp.split(slopes(peak + jnp.vstack([jnp.diag(steps), -jnp.diag(steps)])), 2)
    return (above - below) / (2 * steps[:, None])


def _update(
    density: Density, optimiser: optax.GradientTransformation, state: OptimiserState, _: Any
) -> tuple[OptimiserState, Any]:
    """The context ends with the last point of positive density, to which a stray step returns."""
    residual, last = state.context

    def depth_at(z: Any) -> tuple[Any, Any]:
        log_p = density.log_density(z)
        return -residual.between(log_p, residual.log_q(z), jnp), jnp.isfinite(log_p)

    (depth, alive), slopes = jax.value_and_grad(depth_at, has_aux=True)(state.parameters)
    last = jnp.where(alive, state.parameters, last)
    state = OptimiserState(last, state.momentum, (residual, last))
    return stepped(optimiser, state, jnp.where(alive, slopes, 0.0)), depth
