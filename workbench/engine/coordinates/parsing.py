"""Read `prior`, `bounds`, `x0`, `names` and `periodic` as users write them."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.base import Identity
from workbench.engine.coordinates.bounds import HalfLine, Interval
from workbench.engine.coordinates.circular import on_its_circle
from workbench.engine.coordinates.entries import Names, factors_of, size_of
from workbench.engine.coordinates.prior import Factor, Prior
from workbench.engine.coordinates.unit_cube import UnitCube


def build_prior(prior: Any, bounds: Any, x0: Any, names: Any, periodic: Any) -> Prior:
    """See `Target` for the forms that each argument may take."""
    names = None if names is None else _as_names(names)
    if prior is not None and bounds is not None:
        raise ValueError("Give prior or bounds, not both. To cut a prior, truncate it.")
    if isinstance(prior, Prior):
        return prior
    factors = _flat_factors(bounds, x0, names) if prior is None else _factors(prior, names)
    arrays = {v.name: v.columns for factor in factors for v in factor.variables if v.shape}
    listed = () if periodic is None else _as_names(periodic)
    periodic = tuple(column for name in listed for column in arrays.get(name, (name,)))
    factors = [on_its_circle(factor, factor.names[0] in periodic) for factor in factors]
    built = Prior(factors, periodic, flat=prior is None)
    used = [*built.names, *arrays]
    if len(set(used)) < len(used):
        twice = next(name for name in used if used.count(name) > 1)
        raise ValueError(f"The parameter name {twice!r} appears twice.")
    if names not in (None, built.names, tuple(variable.name for variable in built.variables)):
        raise ValueError(f"names is {names}, but the parameters are {built.names}. Leave it out.")
    if not built.dimension:
        raise ValueError("There is no free parameter to sample: give at least one a distribution.")
    for name in periodic:
        if name not in built.names:
            raise ValueError(f"periodic names {name!r}, but the parameters are {built.names}.")
        column = built.names.index(name)
        if not 0 < built.high[column] - built.low[column] < np.inf:
            raise ValueError(f"The periodic parameter {name!r} needs finite limits: its period.")
    return built


def _as_names(names: Any) -> Names:
    listed = (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"Parameter names must be strings, not {names!r}.")
    return tuple(map(str, listed))


def _named(names: Names | None, count: int, source: str) -> Names:
    if names is not None and len(names) != count:
        raise ValueError(f"names has {len(names)} entries, but {source} has {count}.")
    return names or tuple(f"x{i}" for i in range(count))


def _flat_factors(bounds: Any, x0: Any, names: Names | None) -> list[Factor]:
    if isinstance(bounds, Mapping):
        names, bounds = _as_names(bounds), list(bounds.values())
    if isinstance(x0, Mapping):
        names = names or _as_names(x0)
        x0 = [x0.get(name, np.nan) for name in names]
    if bounds is None and x0 is None:
        raise ValueError(
            "Say where the parameters live: give prior={name: distribution}, "
            "bounds=[(low, high), ...] or a rough starting point x0=[...]."
        )
    limits = np.tile([-np.inf, np.inf], (np.size(x0), 1)) if bounds is None else as_limits(bounds)
    guesses = np.full(len(limits), np.nan) if x0 is None else np.ravel(np.asarray(x0, float))
    if len(guesses) != len(limits):
        raise ValueError(f"x0 has {len(guesses)} values, but bounds has {len(limits)} pairs.")
    names = _named(names, len(limits), "x0" if bounds is None else "bounds")
    return [
        _flat_factor(name, low, high, guess)
        for name, (low, high), guess in zip(names, limits, guesses, strict=True)
    ]


def as_limits(bounds: Any) -> Array:
    """A (d, 2) array from pairs (low, high), in which None stands for no limit."""
    try:
        pairs = [bounds] if isinstance(bounds[0], numbers.Real) else bounds
        return np.array(
            [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in pairs], float
        )
    except (TypeError, ValueError, IndexError, KeyError):
        raise ValueError(
            f"bounds must hold one pair (low, high) per parameter, not {bounds!r}."
        ) from None


def finite_box(bounds: Any) -> Array:
    """`as_limits`, for what must cover the whole box, such as a grid."""
    limits = as_limits(bounds)
    if not np.isfinite(limits).all() or (limits[:, 0] >= limits[:, 1]).any():
        raise ValueError(f"This needs finite bounds, each with low below high, not {bounds!r}.")
    return limits


def _flat_factor(name: str, low: float, high: float, guess: float) -> Factor:
    if not low < high:
        raise ValueError(
            f"The bounds of {name!r} are ({low:g}, {high:g}): the lower must come first and be "
            "below the upper."
        )
    if np.isfinite(low) and np.isfinite(high):
        interval = Interval(low, high)
        return Factor((name,), interval, interval.log_jacobian)
    if np.isfinite(low) or np.isfinite(high):
        ray = HalfLine(low, 1) if np.isfinite(low) else HalfLine(high, -1)
        centre = float(ray.from_user(np.array(guess)))
        centre = centre if np.isfinite(centre) else 0.0
        return Factor((name,), ray, ray.log_jacobian, None, centre, 2.0, proper=False)
    line, centre = Identity(1), float(guess) if np.isfinite(guess) else 0.0
    scale = abs(centre) or 1.0
    return Factor((name,), line, line.log_jacobian, None, centre, scale, proper=False)


def _factors(prior: Any, names: Names | None) -> list[Factor]:
    if isinstance(prior, Mapping):
        return [each for key, value in prior.items() for each in factors_of(_as_names(key), value)]
    if isinstance(prior, Sequence) and not isinstance(prior, str):
        names = _named(names, len(prior), "prior")
        pairs = zip(names, prior, strict=True)
        return [each for name, value in pairs for each in factors_of((name,), value)]
    if hasattr(prior, "as_prior_factor"):
        return [prior.as_prior_factor(names)]
    if hasattr(prior, "logpdf") or hasattr(prior, "logpmf"):
        one_vector = names is not None and len(names) == 1
        return factors_of(_named(names, 1 if one_vector else size_of(prior), "prior"), prior)
    if not callable(prior):
        raise TypeError(
            "prior must be a dict of scipy.stats distributions, a list of them, a Mixture or a "
            f"function from the unit cube, not {type(prior).__name__}."
        )
    if names is None:
        raise ValueError("A prior transform does not tell its dimension: also give names=[...].")
    return [Factor(names, UnitCube(prior, len(names)))]
