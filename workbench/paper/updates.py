"""Rules that move the mixture weights along a gradient and keep them on the simplex."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels import simplex
from workbench.engine.kernels.logspace import log, log_sum

UpdateRule: TypeAlias = Callable[[Array, Array, float], Array]

EUCLIDEAN: dict[str, UpdateRule] = {
    "projected": lambda weights, gradient, step: simplex.project(weights - step * gradient),
    "clip": lambda weights, gradient, step: simplex.clip_and_renormalise(weights - step * gradient),
}
UPDATES = ("mirror", *EUCLIDEAN)

# A step that is too large makes log weights swing ever wider; this keeps them finite.
_LOWEST_LOG_WEIGHT = -1e12


def propose(
    rule: str | UpdateRule, log_weights: Array, gradient: Array, step: float, temperature: float
) -> Array:
    """The next normalised log weights. Mirror descent stays in logs, and so never underflows."""
    if rule == "mirror":
        proposal = log_weights - step * gradient
    else:
        function = EUCLIDEAN[rule] if isinstance(rule, str) else rule
        proposal = log(_checked(function(np.exp(log_weights), gradient, step), len(gradient)))
    proposal = (proposal - proposal.max()) / temperature
    if rule == "mirror":
        proposal = np.maximum(proposal, _LOWEST_LOG_WEIGHT)
    return proposal - log_sum(proposal)


def blend(log_first: Array, log_second: Array | float, share: float) -> Array:
    """log((1 - share) first + share second)."""
    return np.logaddexp(log(1 - share) + log_first, log(share) + log_second)


def _checked(returned: Array, count: int) -> Array:
    weights = np.asarray(returned, float)
    if weights.shape != (count,) or not np.isfinite(weights).all():
        problem = f"shape {weights.shape}" if weights.shape != (count,) else "NaN or infinity"
        raise ValueError(f"The update rule must return {count} finite weights, not {problem}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("The update rule must return non-negative weights, not all of them zero.")
    return weights
