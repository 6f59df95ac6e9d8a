"""scipy.stats distributions as plain data, and back. A name is only ever looked up, never run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.engine.coordinates.quantiles import scipy_family

_CLASSES = ("Normal", "Uniform", "Logistic", "Binomial")
_OPERATIONS = {
    "TruncatedDistribution": "truncate",
    "ShiftedScaledDistribution": "shift_and_scale",
    "FoldedDistribution": "abs",
}
_OWN_PARAMETERS = {"truncate": ("lb", "ub"), "shift_and_scale": ("loc", "scale")}


class _Rebuilt:
    """A distribution of the newer kind that equals its original, which SciPy's own would not."""

    def __init__(self, distribution: Any, description: Mapping[str, Any]) -> None:
        self.description = dict(description)
        for method in ("support", "median", "logpdf", "logpmf", "cdf", "ccdf", "icdf", "iccdf"):
            setattr(self, method, getattr(distribution, method, None))

    def __eq__(self, other: object) -> bool:
        try:
            return describe(other) == self.description
        except (AttributeError, TypeError, ValueError):
            return False


def describe(distribution: Any) -> dict[str, Any]:
    """Raises ValueError or AttributeError for a distribution that is not wholly SciPy's.

    The newer objects tell how they were made only through private attributes, so check the
    outcome by rebuilding it.
    """
    if isinstance(distribution, _Rebuilt):
        return distribution.description
    if (family := scipy_family(distribution)) is not None:
        return {"kind": "frozen", **family}
    name = type(distribution).__name__
    if not type(distribution).__module__.startswith("scipy.stats."):
        raise ValueError(f"{name} is not one of SciPy's distributions")
    if name == "Mixture":
        parts = [describe(part) for part in distribution.components]
        return {"kind": "mixture", "of": parts, "weights": distribution.weights.tolist()}
    parameters = {key: float(value) for key, value in distribution._original_parameters.items()}
    if name in (*_CLASSES, "StandardNormal"):
        return {"kind": "class", "name": name.removeprefix("Standard"), "parameters": parameters}
    if name == "CustomDistribution":
        formulas = [vars(type(distribution)).get(f"_{f}_formula") for f in ("pdf", "logpdf", "cdf")]
        generator = next((f.__self__ for f in formulas if hasattr(f, "__self__")), None)
        if generator is None or generator is not _family(generator.name):
            raise ValueError("The distribution was made from the user's own")
        return {"kind": "made", "name": generator.name, "parameters": parameters}
    function = getattr(distribution, "_g", None)
    operation = "exp" if function is np.exp else "log" if function is np.log else None
    if (operation := _OPERATIONS.get(name, operation)) is None:
        raise ValueError(f"{name} has no plain description")
    # SciPy lists the inner distribution's parameters beside the operation's own.
    own = {key: parameters[key] for key in _OWN_PARAMETERS.get(operation, ()) if key in parameters}
    return {"kind": operation, "of": describe(distribution._dist), "parameters": own}


def rebuild(description: Mapping[str, Any]) -> Any:
    built = _built(description)
    return built if description["kind"] == "frozen" else _Rebuilt(built, description)


def _built(description: Mapping[str, Any]) -> Any:
    from scipy import stats

    given = {key: float(value) for key, value in description.get("parameters", {}).items()}
    match description:
        case {"kind": "frozen", "name": name}:
            return _family(name)(**given)
        case {"kind": "made", "name": name}:
            return stats.make_distribution(_family(name))(**given)
        case {"kind": "class", "name": name} if name in _CLASSES and hasattr(stats, name):
            return getattr(stats, name)(**given)
        case {"kind": "mixture", "of": parts, "weights": weights}:
            return stats.Mixture([_built(part) for part in parts], weights=weights)
        case {"kind": "shift_and_scale", "of": inner}:
            return _built(inner) * given.get("scale", 1.0) + given.get("loc", 0.0)
        case {"kind": "truncate" | "abs" | "exp" | "log" as operation, "of": inner}:
            return getattr(stats, operation)(_built(inner), **given)
    raise ValueError(f"{description!r:.80} is not a distribution that this SciPy has")


def _family(name: str) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name!r} is not a family of scipy.stats")
    return family
