"""Compare the extras that the function gives now with those that it gave before."""

from typing import Any

import numpy as np

from workbench.engine.calling.calls import Values
from workbench.engine.target.records import as_stored

_UNNAMED = "the unnamed ones"


def changed_extras(then: Values, now: Values) -> set[str]:
    """The names of the extras in `now` that differ, at any point where both calls succeeded."""
    changed = set()
    for row in set(range(len(now))) - {*then.failures, *now.failures}:
        old, new = _by_name(then, row), _by_name(now, row)
        changed |= {name for name in new if not alike(old.get(name), new[name])}
    return changed


def drop_extras_absent_from(now: Values, stored: Values) -> None:
    """Drop stored extras that the function no longer returns, which new points would lack."""
    if stored.extras is None:
        return
    succeeded = set(range(len(now))) - set(now.failures)
    names = {name for row in succeeded for name in _by_name(now, row)}
    rows = np.random.default_rng(0).integers(len(stored), size=100)
    # An extra that is returned at only a few points may be absent by chance.
    counts = [name for row in rows for name in _by_name(stored, row)]
    gone = {name for name in counts if counts.count(name) > len(rows) / 2} - names
    for row, extra in enumerate(stored.extras if gone and succeeded else ()):
        if isinstance(extra, dict):
            stored.extras[row] = {k: v for k, v in extra.items() if str(k) not in gone} or None
        elif _UNNAMED in gone:
            stored.extras[row] = None


def alike(old: Any, new: Any) -> bool:
    """Whether two extras are equal but for rounding."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(alike(old[key], new[key]) for key in old)
    if isinstance(old, tuple) or isinstance(new, tuple):
        both = all(isinstance(each, tuple) or np.ndim(each) for each in (old, new))
        return both and len(old) == len(new) and all(map(alike, old, new))
    old, new = np.asarray(old), np.asarray(new)
    if old.shape != new.shape:
        return False
    if old.dtype.kind not in "biufc" or new.dtype.kind not in "fc":
        return bool(np.array_equal(old, new))
    share = max(1e-8, 100 * float(np.finfo(new.dtype).eps))
    slack = share * np.abs(new[np.isfinite(new)]).max(initial=0.0)
    return bool(np.allclose(old, new, rtol=0, atol=slack, equal_nan=True))


def _by_name(values: Values, row: int) -> dict[str, Any]:
    extra = None if values.extras is None else as_stored(values.extras[row])
    if isinstance(extra, dict):
        return {str(key): value for key, value in extra.items()}
    return {} if extra is None else {_UNNAMED: extra}
