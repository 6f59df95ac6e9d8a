"""Checks that follow any sampler's plan. They spend evaluations only where there is cause."""

import numpy as np

from workbench.results import Result
from workbench.samplers.earlier_posterior import earlier_posterior_faults
from workbench.samplers.plan import Plan
from workbench.samplers.undefined import undefined_faults
from workbench.target import Target
from workbench.target.tally import Tally


def closing_faults(target: Target, result: Result, tally: Tally) -> Plan[list[str]]:
    """Reasons not to trust a finished result, beyond those that its sampler found."""
    posterior, rng = result.corrected(), np.random.default_rng(0)
    faults: list[str] = []
    if posterior.log_likelihood is not None:
        faults += yield from undefined_faults(target, posterior, tally, rng)
    return faults + (yield from earlier_posterior_faults(target, result))
