"""Checks of user input, each raising an error that names the setting and its allowed values."""

import math
import numbers
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_MEMORY = 8e9


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int. Whole floats such as 1e4 pass."""
    if not _is_number(value) or not math.isfinite(value) or value != int(value) or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_range(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` as a finite float in [low, high], or in (low, high] if `above`."""
    if _is_number(value) and math.isfinite(value) and low <= value <= high:  # noqa: SIM102
        if not (above and value == low):
            return float(value)
    allowed = f"above {low:g}" if above else f"at least {low:g}"
    if math.isfinite(high):
        allowed += f" and at most {high:g}"
    raise ValueError(f"{name} must be a number {allowed}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_fits_in_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse an array that would take more than half of the machine's memory."""
    memory = _total_memory()
    if n_bytes > memory / 2:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, more than half of this machine's "
            f"{memory / 1e9:,.1f} GB of memory. {remedy}"
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _total_memory() -> float:
    try:
        limits = [float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))]
    except (AttributeError, ValueError, OSError):
        limits = [_ASSUMED_MEMORY]
    for path in _CONTAINER_LIMITS:
        try:
            limits.append(float(Path(path).read_text()))
        except (OSError, ValueError):
            continue
    return min(limits)
