"""Carry out a list of runs and tabulate them, losing none to a failure or to Ctrl-C."""

import numbers
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from workbench.engine.results import Result
from workbench.engine.samplers.progress import run_counter
from workbench.engine.target import Target
from workbench.errors import warn
from workbench.metrics import Reference
from workbench.studies.processor_time import Stopwatch
from workbench.studies.warm_up import warm_up

if TYPE_CHECKING:
    import pandas as pd

Score: TypeAlias = Reference | Callable[[Result], float | Mapping[str, float]] | None

_INTERRUPTED = "it was interrupted"


@dataclass(frozen=True)
class PlannedRun:
    """One run to make.

    Attributes
    ----------
    labels
        The first cells of its row.
    corrected_labels
        Those of a second row, for its `corrected()` result, if one is wanted.
    """

    labels: dict[str, Any]
    build: Callable[[], Any]
    options: dict[str, Any]
    corrected_labels: dict[str, Any] | None = None
    keep_result: bool = False


@dataclass
class RunRow:
    """One row of the table."""

    labels: dict[str, Any]
    measures: dict[str, Any] = field(default_factory=lambda: _measures(None))
    scores: dict[str, Any] = field(default_factory=dict)
    result: Result | None = None
    error: str | None = None


def carry_out(
    runs: Sequence[PlannedRun], target: Any, score: Score, progress: bool | None
) -> list[RunRow]:
    """The outcome of every run, or of those that started before Ctrl-C."""
    if not (score is None or isinstance(score, Reference) or callable(score)):
        raise TypeError(
            f"score must be a Reference or a function of the Result, not {type(score).__name__}. "
            "To score against draws, give metrics.Reference(draws)."
        )
    _refuse_shared_checkpoints(runs)
    on = _target_of(target)
    warm_up(target)
    outcomes: list[RunRow] = []
    done = 0
    try:
        with run_counter(len(runs), progress) as bar:
            for run in runs:
                bar.set_description_str(_described(run.labels), refresh=False)
                bar.update(0)
                for outcome in _outcomes(run, on, score):
                    outcomes.append(outcome)  # one by one, as the next may be interrupted
                done += 1
                bar.update()
    except KeyboardInterrupt:
        warn(f"Interrupted after {done} of {len(runs)} runs. The table has the rows so far.")
    if failed := [row for row in outcomes if row.error not in (None, _INTERRUPTED)]:
        warn(
            f"{len(failed)} of {len(outcomes)} rows failed, and the `error` column says why. The "
            f"first has {_described(failed[0].labels)}: {failed[0].error}"
        )
    return outcomes


def tabulate(outcomes: Sequence[RunRow]) -> "pd.DataFrame":
    """Labels, measures, scores and errors. A column whose name is taken gains a prefix."""
    import pandas as pd

    table = pd.DataFrame([row.labels for row in outcomes])
    measures = pd.DataFrame([row.measures for row in outcomes], columns=list(_measures(None)))
    if measures["compile_seconds"].isna().all():
        del measures["compile_seconds"]
    scores = pd.DataFrame([row.scores for row in outcomes])
    for prefix, part in (("result_", measures), ("score_", scores)):
        for name in part:
            taken = name in table or name in ("error", "result")
            if taken and part is scores and not part[name].equals(table.get(name)):
                warn(f"The table has its own column {name!r}, so that score is in 'score_{name}'.")
            table[prefix + name if taken else name] = part[name]
    table["error"] = pd.Series([row.error for row in outcomes], dtype=object)
    return table


def _outcomes(run: PlannedRun, target: Target, score: Score) -> Iterator[RunRow]:
    rows = [RunRow(labels) for labels in (run.labels, run.corrected_labels) if labels is not None]
    try:
        sampler = _sampler_of(run)
        with Stopwatch() as watch:
            result = sampler.run(target, progress=False, **run.options)
    except Exception as error:
        for row in rows:
            row.error = _in_words(error)
        yield from rows
        return
    # The driver answers Ctrl-C with an unfinished result, but the whole study must stop.
    interrupted = bool(result.details.get("interrupted"))
    for row, view in zip(rows, (result, result.corrected()), strict=False):
        row.measures = _measures(view, watch.seconds if _all_time_is_seen(run) else np.nan)
        row.result = view if run.keep_result else None
        row.error = _INTERRUPTED
        yield row  # first, so that Ctrl-C while it is scored does not lose the run
        if not interrupted:
            row.scores, row.error = _scored(view, score)
    if interrupted:
        raise KeyboardInterrupt


def _sampler_of(run: PlannedRun) -> Any:
    sampler = run.build()
    if not hasattr(sampler, "run"):
        raise TypeError(f"The function must return a sampler, not {type(sampler).__name__}.")
    return sampler


def _all_time_is_seen(run: PlannedRun) -> bool:
    """An executor's processes outlive the run, and Windows does not report a worker's time."""
    in_workers = run.options.get("workers") not in (None, 1)
    return run.options.get("executor") is None and not (in_workers and os.name == "nt")


def _measures(result: Result | None, processor_seconds: float = np.nan) -> dict[str, Any]:
    def number(name: str) -> float:
        value = getattr(result, name, None)
        return np.nan if value is None else value

    return {
        "n_evaluations": number("n_evaluations"),
        "seconds": number("seconds"),
        "processor_seconds": processor_seconds,
        "compile_seconds": getattr(result, "details", {}).get("compile_seconds", np.nan),
        "n_draws": np.nan if result is None else len(result.draws),
        "reliable": result is not None and bool(result.reliable),
        "finished": result is not None and bool(result.finished),
        **{name: number(name) for name in ("log_evidence", "log_evidence_error", "ess")},
    }


def _scored(result: Result, score: Score) -> tuple[dict[str, Any], str | None]:
    """The scores, or else why there are none."""
    if score is None:
        return {}, None
    try:
        value = score.score(result) if isinstance(score, Reference) else score(result)
        if isinstance(value, Mapping):
            return {str(name): cell for name, cell in value.items()}, None
        if isinstance(value, numbers.Real | np.bool_) or getattr(value, "shape", None) == ():
            return {"score": float(value)}, None
        raise TypeError(f"score must return a number or a dict, not {type(value).__name__}.")
    except Exception as error:
        return {}, f"in score, {_in_words(error)}"


def _target_of(subject: Any) -> Target:
    target = subject.target() if callable(getattr(subject, "target", None)) else subject
    if not isinstance(target, Target):
        raise TypeError(
            f"The runs need a Target or a Problem, not {type(subject).__name__}. Wrap a function: "
            "wb.Target(fn, bounds=...)."
        )
    return target


def _refuse_shared_checkpoints(runs: Sequence[PlannedRun]) -> None:
    paths = [os.fspath(path) for run in runs if (path := run.options.get("checkpoint"))]
    if len(set(paths)) < len(paths):
        raise ValueError("A checkpoint belongs to one run, and several of these would share one.")


def _described(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
