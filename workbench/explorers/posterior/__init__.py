"""The page behind `Result.explore` and `workbench view`, and what its "Show code" calls."""

from workbench.explorers.posterior.explorer import PosteriorExplorer
from workbench.explorers.posterior.files import posterior_so_far
from workbench.results.selection import select, selected_part, selected_probability

__all__ = [
    "PosteriorExplorer",
    "posterior_so_far",
    "select",
    "selected_part",
    "selected_probability",
]
