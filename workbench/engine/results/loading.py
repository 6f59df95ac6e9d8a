"""Read a saved result."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Prior, build_prior
from workbench.engine.coordinates.description import completed, rebuild, user_code
from workbench.engine.mixture import Diagonal, Full, Isotropic, LowRank, Mixture
from workbench.engine.mixture.covariances import Covariances
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.survey import PER_PEAK, PER_SURVEYED_POINT, ThinnedEvaluations
from workbench.engine.results import file_format
from workbench.engine.results.kept_prior import KeptPrior
from workbench.engine.results.quantities import OptionLabel, lacks_options, named_extras, parameters
from workbench.engine.results.result import Result, Weighting
from workbench.engine.results.saving import NUMBERS, PER_POINT, TEXTS, DetachedMixture
from workbench.engine.variables import Variable


def load(path: str | os.PathLike[str], *, prior: Any = None) -> Result:
    """Read a result that `Result.save` wrote. No code in the file is ever run.

    Parameters
    ----------
    prior
        The run's prior, if it was your own code: a function from the unit cube, or a distribution
        that SciPy does not ship. Only the mixture's `sample` and `logpdf` need it. It also brings
        back a category's options where the file holds only their labels, as it does for functions.
        It is checked against the file, and ignored if the file holds the whole prior.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign or from a newer version. The message says which.
    """
    source = Path(path).expanduser()
    header, arrays = file_format.read(source)
    try:
        fields = _fields(header, arrays)
        _check(Result(**fields), fields["variables"])
    except KeyError as error:
        raise file_format.damaged(source, f"it lacks {error}") from error
    except (AttributeError, IndexError, TypeError, ValueError, RecursionError) as error:
        raise file_format.damaged(source, error) from error
    if prior is not None and isinstance(fields["mixture"], DetachedMixture):
        fields["mixture"] = _attached(fields["mixture"], _built(prior, fields["names"]))
    if prior is not None and any(map(lacks_options, fields["variables"])):
        given = _built(prior, fields["names"]).variables
        fields["variables"] = tuple(_with_options(saved, given) for saved in fields["variables"])
    return Result(**fields)


def _fields(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> dict[str, Any]:
    def weighting(key: str, prefix: str) -> Weighting:
        faults = tuple(header[key]["faults"])
        return Weighting(arrays[f"{prefix}log_weights"], arrays[f"{prefix}draw_indices"], faults)

    points, chains = arrays["points"], header.get("chains")
    return {
        **{name: header[name] for name in (*NUMBERS, "settings")},
        **{name: tuple(header[name]) for name in TEXTS},
        **{name: arrays.get(name) for name in PER_POINT},
        "variables": tuple(map(_variable, header.get("variables", ()))),
        "derived": tuple(header.get("derived", ())),
        "points": points,
        "chains": None if chains is None else points.reshape(chains, -1, points.shape[1]),
        "r_hat": arrays.get("r_hat"),
        "limits": arrays["limits"],
        "weighting": weighting("weighting", ""),
        "correction": header["correction"] and weighting("correction", "corrected/"),
        "kept_prior": header.get("prior") and KeptPrior.described(header["prior"]["entries"]),
        "history": {name: arrays[f"history/{name}"] for name in header["history"]},
        "extras": header["extras"] and _extras(header["extras"], arrays),
        "mixture": header["mixture"] and _mixture(header["mixture"], arrays),
    }


def _variable(entry: Mapping[str, Any]) -> Variable:
    options = entry["options"] and tuple(
        OptionLabel(option["label"]) if isinstance(option, dict) else option
        for option in entry["options"]
    )
    return Variable(entry["name"], tuple(entry["shape"]), bool(entry["discrete"]), options)


def _extras(entry: Mapping[str, Any], arrays: Mapping[str, Array]) -> Array | dict[str, Array]:
    columns = {
        column["name"]: arrays[column["array"]]
        if "array" in column
        else np.fromiter(column["items"], object).reshape(column["shape"])
        for column in entry["columns"]
    }
    return columns if entry["named"] else columns["extras"]


def _mixture(entry: Mapping[str, Any], arrays: Mapping[str, Array]) -> Mixture:
    means, weights = arrays["mixture/means"], arrays["mixture/weights"]
    form, coordinates = _form(entry["form"], arrays), rebuild(entry["coordinates"])
    count, dimension = len(weights), coordinates.dimension
    if means.shape != (count, dimension) or form.shape() not in (means.shape, (count, None)):
        raise ValueError("the mixture's arrays do not fit together")
    kind = DetachedMixture if user_code(coordinates) else Mixture
    mixture = kind.wrap(Gaussians(means, form, weights), coordinates, entry["names"])
    mixture.searched = bool(entry["searched"])
    if survey := entry.get("survey"):
        held = {key: arrays[f"survey/{key}"] for key in PER_SURVEYED_POINT + PER_PEAK}
        mixture.survey = ThinnedEvaluations(**held, explored=bool(survey["explored"]))
        mixture.survey.check(coordinates.columns, dimension)
    if isinstance(mixture, DetachedMixture):
        mixture.saved_draws = arrays["mixture/draws"]
    return mixture


def _form(name: str, arrays: Mapping[str, Array]) -> Covariances:
    match name:
        case "full":
            return Full.from_roots(arrays["mixture/roots"])
        case "low_rank":
            return LowRank(arrays["mixture/variances"], arrays["mixture/factors"])
        case "diagonal":
            return Diagonal(arrays["mixture/variances"])
        case "isotropic":
            return Isotropic(arrays["mixture/variances"])
    raise ValueError(f"{name!r} is not a form of covariance")


def _check(result: Result, variables: tuple[Variable, ...]) -> None:
    for name in NUMBERS:
        if name != "details" and not isinstance(value := getattr(result, name), int | float | None):
            raise ValueError(f"{name} is {value!r}, not a number")
    count, columns = len(result.points), len(result.names)
    if result.points.shape != (count, columns) or result.limits.shape != (columns, 2):
        raise ValueError(f"its points or limits do not have one column for each of {result.names}")
    if variables and variables != result.variables:
        raise ValueError(f"its variables do not make up the columns {result.names}")
    for quantity in parameters(result):
        if (options := quantity.variable.options) and not np.isin(
            quantity.values, range(len(options))
        ).all():
            raise ValueError(f"{quantity.name} has values that are none of its options")
    if result.r_hat is not None and result.r_hat.shape != (columns,):
        raise ValueError("it does not have one R-hat for each parameter")
    per_point = {name: getattr(result, name) for name in PER_POINT} | named_extras(result.extras)
    for weighting in (result.weighting, result.corrected().weighting):
        indices = weighting.draw_indices
        if indices.dtype.kind not in "iu" or not 0 <= indices.min() <= indices.max() < count:
            raise ValueError("its draws are not among its points")
        if weighting.log_weights.shape != (count,):
            raise ValueError("it does not have one weight for each point")
    for name, values in per_point.items():
        if values is not None and len(values) != count:
            raise ValueError(f"{name} does not have one row for each point")


def _built(prior: Any, names: tuple[str, ...]) -> Prior:
    source = build_prior(prior, None, None, None if isinstance(prior, Mapping) else names, None)
    if source.names != names:
        raise ValueError(f"The prior is over {source.names}, but the saved result over {names}.")
    return source


def _with_options(saved: Variable, given: Sequence[Variable]) -> Variable:
    if not lacks_options(saved):
        return saved
    found = next((variable for variable in given if variable.name == saved.name), None)
    if found is None or _without_addresses(found) != _without_addresses(saved):
        raise ValueError(
            f"The saved result gives {saved.name!r} the options {list(saved.labels)}, but the "
            f"prior gives it {list(found.labels) if found else 'none'}."
        )
    return found


def _without_addresses(variable: Variable) -> list[str]:
    """An object's default label holds its address, which differs in another process."""
    return [re.sub(r" at 0x\w+", "", label) for label in variable.labels]


def _attached(detached: Mixture, source: Prior) -> Mixture:
    coordinates = completed(detached.coordinates, source.coordinates)
    mixture = Mixture.wrap(detached.gaussians, coordinates, detached.names)
    mixture.searched, mixture.survey = detached.searched, detached.survey
    return mixture
