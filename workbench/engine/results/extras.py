"""Turn what the function returned beside each value into arrays with one row per point."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.spool import Spooled

_ROWS_AT_ONCE = 64


def stack_extras(extras: Array | None) -> Array | dict[str, Array] | None:
    """Stack the extras with one row per point. Missing values become NaN or None."""
    if extras is None or all(extra is None for extra in extras):
        return None
    if all(extra is None or isinstance(extra, Mapping) for extra in extras):
        keys = dict.fromkeys(key for extra in extras for key in extra or ())
        return {str(key): _stacked([(extra or {}).get(key) for extra in extras]) for key in keys}
    return _stacked(list(extras))


def _stacked(items: list[Any]) -> Array:
    """A few rows at a time, so that large extras are in memory only once."""
    rows = np.flatnonzero([item is not None for item in items])
    gaps, stack = len(rows) < len(items), np.full(len(items), np.nan)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        try:
            part = np.array([items[row] for row in some])
            if not start:
                stack = np.empty((len(items), *part.shape[1:]), float if gaps else part.dtype)
                if gaps:
                    stack.fill(np.nan)
            text = part.dtype.kind == "U" and part.ndim > 1
            odd = part.dtype.hasobject or (gaps and part.dtype.kind not in "biuf")
            if text or odd or part.shape[1:] != stack.shape[1:]:
                raise ValueError
            stack = stack.astype(np.result_type(stack, part), copy=False)
        except (TypeError, ValueError):
            return np.fromiter(map(_read, items), object, len(items))
        stack[some] = part
    return stack


def _read(extra: Any) -> Any:
    if isinstance(extra, dict):
        return {key: _read(value) for key, value in extra.items()}
    if isinstance(extra, tuple):
        return tuple(map(_read, extra))
    return np.asarray(extra) if isinstance(extra, Spooled) else extra
