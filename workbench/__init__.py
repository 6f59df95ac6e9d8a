"""Sample an unnormalised density, without gradients, by fitting a Gaussian mixture to it."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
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

# Names are imported on first use (PEP 562), so that a worker process starts without numba or SciPy.
_NAMES_BY_MODULE = {
    "coordinates": "Choice Ordered",
    "errors": "CheckpointError DataError EvaluationError WorkbenchWarning ZeroDensityError",
    "integrations.numpyro": "from_numpyro",
    "integrations.pymc": "from_pymc",
    "mixture": "Diagonal Full Isotropic LowRank Mixture",
    "optimising": "maximise profile",
    "results": "Result",
    "results.combining": "combine",
    "results.comparison": "compare",
    "results.loading": "load",
    "samplers.automatic.sampler": "Automatic sample",
    "samplers.emgma": "EMGMA",
    "samplers.lma": "LMA",
    "samplers.multi_stage": "MultiStage",
    "samplers.wgma": "WGMA",
    "studies": "sweep",
    "target": "Target",
}
_MODULES = {"baselines": "baselines", "schedules": "samplers.schedules"}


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
