"""Where a baseline's chains, particles or components begin."""

from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.engine.mixture import Mixture
from workbench.engine.results import Result
from workbench.engine.samplers.starts import in_target_order
from workbench.engine.target import Target

_SPREAD_ABOUT_X0 = 0.25
_SPREAD_IF_UNBOUNDED = 2.0
_ATTEMPTS = 100


def checked_start(start: Any) -> Any:
    """For `_check`: None, "origin", a Mixture, a Result, or one or more points as a 2-D array."""
    if start is None or isinstance(start, Mixture | Result):
        return start
    if isinstance(start, str) and start == "origin":
        return start
    try:
        points = np.array(start, float, ndmin=2)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise ValueError(
            'start must be a finite point, one point per row, a Mixture, a Result or "origin", '
            f"not {start!r:.80}."
        )
    return points


def starting_points(density: Density, start: Any, count: int, rng: np.random.Generator) -> Array:
    """`count` rows of z, at no evaluation. Their density may be zero.

    None draws them from the prior, or around `x0`. A Mixture or a Result is drawn from. Points are
    in the user's coordinates: one for all, or one each. "origin" is z = 0.
    """
    start = checked_start(start)
    if isinstance(start, str):
        return np.zeros((count, density.dimension))
    if isinstance(start, np.ndarray):
        return _given(density, start, count)
    found = np.empty((0, density.dimension))
    for _ in range(_ATTEMPTS):
        found = np.vstack([found, _inside(density, _drawn(density.target, start, count, rng))])
        if len(found) >= count:
            return found[:count]
    raise ValueError(
        "The start lies outside the target's support. Check that both describe the same parameters."
    )


def _given(density: Density, points: Array, count: int) -> Array:
    if len(points) not in (1, count):
        raise ValueError(f"start has {len(points)} points, but it needs one, or {count}.")
    z = _inside(density, _lined_up(density.target, points, None))
    if len(z) < len(points):
        raise ValueError("start must lie strictly inside the target's limits.")
    return np.repeat(z, count // len(z), axis=0)


def _drawn(target: Target, start: Any, count: int, rng: np.random.Generator) -> Array:
    if isinstance(start, Mixture):
        return _lined_up(target, start.sample(count, seed=rng), start.names)
    if isinstance(start, Result):
        chosen = rng.choice(start.draws, count, replace=count > len(start.draws))
        return _lined_up(target, chosen, start.names)
    prior, normals = target.prior, rng.standard_normal((count, target.dimension))
    if target.x0 is not None:
        with np.errstate(all="ignore"):
            centre = target.coordinates.from_user(target.x0[None])
        centre = np.where(np.isfinite(centre), centre, prior.centre)
        return target.coordinates.to_user(centre + _SPREAD_ABOUT_X0 * prior.scale * normals)
    if prior.flat:
        normals[:, np.isinf(prior.low) & np.isinf(prior.high)] *= _SPREAD_IF_UNBOUNDED
    return target.coordinates.to_user(prior.spread(normals, rng))


def _lined_up(target: Target, x: Array, names: Any) -> Array:
    named = set(target.prior.free_names) <= set(names or ())
    if not named and x.shape[1] not in (len(target.names), target.dimension):
        raise ValueError(
            f"start has {x.shape[1]} values per point, but the parameters are {target.names}."
        )
    return in_target_order(x, names, target)


def _inside(density: Density, x: Array) -> Array:
    return density.coordinates.from_user(x[density.target.prior.contains(x)])
