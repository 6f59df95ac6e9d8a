"""Four Gaussians of different shapes, one in each quadrant."""

from functools import partial

from workbench.engine.mixture import Mixture
from workbench.problems.formulas import log_mixture
from workbench.problems.paper import paper_wgma
from workbench.problems.problem import Problem

_BOX = ((-6.0, 6.0), (-6.0, 6.0))


def problem() -> Problem:
    mixture = Mixture(
        [[-3, 3], [3, 3], [-3, -3], [3, -3]],
        [[[1, 0.8], [0.8, 1]], [[1, -0.8], [-0.8, 1]], [[1, 0], [0, 0.2]], [[0.2, 0], [0, 1]]],
        weights=[0.3, 0.3, 0.2, 0.2],
    )
    return Problem(
        name="four_gaussians",
        title="Four Gaussians",
        formula=partial(log_mixture, mixture),
        plot_bounds=_BOX,
        draw=mixture.sample,
        log_evidence=0.0,
        paper=lambda _: paper_wgma(Mixture.grid(_BOX, 15, variance=0.1), draws=30, iterations=300),
    )
