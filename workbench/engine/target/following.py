"""Read a checkpoint as it grows. It is never locked or written, so its run cannot notice."""

import codecs
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from workbench._typing import Array
from workbench.engine.target import records
from workbench.engine.target.journal import VERSION
from workbench.engine.target.stored import REPORT
from workbench.errors import CheckpointError

_TITLE, _LONGEST_TITLE = b"gma-workbench checkpoint", 100
_TAIL = 64


@dataclass
class Contents:
    """What a checkpoint has held so far.

    Attributes
    ----------
    names
        Empty until the file has its header.
    evaluations, since_report
        How many it holds, and how many of them follow the latest `report`.
    with_posterior
        The latest report that has draws.
    best
        The highest value, and its point.
    modified
        When the file last changed, in seconds since the epoch.
    """

    names: tuple[str, ...] = ()
    evaluations: int = 0
    since_report: int = 0
    damaged_lines: int = 0
    report: dict[str, Any] = field(default_factory=dict)
    with_posterior: dict[str, Any] | None = None
    best: tuple[float, Array] | None = None
    modified: float = 0.0


def is_checkpoint(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_LONGEST_TITLE).removeprefix(codecs.BOM_UTF8).startswith(_TITLE)


class Follower:
    def __init__(self, path: Path) -> None:
        self.path, self._contents = path, Contents()
        self._offset, self._tail = 0, b""

    def read(self) -> Contents:
        """Take in the whole lines that are new. A file that has been replaced is read afresh."""
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._tail))
            if file.read(len(self._tail)) != self._tail or not self._contents.names:
                self._begin(file)
            contents = self._contents
            contents.modified = os.fstat(file.fileno()).st_mtime
            for line in file if contents.names else ():
                if not line.endswith(b"\n") and records.from_line(line) is None:
                    break  # it is still being written
                self._take(line)
                self._offset, self._tail = self._offset + len(line), line[-_TAIL:]
        return contents

    def _begin(self, file: BinaryIO) -> None:
        self._contents, self._offset, self._tail = Contents(), 0, b""
        file.seek(0)
        title = file.readline(_LONGEST_TITLE).removeprefix(codecs.BOM_UTF8).strip()
        line, version = file.readline(), title.removeprefix(_TITLE).strip()
        if not line.endswith(b"\n") and (b"%s %d" % (_TITLE, VERSION)).startswith(title):
            return
        if not (title.startswith(_TITLE) and version.isdigit()):
            raise CheckpointError(
                f"{self.path} is not a checkpoint of gma-workbench, or its first line was changed."
            )
        if int(version) != VERSION:
            raise CheckpointError(
                f"The checkpoint {self.path} has format {int(version)}, and this version reads "
                f"format {VERSION}. Upgrade gma-workbench."
            )
        names = (records.from_line(line) or {}).get("names")
        if not (isinstance(names, list) and names):
            raise CheckpointError(
                f"The checkpoint {self.path} is damaged in its second line, which says what run it "
                "belongs to. Copy it again."
            )
        self._contents.names = tuple(map(str, names))
        self._offset, self._tail = file.tell(), line[-_TAIL:]

    def _take(self, line: bytes) -> None:
        contents, record = self._contents, records.from_line(line)
        entry = records.from_record(record, len(contents.names)) if record else None
        if entry is None:
            contents.damaged_lines += not line.isspace()
        elif entry.memo is not None and entry.memo.get("kind") == REPORT:
            contents.report, contents.since_report = entry.memo, 0
            if "posterior" in entry.memo:
                contents.with_posterior = entry.memo
        elif entry.in_sequence and len(entry.points):
            contents.evaluations += len(entry.points)
            contents.since_report += len(entry.points)
            values = entry.values.log_likelihood
            row = np.where(np.isnan(values), -np.inf, values).argmax()
            if values[row] > (contents.best[0] if contents.best else -np.inf):
                contents.best = float(values[row]), entry.points[row]
