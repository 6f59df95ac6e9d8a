"""Reweight a result to another prior, and check that its points can represent the outcome."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture.accuracy import prior_faults
from workbench.engine.mixture.priors import earlier_posteriors
from workbench.engine.results import verdict
from workbench.engine.results.diagnostics import Importance, pareto_k
from workbench.engine.results.export import rows_of
from workbench.engine.results.kept_prior import KeptPrior
from workbench.engine.results.modes import labels_of
from workbench.engine.results.moments import error_after_reweighting, ess_share
from workbench.engine.results.reweighting.priors import (
    REMEDY,
    Aligned,
    known_prior,
    old_log_prior,
    with_unchanged,
)
from workbench.engine.results.reweighting.reach import reach_messages
from workbench.engine.results.reweighting.unmapped import (
    AMPLIFICATION,
    Change,
    on_an_edge,
    unmapped_faults,
)

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

_LEAST_DRAWS = 1000
_CARRIED = "Before reweighting: "
_STILL_TRUE = ("search_evaluations", "surrogate_error", "surrogate_checks", "surrogate_ess_share")


def reweighted(result: "Result", prior: Any, old_prior: Any) -> "Result":
    result, rng = result.corrected(), np.random.default_rng(0)
    if result.chains is not None:
        raise ValueError(
            "Reweighting needs independent points and their evidence, and Markov chains give "
            "neither. Sample under the new prior instead, or reweight a result of wb.sample."
        )
    if result.log_likelihood is None or result.log_evidence is None:
        raise ValueError("This result has no evaluated points to reweight; run longer.")
    known = known_prior(result) if old_prior is None else old_prior
    old = None if known is None else Aligned(known, result, rng)
    new = Aligned(with_unchanged(prior, result, old), result, rng)
    log_old, log_new = old_log_prior(result, old), new.log_density(result.points)
    kept = np.isfinite(log_old) & np.isfinite(log_new)
    if not kept.any():
        raise ValueError(f"The new prior is zero at every point of this result. {REMEDY}")
    log_ratios, clamped = log_new[kept] - log_old[kept], on_an_edge(result, result.points[kept])
    if not clamped.all():
        # Where the old prior vanishes at its edge, rounding onto that edge makes any ratio huge.
        log_ratios = np.minimum(log_ratios, log_ratios[~clamped].max())
    log_weights = result.log_weights[kept] + log_ratios
    log_gain, weights = float(log_sum(log_weights)), normalise(log_weights)
    importance = Importance(
        log_evidence=result.log_evidence + log_gain,
        log_evidence_error=error_after_reweighting(result, weights),
        ess=float(ess_share(result) / (weights @ weights)),
        pareto_k=pareto_k(weights),
        largest_share=float(weights.max()),
    )
    faults, notes = reach_messages(result, old, new, result.points[kept], weights, rng)
    change = Change(result, old, new, log_gain, float(weights @ log_ratios) - log_gain, rng)
    draws = stratified(weights, max(int(np.ceil(importance.ess)), _LEAST_DRAWS), rng)
    faults = faults or unmapped_faults(change) or _mixture_faults(new, result.points[kept][draws])
    dropped = result.details.get("points_dropped", 0.0) + int((~kept).sum())
    thin = [
        "The old sample is thin where the new posterior lies: the new weights have an effective "
        f"sample size of {importance.ess:,.0f}, and one point holds "
        f"{importance.largest_share:.1%} of them. {REMEDY}"
    ]
    limits = np.clip(new.limits, result.limits[:, :1], result.limits[:, 1:])
    limits[new.circles] = new.own_limits[new.circles]
    # A prior that keeps only an arc of the circle leaves a parameter with two ends.
    whole = np.isclose(np.ptp(limits, axis=1), np.ptp(result.limits, axis=1), 1e-9, 0)
    return replace(
        result,
        points=new.in_own_turn(result.points[kept]),
        periodic=tuple(name for name in result.periodic if whole[result.names.index(name)]),
        weighting=replace(
            result.weighting,
            log_weights=log_weights - log_gain,
            draw_indices=draws,
            faults=tuple(thin if verdict.importance_faults(importance, REMEDY) else ()),
        ),
        limits=limits,
        log_likelihood=result.log_likelihood[kept],
        log_prior=log_new[kept],
        extras=rows_of(result.extras, kept),
        mode_labels=labels_of(result)[kept],
        log_evidence=importance.log_evidence,
        log_evidence_error=importance.log_evidence_error,
        ess=importance.ess,
        pareto_k=importance.pareto_k,
        mixture=None,
        kept_prior=KeptPrior(new.prior),
        history={},
        details={"points_dropped": dropped, AMPLIFICATION: change.log_total_amplification}
        | {name: value for name, value in result.details.items() if name in _STILL_TRUE},
        run_faults=(*result.run_faults, *result.weighting.faults, *faults),
        notes=(*_carried_notes(result), *notes),
    )


def _carried_notes(result: "Result") -> tuple[str, ...]:
    """The earlier notes, each marked once, since they may not hold under the new prior."""
    return tuple(_CARRIED + note.removeprefix(_CARRIED) for note in result.notes)


def _mixture_faults(new: Aligned, draws: Array) -> list[str]:
    """An earlier posterior in the new prior must be known where this one lies."""
    x, faults = new.in_own_order(draws[:_LEAST_DRAWS]), []
    for factor in earlier_posteriors(new.prior):
        faults += prior_faults(factor.posterior, x[:, factor.columns], factor.inner_points(x))
    return faults
