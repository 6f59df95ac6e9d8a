"""Line up a starting mixture, or starting points, with a target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates, SideBySide
from workbench.engine.coordinates.bounds import HalfLine
from workbench.engine.mixture import Diagonal, Full, Mixture
from workbench.engine.mixture.em import safe_roots
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result
from workbench.engine.samplers.surface import Surface, inner_part
from workbench.engine.target import Target
from workbench.errors import ZeroDensityError

MAX_DIMENSION_MADE_FULL = 50


def as_mixture(start: Any) -> Mixture:
    mixture = start.mixture if isinstance(start, Result) else start
    if not isinstance(mixture, Mixture):
        raise TypeError(
            f"start must be a Mixture, or a Result that has one, not {type(start).__name__}. "
            "Build one with Mixture.grid, Mixture.around or Mixture.from_samples."
        )
    return mixture


def adopt(target: Target, mixture: Mixture) -> tuple[Surface, Gaussians]:
    """Line a starting mixture up with a target.

    A mixture fitted under another prior may not reach all of this target's support, so it is
    carried over to the target's own coordinates.
    """
    coordinates, prior = mixture.coordinates, target.prior
    if mixture.dimension == target.dimension and _matched_by_name(mixture.names, target):
        held = coordinates.limits()
        for name, (low, high) in zip(mixture.names or (), held, strict=True):
            if low == high and name in prior.free_names:
                raise ValueError(
                    f"The mixture holds {name!r} fixed, but the target samples it. Build a start "
                    f"over {prior.free_names}."
                )
        if mixture.names != target.names:
            return Surface(target), carried_over(mixture, target)
    free_only = coordinates.columns == prior.free.sum() < len(target.names)
    if free_only:
        coordinates = Chain(coordinates, prior.plain_coordinates)
    if (mixture.dimension, coordinates.columns) != (target.dimension, len(target.names)):
        raise ValueError(
            f"The mixture has {mixture.dimension} dimensions, but the target has "
            f"{target.dimension} free parameters {prior.free_names}. Build it over those."
        )
    if built_on(coordinates, target.coordinates) or built_on(coordinates, prior.plain_coordinates):
        return Surface(target, coordinates), mixture.gaussians
    if mixture.names is None and _logs_of_support(coordinates, target):
        return Surface(target, coordinates), mixture.gaussians
    return Surface(target), carried_over(mixture, target)


def _logs_of_support(coordinates: Coordinates, target: Target) -> bool:
    """Logarithms reach all of a half-bounded support, so a mixture built in them stays as it is."""
    parts = coordinates.parts if isinstance(coordinates, SideBySide) else [coordinates]
    logs = all(isinstance(part, HalfLine) for part in parts)
    return logs and np.array_equal(coordinates.limits(), target.coordinates.limits())


def carried_over(mixture: Mixture, target: Target, into: Coordinates | None = None) -> Gaussians:
    """Match each component's moments in unconstrained coordinates, by default the target's."""
    gaussians, rng = mixture.gaussians, np.random.default_rng(0)
    full = gaussians.dimension <= MAX_DIMENSION_MADE_FULL or isinstance(gaussians.form, Full)
    count, fewest = (64 + 16 * gaussians.dimension, gaussians.dimension + 1) if full else (1000, 2)
    means, spreads, weights = [], [], []
    for index, weight in enumerate(gaussians.weights):
        x = mixture.coordinates.to_user(gaussians.draw_from(np.full(count, index), rng))
        z = unconstrained(target, in_target_order(x, mixture.names, target), into)
        if len(z) > fewest:
            means.append(z.mean(0))
            spreads.append(np.atleast_2d(np.cov(z.T)) if full else z.var(0, ddof=1))
            weights.append(weight * len(z))
    if not np.sum(weights):
        raise ZeroDensityError(
            "The starting mixture lies outside the target's support. Check that both describe "
            "the same parameters."
        )
    form = Full.from_roots(safe_roots(np.array(spreads))) if full else Diagonal(spreads)
    return Gaussians(np.array(means), form, np.array(weights) / np.sum(weights))


def in_target_order(x: Array, names: Sequence[str] | None, target: Target) -> Array:
    """Columns as the target orders them, with its fixed values added where they are left out."""
    if names is not None and _matched_by_name(names, target):
        free = x[:, [list(names).index(name) for name in target.prior.free_names]]
        return target.prior.plain_coordinates.to_user(free)
    return x if x.shape[1] == len(target.names) else target.prior.plain_coordinates.to_user(x)


def _matched_by_name(names: Sequence[str] | None, target: Target) -> bool:
    return set(target.prior.free_names) <= set(names or ())


def unconstrained(target: Target, x: Array, into: Coordinates | None = None) -> Array:
    """The user's points that lie in the support, by default in the target's own z."""
    with np.errstate(all="ignore"):
        z = dequantised(into or target.coordinates, x[target.prior.contains(x)])
    return z[np.isfinite(z).all(1)]


def dequantised(coordinates: Coordinates, x: Array) -> Array:
    """`from_user`, with discrete values spread over their cells, so that a sample has a shape."""
    if not coordinates.has_cells:
        return coordinates.from_user(x)
    positions = np.random.default_rng(0).random((len(x), coordinates.dimension))
    return coordinates.within_cells(x, positions)


def built_on(coordinates: Coordinates, outer: Coordinates) -> bool:
    """Whether `coordinates` map onto all of space and then apply `outer`."""
    inner = inner_part(coordinates, outer)
    return inner is not None and inner.fills_space
