"""A checkpoint's file: locked while in use, read once, and from then on only appended to."""

import codecs
import contextlib
import os
import re
import time
import weakref
from pathlib import Path
from typing import Any

from filelock import lock_descriptor

from workbench.engine.target import records
from workbench.engine.target.records import Entry
from workbench.engine.target.stored import REPORT
from workbench.errors import CheckpointError, warn

VERSION = 1

_TITLE = b"gma-workbench checkpoint %d\n" % VERSION
_ANY_TITLE = re.compile(rb"gma-workbench checkpoint (\d+)")
_LONGEST_TITLE = 100
_SYNC_SECONDS = 10.0

_open_journals: "weakref.WeakSet[Journal]" = weakref.WeakSet()


class Journal:
    """Opening creates a missing file, and changes no other until `begin` or `mend`.

    Attributes
    ----------
    header
        What identifies the run, or None in a new file.
    failure
        Why a write has failed, after which none is tried.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: dict[str, Any] | None = None
        self.failure: str | None = None
        self._warned_of_extras = False
        self._sound_bytes = self._damaged = 0
        self._lacks_newline = False
        self._sync_at = time.monotonic() + _SYNC_SECONDS
        try:
            if path.exists() and not path.is_file():
                raise CheckpointError(f"The checkpoint {path} must be a regular file, and is not.")
            self._file = path.open("a+b", buffering=0)
        except OSError as error:
            raise self._unusable(error) from error
        _open_journals.add(self)
        if not _lock(self._file.fileno(), path):
            self._file.close()
            raise CheckpointError(
                f"The checkpoint {path} is in use by another run. Wait for it to end, close its "
                "steps(), or give this run another path."
            )

    def read(self) -> list[Entry]:
        entries = []
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            if not self._has_title(file.readline(_LONGEST_TITLE)):
                return []
            line = file.readline()
            header = records.from_line(line)
            if header is None and not line.endswith(b"\n"):
                return []
            if header is None or not {"seed", "names", "prior"} <= set(header):
                raise CheckpointError(
                    f"The checkpoint {self.path} is damaged in its second line, which says what "
                    "run it belongs to. Restore it from a copy, or give another path."
                )
            self.header, self._sound_bytes = header, file.tell()
            for line in file:
                record = records.from_line(line)
                entry = records.from_record(record, len(header["names"])) if record else None
                if entry is None and not line.endswith(b"\n"):
                    break
                if entry is not None and (entry.memo or {}).get("kind") != REPORT:
                    entries.append(entry)
                self._damaged += entry is None and not line.isspace()
                self._sound_bytes += len(line)
                self._lacks_newline = not line.endswith(b"\n")
        return entries

    def begin(self, header: dict[str, Any]) -> None:
        try:
            self._file.truncate(0)
            self._write(_TITLE + records.to_line(header))
        except OSError as error:
            raise self._unusable(error) from error

    def mend(self) -> None:
        """Cut off what a killed run left half written."""
        try:
            if os.fstat(self._file.fileno()).st_size > self._sound_bytes:
                self._file.truncate(self._sound_bytes)
            if self._lacks_newline:
                self._write(b"\n")
        except OSError as error:
            raise self._unusable(error) from error
        if self._damaged:
            warn(
                f"The checkpoint {self.path} has damaged lines ({self._damaged:,}). They are "
                "ignored, and their points are evaluated again."
            )

    def append(self, entry: Entry) -> None:
        if self.failure:
            return
        try:
            for record in records.to_records(entry):
                self._write(records.to_line(record))
                if (kinds := record.get("unstored")) and not self._warned_of_extras:
                    self._warned_of_extras = True
                    warn(
                        f"A checkpoint cannot hold extras of type {', '.join(kinds)}. The values "
                        "are saved, but after resuming those extras are missing. Return numbers, "
                        "strings, arrays, tuples and dicts."
                    )
        except OSError as error:
            self._give_up(error)
        if time.monotonic() >= self._sync_at:
            self.sync()

    def sync(self) -> None:
        """Force the file to disk, which is when a network file system reports a failure."""
        try:
            if not (self.failure or self._file.closed):
                os.fsync(self._file.fileno())
                if not os.fstat(self._file.fileno()).st_nlink:
                    raise OSError("it has been deleted")
        except OSError as error:
            self._give_up(error)
        self._sync_at = time.monotonic() + _SYNC_SECONDS

    def close(self) -> None:
        try:
            self.sync()
        finally:
            with contextlib.suppress(OSError):
                self._file.close()

    def _has_title(self, line: bytes) -> bool:
        """False for a file that is empty or was cut off within its title."""
        if line != _TITLE and _TITLE.startswith(line):
            return False
        title = _ANY_TITLE.fullmatch(line.removeprefix(codecs.BOM_UTF8).strip())
        if title is None or not line.endswith(b"\n"):
            raise CheckpointError(
                f"{self.path} exists and is not a checkpoint of this package, so it is left "
                "alone. Give another path."
            )
        if int(title[1]) != VERSION:
            raise CheckpointError(
                f"The checkpoint {self.path} has format {int(title[1])}, and this version reads "
                f"format {VERSION}. Upgrade the package, or give another path."
            )
        return True

    def _write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._file.fileno(), data) :]

    def _give_up(self, error: OSError) -> None:
        self.failure = (
            f"The checkpoint {self.path} can no longer be written: {error.strerror or error}. The "
            "run's further evaluations are not saved in it."
        )
        warn(self.failure)

    def _unusable(self, error: OSError) -> CheckpointError:
        reason = error.strerror if self.path.parent.is_dir() else "its folder does not exist"
        return CheckpointError(f"The checkpoint {self.path} cannot be written: {reason}.")


def _lock(descriptor: int, path: Path) -> bool:
    """The system drops the lock when the file is closed or its process dies."""
    try:
        return lock_descriptor(descriptor, blocking=False)
    except OSError:
        warn(f"The file system cannot lock {path}. Make sure that no other run uses it.")
        return True


def _let_go_in_child() -> None:
    """A forked worker would otherwise hold the lock after the run has ended."""
    for journal in _open_journals:
        journal._file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)
