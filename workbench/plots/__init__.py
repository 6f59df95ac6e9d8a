"""HoloViews figures. Each is styled for both Bokeh and matplotlib, and they overlay with `*`."""

from workbench.plots.bands import band
from workbench.plots.convergence import convergence
from workbench.plots.densities import components, density, draws, fit
from workbench.plots.static import png
from workbench.plots.style import framed

__all__ = ["band", "components", "convergence", "density", "draws", "fit", "framed", "png"]
