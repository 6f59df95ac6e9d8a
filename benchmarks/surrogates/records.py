"""One run's record, and the files that keep records as lines of JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Record:
    """`status` is the sampler's own verdict, or "capped", or "failed" with the reason."""

    sampler: str
    model: str
    seed: int
    version: str
    day: str
    cpu: str
    cap_seconds: float
    status: str
    calls: int
    batches: int
    own_seconds: float
    cdf_error: float | None
    evidence_error: float | None

    @property
    def finished(self) -> bool:
        return self.status in ("converged", "not converged")

    def to_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read(path: Path) -> list[Record]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [Record(**json.loads(line)) for line in lines]


def append(path: Path, record: Record) -> None:
    with path.open("a") as file:
        file.write(record.to_line())
