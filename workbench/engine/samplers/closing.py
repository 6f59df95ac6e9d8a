"""Checks that follow any sampler's plan. They spend evaluations only where there is cause."""

from typing import Protocol

import numpy as np

from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.samplers.earlier_posterior import earlier_posterior_faults
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.undefined import undefined_category_faults, undefined_faults
from workbench.engine.target import Target
from workbench.engine.target.tally import Tally


class Optimum(Protocol):
    """An answer that is no sample. It has the fields of a `Result` that the driver fills in."""

    @property
    def point(self) -> Array: ...

    def undefined_faults(self, nan_points: Array) -> list[str]: ...


def closing_faults(target: Target, result: Result | Optimum, tally: Tally) -> Plan[list[str]]:
    """Reasons not to trust a finished result, beyond those that its sampler found."""
    if not isinstance(result, Result):
        found = undefined_category_faults(target.prior.variables, result.point[None], tally)
        return found or result.undefined_faults(tally.nan_points())
    posterior, rng = result.corrected(), np.random.default_rng(0)
    faults: list[str] = []
    if posterior.log_likelihood is not None:
        faults += yield from undefined_faults(target, posterior, tally, rng)
    return faults + (yield from earlier_posterior_faults(target, result))
