"""The form that the paper's WGMA runs share."""

from workbench.engine.mixture import Mixture
from workbench.paper.schedules import Harmonic
from workbench.paper.wgma import WGMA

SQUARE = ((-5.0, 5.0), (-5.0, 5.0))


def paper_wgma(start: Mixture, *, draws: int, iterations: int, step: float = 0.1) -> WGMA:
    """Projected descent with M = `draws`, K = `iterations` and a step size of `step` / k."""
    return WGMA(
        start,
        preset="paper",
        draws_per_component=draws,
        iterations=iterations,
        step_size=Harmonic(step),
    )
