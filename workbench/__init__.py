"""Sample an unnormalised density, without gradients, by fitting a Gaussian mixture to it."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from workbench.engine.coordinates import Choice, Ordered
    from workbench.engine.mixture import Diagonal, Full, Isotropic, LowRank, Mixture
    from workbench.engine.optimising import Maximum, Profile, maximise, profile
    from workbench.engine.results import Result
    from workbench.engine.results.combining import combine
    from workbench.engine.results.comparison import compare
    from workbench.engine.results.loading import load
    from workbench.engine.samplers.automatic.sampler import Automatic, sample
    from workbench.engine.target import Target
    from workbench.errors import (
        CheckpointError,
        DataError,
        EvaluationError,
        WorkbenchWarning,
        ZeroDensityError,
    )
    from workbench.integrations.numpyro import from_numpyro
    from workbench.integrations.pymc import from_pymc
    from workbench.paper import schedules
    from workbench.paper.emgma import EMGMA
    from workbench.paper.lma import LMA
    from workbench.paper.multi_stage import MultiStage
    from workbench.paper.wgma import WGMA
    from workbench.studies import sweep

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
    "Maximum",
    "Mixture",
    "MultiStage",
    "Ordered",
    "Profile",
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

# Names are imported on first use (PEP 562), so that a worker process starts without numba or SciPy.
_NAMES_BY_MODULE = {
    "engine.coordinates": "Choice Ordered",
    "engine.mixture": "Diagonal Full Isotropic LowRank Mixture",
    "engine.optimising": "Maximum Profile maximise profile",
    "engine.results": "Result",
    "engine.results.combining": "combine",
    "engine.results.comparison": "compare",
    "engine.results.loading": "load",
    "engine.samplers.automatic.sampler": "Automatic sample",
    "engine.target": "Target",
    "errors": "CheckpointError DataError EvaluationError WorkbenchWarning ZeroDensityError",
    "integrations.numpyro": "from_numpyro",
    "integrations.pymc": "from_pymc",
    "paper.emgma": "EMGMA",
    "paper.lma": "LMA",
    "paper.multi_stage": "MultiStage",
    "paper.wgma": "WGMA",
    "studies": "sweep",
}
_MODULES = {"baselines": "baselines", "schedules": "paper.schedules"}


def __getattr__(name: str) -> _typing.Any:
    if name in _MODULES:
        return _importlib.import_module(f"workbench.{_MODULES[name]}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            globals()[name] = getattr(_importlib.import_module(f"workbench.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
