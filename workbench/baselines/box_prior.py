"""The uniform prior on a target's limits, from which nested sampling and SMC start.

In a `Density`'s coordinates it is the standard logistic distribution. The likelihood is the target
over this prior, so the evidence is the target's integral whatever its own prior is.
"""

from typing import Any

import numpy as np
from jax.scipy.stats import logistic

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.errors import ZeroDensityError


def prior_draws(density: Density, count: int, rng: np.random.Generator) -> Array:
    prior = density.target.prior
    if unbounded := np.array(prior.names)[np.isinf(prior.high - prior.low)].tolist():
        raise ValueError(
            f"This sampler starts from uniform draws within the limits, and those of {unbounded} "
            "are not finite. Give finite bounds, or use wb.sample."
        )
    return rng.logistic(size=(count, density.dimension))


def log_prior(z: Any) -> Any:
    return logistic.logpdf(z).sum(-1)


def log_likelihood(density: Density, z: Any) -> Any:
    """At one point, for one evaluation."""
    return density.log_density(z) - log_prior(z)


def require_density(log_likelihoods: Array) -> None:
    """The moves are shaped by the points' covariance, which a single point does not have."""
    if (alive := np.isfinite(log_likelihoods).sum()) < 2:
        raise ZeroDensityError(
            f"The density is positive at only {alive} of {len(log_likelihoods):,} uniform draws. "
            "Use more points, or narrower bounds."
        )
