"""What a run writes into its checkpoint for `workbench view`. docs/exploring.md describes it."""

import os
import socket
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from workbench.engine.kernels.resampling import stratified
from workbench.engine.results import Result
from workbench.engine.results.quantities import option_labels
from workbench.engine.samplers.assembly import weighting
from workbench.engine.samplers.plan import Step
from workbench.engine.target.evaluator import Evaluator
from workbench.engine.target.stored import REPORT
from workbench.engine.variables import Variable

_DRAWS = 1000
_SHORTEST_PAUSE, _LONGEST_PAUSE, _SHARE_OF_THE_RUN = 1.0, 60.0, 0.01
# Draws take time to make and room to store, so they come ever more seldom.
_GROWTH, _PAUSE_PER_COST = 1.1, 50
_NUMBERS = ("log_evidence", "log_evidence_error", "ess", "pareto_k")
_UNFINISHED = "The run is unfinished, so these draws may still miss a mode."


def host() -> int:
    """Tells whether a process id is this computer's, without naming the computer."""
    return zlib.crc32(socket.gethostname().encode())


class Reporter:
    """Writes progress reports, without ever affecting the run. Use it as a context manager.

    Attributes
    ----------
    outcome
        The run's result, once it has one.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._count, self._drawn_at = evaluator, 0, 0
        self._state: dict[str, Any] = {"stage": "starting"}
        self._first: tuple[float, int] | None = None
        self._due = dict.fromkeys(("count", "step", "draws"), np.inf)
        self.outcome: Result | None = None

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        if self._evaluator.saved_to:
            self._due = dict.fromkeys(self._due, self._began + _SHORTEST_PAUSE)
        return self

    def __exit__(self, _: object, error: BaseException | None, *trace: object) -> None:
        outcome, ending = self.outcome, {"ended": "stopped"}
        if isinstance(error, Exception):
            ending = {"ended": "failed", "reason": f"{type(error).__name__}: {error}"[:500]}
            outcome = getattr(error, "result", None)
        elif outcome is not None and outcome.finished:
            ending = {"ended": "finished"}
        self._state |= ending
        self._count = self._evaluator.count
        with suppress(KeyboardInterrupt):  # it must not cost the result
            if outcome is None or not self._write(lambda: outcome):
                self._write()

    def expect(self, evaluations: int) -> None:
        self._state["batch_ends_at"] = self._evaluator.count + evaluations

    def count(self, evaluations: int) -> None:
        self._count = evaluations
        self._write_if_due("count")

    def show(self, step: Step) -> None:
        self._count, record = step.n_evaluations, step.record
        self._state |= {key: float(record[key]) for key in _NUMBERS if key in record}
        left = int(record.get("evaluations_left", 0))
        self._state |= {"stage": step.stage, "draws_end_at": self._count + left}
        began = time.monotonic()
        if began >= self._due["draws"] and self._count > _GROWTH * self._drawn_at:
            written, now = self._write(lambda: _still_running(step.result())), time.monotonic()
            # The first ones may include a compilation, which says nothing of the next.
            pause = min(_PAUSE_PER_COST * (now - began), now - self._began)
            self._due["draws"] = now + max(pause, _SHORTEST_PAUSE)
            if written:
                self._drawn_at = self._count
                return
        self._write_if_due("step")

    def _write_if_due(self, occasion: str) -> None:
        if (now := time.monotonic()) >= self._due[occasion] and self._write():
            pause = _SHARE_OF_THE_RUN * (now - self._began)
            self._due[occasion] = now + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _write(self, result: Callable[[], Result] | None = None) -> bool:
        """False if the checkpoint took no report, as while it is being replayed."""
        made = []

        def content() -> dict[str, Any]:
            now = time.monotonic()
            since, before = self._first = self._first or (now, self._count)
            report = self._state | {"evaluations": self._count, "host": host(), "pid": os.getpid()}
            if self._count > before:
                report["seconds_each"] = (now - since) / (self._count - before)
            made.append(report | ({"posterior": _thinned(result())} if result else {}))
            return made[0]

        with suppress(Exception):
            self._evaluator.add_memo(REPORT, content)
        return bool(made)


def _still_running(result: Result) -> Result:
    return replace(result, run_faults=(_UNFINISHED, *result.run_faults))


def _thinned(result: Result) -> dict[str, Any]:
    result = result.corrected()
    picked = stratified(result.weights, _DRAWS, np.random.default_rng(0))
    rows, counts = np.unique(picked, return_counts=True)
    labels = result.mode_labels
    return {
        "variables": [
            (each.name, each.shape, each.discrete, each.options and option_labels(each))
            for each in result.variables
        ],
        "points": result.points[rows],
        "counts": counts.astype(np.int16),
        "mode_labels": None if labels is None else labels[rows].astype(np.int32),
        "limits": result.limits,
        "periodic": result.periodic,
        "faults": (*result.run_faults, *result.weighting.faults),
        **{key: getattr(result, key) for key in (*_NUMBERS, "notes", "n_evaluations", "seconds")},
    }


def reported_result(plain: Mapping[str, Any], finished: bool) -> Result:
    """The posterior in a report. It is `finished` only in a run's last report."""
    variables = tuple(Variable(*each) for each in plain["variables"])
    names = tuple(column for variable in variables for column in variable.columns)
    points, counts, labels = plain["points"], plain["counts"].astype(float), plain["mode_labels"]
    if points.shape != (len(counts), len(names)) or plain["limits"].shape != (len(names), 2):
        raise ValueError("its points do not fit its names")
    # The errors must allow both for the run's own noise and for the thinning.
    variance = 1 / (plain["ess"] or np.inf) + 1 / counts.sum()
    worth = min(1.0, float(counts @ counts / counts.sum() ** 2 / variance))
    return Result(
        names=names,
        variables=variables,
        points=points,
        weighting=weighting(np.log(counts), int(counts.sum()), 0, []),
        limits=plain["limits"],
        periodic=tuple(plain["periodic"]),
        mode_labels=None if labels is None else labels.astype(int),
        details={"surrogate_ess_share": worth},
        finished=finished,
        run_faults=tuple(plain["faults"]) or (() if finished else (_UNFINISHED,)),
        **{key: plain[key] for key in (*_NUMBERS, "notes", "n_evaluations", "seconds")},
    )
