"""Load the compiled kernels ahead of timed runs, so that the first is not charged for them."""

from functools import cache
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.samplers.automatic.sampler import Automatic
from workbench.engine.target import Target
from workbench.paper.emgma import EMGMA
from workbench.paper.lma import LMA
from workbench.paper.wgma import WGMA


def warm_up(subject: Any) -> None:
    """Load the samplers' kernels, and a problem's own. A user's function is never called."""
    _rehearse()
    if (compiled := getattr(subject, "compiled", None)) is not None:
        compiled(np.mean(subject.plot_bounds, axis=1)[None])


@cache
def _rehearse() -> None:
    box = [(-5, 5), (-5, 5)]
    target, grid = Target(_bowl, bounds=box, vectorized=True), Mixture.grid(box, 6)
    for sampler in (
        WGMA(grid, iterations=2),
        WGMA(grid, iterations=2, preset="paper"),
        EMGMA(grid, sweeps=1, draws_per_sweep=256),
        LMA(2, draws=256),
        Automatic(ess=100),
    ):
        sampler.run(target, seed=0, progress=False)


def _bowl(x: Array) -> Array:
    return -0.5 * (x**2).sum(1)
