"""A thin crescent: z1 is standard normal, and z2 lies within about 0.1 of a parabola."""

from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.problems.paper import SQUARE, paper_wgma
from workbench.problems.problem import Problem


def problem() -> Problem:
    start = Mixture.grid(SQUARE, 20, variance=0.04)
    return Problem(
        name="moon",
        title="Moon",
        formula=_log_density,
        plot_bounds=SQUARE,
        draw=_draw,
        log_evidence=float(np.log(2 * np.pi / 10)),
        paper=lambda _: paper_wgma(start, draws=20, iterations=1500),
    )


def _log_density(x: Any, xp: ModuleType) -> Any:
    z1, z2 = x[..., 0], x[..., 1]
    return -0.5 * (z1**2 + (10 * z2 + 3 * z1**2 - 3) ** 2)


def _draw(n: int, rng: np.random.Generator) -> Array:
    z1 = rng.standard_normal(n)
    return np.column_stack([z1, rng.normal(0.3 - 0.3 * z1**2, 0.1)])
