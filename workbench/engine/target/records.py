"""The lines of a checkpoint: JSON behind a checksum. docs/saved-format.md describes them."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.calling.spool import Spooled, all_kept

_PLAIN_KINDS = "biufcSUmM"
_LINE_BYTES = 1_000_000
_to_json = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class Entry:
    """Consecutive evaluations, from position `at` in the sequence that a run asks for.

    `wasted` counts calls that gave no value. If `raised` is not 0, a vectorized function raised
    on that many points from `at`, and they were tried again in halves. The calls of a gradient
    form a sequence of their own. An entry with a sampler's `memo` has no points. `unstored` names
    the types of extras that the file holds as None. An entry that is `ahead` has one point, which
    the run had not yet asked for, and so no position.
    """

    at: int
    points: Array
    values: Values
    wasted: int = 0
    raised: int = 0
    of_gradient: bool = False
    memo: dict[str, Any] | None = None
    unstored: tuple[str, ...] = ()
    ahead: bool = False

    @property
    def in_sequence(self) -> bool:
        """Whether these are calls of the function that the run has asked for."""
        return self.memo is None and not self.of_gradient and not self.ahead

    @classmethod
    def of_memo(cls, at: int, memo: dict[str, Any]) -> "Entry":
        return cls(at, np.empty((0, 0)), Values(np.empty(0)), memo=memo)


def to_line(record: dict[str, Any]) -> bytes:
    text = _to_json(record).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def from_line(line: bytes) -> dict[str, Any] | None:
    """None if the line is damaged."""
    checksum, _, text = line.strip().partition(b" ")
    if not text or checksum != b"%08x" % zlib.crc32(text):
        return None
    try:
        record = json.loads(text)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def to_records(entry: Entry) -> Iterator[dict[str, Any]]:
    """One record, or several if the extras are large."""
    extras, n = entry.values.extras, len(entry.points)
    size = n if extras is None or n < 2 else 1 + _LINE_BYTES // len(_to_json(_plain(extras[0])))
    yield to_record(entry if n <= size else _part(entry, np.arange(size)))
    for start in range(size, n, max(size, 1)):
        rows = np.arange(start, min(start + size, n))
        yield to_record(replace(_part(entry, rows), wasted=0, raised=0))


def _part(entry: Entry, rows: Array) -> Entry:
    at = entry.at + int(rows[0])
    return replace(entry, at=at, points=entry.points[rows], values=entry.values.take(rows))


def to_record(entry: Entry) -> dict[str, Any]:
    values = entry.values
    if entry.memo is not None:
        return {"at": entry.at, "points": "", "values": "", "memo": _plain(entry.memo)}
    if entry.ahead:
        inner = to_record(replace(entry, ahead=False))
        return {"at": inner.pop("at"), "points": "", "values": "", "ahead": inner}
    if entry.of_gradient:
        # To a reader that knows nothing of gradients, this is an entry without points.
        return {
            "at": entry.at,
            "points": "",
            "values": "",
            "gradient_points": _to_text(entry.points),
            "gradients": _to_text(values.log_likelihood),
        }
    record: dict[str, Any] = {
        "at": entry.at,
        "points": _to_text(entry.points),
        "values": _to_text(values.log_likelihood),
    }
    if values.extras is not None:
        unstored: set[str] = set()
        record["extras"] = [_plain(extra, unstored.add) for extra in values.extras]
        if unstored:
            record["unstored"] = sorted(unstored)
    if values.failures:
        record["failures"] = list(values.failures.items())
    if entry.wasted:
        record |= {"wasted": entry.wasted, "raised": entry.raised}
    return record


def from_record(record: dict[str, Any], columns: int) -> Entry | None:
    """None if the record is no entry for points with this many columns."""
    try:
        if "memo" in record:
            return Entry.of_memo(int(record["at"]), dict(_restored(record["memo"])))
        if "ahead" in record:
            entry = from_record({"at": record["at"], **record["ahead"]}, columns)
            return entry and replace(entry, ahead=True)
        if "gradients" in record:
            points = _from_text(record["gradient_points"]).reshape(-1, columns)
            gradients = _from_text(record["gradients"]).reshape(points.shape)
            return Entry(int(record["at"]), points, Values(gradients), of_gradient=True)
        numbers = _from_text(record["values"])
        n, extras = len(numbers), None
        points = _from_text(record["points"]).reshape(n, columns)
        if "extras" in record:
            extras = all_kept(np.fromiter(map(_restored, record["extras"]), object, n))
        values = Values(numbers, extras, dict(record.get("failures", ())))
        wasted, raised = int(record.get("wasted", 0)), int(record.get("raised", 0))
        unstored = tuple(record.get("unstored", ()))
        return Entry(int(record["at"]), points, values, wasted, raised, unstored=unstored)
    except (KeyError, TypeError, ValueError):
        return None


def as_stored(extra: Any) -> Any:
    """An extra as it would come back from a checkpoint."""
    return _restored(_plain(extra))


def _to_text(numbers: Array) -> str:
    return b64encode(numbers.astype("<f8", copy=False).tobytes()).decode()


def _from_text(text: str) -> Array:
    return np.frombuffer(b64decode(text), "<f8")


def _plain(extra: Any, on_unstored: Callable[[str], None] = lambda kind: None) -> Any:
    """What only pickle could hold becomes None."""
    if isinstance(extra, np.generic):
        extra = extra.item()
    elif isinstance(extra, Spooled):
        extra = np.asarray(extra)
    if extra is None or type(extra) in (bool, int, float, str):
        return extra
    if isinstance(extra, tuple | list):
        return [_plain(item, on_unstored) for item in extra]
    if isinstance(extra, dict):
        return {"dict": _plain(list(extra.items()), on_unstored)}
    if isinstance(extra, complex):
        return {"complex": [extra.real, extra.imag]}
    if isinstance(extra, bytes):
        return {"bytes": b64encode(extra).decode()}
    if isinstance(extra, np.ndarray) and extra.dtype.kind in _PLAIN_KINDS:
        return {"array": [extra.dtype.str, extra.shape, b64encode(extra.tobytes()).decode()]}
    on_unstored(str(extra.dtype) if isinstance(extra, np.ndarray) else type(extra).__name__)
    return None


def _restored(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_restored, plain))
    if not isinstance(plain, dict):
        return plain
    if "dict" in plain:
        return {_restored(key): _restored(value) for key, value in plain["dict"]}
    if "complex" in plain:
        return complex(*plain["complex"])
    if "bytes" in plain:
        return b64decode(plain["bytes"])
    dtype, shape, data = plain["array"]
    return np.frombuffer(b64decode(data), dtype).reshape(shape).copy()
