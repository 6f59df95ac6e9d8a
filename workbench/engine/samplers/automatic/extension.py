"""Add a new run's draws to an earlier result for the same target."""

from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.spread import representative_rows
from workbench.engine.results import Result
from workbench.engine.results.diagnostics import effective_size, pareto_k
from workbench.engine.results.export import named_extras, rows_of
from workbench.engine.results.extras import stack_extras
from workbench.engine.results.modes import labels_of
from workbench.engine.samplers.assembly import weighting
from workbench.engine.samplers.plan import Batch, Plan
from workbench.engine.target import Target
from workbench.engine.target.changed_extras import alike

_POINTS_CHECKED = 64
_LEAST_SEEN = 0.25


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
    rows = np.unique(earlier.weighting.draw_indices)
    rows = rows[representative_rows(earlier.points[rows], _POINTS_CHECKED)]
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
    now = yield Batch(earlier.points[rows])
    same = np.allclose(now.log_likelihood, earlier.log_likelihood[rows], rtol=1e-12, atol=1e-9)
    old, new = named_extras(rows_of(earlier.extras, rows)), named_extras(stack_extras(now.extras))
    return bool(same) and all(_same_extra(old.get(name), new[name]) for name in new)


def _same_extra(old: Array | None, new: Array) -> bool:
    return old is not None and all(map(alike, old, new))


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
    result = replace(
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
    if not later.periodic:
        return result
    return replace(result, mode_labels=_joined_across_seams(result, later))


def _joined_across_seams(both: Result, later: Result) -> Array:
    """Mode labels that rejoin modes split at a periodic boundary, by the later run's labels."""
    parts, own = labels_of(both), labels_of(later)
    masses = np.bincount(parts, both.weights)
    votes = np.zeros((len(masses), own.max() + 1))
    np.add.at(votes, (parts[-len(own) :], own), later.weights)
    # A part in which the later run hardly drew stays a mode of its own.
    seen = votes.sum(1) > _LEAST_SEEN * masses
    groups = np.where(seen, votes.argmax(1), votes.shape[1] + np.arange(len(masses)))[parts]
    return np.argsort(np.argsort(-np.bincount(groups, both.weights), kind="stable"))[groups]


def disagree(earlier: Result, log_evidence: float, error: float) -> bool:
    gap = abs(log_evidence - (earlier.log_evidence or 0.0))
    return bool(gap > 0.01 + 4 * np.hypot(error, earlier.log_evidence_error or 0.0))


def _joined(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _joined_extras(earlier: Result, later: Result) -> Array | dict[str, Array] | None:
    first, second = earlier.extras, later.extras
    if isinstance(first, dict) and second is not None and not isinstance(second, dict):
        first = first.get("extras")  # `derive` has given the bare array this name
    if isinstance(first, dict) and isinstance(second, dict):
        return {
            key: _joined_rows(first.get(key), len(earlier.points), second[key]) for key in second
        }
    if second is None or isinstance(second, dict) or isinstance(first, dict):
        return None
    return _joined_rows(first, len(earlier.points), second)


def _joined_rows(first: Array | None, count: int, second: Array) -> Array:
    """An extra that is rare or ragged may have another shape in each run, or be absent from one."""
    if first is not None and first.shape[1:] == second.shape[1:]:
        return np.concatenate([first, second])
    items = [*([None] * count if first is None else first), *second]
    return np.fromiter(items, object, len(items))
