"""Hand a result's draws and extras to other libraries."""

import os
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.results.moments import unwrapped
from workbench.engine.results.optional import require
from workbench.engine.results.quantities import (
    distinct_extras,
    named_extras,
    option_keys,
    parameters,
)
from workbench.engine.variables import by_name

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from workbench.engine.results.result import Result

__all__ = ["named_extras", "rows_of", "to_dataframe", "to_netcdf", "to_xarray"]


def rows_of(values: Any, rows: Array) -> Any:
    """The given rows of an array, or of each array in a dict. None stays None."""
    if isinstance(values, dict):
        return {name: column[rows] for name, column in values.items()}
    return None if values is None else values[rows]


def extras_at(result: "Result", rows: Array) -> dict[str, Array]:
    return {name: values[rows] for name, values in distinct_extras(result).items()}


def to_dataframe(result: "Result") -> "pd.DataFrame":
    import pandas as pd

    rows, columns = result.weighting.draw_indices, dict[str, Any]()
    for quantity in parameters(result):
        column: Any = quantity.values[rows].astype(
            np.int64 if quantity.variable.discrete else float
        )
        if quantity.categorical:
            column = pd.Categorical.from_codes(column, list(option_keys(quantity.variable)))
        columns[quantity.name] = column
    for name, values in extras_at(result, rows).items():
        for index in np.ndindex(values.shape[1:]):
            label = f"{name}[{', '.join(map(str, index))}]" if index else name
            columns[label] = values[(slice(None), *index)]
    return pd.DataFrame(columns)


def to_xarray(result: "Result") -> "xr.Dataset":
    xarray = require("xarray", "export")
    variables: dict[str, Any] = {}
    rows = result.weighting.draw_indices[None]
    if result.chains is not None:
        rows = np.arange(len(result.points)).reshape(result.chains.shape[:2])
    coordinates: dict[str, Any] = {"chain": np.arange(len(rows)), "draw": np.arange(rows.shape[1])}
    points = unwrapped(result, result.points, result.weights)[rows]
    arrays = by_name([replace(variable, options=None) for variable in result.variables], points)
    arrays |= extras_at(result, rows)
    options = {v.name: np.array(option_keys(v)) for v in result.variables if v.options is not None}
    for name, values in arrays.items():
        label = f"{name}_" if name in ("chain", "draw") else name
        if values.dtype == bool:  # ArviZ 1 cannot take quantiles of booleans
            values = values.view(np.int8)
        axes = ["chain", "draw", *(f"{label}_dim_{axis}" for axis in range(values.ndim - 2))]
        # ArviZ averages every variable. It would fail on text, and mislead on an option's index.
        if name in options:
            flags, across = (_unused(f"{label}_{suffix}", arrays) for suffix in ("is", "option"))
            chosen = values[..., None] == np.arange(len(options[name]))
            variables[flags] = ([*axes, across], chosen.view(np.int8))
            coordinates |= {label: (axes, options[name][values]), across: options[name]}
        else:
            (variables if values.dtype.kind in "biuf" else coordinates)[label] = (axes, values)
    attributes = {
        "inference_library": "gma-workbench",
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
        "ess": result.ess,
        "n_evaluations": result.n_evaluations,
        "reliable": int(result.reliable),  # netCDF has no booleans, and no None
        "warnings": "\n".join(result.warnings),
    }
    known = {key: value for key, value in attributes.items() if value is not None}
    return xarray.Dataset(variables, coordinates, known)


def _unused(name: str, taken: Container[Any]) -> str:
    while name in taken:
        name += "_"
    return name


def to_netcdf(result: "Result", path: str | os.PathLike[str]) -> None:
    for library in ("h5netcdf", "h5py"):
        require(library, "export")
    dataset = to_xarray(result)
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind in "Oc":  # netCDF has no type for these
            texts = np.array(list(map(str, variable.values.flat)), object)
            dataset.coords[name] = variable.dims, texts.reshape(variable.shape)
        elif variable.dtype == np.float16:
            dataset[name] = variable.astype(np.float32)
    for name in [name for name in map(str, (*dataset.variables, *dataset.dims)) if "/" in name]:
        # netCDF takes a slash for a path.
        label = _unused(name.replace("/", "_"), {*dataset.variables, *dataset.dims})
        dataset = dataset.rename({name: label})
    dataset.to_netcdf(Path(path).expanduser(), group="posterior", engine="h5netcdf")
