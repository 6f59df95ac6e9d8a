"""The samplers of Huang (2025, Section 4.2.3), with the settings of its accompanying code."""

from collections.abc import Callable
from functools import partial

import numpy as np

from workbench.engine.mixture import Diagonal, Mixture
from workbench.engine.samplers.base import Sampler
from workbench.engine.target import Target
from workbench.paper.schedules import InverseRoot
from workbench.paper.wgma import WGMA
from workbench.problems.pendulum.laws import law_named
from workbench.problems.problem import Bounds, Problem

# Where WGMA's centres lie. The last pair is for log sigma.
BOXES: dict[str, Bounds] = {
    "linear": [(-2, 2), (-2, 2), (-4, -1)],
    "power": [(1, 3), (0.2, 0.8), (-0.5, 0.5), (-4, -2)],
    "exponential": [(-5, 5), (-5, 5), (-4, -1)],
}
COMPONENT_SD = 0.01

_PROPOSAL_VARIANCES = {"linear": 0.01, "power": 0.002, "exponential": 0.05}


def paper_sampler(law: str, rng: np.random.Generator) -> WGMA:
    """The paper's components have sd 0.01 in log sigma. These have the same 1% in sigma itself."""
    low, high = np.transpose(BOXES[law])
    centres = rng.uniform(low, high, (800, len(low)))
    centres[:, -1] = np.exp(centres[:, -1])
    sds = np.full_like(centres, COMPONENT_SD)
    sds[:, -1] *= centres[:, -1]
    return WGMA(
        Mixture(centres, Diagonal(sds**2)),
        preset="paper",
        draws_per_component=50,
        iterations=100,
        step_size=InverseRoot(0.1),
        density_floor=1e-15,
        target_floor=0.0,
    )


def plain_target(problem: Problem) -> Target:
    """The same density, on which a baseline moves in the coefficients themselves and log sigma.

    The paper's step sizes are for those. On `problem.target()` a bounded coefficient has a logit.
    """
    bounds = [(-np.inf, np.inf)] * (problem.dimension - 1) + [(0, np.inf)]
    target = Target(problem.log_density, bounds=bounds, names=problem.names, vectorized=True)
    target.formula = problem.log_density
    return target


def paper_baselines(law: str) -> dict[str, Callable[[int], Sampler]]:
    """NUTS, MH and ADVI, as functions of the seed, to run on `plain_target`. They need JAX.

    Each starts from draws of the prior. The paper's MH starts at the power law's true values.
    """
    from workbench.baselines import MH, NUTS, MeanFieldVI

    priors = [prior.to_scipy() for prior in law_named(law).prior.values()]

    def started(sampler: Sampler, count: int, seed: int) -> Sampler:
        rng = np.random.default_rng(seed)
        columns = [prior.rvs(size=count, random_state=rng) for prior in priors]
        return sampler.replace(start=np.column_stack(columns))

    nuts = NUTS(chains=2, warmup=2000, target_acceptance=0.99, metric="diagonal")
    mh = MH(chains=1, warmup=2750, draws=4125, thin=2, proposal_variance=_PROPOSAL_VARIANCES[law])
    advi = MeanFieldVI(
        iterations=10_000, draws_per_step=1, learning_rate=0.005, decay=False, clip=None
    )
    return {
        "NUTS, paper": partial(started, nuts, 2),
        "MH, paper": partial(started, mh, 1),
        "ADVI, paper": partial(started, advi, 1),
    }
