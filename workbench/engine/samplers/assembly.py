"""Build a `Result` from evaluated draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.resampling import RESAMPLERS
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result, verdict
from workbench.engine.results.diagnostics import Importance, assess
from workbench.engine.results.extras import stack_extras
from workbench.engine.results.kept_prior import KeptPrior
from workbench.engine.results.result import Weighting
from workbench.engine.samplers.surface import Evaluated, Surface

_UNEVALUATED_DRAWS = 1000


def weighting(
    log_weights: Array, n_draws: int, seed: int, faults: list[str], resampling: str = "stratified"
) -> Weighting:
    weights, top = normalise(log_weights), log_weights.argmax()
    indices = RESAMPLERS[resampling](weights, n_draws, np.random.default_rng(seed))
    log_total = log_weights[top] - np.log(weights[top])
    return Weighting(log_weights - log_total, indices, tuple(faults))


def evaluated_result(
    surface: Surface, living: Evaluated, importance: Importance, **fields: Any
) -> Result:
    """A result on points of positive density."""
    log_prior = None
    if not surface.prior.opaque:
        with np.errstate(all="ignore"):
            log_prior = surface.locate(living.z)[1] - surface.coordinates.log_jacobian(living.z)
    return Result(
        points=living.x,
        log_likelihood=living.log_likelihood,
        log_prior=log_prior,
        extras=stack_extras(living.extras),
        log_evidence=importance.log_evidence,
        log_evidence_error=importance.log_evidence_error,
        ess=importance.ess,
        pareto_k=importance.pareto_k,
        **_parameters(surface),
        **fields,
    )


def mixture_result(
    surface: Surface,
    gaussians: Gaussians,
    draws: Evaluated,
    seed: int,
    remedy: str,
    *,
    earlier: Sequence[Importance] = (),
    **fields: Any,
) -> Result:
    """The result for a mixture, given draws from it and any `earlier` banks' diagnostics."""
    log_ratios = draws.log_density - gaussians.log_density(draws.z)
    importance, alive = assess(log_ratios), draws.alive
    equal = np.zeros(alive.sum())
    distance = verdict.total_variation(equal, log_ratios[alive])
    faults = verdict.importance_faults(importance, remedy)
    faults = faults or verdict.luck_faults(earlier, distance, remedy)
    faults = faults or verdict.overlap_faults(importance, distance, remedy)
    own_faults = verdict.fit_faults(distance, not faults, f"{remedy} Or use wb.sample.") + faults
    own = Weighting(equal - np.log(len(equal)), np.arange(len(equal)), tuple(own_faults))
    return evaluated_result(
        surface,
        draws.take(alive),
        importance,
        weighting=own,
        correction=weighting(log_ratios[alive], len(draws), seed, faults),
        mixture=surface.mixture(gaussians),
        details={"total_variation": distance},
        **fields,
    )


def unevaluated_result(surface: Surface, gaussians: Gaussians, seed: int) -> Result:
    """The result of a run that has not yet evaluated any draw from its mixture."""
    z = gaussians.draw(_UNEVALUATED_DRAWS, np.random.default_rng(seed))
    x, log_prior = surface.locate(z)
    x = x[log_prior > -np.inf] if (log_prior > -np.inf).any() else x
    fault = "These draws come from a mixture that was never compared with the target."
    return Result(
        points=x,
        weighting=replace(weighting(np.zeros(len(x)), len(x), seed, []), faults=(fault,)),
        mixture=surface.mixture(gaussians),
        finished=False,
        **_parameters(surface),
    )


def spare_seed(rng: np.random.Generator) -> int:
    """A seed for building results, so that looking at a step never changes the run."""
    return int(rng.integers(2**63))


def _parameters(surface: Surface) -> dict[str, Any]:
    prior = surface.prior
    return {
        "names": prior.names,
        "variables": prior.variables,
        "kept_prior": KeptPrior(prior),
        "limits": np.column_stack([prior.low, prior.high]),
        "periodic": tuple(np.array(prior.names)[prior.periodic].tolist()),
    }
