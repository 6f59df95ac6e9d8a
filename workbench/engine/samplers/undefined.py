"""Tell whether the function's NaNs lie where the posterior would otherwise have mass.

NaN beyond an edge at which the density fades away, such as a negative scale, does no harm. So the
log density is followed from a draw towards each of some NaN points, and extrapolated to it.
"""

from collections.abc import Sequence

import numpy as np

from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.samplers.plan import Batch, Plan
from workbench.engine.target import Target
from workbench.engine.target.tally import Tally
from workbench.engine.variables import FEW_VALUES, Variable, describe_point

_PROBES, _BISECTIONS, _MOST_POINTS = 20, 6, 2000
_OUTERMOST_SHARE, _LARGEST_SHARE = 0.005, 0.005
_NEAR = 2.0
_MORE_OFTEN = 0.25


def undefined_faults(
    target: Target, posterior: Result, tally: Tally, rng: np.random.Generator
) -> Plan[list[str]]:
    if not len(nan_points := tally.nan_points()):
        return []
    assert posterior.log_likelihood is not None
    if faults := undefined_category_faults(target.prior.variables, posterior.draws, tally):
        return faults
    rows = np.unique(posterior.weighting.draw_indices)
    rows = rng.permutation(rows)[:_MOST_POINTS]
    draws, values = posterior.points[rows], posterior.log_likelihood[rows]
    low, high = draws.min(0), draws.max(0)
    nan_points = nan_points[(np.abs(nan_points - (low + high) / 2) <= high - low).all(1)]
    if not len(nan_points):
        return []
    seen = rng.permutation(nan_points)[:_MOST_POINTS]
    nearest, near = _neighbours(seen[:, target.prior.free], draws[:, target.prior.free])
    # Draws are evaluated about in proportion to the mass, unless they are a surrogate's.
    share_if_all_near = near.mean() * len(nan_points) / min(len(posterior.points), tally.seen)
    if share_if_all_near <= _LARGEST_SHARE:
        return []
    ends, starts = seen[near][:_PROBES], nearest[near][:_PROBES]
    would_be = yield from _extrapolated(target, draws[starts], values[starts], ends)
    heights = values + _log_prior(target, draws)
    within = would_be + _log_prior(target, ends) > np.quantile(heights, _OUTERMOST_SHARE)
    if share_if_all_near * within.mean() <= _LARGEST_SHARE:
        return []
    where = describe_point(target.prior.variables, ends[within.argmax()])
    return [
        f"The function returned NaN where the posterior would have mass, for example at {where}. "
        "Such points count as zero density, which cuts that mass out. Fix the function, or return "
        "-inf at points that are really impossible."
    ]


def undefined_category_faults(
    variables: Sequence[Variable], kept: Array, tally: Tally
) -> list[str]:
    """Whether a category is absent from the points `kept` and gave NaN far more often than others.

    No edge can be followed from one category to another, and the parameters may mean something
    else there. So its NaNs could hide any mass.
    """
    columns = [(column, variable) for variable in variables for column in variable.columns]
    for index, (name, variable) in enumerate(columns):
        shares = tally.nan_shares(index)
        if variable.options is None and len(shares) > FEW_VALUES:
            continue
        present = set(kept[:, index].tolist())
        usual = max((share for value, share in shares.items() if value in present), default=0.0)
        for value, share in shares.items():
            if value not in present and share > min(usual + _MORE_OFTEN, 1 - 1e-9):
                label = variable.labels[int(value)] if variable.options else int(value)
                return [
                    f"The function returned NaN at {share:.0%} of the points with {name} = "
                    f"{label}, which may be why that value is ruled out. Fix the function, or "
                    "return -inf at points that are really impossible."
                ]
    return []


def _neighbours(points: Array, draws: Array) -> tuple[Array, Array]:
    """Each point's nearest draw, and whether it is about as near as an outlying draw's own."""
    from scipy.spatial.distance import cdist

    scales = draws.std(0) + 1e-300
    covariance = np.atleast_2d(np.cov((draws / scales).T, bias=True))
    root = np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))
    points, draws = (np.linalg.solve(root, (each / scales).T).T for each in (points, draws))
    among_draws = cdist(draws, draws)
    np.fill_diagonal(among_draws, np.inf)
    reach = max(1.0, _NEAR * np.quantile(np.nan_to_num(among_draws.min(1)), 0.99))
    distances = cdist(points, draws)
    return distances.argmin(1), distances.min(1) < reach


def _extrapolated(target: Target, starts: Array, values: Array, ends: Array) -> Plan[Array]:
    """The log-likelihood at `ends`, on the secant through the last two finite values before it."""
    count = len(starts)
    low, high, slopes, values = np.zeros(count), np.ones(count), np.zeros(count), values.copy()
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        points = starts + middle[:, None] * (ends - starts)
        points = np.where(target.prior.discrete, np.round(points), points)
        new, inside = np.full(count, -np.inf), target.prior.contains(points)
        new[inside] = (yield Batch(points[inside])).log_likelihood
        finite = np.isfinite(new)
        slopes[finite] = ((new - values) / (middle - low))[finite]
        values[finite], low[finite], high[~finite] = new[finite], middle[finite], middle[~finite]
    return values + slopes * (1 - low)


def _log_prior(target: Target, x: Array) -> Array:
    """The log prior, or 0 if it is the user's transform, whose density is costly to compute."""
    return np.zeros(len(x)) if target.prior.opaque else target.prior.log_density(x)
