"""Turn a result into a header and arrays. `loading` is the way back."""

import os
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.description import describe, user_code
from workbench.engine.mixture import Diagonal, Full, Isotropic, LowRank, Mixture
from workbench.engine.mixture.survey import PER_PEAK, PER_SURVEYED_POINT
from workbench.engine.results import file_format
from workbench.engine.results.modes import labels_of
from workbench.engine.results.quantities import named_extras
from workbench.engine.results.result import Result, Weighting
from workbench.engine.variables import Variable, scalars
from workbench.errors import warn

NUMBERS = (
    "log_evidence",
    "log_evidence_error",
    "ess",
    "pareto_k",
    "n_evaluations",
    "seconds",
    "finished",
    "details",
)
TEXTS = ("names", "periodic", "run_faults", "notes")
PER_POINT = ("log_likelihood", "log_prior", "mode_labels")

_MIXTURE_DRAWS, _LONGEST_SETTING = 8000, 100


class DetachedMixture(Mixture):
    """A loaded mixture that lacks its prior. Draws from the time of saving let it be plotted."""

    saved_draws: Array | None = None


def draws_to_show(mixture: Mixture) -> Array:
    if isinstance(mixture, DetachedMixture) and mixture.saved_draws is not None:
        return mixture.saved_draws
    return mixture.sample(_MIXTURE_DRAWS, seed=0)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    header = {name: getattr(result, name) for name in NUMBERS}
    header |= {name: list(getattr(result, name)) for name in TEXTS}
    header |= {"reliable": result.reliable, "settings": _described(result.settings)}
    if result.variables != scalars(result.names):
        header["variables"] = list(map(_variable, result.variables))
    if result.derived:
        header["derived"] = list(result.derived)
    arrays = {"points": result.points, "limits": result.limits}
    arrays |= {name: v for name in PER_POINT if (v := getattr(result, name)) is not None}
    header["chains"] = None if result.chains is None else len(result.chains)
    if result.r_hat is not None:
        arrays["r_hat"] = result.r_hat
    header["weighting"] = _weighting(result.weighting, "", arrays)
    header["correction"] = result.correction and _weighting(result.correction, "corrected/", arrays)
    header["prior"] = result.kept_prior and {"entries": result.kept_prior.description}
    header["history"] = list(result.history)
    arrays |= {f"history/{name}": values for name, values in result.history.items()}
    header["extras"] = None if result.extras is None else _extras(result.extras, arrays)
    header["mixture"] = None if result.mixture is None else _mixture(result.mixture, arrays)
    if result.mixture is not None and user_code(result.mixture.coordinates):
        # What the modes and the figures would otherwise need the user's code for.
        arrays["mixture/draws"] = draws_to_show(result.mixture)
        if result.log_likelihood is not None:
            arrays["mode_labels"] = labels_of(result)
    file_format.write(Path(path).expanduser().resolve(), header, arrays)


def _variable(variable: Variable) -> dict[str, Any]:
    options = variable.options and [
        option if _is_plain(option) else {"label": label}
        for option, label in zip(variable.options, variable.labels, strict=True)
    ]
    return {
        "name": variable.name,
        "shape": list(variable.shape),
        "discrete": variable.discrete,
        "options": options,
    }


def _is_plain(option: Any) -> bool:
    """Whether a file can hold the option. A subclass, such as an enum, would lose its type."""
    if type(option) in (tuple, list):
        return all(map(_is_plain, option))
    if isinstance(option, np.generic):
        option = option.item()
    return option is None or type(option) in (str, bool, int, float)


def _weighting(weighting: Weighting, prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    arrays[f"{prefix}log_weights"] = weighting.log_weights
    arrays[f"{prefix}draw_indices"] = weighting.draw_indices
    return {"faults": list(weighting.faults)}


def _mixture(mixture: Mixture, arrays: dict[str, Array]) -> dict[str, Any]:
    form = mixture.gaussians.form
    held = {"means": mixture.means, "weights": mixture.weights}
    if isinstance(form, Full):
        name, held["roots"] = "full", form.roots
    elif isinstance(form, LowRank):
        name, held["variances"], held["factors"] = "low_rank", form.variances, form.factors
    elif isinstance(form, Diagonal):
        name = "isotropic" if isinstance(form, Isotropic) else "diagonal"
        held["variances"] = form.values
    else:
        raise TypeError(f"Covariances of the form {type(form).__name__} cannot be saved.")
    arrays |= {f"mixture/{key}": values for key, values in held.items()}
    if (survey := mixture.survey) is not None:
        arrays |= {f"survey/{key}": getattr(survey, key) for key in PER_SURVEYED_POINT + PER_PEAK}
    return {
        "survey": None if survey is None else {"explored": survey.explored},
        "form": name,
        "coordinates": describe(mixture.coordinates),
        "names": mixture.names and list(mixture.names),
        "searched": bool(mixture.searched),
    }


def _extras(extras: Array | dict[str, Array], arrays: dict[str, Array]) -> dict[str, Any]:
    columns, lost = [], set[str]()
    for index, (name, values) in enumerate(named_extras(extras).items()):
        if values.dtype.hasobject:
            items = [_plain(item, lost) for item in values.ravel()]
            columns.append({"name": name, "shape": list(values.shape), "items": items})
        else:
            columns.append({"name": name, "array": f"extras/{index}"})
            arrays[f"extras/{index}"] = values
    if lost:
        warn(
            f"Extras of type {', '.join(sorted(lost))} are saved as text only. To keep them, "
            "return numbers, text, arrays, lists or dicts."
        )
    return {"named": isinstance(extras, dict), "columns": columns}


def _plain(value: Any, lost: set[str]) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item, lost) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_plain(item, lost) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufU":
        return np.asarray(value)
    lost.add(type(value).__name__)
    return repr(value)


def _described(setting: Any) -> Any:
    """Numbers and text as they are; a schedule, a function or a start in a few words."""
    if setting is None or isinstance(setting, str | int | float | np.number | np.bool_):
        return setting
    if isinstance(setting, Mixture | Result):
        return repr(setting)
    if isinstance(inner := getattr(setting, "settings", setting), Mapping):
        return {str(key): _described(value) for key, value in inner.items()}
    if isinstance(setting, list | tuple) and len(setting) <= _LONGEST_SETTING:
        return [_described(item) for item in setting]
    if isinstance(setting, np.ndarray) and setting.size <= _LONGEST_SETTING:
        return _described(setting.tolist())
    if hasattr(setting, "shape"):
        return f"<{type(setting).__name__} of shape {tuple(setting.shape)}>"
    if is_dataclass(setting):
        return f"{setting!r:.200}"
    if callable(setting):
        return f"<function {getattr(setting, '__name__', type(setting).__name__)}>"
    return f"<{type(setting).__name__}>"
