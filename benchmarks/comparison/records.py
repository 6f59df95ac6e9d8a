"""One run's record, and the files that keep records as lines of JSON."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from enum import Enum
from pathlib import Path

from workbench.problems.challenges import Score

KEPT = Path(__file__).with_name("runs.jsonl")
MOST_STATED_ERRORS = 3


class Outcome(Enum):
    RIGHT = "right"
    DECLARED = "wrong, and said so"
    SILENT = "wrong, silently"
    UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Job:
    sampler: str
    version: str
    problem: str
    seed: int


@dataclass(frozen=True)
class Record:
    """What one answer of a job cost, and its errors. An unfinished run has only costs."""

    job: Job
    setting: str
    status: str
    cpu: str
    calls: int
    seconds: float
    cdf_error: float | None = None
    evidence_error: float | None = None
    stated_error: float | None = None
    reliable: bool | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        """A sampler says so by its verdict, or by an error bar that covers its only miss."""
        if self.status != "finished":
            return Outcome.UNFINISHED
        miss = abs(self.evidence_error or 0.0)
        if Score(self.cdf_error, miss).right:
            return Outcome.RIGHT
        covered = (
            Score(self.cdf_error, 0.0).right and miss <= MOST_STATED_ERRORS * self.stated_error
        )
        return Outcome.DECLARED if covered or self.reliable is False else Outcome.SILENT

    def to_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    @classmethod
    def from_line(cls, line: str) -> "Record":
        fields = json.loads(line)
        return cls(**fields | {"job": Job(**fields["job"])})


def read(path: Path) -> list[Record]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [Record.from_line(line) for line in lines]


def latest(runs: list[Record]) -> list[Record]:
    """The runs of the version of each sampler that was recorded last."""
    versions = {run.job.sampler: run.job.version for run in runs}
    return [run for run in runs if run.job.version == versions[run.job.sampler]]


def append(path: Path, record: Record) -> None:
    with path.open("a") as file:
        file.write(record.to_line())


def cpu_model() -> str:
    """With the family and model numbers, since a virtual machine's name spans generations."""
    path = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", path.read_text(), re.M)) if path.exists() else {}
    if {"model name", "cpu family", "model"} <= fields.keys():
        return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
    return platform.processor() or platform.machine()
