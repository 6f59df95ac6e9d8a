"""Sample an unnormalised density, without gradients, by fitting a Gaussian mixture to it."""

import importlib as _importlib
import types as _types

from workbench.coordinates import Choice, Ordered
from workbench.errors import (
    CheckpointError,
    DataError,
    EvaluationError,
    WorkbenchWarning,
    ZeroDensityError,
)
from workbench.integrations.numpyro import from_numpyro
from workbench.integrations.pymc import from_pymc
from workbench.mixture import Diagonal, Full, Isotropic, LowRank, Mixture
from workbench.optimising import maximise, profile
from workbench.results import Result
from workbench.results.combining import combine
from workbench.results.comparison import compare
from workbench.results.loading import load
from workbench.samplers import schedules
from workbench.samplers.automatic.sampler import Automatic, sample
from workbench.samplers.emgma import EMGMA
from workbench.samplers.lma import LMA
from workbench.samplers.multi_stage import MultiStage
from workbench.samplers.wgma import WGMA
from workbench.studies import sweep
from workbench.target import Target

__all__ = [
    "EMGMA",
    "LMA",
    "WGMA",
    "Automatic",
    "CheckpointError",
    "Choice",
    "DataError",
    "Diagonal",
    "EvaluationError",
    "Full",
    "Isotropic",
    "LowRank",
    "Mixture",
    "MultiStage",
    "Ordered",
    "Result",
    "Target",
    "WorkbenchWarning",
    "ZeroDensityError",
    "combine",
    "compare",
    "from_numpyro",
    "from_pymc",
    "load",
    "maximise",
    "profile",
    "sample",
    "schedules",
    "sweep",
]


def __getattr__(name: str) -> _types.ModuleType:
    """`wb.baselines` is imported on first use, because it loads JAX."""
    if name == "baselines":
        return _importlib.import_module("workbench.baselines")
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")
