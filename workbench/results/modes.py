"""A result's modes: their table, and each one's draws taken apart."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum, normalise
from workbench.kernels.resampling import stratified
from workbench.results.basins import mode_labels
from workbench.results.diagnostics import effective_size
from workbench.results.moments import mean_and_sd, unwrapped

if TYPE_CHECKING:
    import pandas as pd

    from workbench.results.result import Result

_SMALLEST_LISTED = 5e-4


def labels_of(result: "Result") -> Array:
    if result.mode_labels is not None:
        return result.mode_labels
    if result.mixture is None or result.log_likelihood is None:
        raise ValueError("Finding modes needs a fitted mixture and evaluated points; run longer.")
    z = result.mixture.coordinates.from_user(result.points)
    heights = result.log_likelihood + (0 if result.log_prior is None else result.log_prior)
    return mode_labels(result.mixture.gaussians, z, result.corrected().weights, heights)


def _listed(labels: Array, weights: Array) -> Array:
    masses = np.bincount(labels, weights)
    order = np.argsort(-masses, kind="stable")
    return order[masses[order] >= min(_SMALLEST_LISTED, masses.max() / 10)]


def table(result: "Result") -> "pd.DataFrame":
    import pandas as pd

    labels, weights, rows = labels_of(result), result.weights, []
    for label in _listed(labels, weights):
        inside = labels == label
        mass = weights[inside].sum()
        within = weights[inside] / mass
        mean, sd = mean_and_sd(unwrapped(result, result.points[inside], within), within)
        row = {"mass": mass, "mass error": np.sqrt(weights**2 @ (inside - mass) ** 2)}
        for name, centre, spread in zip(result.names, mean, sd, strict=True):
            row |= {f"{name} mean": centre, f"{name} sd": spread}
        rows.append(row)
    return pd.DataFrame(rows).rename_axis("mode")


def restricted(result: "Result", index: int) -> "Result":
    labels, weights = labels_of(result), result.weights
    listed = _listed(labels, weights)
    if not 0 <= index < len(listed):
        raise IndexError(f"There is no mode {index}: modes() lists 0 to {len(listed) - 1}.")
    inside = labels == listed[index]
    log_weights = result.log_weights[inside]
    log_mass, ess = float(log_sum(log_weights)), effective_size(log_weights)
    n_draws = max(round(np.exp(log_mass) * len(result.draws)), round(ess), 1)
    draws = stratified(normalise(log_weights), n_draws, np.random.default_rng(index))
    evidence = error = None
    if result.correction is None and result.log_evidence is not None:
        evidence = result.log_evidence + log_mass
        of_mass = np.sqrt(weights**2 @ (inside / np.exp(log_mass) - 1) ** 2)
        error = float(np.hypot(result.log_evidence_error or 0.0, of_mass))

    def part(values: Array | None) -> Array | None:
        return None if values is None else values[inside]

    extras = result.extras
    return replace(
        result,
        points=result.points[inside],
        weighting=replace(result.weighting, log_weights=log_weights - log_mass, draw_indices=draws),
        correction=None,
        log_likelihood=part(result.log_likelihood),
        log_prior=part(result.log_prior),
        extras={k: v[inside] for k, v in extras.items()}
        if isinstance(extras, dict)
        else part(extras),
        mode_labels=np.zeros(inside.sum(), int),
        log_evidence=evidence,
        log_evidence_error=error,
        ess=ess,
        mixture=None,
    )
