"""Many runs in one table: a sampler over its settings, or several methods on one target."""

from workbench.studies.contests import Contest, Method, contest
from workbench.studies.sweeps import sweep

__all__ = ["Contest", "Method", "contest", "sweep"]
