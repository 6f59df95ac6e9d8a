"""A mixture prior fitted to the past lines' wells, with each line's own curve integrated out."""

import numpy as np

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.mixture import Full, Mixture
from workbench.errors import warn
from workbench.problems.dose_design.curves import CurveQuadrature, Wells, laplace, log_gaussian
from workbench.problems.dose_design.prior import Prior
from workbench.problems.dose_design.screen import Screen

_FEWEST_LINES, _LINES_PER_COMPONENT, _MOST_COMPONENTS = 5, 20, 3
# The sds of a vague line's log odds at the pivot, and of its slope per unit of log dose.
_VAGUE_SDS = np.array([2.5, 2.5])
_MEANS_WIDER_BY = 4.0
_GRID = CurveQuadrature(13, reach_in_sds=6)
_MOST_STEPS, _TOLERANCE = 300, 2e-5  # nats per line


def fit_prior(screen: Screen, *, components: int | None = None) -> Prior:
    """The mixture under which the past lines' outcomes are most likely, found by EM.

    A line's few wells leave its curve uncertain. So each step averages over the line's whole
    posterior, where a cloud of best fits would pass their noise and their ties on to the prior.

    Each component also counts one vague line, whose log odds mid-response and whose slope per unit
    of log dose have an sd of 2.5. That keeps the prior wide where the screen says little, and does
    not depend on the unit of dose.

    Parameters
    ----------
    components
        By default one for every 20 lines, and at most 3.
    """
    if len(screen) < _FEWEST_LINES:
        raise ValueError(f"A prior needs at least {_FEWEST_LINES} past lines, not {len(screen)}.")
    if not 0 < screen.responded.sum() < screen.wells.sum():
        raise ValueError("All wells of the past lines have one outcome, so they show no curve.")
    if components is None:
        components = min(max(len(screen) // _LINES_PER_COMPONENT, 1), _MOST_COMPONENTS)
    if check_count("components", components) > len(screen):
        raise ValueError(f"{len(screen)} lines cannot define {components} components.")
    if len(screen) < _LINES_PER_COMPONENT:
        warn(
            f"{len(screen)} past lines say little about how lines vary, so intervals under this "
            f"prior may be too narrow. Use at least {_LINES_PER_COMPONENT}, or build a wider Prior."
        )
    records, index = screen.distinct()
    repeats, vague = np.bincount(index), _vague_covariance(screen)
    means, covariances = _first_guess(records, index, int(components), vague)
    weights = np.full(len(means), 1 / len(means))
    wells, modes, best = records.with_new_axis(), None, -np.inf
    mean_precision = np.linalg.inv(vague) / _MEANS_WIDER_BY**2
    for _ in range(_MOST_STEPS):
        precisions = np.linalg.inv(covariances)
        modes, spreads = laplace(wells, means, precisions, modes)
        curves, logs = _GRID.integrand(wells, means, precisions, modes, np.linalg.cholesky(spreads))
        logs += np.log(weights)[:, None]
        evidence = log_sum(log_sum(logs))
        padding = np.log(np.linalg.det(precisions)) - np.sum(precisions * vague, axis=(1, 2))
        penalty = padding / 2 + np.log(weights) + log_gaussian(means, np.zeros(2), mean_precision)
        score, previous = repeats @ evidence + penalty.sum(), best
        if (best := score) - previous < _TOLERANCE * len(screen):
            break
        masses = np.exp(logs - evidence[:, None, None]) * repeats[:, None, None]
        sizes = masses.sum(axis=(0, 2))
        sums = np.einsum("ljn,ljni->ji", masses, curves)[..., None]
        pulls = sizes[:, None, None] * precisions + mean_precision
        means = np.linalg.solve(pulls, precisions @ sums)[..., 0]
        offsets = curves - means[:, None]
        scatter = ((masses[..., None] * offsets).mT @ offsets).sum(axis=0)
        covariances = (scatter + vague) / (sizes + 1)[:, None, None]
        weights = (sizes + 1) / (sizes + 1).sum()
    else:
        warn(f"The prior was still changing after {_MOST_STEPS} steps. Try fewer components.")
    return Prior(Mixture(means, Full(covariances), weights), screen.doses, screen.centre)


def _vague_covariance(screen: Screen) -> Array:
    """Its pivot is the mean log dose, weighted by how mixed the pooled outcomes are."""
    x = np.log(screen.doses) - screen.centre
    pooled = Wells(x, screen.wells.sum(axis=0), screen.responded.sum(axis=0))
    mode, _ = laplace(pooled, np.zeros(2), np.eye(2) / 100**2)
    _, fisher = pooled.derivatives(mode)
    root = np.array([[1.0, -fisher[0, 1] / fisher[0, 0]], [0.0, 1.0]]) * _VAGUE_SDS
    return root @ root.T


def _first_guess(records: Wells, index: Array, count: int, vague: Array) -> tuple[Array, Array]:
    """Equal groups of lines, from the least responsive to the most."""
    modes, _ = laplace(records, np.zeros(2), np.linalg.inv(vague) / _MEANS_WIDER_BY**2)
    rates = records.responded.sum(axis=1) / records.tested.sum(axis=1)
    groups = np.array_split(index[np.argsort(rates[index], kind="stable")], count)
    return np.array([modes[group].mean(axis=0) for group in groups]), np.array([vague] * count)
