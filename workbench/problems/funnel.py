"""Neal's funnel: z2 has sd 3, and z1 has variance exp(z2).

The paper's grid, which is also the plot's box, leaves out 11% of the mass.
"""

from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.mixture import Mixture
from workbench.problems.formulas import log_normal
from workbench.problems.paper import paper_wgma
from workbench.problems.problem import Problem

_BOX = ((-5.0, 5.0), (-8.0, 6.0))


def problem() -> Problem:
    return Problem(
        name="funnel",
        title="Neal's funnel",
        formula=_log_density,
        plot_bounds=_BOX,
        draw=_draw,
        log_evidence=0.0,
        paper=lambda _: paper_wgma(Mixture.grid(_BOX, 30, variance=0.03), draws=15, iterations=800),
    )


def _log_density(x: Any, xp: ModuleType) -> Any:
    z1, z2 = x[..., 0], x[..., 1]
    return log_normal(z2, 0.0, 3.0, xp) - 0.5 * (z1**2 * xp.exp(-z2) + z2 + LOG_2PI)


def _draw(n: int, rng: np.random.Generator) -> Array:
    z2 = rng.normal(0, 3, n)
    return np.column_stack([rng.normal(0, np.exp(z2 / 2)), z2])
