"""A run as its checkpoint shows it: how it stands, and its posterior so far."""

import os
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.engine.samplers.reports import host, reported_result
from workbench.engine.target.following import Contents, Follower
from workbench.errors import CheckpointError
from workbench.viewer.sample import ViewedSample

_LEAST_SILENCE, _SILENT_CALLS = 300.0, 20
_RESUME = "The same call goes on from this file."


@dataclass(frozen=True)
class Standing:
    """`state` is "running", "finished", "stopped", "failed", "killed", "unknown" or "lost"."""

    name: str
    state: str
    remarks: tuple[str, ...]
    sample: ViewedSample | None = None
    stage: str | None = None
    evaluations: int = 0
    ess: float | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    seconds_left: float | None = None
    left_for: str = ""
    silence: float = 0.0


class FollowedJob:
    """Several pages may share one."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self._follower, self._lock = name, Follower(path), threading.Lock()
        self._sample: tuple[Any, bool, ViewedSample] | None = None
        self._last = self._standing(self._follower.read())

    def poll(self) -> Standing:
        with self._lock:
            try:
                self._last = self._standing(self._follower.read())
            except (OSError, CheckpointError) as error:
                remark = (
                    f"The file can no longer be read, so this is the last that it said. {error}"
                )
                return replace(self._last, state="lost", remarks=(remark,), seconds_left=None)
            return self._last

    def _standing(self, contents: Contents) -> Standing:
        try:
            return self._described(contents)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"The checkpoint {self._follower.path} is damaged: a report in it cannot be read "
                f"({error!r}). Copy it again."
            ) from None

    def _described(self, contents: Contents) -> Standing:
        report, silence = contents.report, max(time.time() - contents.modified, 0.0)
        if "ended" in report and contents.since_report:
            report = {}  # a later job has taken the file up
        state, remarks = _state(report, silence)
        count = int(report["evaluations"]) + contents.since_report if report else None
        sample = self._posterior(contents, state == "finished")
        if sample is None:
            remarks.append(_no_posterior(contents))
        elif state == "finished":
            remarks.append(
                f"This shows {len(sample.given.draws):,} of its draws. For the whole result, with "
                "sliders for the priors, repeat the call and use result.save()."
            )
        else:
            remarks.append(f"The draws are from call {sample.given.n_evaluations:,}.")
        if contents.damaged_lines:
            remarks.append(f"Damaged lines, which are ignored: {contents.damaged_lines:,}.")
        # Until the draws say more, a surrogate or a Laplace approximation has the evidence.
        known = (contents.with_posterior or {}).get("posterior", {})
        numbers = known if "posterior" in report or "ess" not in report else report
        ess, evidence, error = (
            None if numbers.get(key) is None else float(numbers[key])
            for key in ("ess", "log_evidence", "log_evidence_error")
        )
        left = _time_left(report, count or 0) if state == "running" else (None, "")
        count, stage = contents.evaluations if count is None else count, report.get("stage")
        return Standing(
            self.name,
            state,
            tuple(remarks),
            sample,
            stage,
            count,
            ess,
            evidence,
            error,
            *left,
            silence,
        )

    def _posterior(self, contents: Contents, finished: bool) -> ViewedSample | None:
        if (report := contents.with_posterior) is None:
            return None
        finished = finished and report is contents.report
        if self._sample is None or self._sample[0] is not report or self._sample[1] != finished:
            source = f"posterior_so_far({str(self._follower.path)!r})"
            result = reported_result(report["posterior"], finished)
            self._sample = report, finished, ViewedSample(self.name, result, source, thinned=True)
        return self._sample[2]


def _state(report: dict[str, Any], silence: float) -> tuple[str, list[str]]:
    match report.get("ended"):
        case "finished":
            return "finished", []
        case "failed":
            return "failed", [str(report.get("reason")), _RESUME]
        case "stopped":
            return "stopped", [f"A budget or an interruption ended it. {_RESUME}"]
    if not report:
        return "unknown", [
            "The file has no report from its latest job, which has only just begun or ran under an "
            "earlier version."
        ]
    if os.name == "posix" and report["host"] == host():
        if _exists(int(report["pid"])):
            return "running", []
        return "killed", [f"Its process has gone, without ending the run. {_RESUME}"]
    if silence > max(_LEAST_SILENCE, _SILENT_CALLS * report.get("seconds_each", 0.0)):
        return "unknown", [f"It has long been silent, and may have been killed. {_RESUME}"]
    return "running", []


def _exists(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    try:  # a process that has died keeps its id until its parent waits for it
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return True


def _time_left(report: dict[str, Any], count: int) -> tuple[float | None, str]:
    for key, words in (
        ("draws_end_at", "or more, to reach the ESS"),
        ("batch_ends_at", "in this batch"),
    ):
        if "seconds_each" in report and report.get(key, 0) > count:
            return float((report[key] - count) * report["seconds_each"]), words
    return None, ""


def _no_posterior(contents: Contents) -> str:
    text = "It holds no posterior yet: a run adds one as it goes on from this file."
    if contents.best is None:
        return text
    value, point = contents.best
    where = ", ".join(f"{n} = {x:.5g}" for n, x in zip(contents.names, point, strict=True))
    return f"{text} The highest log-likelihood so far is {value:.6g}, at {where:.400}."
