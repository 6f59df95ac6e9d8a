"""Refuse what cannot be pooled, judging by the results' own contents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.description import UserCode, user_code
from workbench.engine.results.combining.pooled_runs import prior_transform
from workbench.engine.results.result import Result
from workbench.engine.results.reweighting.priors import known_prior
from workbench.engine.variables import spans

_PROBES, _PRIOR_TOLERANCE = 100, 1e-3
# Draws pressed against a limit can coincide by rounding.
_CHANCE_REPEATS = 0.01
_SINGLE_PRECISION = 1e-5, 1e-4  # relative and absolute


def checked_runs(results: Any) -> list[Result]:
    """The results with their importance weights in force."""
    if not isinstance(results, Iterable) or isinstance(results, str | Mapping):
        raise TypeError(f"combine takes a list of results, not {results!r:.80}.")
    runs = [_checked_run(index, result) for index, result in enumerate(results)]
    if not runs:
        raise ValueError("combine needs at least one result.")
    for index, run in enumerate(runs[1:], 1):
        if cause := _parameter_difference(runs[0], run):
            raise different_targets(0, index, cause)
    _require_one_prior(runs)
    _require_distinct_draws(runs)
    _require_one_fingerprint(runs)
    return runs


def different_targets(first: int, second: int, cause: str) -> ValueError:
    return ValueError(
        f"Runs {first} and {second} are of different targets: {cause}. Only runs with the same "
        "function, data and prior can be pooled. To rank models, use wb.compare."
    )


def _checked_run(index: int, result: Any) -> Result:
    if not isinstance(result, Result):
        raise TypeError(
            f"Run {index} must be a Result, not {type(result).__name__}. wb.load reads a saved one."
        )
    evidence = result.log_evidence
    if result.chains is not None:
        raise ValueError(
            f"Run {index} holds Markov chains, which have no importance weights or evidence to "
            "pool. Pass its draws to wb.sample as start=, and combine that result."
        )
    if result.log_likelihood is None or evidence is None or not np.isfinite(evidence):
        raise ValueError(
            f"Run {index} has no importance weights or evidence: its draws were never compared "
            "with the target. Leave it out, or run it for longer."
        )
    if result.ess is None or "surrogate_error" in result.details:
        raise ValueError(
            f"The draws of run {index} come from a surrogate or a Laplace approximation, and have "
            "no importance weights of their own. Leave it out, or resume it into an exact run."
        )
    if result.mixture is None:
        raise ValueError(
            f"Run {index} has no mixture to show where it drew, as after mode() or reweighted(). "
            "Combine the original runs, and call those methods on the pooled result."
        )
    if any(isinstance(part, UserCode) for part in user_code(result.mixture.coordinates)):
        raise ValueError(
            f"The prior of run {index} was your own code, which a saved file does not hold. "
            "Load the run with it: wb.load(path, prior=...)."
        )
    return result.corrected()


def _parameter_difference(first: Result, second: Result) -> str | None:
    if first.names != second.names:
        return f"their parameters have the names {first.names} and {second.names}"
    for one, other in zip(first.variables, second.variables, strict=False):
        if one.labels != other.labels:
            return f"{one.name!r} has the options {one.labels} and {other.labels}"
    same = np.isclose(first.limits, second.limits, rtol=1e-12, atol=0).all(1)
    if not same.all():
        column = int(same.argmin())
        limits = " and ".join(str(run.limits[column].tolist()) for run in (first, second))
        return f"their priors give {first.names[column]!r} the limits {limits}"
    if first.periodic != second.periodic:
        return f"their periodic parameters are {first.periodic} and {second.periodic}"
    if (first.log_prior is None) != (second.log_prior is None):
        return "one has a function from the unit cube as its prior, and the other does not"
    return None


def _require_one_prior(runs: Sequence[Result]) -> None:
    """A run that holds its prior can test every other run."""
    if runs[0].log_prior is None:
        held = {i: t for i, r in enumerate(runs) if r.mixture and (t := prior_transform(r.mixture))}
        for first, second in pairwise(held):
            if not UserCode.standing_for(held[first]).matches(held[second]):
                raise different_targets(first, second, "their priors are different transforms")
        return
    for first, run in enumerate(runs):
        if (prior := known_prior(run)) is None:
            continue
        gaps = []
        for other in runs:
            rows = other.weighting.draw_indices[:_PROBES]
            gaps.append(prior.log_density(other.points[rows]) - np.asarray(other.log_prior)[rows])
        for second, gap in enumerate(gaps):
            if not np.median(np.abs(gap - gaps[first].mean())) < _PRIOR_TOLERANCE:
                cause = "their priors have different densities at the same points"
                raise different_targets(first, second, cause)
        return


def _require_one_fingerprint(runs: Sequence[Result]) -> None:
    """`sample` notes the log-likelihood at a few points that depend only on the prior."""
    for (first, one), (second, other) in combinations(enumerate(runs), 2):
        for key in filter(other.details.__contains__, fingerprint_of(one)):
            if not np.isclose(one.details[key], other.details[key], *_SINGLE_PRECISION):
                raise different_targets(
                    first, second, "their likelihoods differ at the same points"
                )


def fingerprint_of(run: Result) -> dict[str, float]:
    return {key: value for key, value in run.details.items() if key.startswith("fingerprint")}


def _require_distinct_draws(runs: Sequence[Result]) -> None:
    # Discrete values coincide by chance. Their weights do not, unless the draws are the same.
    whole = all(
        variable.discrete or np.ptp(runs[0].points[:, span]) == 0
        for variable, span in spans(runs[0].variables)
    )
    keys = [
        _row_keys(np.column_stack([run.points, run.log_weights]) if whole else run.points)
        for run in runs
    ]
    for first, second in combinations(range(len(runs)), 2):
        _, here, there = np.intersect1d(keys[first], keys[second], return_indices=True)
        if len(here) <= _CHANCE_REPEATS * min(len(keys[first]), len(keys[second])):
            continue
        one, other = runs[first], runs[second]
        for label, field in (("priors", "log_prior"), ("likelihoods", "log_likelihood")):
            values = getattr(one, field), getattr(other, field)
            if values[0] is not None and not np.allclose(values[0][here], values[1][there], 1e-9):
                raise different_targets(first, second, f"their {label} differ at the same points")
        raise ValueError(
            f"Runs {first} and {second} have {len(here):,} of the same draws, which would count "
            "twice. They are the same run, they share a seed, or one was extended or combined from "
            "the other. Keep only one of them, and give each run its own seed."
        )


def _row_keys(points: Array) -> Array:
    rows = np.ascontiguousarray(points, float)
    return rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
