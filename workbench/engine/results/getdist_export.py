"""A result as GetDist's weighted samples."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.results.moments import centred
from workbench.engine.results.optional import require
from workbench.engine.results.quantities import (
    Quantity,
    labels_by_column,
    option_labels,
    quantities,
    undefined,
)
from workbench.engine.results.text import latex_formula
from workbench.errors import warn

if TYPE_CHECKING:
    from workbench.engine.results.result import Result


def to_getdist(result: "Result", labels: Mapping[str, Any] | None, label: str | None) -> Any:
    getdist = require("getdist", "getdist")
    if not isinstance(labels, Mapping | None):
        raise TypeError(f"labels must be a dict by name, not {labels!r:.60}.")
    listed, weights = quantities(result), result.weights
    given = labels_by_column(labels or {}, {each.name: each.variable for each in listed})
    # A boolean or a text would only break GetDist's smoothing.
    listed = [quantity for quantity in listed if quantity.parameter or not quantity.categorical]
    if gaps := [text for each in listed if (text := undefined(each, weights))]:
        warn(f"GetDist needs finite values. Left out, as they lack them: {', '.join(gaps)}.")
    listed = [quantity for quantity in listed if not undefined(quantity, weights)]
    if not result.reliable:
        warn(f"This result is not reliable. {' '.join(result.warnings)}")
        label = f"{label} (not reliable)" if label else "Not reliable"
    names, columns = _names(listed), [centred(quantity, weights) for quantity in listed]
    arrays = {"samples": np.column_stack(columns), "weights": weights / weights.mean()}
    if result.log_likelihood is not None and result.log_prior is not None:
        arrays["loglikes"] = -(result.log_likelihood + result.log_prior)
    sampler = "uncorrelated" if result.chains is None else "mcmc"
    samples = getdist.MCSamples(
        **{key: _as_chains(values, result) for key, values in arrays.items()},
        names=[name + "*" * (not q.parameter) for name, q in zip(names, listed, strict=True)],
        labels=[_formula(quantity, given.get(quantity.name)) for quantity in listed],
        ranges={
            name: _range(quantity, column)
            for name, quantity, column in zip(names, listed, columns, strict=True)
        },
        sampler=sampler,
        label=label,
        ignore_rows=0,
    )
    for name, quantity in zip(names, listed, strict=True):
        if quantity.categorical and (info := samples.paramNames.parWithName(name)):
            options = enumerate(option_labels(quantity.variable))
            info.comment = ", ".join(f"{index}: {option}" for index, option in options)
    # saveAsText writes these, and so they hold after loadMCSamples as well.
    samples.properties.params.update(sampler=sampler, burn_removed=True)
    return samples


def _as_chains(values: Array, result: "Result") -> Array | list[Array]:
    if result.chains is None:
        return values[result.weights > 0]
    return np.split(values, len(result.chains))


def _names(listed: Sequence[Quantity]) -> list[str]:
    """GetDist makes attributes of names, and refuses spaces and wildcards."""
    own, names = {quantity.name for quantity in listed}, list[str]()
    for quantity in listed:
        name = re.sub(r"\W+", "_", quantity.name.removesuffix("]")) or "_"
        while name in names or (name != quantity.name and name in own):
            name += "_"
        names.append(name)
    return names


def _formula(quantity: Quantity, label: str | None) -> str:
    """GetDist puts the dollar signs round a label, so one without any is a formula already."""
    if label is not None and "$" not in label:
        return label
    return latex_formula(quantity.name if label is None else label)


def _range(quantity: Quantity, column: Array) -> tuple[Any, ...]:
    low, high = quantity.limits
    if quantity.categorical:
        return -0.5, len(quantity.variable.options or ()) - 0.5
    if not quantity.periodic:
        return low, high
    # GetDist's means and intervals ignore the period, so the cut must lie away from the peak.
    if not low <= column.min() <= column.max() <= high:
        middle = (column.min() + column.max()) / 2
        low, high = middle - (high - low) / 2, middle + (high - low) / 2
    return low, high, True
