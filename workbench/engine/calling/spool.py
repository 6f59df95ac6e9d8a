"""Keep large extras in a temporary file until a result needs them.

A run evaluates far more points than its result holds, and would otherwise keep the extras of all.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.returned import detached

_LEAST_BYTES, _LARGEST_FILE = 1024, 2**30


class _Spool:
    """A file that is deleted when the last of its arrays is."""

    def __init__(self) -> None:
        self.file, self.lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, self.file.close)


_open: "weakref.WeakValueDictionary[int, _Spool]" = weakref.WeakValueDictionary()


class Spooled:
    """An array in a file. `np.asarray` reads it, and so does pickling."""

    __slots__ = ("_offset", "_spool", "dtype", "shape")

    def __init__(self, array: Array) -> None:
        spool = _open.get(os.getpid())
        if spool is None or spool.size > _LARGEST_FILE:
            spool = _open[os.getpid()] = _Spool()
        self._spool, self.shape, self.dtype = spool, array.shape, array.dtype
        with spool.lock:
            self._offset = spool.file.seek(spool.size)
            if spool.file.write(array.tobytes()) != array.nbytes:
                raise OSError("the temporary file is full")
            spool.size += array.nbytes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = np.empty(self.shape, self.dtype)
        with self._spool.lock:
            self._spool.file.seek(self._offset)
            self._spool.file.readinto(array.data.cast("B"))
        return np.asarray(array, dtype)

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()


def kept(extra: Any) -> Any:
    """A copy of an extra, since a function may reuse its buffers, with large arrays spooled."""
    if isinstance(extra, Mapping):
        return {key: kept(value) for key, value in extra.items()}
    if isinstance(extra, tuple | list):
        if 8 * len(extra) < _LEAST_BYTES or not all(isinstance(item, float) for item in extra):
            return tuple(map(kept, extra))
    elif isinstance(extra, Spooled) or not hasattr(extra, "__array__"):
        return extra
    array = np.asarray(detached(extra))
    if array.nbytes >= _LEAST_BYTES and array.dtype.kind in "biufc":
        try:
            return Spooled(array)
        except OSError:
            pass  # Without room on disk, memory serves.
    return array.copy()


def all_kept(extras: Array) -> Array:
    return np.fromiter(map(kept, extras), object, len(extras))
