"""A result's modes: their table, and each one's draws taken apart."""

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results.basins import mode_labels
from workbench.engine.results.diagnostics import effective_size, pareto_k
from workbench.engine.results.export import rows_of
from workbench.engine.results.moments import (
    error_after_reweighting,
    ess_share,
    mean_and_sd,
    unwrapped,
)
from workbench.engine.results.quantities import option_keys, parameters

if TYPE_CHECKING:
    import pandas as pd

    from workbench.engine.results.result import Result, Weighting

_SMALLEST_LISTED = 5e-4
_MOST_OPTIONS, _SLIVER = 32, 0.02


def labels_of(result: "Result") -> Array:
    if result.mode_labels is not None:
        return result.mode_labels
    if result.chains is not None:
        raise ValueError(
            "Finding modes needs a fitted mixture, and Markov chains have none: their time in a "
            "mode is its mass only if they cross often. Plot the chains, or use wb.sample."
        )
    if result.mixture is None or result.log_likelihood is None:
        raise ValueError("Finding modes needs a fitted mixture and evaluated points; run longer.")
    # At the centres of their cells, neighbouring integers would seem to be parted by gaps.
    positions = np.random.default_rng(0).random(result.points.shape)
    z = result.mixture.coordinates.within_cells(result.points, positions)
    heights = result.log_likelihood + (0 if result.log_prior is None else result.log_prior)
    return mode_labels(result.mixture.gaussians, z, result.corrected().weights, heights)


def modes_of(result: "Result") -> Array:
    """`labels_of`, parted by option, since a parameter may mean something else under each."""
    labels, weights = labels_of(result), result.weights
    categorical = np.array([quantity.categorical for quantity in parameters(result)])
    if not categorical.any():
        return labels
    options = np.unique(result.points[:, categorical], axis=0, return_inverse=True)[1].ravel()
    if len(listed_modes(options, weights)[0]) > _MOST_OPTIONS:
        return labels
    pairs, pieces = np.unique(np.column_stack([labels, options]), axis=0, return_inverse=True)
    pieces, (basin, option) = pieces.ravel(), pairs.T
    masses = np.bincount(pieces, weights)
    # A component that overhangs the next option's cell brings a sliver of that option along.
    wholes = np.minimum(np.bincount(basin, masses)[basin], np.bincount(option, masses)[option])
    slivers, points = masses < _SLIVER * wholes, result.points[:, ~categorical]
    for sliver in np.flatnonzero(slivers):
        if len(hosts := np.flatnonzero(~slivers & (option == option[sliver]))):
            own = pieces == sliver
            gaps = [
                _distances(points[own], points[pieces == h], weights[pieces == h]) for h in hosts
            ]
            pieces[own] = hosts[np.argmin(gaps, axis=0)]
    return pieces


def _distances(points: Array, sample: Array, weights: Array) -> Array:
    mean, sd = mean_and_sd(sample, weights / weights.sum())
    return np.linalg.norm((points - mean) / np.where(sd > 0, sd, 1.0), axis=1)


def listed_modes(labels: Array, weights: Array) -> tuple[Array, Array]:
    """The labels and masses of the modes worth a row, heaviest first."""
    masses = np.bincount(labels, weights)
    order = np.argsort(-masses, kind="stable")
    order = order[masses[order] >= min(_SMALLEST_LISTED, masses.max() / 10)]
    return order, masses[order]


def table(result: "Result") -> "pd.DataFrame":
    import pandas as pd

    from workbench.engine.results.whole_table import WholeTable

    labels, weights, rows = modes_of(result), result.weights, []
    for label in listed_modes(labels, weights)[0]:
        inside = labels == label
        mass = weights[inside].sum()
        within = weights[inside] / mass
        mean, sd = mean_and_sd(unwrapped(result, result.points[inside], within), within)
        variance = weights**2 @ (inside - mass) ** 2 / ess_share(result)
        row = {"mass": mass, "mass error": np.sqrt(variance)}
        for quantity, centre, spread in zip(parameters(result), mean, sd, strict=True):
            name = quantity.name
            if quantity.categorical:
                shares = np.bincount(quantity.values[inside].astype(int), within)
                likeliest = option_keys(quantity.variable)[int(shares.argmax())]
                row |= {f"{name} option": likeliest, f"{name} probability": shares.max()}
            else:
                row |= {f"{name} mean": centre, f"{name} sd": spread}
        rows.append(row)
    return WholeTable(pd.DataFrame(rows).rename_axis("mode"))


def restricted(result: "Result", index: int) -> "Result":
    labels = modes_of(result)
    listed = listed_modes(labels, result.weights)[0]
    if not isinstance(index, numbers.Integral) or not 0 <= index < len(listed):
        raise IndexError(f"There is no mode {index!r}: modes() lists 0 to {len(listed) - 1}.")
    inside, weights = labels == listed[index], result.corrected().weights
    mass, evidence, error = weights[inside].sum(), None, None
    if result.log_evidence is not None and mass > 0:
        evidence = result.log_evidence + float(np.log(mass))
        error = error_after_reweighting(result, weights * inside / mass)
    within = normalise(result.corrected().log_weights[inside])
    return replace(
        result,
        points=result.points[inside],
        weighting=_part(result.weighting, inside, index),
        correction=result.correction and _part(result.correction, inside, index),
        log_likelihood=rows_of(result.log_likelihood, inside),
        log_prior=rows_of(result.log_prior, inside),
        extras=rows_of(result.extras, inside),
        mode_labels=np.zeros(inside.sum(), int),
        log_evidence=evidence,
        log_evidence_error=error,
        ess=float(ess_share(result) / (within @ within)),
        pareto_k=pareto_k(within),
        mixture=None,
    )


def _part(weighting: "Weighting", inside: Array, seed: int) -> "Weighting":
    log_weights = weighting.log_weights[inside]
    log_mass = float(log_sum(log_weights))
    share = np.exp(log_mass) * len(weighting.draw_indices)
    n_draws = max(round(share), round(effective_size(log_weights)), 1)
    draws = stratified(normalise(log_weights), n_draws, np.random.default_rng(seed))
    return replace(weighting, log_weights=log_weights - log_mass, draw_indices=draws)
