"""Importance sampling from the prior: the yardstick that an adaptive method has to beat."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.samplers.assembly import mixture_result, spare_seed, unevaluated_result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.trial_points import prior_gaussian
from workbench.engine.samplers.surface import Surface
from workbench.engine.target import Target

_REMEDY = "Use more draws, or a method that adapts its proposal, such as wb.sample."


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportanceSampling(Sampler):
    """One batch from a fixed proposal, weighted by the target over that proposal.

    The proposal is the prior if its parameters are independent, and uniform within finite bounds.
    Otherwise it is a Gaussian over the region that `LMA` would search.

    Parameters
    ----------
    draws
        The number of evaluations.
    sobol
        Use scrambled Sobol points (quasi-Monte Carlo). The evidence's error is still computed as
        for independent draws, which usually overstates it.
    """

    draws: int = 4096
    sobol: bool = False

    def _check(self) -> None:
        self._check_counts(draws=2)

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        surface, seed = Surface(target), spare_seed(rng)
        proposal, shape = prior_gaussian(surface), (self.draws, surface.dimension)
        mixture = surface.mixture(proposal)
        yield Step("drawing", mixture, partial(unevaluated_result, surface, proposal, seed))
        normals = sobol_normals(*shape, rng) if self.sobol else rng.standard_normal(shape)
        bank = yield from surface.evaluate(surface.prior.centre + surface.prior.scale * normals)
        surface.require_density(bank, _REMEDY)
        result = mixture_result(surface, proposal, bank, seed, _REMEDY).corrected()
        yield Step("weighing", mixture, lambda: result)
