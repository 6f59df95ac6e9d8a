"""Notice that a function is compiled by JAX, without ever importing JAX."""

import sys
import threading
from typing import Any

_COMPILE_EVENTS = "/jax/core/compile/"


class _Events(threading.local):
    """Per thread, so that other work in the process is not taken for the function's."""

    count = 0


_events, _registering, _registered = _Events(), threading.Lock(), threading.Event()


def compilations() -> int:
    """A count that rises whenever JAX traces or compiles in this thread."""
    if not _registered.is_set():
        monitoring = sys.modules.get("jax.monitoring")
        if register := getattr(monitoring, "register_event_duration_secs_listener", None):
            with _registering:
                if not _registered.is_set():
                    register(_note_event)
                    _registered.set()
    return _events.count


def is_jax_array(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def _note_event(event: str, duration: float, **details: Any) -> None:
    _events.count += event.startswith(_COMPILE_EVENTS)
