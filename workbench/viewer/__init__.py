"""The page behind `Result.explore` and `workbench view`, and what its "Show code" calls."""

from workbench.engine.results.selection import select, selected_part, selected_probability
from workbench.viewer.explorer import PosteriorExplorer
from workbench.viewer.files import posterior_so_far

__all__ = [
    "PosteriorExplorer",
    "posterior_so_far",
    "select",
    "selected_part",
    "selected_probability",
]
