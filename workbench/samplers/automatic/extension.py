"""Add a new run's draws to an earlier result for the same target."""

from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.results import Result
from workbench.results.diagnostics import effective_size, pareto_k
from workbench.samplers.assembly import weighting
from workbench.samplers.plan import Batch, Plan
from workbench.target import Target

_POINTS_CHECKED = 64


def can_extend(earlier: Result, target: Target) -> Plan[bool]:
    """Whether `earlier` is a sound importance sample of this very target, by a few repeat calls."""
    if (
        earlier.correction is not None
        or earlier.log_likelihood is None
        or earlier.weighting.faults
        or earlier.names != target.names
        or not earlier.details.get("search_complete")
    ):
        return False
    rows = earlier.weighting.draw_indices[:_POINTS_CHECKED]
    x = earlier.points[rows]
    if not target.prior.contains(earlier.points).all():
        return False
    if earlier.log_prior is not None and not np.allclose(
        target.prior.log_density(x), earlier.log_prior[rows], rtol=0, atol=1e-6
    ):
        return False
    # A new cut in the likelihood is likeliest to show at the outermost points.
    outermost = [earlier.points.argmin(0), earlier.points.argmax(0)]
    rows = np.unique(np.concatenate([rows, *outermost]))
    values = (yield Batch(earlier.points[rows])).log_likelihood
    return bool(np.allclose(values, earlier.log_likelihood[rows], rtol=1e-12, atol=1e-9))


def merged(earlier: Result, later: Result, seed: int) -> Result:
    """Both samples as one, each counted by its effective size."""
    both = (earlier, later)
    sizes = np.array([result.ess for result in both], float)
    log_parts = np.log(sizes / sizes.sum()) + np.array([r.log_evidence for r in both], float)
    log_evidence = float(np.logaddexp(*log_parts))
    shares = np.exp(log_parts - log_evidence)
    errors = np.array([result.log_evidence_error for result in both], float)
    log_weights = np.concatenate([r.log_weights + p for r, p in zip(both, log_parts, strict=True)])
    ess = effective_size(log_weights)
    return replace(
        later,
        points=np.concatenate([earlier.points, later.points]),
        weighting=weighting(log_weights, int(np.ceil(ess)), seed, list(later.weighting.faults)),
        log_likelihood=_joined(earlier.log_likelihood, later.log_likelihood),
        log_prior=_joined(earlier.log_prior, later.log_prior),
        extras=_joined_extras(earlier, later),
        mode_labels=None,
        log_evidence=log_evidence,
        log_evidence_error=float(np.linalg.norm(shares * errors)),
        ess=ess,
        pareto_k=pareto_k(np.exp(log_weights - log_weights.max())),
    )


def disagree(earlier: Result, log_evidence: float, error: float) -> bool:
    gap = abs(log_evidence - (earlier.log_evidence or 0.0))
    return bool(gap > 0.01 + 4 * np.hypot(error, earlier.log_evidence_error or 0.0))


def _joined(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _joined_extras(earlier: Result, later: Result) -> Array | dict[str, Array] | None:
    first, second = earlier.extras, later.extras
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: np.concatenate([first[key], second[key]]) for key in first if key in second}
    if isinstance(first, dict) or isinstance(second, dict):
        return None
    return _joined(first, second)
