"""Nested sampling (Skilling, 2004) with slice moves, by BlackJAX's kernel."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import jax
import numpy as np
from blackjax.ns import base, from_mcmc, nss
from jax.custom_batching import sequential_vmap
from scipy.special import logsumexp

from workbench._checks import check_range
from workbench._typing import Array
from workbench.baselines import box_prior
from workbench.baselines.base import Baseline
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine, random_key
from workbench.baselines.slice_sampling import SliceMove
from workbench.engine.results import Result
from workbench.engine.results.diagnostics import effective_size
from workbench.engine.samplers.assembly import spare_seed, weighting
from workbench.engine.samplers.plan import Plan, Reserve, Step

# A batch saves sorting the live points for each one, but the budget must cover its worst case.
_BATCH_SHARE = 0.01
_SIMULATIONS = 100
_UNCHECKED = (
    "Nothing checks that the slice moves drew the live points independently, as the weights and "
    "the evidence's error assume. Compare several seeds, or wb.sample."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class NestedSampling(Baseline):
    """Replace the lowest live points, again and again, by slice moves from the others.

    It needs finite limits and no gradient. The result is never called reliable.

    Parameters
    ----------
    live_points, moves
        The number of live points, and the slice moves that make each new one.
    width, step_out
        As in `SliceSampling`, but the width is in standard deviations of the live points.
    remaining
        Stop when the live points hold this share of the evidence. They then join the sample.
    """

    live_points: int = 500
    moves: int = 5
    width: float = 2.0
    step_out: bool = True
    remaining: float = 0.05

    _needs_gradient: ClassVar[bool] = False

    def _check(self) -> None:
        self._check_counts(live_points=10, moves=1)
        vars(self)["width"] = check_range("width", self.width, above=True)
        vars(self)["remaining"] = check_range("remaining", self.remaining, 0, 1, above=True)

    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        z = box_prior.prior_draws(density, self.live_points, rng)
        yield Step("starting", None, partial(density.result, z, finished=False))
        yield Reserve(self.live_points)
        state = engine.compile(_start)(z)
        engine.charge(self.live_points, 0)
        box_prior.require_density(state.particles.loglikelihood)

        move, seed = SliceMove(bool(self.step_out)), spare_seed(rng)
        batch = math.ceil(_BATCH_SHARE * self.live_points)
        replace = engine.compile(_replace, move, self.moves, batch)
        dead: list[Any] = []
        finished = False
        while not finished:
            yield Reserve(batch * self.moves * move.most_evaluations)
            state, lowest, spent = replace(state, self.width, random_key(rng))
            engine.charge(spent, 0)
            dead.append(lowest)
            finished = self._is_over(state)
            result = partial(_result, density, [*dead, state.particles], seed, finished)
            yield Step("sampling", None, result)

    def _is_over(self, state: Any) -> bool:
        live, dead = state.integrator.logZ_live, state.integrator.logZ
        on_a_plateau = state.particles.loglikelihood.min() == state.particles.loglikelihood.max()
        return bool(on_a_plateau or live - np.logaddexp(live, dead) < math.log(self.remaining))


def _point(density: Density) -> Any:
    return partial(
        base.init_state_strategy,
        logprior_fn=box_prior.log_prior,
        loglikelihood_fn=partial(box_prior.log_likelihood, density),
    )


def _start(density: Density, z: Any) -> Any:
    return nss.init(
        z, jax.vmap(_point(density)), update_inner_kernel_params_fn=nss.live_covariance_factor
    )


def _replace(
    density: Density, move: SliceMove, moves: int, batch: int, state: Any, width: Any, key: Any
) -> Any:
    """The state with its lowest points replaced, those points, and the evaluations."""

    # In lockstep, every point of the batch would evaluate until the last had finished.
    @sequential_vmap
    def in_turn(key: Any, point: Any, width: Any, shared: dict[str, Any]) -> Any:
        # BlackJAX's directions are two standard deviations long.
        slice_kernel = partial(move.kernel, width=width / 2)
        step = nss.slice_constrained_step(_point(density), slice_kernel, nss.covariance_proposal)
        return step(key, point, **shared)

    kernel = from_mcmc.build_kernel(
        lambda key, point, **shared: in_turn(key, point, width, shared),
        moves,
        nss.live_covariance_factor,
        batch,
    )
    state, info = kernel(key, state)
    return state, info.particles, move.evaluations(info.update_info).sum()


def _log_volumes(points: Any, rng: np.random.Generator) -> Array:
    """The prior volume of each point's shell, in a column for each simulation of the shrinkage.

    Tied points lower the live count one by one (Fowlie et al., 2021). BlackJAX's own function for
    this cannot be compiled whole, and compiles its parts anew for the length of every run.
    """
    order, births = np.argsort(points.loglikelihood), points.loglikelihood_birth
    born = np.isnan(births).sum() + np.searchsorted(np.sort(births), points.loglikelihood[order])
    live = np.maximum(born - np.arange(len(order)), 1)
    shrinkage = rng.standard_exponential((len(order), _SIMULATIONS)) / live[:, None]
    log_outer = shrinkage - np.cumsum(shrinkage, 0)
    shrinkage[-1] = np.inf  # the last point takes what is left
    return (log_outer + np.log(-np.expm1(-shrinkage)))[np.argsort(order)]


def _result(density: Density, parts: list[Any], seed: int, finished: bool) -> Result:
    points = jax.tree.map(lambda *columns: np.concatenate(columns), *parts)
    simulated = _log_volumes(points, np.random.default_rng(seed)) + points.loglikelihood[:, None]
    log_evidences, alive = logsumexp(simulated, 0), np.isfinite(points.loglikelihood)
    log_weights = logsumexp(simulated[alive] - log_evidences, 1)
    return density.result(
        points.position[alive],
        (points.logdensity + points.loglikelihood)[alive],
        weighting=weighting(log_weights, len(log_weights), seed, [_UNCHECKED]),
        log_evidence=float(log_evidences.mean()),
        log_evidence_error=float(log_evidences.std()),
        ess=effective_size(log_weights),
        finished=finished,
    )
