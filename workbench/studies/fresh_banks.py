"""Descent of the weights on a new bank at every step, which is what Robbins and Monro assume."""

from collections.abc import Callable

import numpy as np

from workbench._checks import check_count, check_range
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import log
from workbench.engine.mixture import Mixture
from workbench.paper.schedules import Schedule, value_at
from workbench.paper.updates import propose

_DRAWS_PER_COMPONENT = 20


def fresh_bank_path(
    log_density: Callable[[Array], Array],
    start: Mixture,
    *,
    step_size: Schedule,
    iterations: int,
    seed: Seed = None,
) -> Array:
    """The weights of mirror descent on KL(q ‖ p), as (K + 1, N): the start, then each iterate.

    WGMA reuses one bank, so its gradient has the same error throughout. Here the errors are
    independent, at K times the evaluations. `log_density` takes (n, d) points, and must be finite
    wherever the components reach.
    """
    if not np.array_equal(start.centres, start.means):
        raise ValueError("The mixture must be Gaussian in the coordinates of log_density.")
    gaussians, rng = start.gaussians, np.random.default_rng(seed)
    owners = np.arange(len(start)).repeat(_DRAWS_PER_COMPONENT)
    log_weights, path = log(start.weights), [start.weights]
    for iteration in range(1, check_count("iterations", iterations) + 1):
        bank = gaussians.draw_from(owners, rng)
        gaps = gaussians.reweighted(path[-1]).log_density(bank) - log_density(bank)
        if not np.isfinite(gaps).all():
            raise ValueError("log_density must be finite wherever the components reach.")
        step = check_range("step_size", value_at(step_size, iteration), above=True)
        log_weights = propose("mirror", log_weights, gaps.reshape(len(start), -1).mean(1), step, 1)
        path.append(np.exp(log_weights))
    return np.array(path)
