"""Pool several runs on one target into one result."""

import copy
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from workbench._typing import Array, Seed
from workbench.engine.coordinates.description import describe
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.survey import ThinnedEvaluations, split
from workbench.engine.results.combining import shape, verdict
from workbench.engine.results.combining.checks import checked_runs, fingerprint_of
from workbench.engine.results.combining.overlap import checked_overlap
from workbench.engine.results.combining.pooled_runs import PooledRuns
from workbench.engine.results.diagnostics import Importance, pareto_k
from workbench.engine.results.export import named_extras
from workbench.engine.results.moments import error_after_reweighting
from workbench.engine.results.result import Result, Weighting
from workbench.engine.results.verdict import importance_faults

_LEAST_DRAWS = 1000
_COUNTS = ("climbs", "compile_seconds", "gradient_evaluations", "search_evaluations")
_REMEDY = "Add a run with start= set to this result."


def combine(results: Iterable[Result], *, seed: Seed = 0) -> Result:
    """Pool independent runs on one target, even if each missed modes that another found.

    This is multiple importance sampling: each run contributes only in the regions that it sampled.
    So the evidence covers all that any run found, and where runs overlap, their effective sample
    sizes add. The likelihood is not called.

    Parameters
    ----------
    results
        Results of `sample`, WGMA, LMA or EM-GMA, with different seeds. Messages number them from 0.
    seed
        For resampling the draws and fitting the mixture. The weights do not depend on it.

    Raises
    ------
    ValueError
        If the runs are seen to be of different targets, share draws, or lack importance weights.
    """
    runs, rng = checked_runs(results), np.random.default_rng(seed)
    if len(runs) == 1:
        return runs[0]
    coverage, pairs = PooledRuns(runs), combinations(range(len(runs)), 2)
    overlaps = [checked_overlap(coverage, first, second, rng) for first, second in pairs]
    missed = verdict.missed_masses(coverage)
    faults, notes = verdict.messages(coverage, missed, overlaps)
    importance, labels = _importance(coverage), shape.pooled_labels(coverage, rng)
    # Pooling only lowers a point's weight, so a sound run's heaviest has passed a stricter test.
    tested = coverage.sound[coverage.owners[coverage.weights.argmax()]]
    weight_faults = [] if tested else importance_faults(importance, _REMEDY)
    extras, dropped = _extras(runs)
    if dropped:
        notes.append(f"The extras {dropped} are left out, because not every run has them alike.")

    complete = [i for i, run in enumerate(runs) if run.reliable and not missed[i]]
    if complete:
        mixture = copy.copy(coverage.mixture(max(complete, key=coverage.sizes.__getitem__)))
    else:
        mixture = copy.copy(shape.fitted_mixture(coverage, labels, rng))
    trusted = not (faults or weight_faults or missed.any())
    mixture.searched = trusted and mixture.searched
    mixture.survey = _survey(runs, mixture, importance.log_evidence)
    draws = stratified(coverage.weights, max(int(np.ceil(importance.ess)), _LEAST_DRAWS), rng)
    return Result(
        names=runs[0].names,
        variables=runs[0].variables,
        derived=tuple(name for name in runs[0].derived if name in named_extras(extras)),
        limits=runs[0].limits,
        periodic=runs[0].periodic,
        kept_prior=next((run.kept_prior for run in runs if run.kept_prior), None),
        points=coverage.points,
        weighting=Weighting(coverage.log_weights, draws, tuple(weight_faults)),
        log_likelihood=coverage.log_likelihood,
        log_prior=None if runs[0].log_prior is None else coverage.log_prior,
        extras=extras,
        log_evidence=importance.log_evidence,
        log_evidence_error=importance.log_evidence_error,
        ess=importance.ess,
        pareto_k=importance.pareto_k,
        mixture=mixture,
        mode_labels=labels,
        details=_details(runs) | {"search_complete": float(mixture.searched)},
        n_evaluations=sum(run.n_evaluations for run in runs),
        seconds=sum(run.seconds for run in runs),
        settings={"sampler": "combine", "runs": [run.settings for run in runs]},
        finished=any(run.finished for run in runs),
        run_faults=tuple(faults),
        notes=tuple(notes),
    )


def _importance(coverage: PooledRuns) -> Importance:
    weights, errors = coverage.weights, []
    for run, rows in zip(coverage.runs, coverage.rows, strict=True):
        mass, within = weights[rows].sum(), normalise(coverage.log_weights[rows])
        # The second bound keeps the gain of a stratified run whose weights have hardly changed.
        bound = (run.log_evidence_error or 0.0) + np.linalg.norm(within - run.weights)
        errors.append(mass * min(error_after_reweighting(run, within), bound))
    # Runs weigh their points on different scales, which together would pass for a heavy tail.
    heaviest = coverage.rows[coverage.owners[weights.argmax()]]
    return Importance(
        log_evidence=coverage.log_evidence,
        log_evidence_error=float(np.linalg.norm(errors)),
        ess=float(1 / (weights @ weights)),
        pareto_k=pareto_k(weights[heaviest]),
        largest_share=float(weights.max()),
    )


def _survey(
    runs: Sequence[Result], mixture: Mixture, log_evidence: float
) -> ThinnedEvaluations | None:
    """The joined surveys of the runs that worked in the mixture's coordinates."""
    outer, parts = describe(split(mixture.coordinates)[1]), []
    for run in runs:
        assert run.mixture is not None and run.log_evidence is not None
        if run.mixture.survey and describe(split(run.mixture.coordinates)[1]) == outer:
            parts.append(run.mixture.survey.rescaled(run.log_evidence - log_evidence))
    return ThinnedEvaluations.join(parts) if parts else None


def _extras(runs: Sequence[Result]) -> tuple[Array | dict[str, Array] | None, list[str]]:
    """The extras that all runs have in the same shape, and the names of the rest."""
    named = [named_extras(run.extras) for run in runs]
    joined, dropped = {}, []
    for name in dict.fromkeys(name for each in named for name in each):
        parts = [each[name] for each in named if name in each]
        if len(parts) < len(runs) or len({part.shape[1:] for part in parts}) > 1:
            dropped.append(name)
            continue
        kinds = {"f" if part.dtype.kind in "biu" else part.dtype.kind for part in parts}
        joined[name] = np.concatenate(parts, dtype=object if len(kinds) > 1 else None)
    return (joined or None) if isinstance(runs[0].extras, dict) else joined.get("extras"), dropped


def _details(runs: Sequence[Result]) -> dict[str, float]:
    def values(key: str) -> list[float]:
        return [run.details[key] for run in runs if key in run.details]

    details = {key: float(sum(values(key))) for key in _COUNTS if values(key)}
    for run in runs:
        details |= fingerprint_of(run)
    if shares := values("zero_density_share"):
        details["zero_density_share"] = float(np.mean(shares))
    if basins := values("smallest_basin"):
        details["smallest_basin"] = 1 / sum(1 / basin for basin in basins)
    return details
