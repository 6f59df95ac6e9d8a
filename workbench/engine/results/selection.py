"""A region or a mode of a posterior: which points lie in it, and how probable it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results.export import rows_of
from workbench.engine.results.modes import listed_modes, modes_of
from workbench.engine.results.probabilities import probabilities
from workbench.engine.results.quantities import Quantity, named_extras, option_labels, quantities
from workbench.engine.results.result import Result
from workbench.engine.variables import Variable

SELECTED = "in_selection"

Region: TypeAlias = Mapping[str, Sequence[Any]]


def select(result: Result, region: Region | None = None, *, mode: int | None = None) -> Result:
    """The result with an extra `in_selection`, which `reweighted` and the exports carry along.

    Parameters
    ----------
    region
        By name, a pair (low, high), or a list of a category's options. Both ends count as inside,
        and None is no end. A periodic parameter's span may cross its limits.
    mode
        A row of `result.modes()`.
    """
    inside = in_region(result, region or {})
    if mode is not None:
        inside &= in_mode(modes_of(result), result.weights, mode)
    return replace(result, extras=named_extras(result.extras) | {SELECTED: inside})


def selected_probability(result: Result) -> tuple[float, float]:
    """The posterior probability of what `select` marked, and its Monte Carlo error."""
    return probability_of(result, _marked(result))


def selected_part(result: Result) -> Result:
    """What `select` marked, as a result of its own to plot or summarise. It has no evidence."""
    inside = _marked(result)
    if not (mass := result.weights[inside].sum()) > 0:
        raise ValueError("No point of this result lies in the selection.")
    log_weights = result.log_weights[inside] - np.log(mass)
    count = max(round(mass * len(result.weighting.draw_indices)), 1)
    draws = stratified(normalise(log_weights), count, np.random.default_rng(0))
    per_point = ("points", "log_likelihood", "log_prior", "extras", "mode_labels")
    lost = ("correction", "log_evidence", "log_evidence_error", "ess", "pareto_k", "mixture")
    fields: dict[str, Any] = {name: rows_of(getattr(result, name), inside) for name in per_point}
    fields |= dict.fromkeys((*lost, "chains", "r_hat"))
    weighting = replace(result.weighting, log_weights=log_weights, draw_indices=draws)
    return replace(result, weighting=weighting, **fields)


def probability_of(result: Result, inside: Array) -> tuple[float, float]:
    flag = Quantity(SELECTED, Variable(SELECTED, (), True, (False, True)), inside)
    table = probabilities(result, flag)
    assert table is not None
    probability, error = table.to_numpy()[1]
    return float(min(probability, 1.0)), float(error)


def in_mode(labels: Array, weights: Array, mode: int) -> Array:
    listed = listed_modes(labels, weights)[0]
    if mode not in range(len(listed)):
        raise ValueError(f"There is no mode {mode!r}: modes() lists 0 to {len(listed) - 1}.")
    return labels == listed[mode]


def in_region(result: Result, region: Region) -> Array:
    inside = np.ones(len(result.points), bool)
    listed = {quantity.name: quantity for quantity in quantities(result, region)} if region else {}
    for name, span in region.items():
        if name not in listed:
            raise ValueError(f"The region names {name!r}. Choose among {list(listed)}.")
        inside &= _within(listed[name], span)
    return inside


def _within(quantity: Quantity, span: Any) -> Array:
    if quantity.categorical:
        labels = option_labels(quantity.variable)
        listed = span if isinstance(span, list | tuple) else [span]
        wanted = [getattr(option, "__name__", str(option)) for option in listed]
        if unknown := [label for label in wanted if label not in labels]:
            raise ValueError(f"{quantity.name!r} has the options {list(labels)}, not {unknown}.")
        return np.isin(labels, wanted)[quantity.values.astype(int)]
    try:
        low, high = span
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        raise ValueError(
            f"The region of {quantity.name!r} must be a pair (low, high), not {span!r:.60}."
        ) from None
    if not low <= high:
        raise ValueError(f"The region of {quantity.name!r} must have its lower end first.")
    if quantity.periodic and np.isfinite([low, high]).all():
        return (quantity.values - low) % np.ptp(quantity.limits) <= high - low
    return (quantity.values >= low) & (quantity.values <= high)


def _marked(result: Result) -> Array:
    if (inside := named_extras(result.extras).get(SELECTED)) is None:
        raise ValueError("This result has no selection. Make one with select(result, region).")
    return inside
