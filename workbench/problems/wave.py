"""A ridge along a sine wave. The paper's has infinite mass, so z1 is held within (-5, 5)."""

from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.problems.paper import SQUARE, paper_wgma
from workbench.problems.problem import Problem

_REACH, _SD = 5.0, 0.4


def problem() -> Problem:
    start = Mixture.grid(SQUARE, 30, variance=0.02)
    return Problem(
        name="wave",
        title="Wave",
        formula=_log_density,
        support=[(-_REACH, _REACH), (-np.inf, np.inf)],
        plot_bounds=SQUARE,
        draw=_draw,
        log_evidence=float(np.log(2 * _REACH * _SD * np.sqrt(2 * np.pi))),
        paper=lambda _: paper_wgma(start, draws=15, iterations=800),
    )


def _log_density(x: Any, xp: ModuleType) -> Any:
    return -0.5 * ((x[..., 1] - xp.sin(np.pi * x[..., 0] / 2)) / _SD) ** 2


def _draw(n: int, rng: np.random.Generator) -> Array:
    z1 = rng.uniform(-_REACH, _REACH, n)
    return np.column_stack([z1, rng.normal(np.sin(np.pi * z1 / 2), _SD)])
