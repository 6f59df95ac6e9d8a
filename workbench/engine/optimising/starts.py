"""Read `start`, and turn it into rows to climb from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Prior
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.survey import split
from workbench.engine.optimising.local_coordinates import SigmaPoints
from workbench.engine.optimising.objective import Objective
from workbench.engine.optimising.peak import CandidateMaximum
from workbench.engine.results import Result
from workbench.engine.results.modes import labels_of
from workbench.engine.samplers.search.slopes import Probe
from workbench.engine.variables import Variable, describe_point, index_of, spans

_MOST_MODES, _MOST_CELLS, _MOST_HINTS, _DRAWN_HINTS = 200, 16, 48, 6
_DRAWS_PER_DIMENSION = 8


@dataclass(frozen=True)
class Starts:
    """The starting points and other information that `start` provides.

    Attributes
    ----------
    peaks
        Rows to climb from.
    hints
        Rows to climb from only if a valley separates them from the peaks found.
    searched
        Whether a reliable run has already searched this very target for modes.
    points, heights
        A sample of this very target, with the height of each point.
    """

    peaks: list[CandidateMaximum]
    hints: Array
    searched: bool = False
    points: Array | None = None
    heights: Array | None = None


def checked_start(start: Any, prior: Prior) -> Result | Array | None:
    """A result that has some of the prior's parameters, or points with NaN for missing values."""
    if start is None:
        return None
    if isinstance(start, Result):
        if not set(start.names) & set(prior.free_names):
            raise ValueError(
                f"start is a result over {start.names}, and has none of this target's parameters, "
                f"{prior.free_names}."
            )
        return start
    if isinstance(start, Mixture):
        start = start.centres
    # An earlier maximum, by name so that it may come from a related model.
    if hasattr(start, "point") and hasattr(start, "names"):
        given = dict(zip(start.names, start.point, strict=True))
        points = np.array([[given.get(name, np.nan) for name in prior.names]])
        return points if np.isfinite(points).any() else None
    points = _named_point(start, prior) if isinstance(start, Mapping) else _as_points(start, prior)
    whole = (points == np.round(points)) | ~prior.discrete
    allowed = ((points >= prior.low) & (points <= prior.high) & whole) | prior.periodic
    if (wrong := np.isinf(points) | (~allowed & ~np.isnan(points) & prior.free)).any():
        row = wrong.any(1).argmax()
        named = [Variable(prior.names[column]) for column in np.flatnonzero(wrong[row])]
        where = describe_point(named, points[row, wrong[row]])
        raise ValueError(f"start has {where}, which the prior does not allow.")
    return points


def _named_point(values: Mapping[str, Any], prior: Prior) -> Array:
    point = np.full(len(prior.names), np.nan)
    places = {name: (Variable(name), slice(i, i + 1)) for i, name in enumerate(prior.names)}
    places |= {variable.name: (variable, span) for variable, span in spans(prior.variables)}
    for name, value in values.items():
        if name not in places:
            raise ValueError(f"start names {name!r}, but the parameters are {prior.names}.")
        variable, span = places[name]
        try:
            options = variable.options
            point[span] = np.ravel(value) if options is None else index_of(variable, value)
        except (TypeError, ValueError):
            wanted = variable.options or f"numbers of shape {variable.shape}"
            raise ValueError(
                f"start has {value!r:.80} for {name!r}, which takes {wanted}."
            ) from None
    return point[None]


def _as_points(start: Any, prior: Prior) -> Array:
    try:
        given = np.array(start, float, ndmin=2)
    except (TypeError, ValueError):
        raise TypeError(
            f"start must be a Result, a dict of values, or one or more points, not {start!r:.80}."
        ) from None
    if given.ndim > 2 or given.shape[1] not in (len(prior.names), prior.free.sum()):
        raise ValueError(f"start has shape {np.shape(start)}, but a point is {prior.names}.")
    if np.isnan(given).any():
        raise ValueError("start holds NaN.")
    points = np.tile(prior.low, (len(given), 1))
    points[:, prior.free] = given[:, prior.free] if given.shape[1] == len(prior.names) else given
    return points


def starts_of(
    start: Result | Array | None, objective: Objective, rng: np.random.Generator
) -> Probe[Starts]:
    if isinstance(start, Result) and len(start.points):
        return (yield from _from_result(start, objective, rng))
    nothing = objective.space.draws[:0]
    if start is None or isinstance(start, Result) or not len(start):
        return Starts([], nothing)
    rows = _completed(start, objective)
    heights = yield rows
    order = np.argsort(-heights, kind="stable")[:_MOST_HINTS]
    return Starts([CandidateMaximum(rows[order[0]], heights[order[0]])], rows[order[1:]])


def _completed(points: Array, objective: Objective) -> Array:
    """Rows in the prior's support, with typical values in place of missing ones."""
    space, prior = objective.space, objective.space.prior
    typical = space.draws[(((space.draws - space.centre) / space.widths) ** 2).sum(1).argmin()]
    points = np.where(np.isfinite(points), points, typical[: space.size])
    turned = prior.low + (points - prior.low) % (prior.high - prior.low)
    points = np.where(prior.periodic, turned, points)
    for column, table in space.tables.items():
        points[:, column] = table.values(
            table.ranks(points[:, column].round()).clip(0, table.count - 1)
        )
    return space.rows_of(points)


def _from_result(result: Result, objective: Objective, rng: np.random.Generator) -> Probe[Starts]:
    space, prior = objective.space, objective.space.prior
    weights, heights = result.corrected().weights, _heights(result, objective.with_prior)
    labels = np.zeros(len(weights), int)
    with suppress(ValueError):
        labels = labels_of(result)
    places = [result.names.index(name) if name in result.names else -1 for name in prior.names]

    def in_order(points: Array) -> Array:
        return np.where(np.array(places) >= 0, points[:, places], np.nan)

    points, order = in_order(result.points), np.argsort(-heights, kind="stable")
    cells = np.unique(np.nan_to_num(points[:, prior.discrete]), axis=0, return_inverse=True)[1]
    models = np.unique(np.nan_to_num(points[:, space.categories]), axis=0, return_inverse=True)[1]
    tops = [
        order[np.sort(np.unique(groups.ravel()[order], return_index=True)[1])[:most]]
        for groups, most in ((labels, _MOST_MODES), (models, _MOST_MODES), (cells, _MOST_CELLS))
    ]
    chosen = np.array(list(dict.fromkeys(np.concatenate(tops))))
    rows = _completed(points[chosen], objective)
    found, peaks = (yield rows), []
    for index, row, height in zip(chosen, rows, found, strict=True):
        within = weights * (labels == labels[index]) * (models == models[index]).ravel()
        cloud, total = None, within.sum()
        if total**2 > 2 * prior.dimension * (within @ within) and min(places) >= 0:
            picks = rng.choice(
                len(within), 30 + _DRAWS_PER_DIMENSION * space.size, p=within / total
            )
            cloud = SigmaPoints.of_draws(
                row, _unwrapped(_completed(points[picks], objective), row, prior)
            )
        peaks.append(CandidateMaximum(row, height, cloud))

    hints = [result.points[rng.choice(len(weights), _DRAWN_HINTS, p=weights)]]
    if (mixture := result.mixture) is not None:
        if mixture.survey is not None and len(mixture.survey.peak_means):
            light = in_order(split(mixture.coordinates)[1].to_user(mixture.survey.peak_means))
            peaks += [
                CandidateMaximum(row, -np.inf) for row in _completed(light[:_MOST_MODES], objective)
            ]
        hints.append(mixture.centres[np.argsort(-mixture.weights)[:_MOST_HINTS]])
    others = _completed(in_order(np.concatenate(hints)), objective)
    if not _same_target(result, objective, chosen, found - objective.prior_term(rows), rows):
        return Starts(peaks, others)
    exact = result.log_prior is not None or not objective.with_prior
    searched = result.reliable and mixture is not None and mixture.searched
    return Starts(peaks, others, searched, points, heights if exact else None)


def _heights(result: Result, with_prior: bool) -> Array:
    if result.log_likelihood is None:
        return result.log_weights
    if with_prior and result.log_prior is not None:
        return np.nan_to_num(result.log_likelihood + result.log_prior, nan=-np.inf)
    return result.log_likelihood


def _unwrapped(rows: Array, centre: Array, prior: Prior) -> Array:
    for column in np.flatnonzero(prior.periodic):
        period = prior.high[column] - prior.low[column]
        rows[:, column] -= period * np.round((rows[:, column] - centre[column]) / period)
    return rows


def _same_target(
    result: Result, objective: Objective, chosen: Array, log_likelihood: Array, rows: Array
) -> bool:
    prior = objective.space.prior
    if result.names != prior.names or result.log_likelihood is None:
        return False
    same = np.allclose(result.limits, np.column_stack([prior.low, prior.high]))
    if result.log_prior is not None:
        same &= np.allclose(result.log_prior[chosen], objective.space.log_prior(rows), 0, 1e-3)
    return same and np.allclose(result.log_likelihood[chosen], log_likelihood, 0, 0.02)
