"""Sequential Monte Carlo with adaptive tempering, by BlackJAX's kernel."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import random_walk
from blackjax.smc import adaptive_tempered, resampling, tempered

from workbench._checks import check_range
from workbench.baselines import box_prior
from workbench.baselines.base import Baseline
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine, random_key
from workbench.engine.results import Result
from workbench.engine.samplers.assembly import spare_seed, weighting
from workbench.engine.samplers.plan import Plan, Reserve, Step

_UNCHECKED = (
    "Resampled particles are not independent, and one run gives no error for them or for the "
    "evidence. Compare several seeds, or wb.sample."
)


class TemperedParticle(NamedTuple):
    """It carries its value, or BlackJAX would evaluate it three more times at each temperature."""

    z: Any
    log_prior: Any
    log_likelihood: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class SMC(Baseline):
    """Raise the likelihood's power from 0 to 1. At each step reweight, resample and move.

    It needs finite limits and no gradient. The result is never called reliable. A run costs
    `particles * (1 + moves * temperatures)` evaluations, and `details` has the last of these.

    Parameters
    ----------
    particles, moves
        The number of particles, and the Metropolis moves of each at each temperature.
    ess_share
        Each temperature leaves the weights this share of their effective sample size.
    proposal_scale
        The random walk's step, in standard deviations of the particles.
    """

    particles: int = 2000
    moves: int = 10
    ess_share: float = 0.5
    proposal_scale: float = 0.5

    _needs_gradient: ClassVar[bool] = False

    def _check(self) -> None:
        self._check_counts(particles=10, moves=1)
        vars(self)["ess_share"] = check_range("ess_share", self.ess_share, 0.01, 0.99)
        vars(self)["proposal_scale"] = check_range(
            "proposal_scale", self.proposal_scale, above=True
        )

    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        z, seed = box_prior.prior_draws(density, self.particles, rng), spare_seed(rng)
        yield Step("starting", None, partial(density.result, z, finished=False))
        yield Reserve(self.particles)
        state = engine.compile(_start)(z)
        engine.charge(self.particles, 0)
        box_prior.require_density(state.particles.log_likelihood)

        log_evidence, temperatures, finished = 0.0, 0, False
        while not finished:
            # A step moves and then reweights. The prior's draws need no move, the last ones do.
            moves = self.moves if temperatures else 0
            finished = bool(state.tempering_param >= 1)
            yield Reserve(self.particles * moves)
            state, increment = engine.compile(_temper, moves)(
                state, self.ess_share, self.proposal_scale, random_key(rng)
            )
            engine.charge(self.particles * moves, 0)
            log_evidence += float(increment)
            temperatures += not finished
            result = partial(_result, density, state, log_evidence, temperatures, seed, finished)
            yield Step("tempering", None, result, {"power": float(state.tempering_param)})


def _particle(density: Density, z: Any) -> TemperedParticle:
    return TemperedParticle(z, box_prior.log_prior(z), box_prior.log_likelihood(density, z))


def _start(density: Density, z: Any) -> Any:
    return adaptive_tempered.init(jax.vmap(partial(_particle, density))(z))


def _temper(density: Density, moves: int, state: Any, share: Any, scale: Any, key: Any) -> Any:
    """Move the particles and raise the power. Also returns what the log evidence gains."""
    covariance = jnp.cov(state.particles.z.T, aweights=state.weights, ddof=0)
    root = scale * jnp.linalg.cholesky(jnp.atleast_2d(covariance))

    def propose(key: Any, particle: TemperedParticle) -> TemperedParticle:
        return _particle(density, particle.z + root @ jax.random.normal(key, particle.z.shape))

    parts = (
        lambda particle: particle.log_prior,
        lambda particle: particle.log_likelihood,
        partial(random_walk.build_rmh(), transition_generator=propose),
        random_walk.init,
        resampling.systematic,
    )
    # The adaptive kernel chooses its step as if the weights were equal, so resample and move first.
    move_key, weigh_key = jax.random.split(key)
    if moves:
        state, _ = tempered.build_kernel(*parts)(move_key, state, moves, state.tempering_param, {})
    # Particles of zero density are lost at any temperature, so the share is of the others.
    share *= jnp.isfinite(state.particles.log_likelihood).mean()
    state, info = adaptive_tempered.build_kernel(*parts, share)(weigh_key, state, 0, {})
    return state, info.log_likelihood_increment


def _result(
    density: Density, state: Any, log_evidence: float, temperatures: int, seed: int, finished: bool
) -> Result:
    alive = state.weights > 0
    z, log_prior, log_likelihood = (column[alive] for column in state.particles)
    return density.result(
        z,
        log_prior + log_likelihood,
        weighting=weighting(np.log(state.weights[alive]), len(z), seed, [_UNCHECKED]),
        log_evidence=log_evidence if state.tempering_param >= 1 else None,
        details={"temperatures": temperatures},
        finished=finished,
    )
