"""HoloViews figures. Each is styled for both Bokeh and matplotlib, and they overlay with `*`.

They load on first use, so that the Matplotlib figures of `Result.plot`, in `plots.report`, and the
charts of tables, in `plots.charts`, need no HoloViews.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from workbench.engine.results.optional import require

if TYPE_CHECKING:
    from workbench.plots.bands import band
    from workbench.plots.densities import components, density, draws, fit
    from workbench.plots.history import convergence
    from workbench.plots.static import png
    from workbench.plots.style import framed

__all__ = ["band", "components", "convergence", "density", "draws", "fit", "framed", "png"]

_MODULES = {"band": "bands", "convergence": "history", "framed": "style", "png": "static"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("holoviews", "plots")
    import_module(f"{__name__}.style")  # registers both backends
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'densities')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
