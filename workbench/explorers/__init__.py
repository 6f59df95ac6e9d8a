"""Panel Viewers, shown alike by `panel serve apps/` and as the last line of a notebook cell."""

from importlib import import_module
from typing import Any

# The gallery, in order: each demo's module, which is also its name in the URL, and its class.
DEMOS = {
    "wgma": "WGMAExplorer",
    "stabilisers": "StabilisersExplorer",
    "moving": "MovingExplorer",
    "automatic": "AutomaticExplorer",
    "race": "RaceExplorer",
    "applications": "ApplicationsExplorer",
}

__all__ = [*DEMOS.values()]


def load(demo: str) -> Any:
    """The class of one of `DEMOS`."""
    return getattr(import_module(f"{__name__}.{demo}"), DEMOS[demo])


def __getattr__(name: str) -> Any:
    for demo, class_name in DEMOS.items():
        if name == class_name:
            return load(demo)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
