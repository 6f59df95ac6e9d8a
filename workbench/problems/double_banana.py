"""Two arcs of a thin ring of radius √3, one on each side of the origin."""

from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.problems.paper import SQUARE, paper_wgma
from workbench.problems.problem import Problem
from workbench.problems.rejection import draw_by_rejection

_LOG_SIDES_BOUND = 1e-3


def problem() -> Problem:
    start = Mixture.grid(SQUARE, 25, variance=0.03)
    return Problem(
        name="double_banana",
        title="Double banana",
        formula=_log_density,
        plot_bounds=SQUARE,
        draw=_draw,
        log_evidence=_log_evidence(),
        paper=lambda _: paper_wgma(start, draws=20, iterations=600),
    )


def _log_sides(z1: Any, xp: ModuleType) -> Any:
    return xp.logaddexp(-2 * (z1 - 2) ** 2, -2 * (z1 + 2) ** 2)


def _log_density(x: Any, xp: ModuleType) -> Any:
    return -2 * (x[..., 0] ** 2 + x[..., 1] ** 2 - 3) ** 2 + _log_sides(x[..., 0], xp)


def _log_evidence() -> float:
    """A plain sum over a grid, which is exact to rounding for so smooth and compact a density."""
    axis, spacing = np.linspace(-3, 3, 151, retstep=True)
    heights = np.exp(_log_density(np.stack(np.meshgrid(axis, axis), -1), np))
    return float(np.log(heights.sum() * spacing**2))


def _draw(n: int, rng: np.random.Generator) -> Array:
    """On the ring alone, the squared radius is normal and the angle uniform."""

    def propose(count: int) -> tuple[Array, Array]:
        squares = rng.normal(3, 0.5, count)
        radii = np.sqrt(squares[squares > 0])
        angles = rng.uniform(0, 2 * np.pi, len(radii))
        points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return points, np.exp(_log_sides(points[:, 0], np) - _LOG_SIDES_BOUND)

    return draw_by_rejection(propose, n, rng)
