"""The old and the new prior of a reweighting, in the columns of the result."""

import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Affine, Chain, Fixed, Prior, SideBySide, build_prior
from workbench.engine.coordinates.bounds import Bounded, Interval, strictly_inside
from workbench.engine.coordinates.description import MissingPriorError
from workbench.engine.coordinates.discrete import Tabulated
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.variables import Variable, discrete_columns

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

NEGLIGIBLE = 1e-3
REMEDY = "Sample under the new prior instead."

_PROBES = 100


class Aligned:
    """A prior that takes and gives points in the columns of a result.

    Attributes
    ----------
    own_limits
        The prior's support.
    circles
        The result's periodic columns that this prior spans one period of, in any turn.
    limits
        The support, with those columns in the result's turn.
    """

    def __init__(self, given: Any, result: "Result", rng: np.random.Generator) -> None:
        names = result.names
        fixed = {n: low for n, (low, high) in zip(names, result.limits, strict=True) if low == high}
        if isinstance(given, Mapping):
            listed = _columns_named(given, result)
            given = {**given, **{name: fixed[name] for name in fixed if name not in listed}}
        own_names = isinstance(given, Mapping) or getattr(given, "names", None)
        listed_as = names
        if isinstance(given, Sequence) and len(given) == len(result.variables):
            listed_as = tuple(variable.name for variable in result.variables)
        prior = build_prior(given, None, None, None if own_names else listed_as, None)
        if set(prior.names) != set(names):
            raise ValueError(
                f"The prior is over {prior.names}, but the result over {names}. Give the whole "
                "prior, with the parts that stay as they were."
            )
        self.prior = prior = _with_options_of(result, prior)
        self._to_result = [prior.names.index(name) for name in names]
        self._from_result = np.argsort(self._to_result)
        for name, was, now in zip(
            names, discrete_columns(result.variables), prior.discrete[self._to_result], strict=True
        ):
            if was != now:
                kind = "discrete" if was else "continuous"
                raise ValueError(f"The prior of {name!r} must stay {kind}. {REMEDY}")
        self.own_limits = prior.coordinates.limits()[self._to_result]
        self.circles = [
            column
            for column in map(names.index, result.periodic)
            if np.isclose(np.ptp(self.own_limits[column]), np.ptp(result.limits[column]), 1e-9, 0)
        ]
        self.limits = self.own_limits.copy()
        self.limits[self.circles] = result.limits[self.circles]
        for name, (low, high) in zip(names, self.limits, strict=True):
            if (low if low == high else None) != fixed.get(name):
                raise ValueError(
                    f"Reweighting cannot fix {name!r}, free it or change its fixed value. {REMEDY}"
                )
        if any(isinstance(part, UnitCube) for part in _parts(prior)):
            self._require_one_to_one(rng)

    def in_own_order(self, x: Array) -> Array:
        return self.in_own_turn(x)[:, self._from_result]

    def in_own_turn(self, x: Array) -> Array:
        return self._wrapped(x, self.own_limits)

    def log_density(self, x: Array) -> Array:
        return self.prior.log_density(self.in_own_order(x))

    def scores(self, x: Array) -> Array:
        """Standard normal under most priors, and not finite outside the support."""
        with np.errstate(all="ignore"):
            return self.prior.coordinates.from_user(self.in_own_order(x))

    def draw_scores(self, n: int, rng: np.random.Generator) -> Array:
        return self.prior.spread(rng.standard_normal((n, self.prior.dimension)), rng)

    def points_at(self, scores: Array) -> Array:
        x = self.prior.coordinates.to_user(scores)[:, self._to_result]
        return self._wrapped(x, self.limits)

    def _wrapped(self, x: Array, limits: Array) -> Array:
        x = x.copy()
        for column in self.circles:
            low, high = limits[column]
            turns = np.floor((x[:, column] - low) / (high - low))
            x[:, column] = strictly_inside(x[:, column] - turns * (high - low), low, high)
        return x

    def _require_one_to_one(self, rng: np.random.Generator) -> None:
        """A transform that folds the cube, as sorting does, is denser than its Jacobian says."""
        z = self.draw_scores(_PROBES, rng)
        if not np.allclose(self.scores(self.points_at(z)), z, atol=1e-3):
            raise ValueError(
                "The prior transform is not smooth and one-to-one, so its density cannot be "
                f"worked out. Write that prior as distributions. Or: {REMEDY}"
            )


def _columns_named(given: Mapping[Any, Any], result: "Result") -> set[str]:
    arrays = {variable.name: variable.columns for variable in result.variables}
    names = (str(name) for key in given for name in np.ravel(key))
    return {column for name in names for column in arrays.get(name, (name,))}


def _with_options_of(result: "Result", prior: Prior) -> Prior:
    """A new `Choice` may list some of the options, in any order. Points hold the old indices."""
    old = {variable.name: variable for variable in result.variables if variable.options}
    factors = list(prior.factors)
    for index, factor in enumerate(factors):
        new, was = next(iter(factor.variables), None), old.get(factor.names[0])
        if new is None or was is None or new.options is None:
            continue
        places = [
            _place_of(option, label, was)
            for option, label in zip(new.options, new.labels, strict=True)
        ]
        if places == list(range(len(was.labels))):
            continue
        probabilities = np.zeros(len(was.labels))
        probabilities[places] = factor.coordinates.arguments()["probabilities"]
        table = Tabulated(np.arange(len(probabilities)), probabilities)
        factors[index] = Factor(factor.names, table, variables=(was,))
    changed = any(a is not b for a, b in zip(factors, prior.factors, strict=True))
    return Prior(factors, (), prior.flat) if changed else prior


def _place_of(option: Any, label: str, old: Variable) -> int:
    """By the object itself, or else by a label that only one of the old options has."""
    places = [index for index, each in enumerate(old.options or ()) if each is option]
    places = places or [index for index, each in enumerate(old.labels) if each == label]
    if not places:
        raise ValueError(f"{old.name!r} was never sampled with {label!r}. {REMEDY}")
    if len(places) > 1:
        raise ValueError(
            f"Several options of {old.name!r} are called {label!r}. Pass the very objects that the "
            "run had; for a saved result, give them to wb.load(path, prior=...) first."
        )
    return places[0]


def _parts(prior: Prior) -> list[Any]:
    return [factor.coordinates for factor in prior.factors]


def recovered_prior(result: "Result") -> Prior | None:
    """The old prior, if the mixture's coordinates are those in which it is standard normal."""
    outer = None if result.mixture is None else result.mixture.coordinates
    while isinstance(outer, Chain):
        outer = outer.outer
    if not isinstance(outer, SideBySide):
        return None
    factors = [
        Factor(result.names[columns], part, variables=result.variables)
        for part, _, columns in outer.layout()
    ]
    prior = Prior(factors, (), flat=False)
    if result.log_prior is None:
        # With no values to check it against, only a sure case will do.
        return prior if prior.opaque and all(map(_standard, outer.parts)) else None
    rows = result.weighting.draw_indices[:_PROBES]
    try:
        gaps = prior.log_density(result.points[rows]) - result.log_prior[rows]
    except MissingPriorError:
        return None
    # Finite bounds are a uniform prior but for its constant.
    return prior if np.isfinite(gaps).all() and np.ptp(gaps) < 1e-4 else None


def _standard(part: Any) -> bool:
    one_normal = isinstance(part, Affine) and part.scale.ndim == 1
    return one_normal or isinstance(part, UnitCube | Bounded | Fixed)


def old_log_prior(result: "Result", old: Aligned | None) -> Array:
    if result.log_prior is not None:
        return result.log_prior
    if old is None:
        raise ValueError(
            "This result does not hold its prior's density, because that prior was your own "
            "transform. Pass it again, as old_prior=."
        )
    values = old.log_density(result.points)
    if (lost := result.weights @ ~np.isfinite(values)) > NEGLIGIBLE / 10:
        raise ValueError(
            f"The old prior has no density at {lost:.2%} of the posterior: it is not the prior of "
            "this run, or its transform cannot be inverted there."
        )
    return values


def known_prior(result: "Result") -> Prior | None:
    """The result's prior, if it holds that or its mixture's coordinates show it."""
    if result.kept_prior is not None and result.kept_prior.prior is not None:
        return result.kept_prior.prior
    prior = recovered_prior(result)
    if prior is None or result.log_prior is None or np.abs(result.log_prior).max() > 1e-6:
        return prior
    if not all(isinstance(factor.coordinates, Interval) for factor in prior.factors):
        return prior
    bounds = [Factor(f.names, f.coordinates, f.coordinates.log_jacobian) for f in prior.factors]
    return Prior(bounds, (), flat=True)


def with_unchanged(given: Any, result: "Result", old: Aligned | None) -> Any:
    """A dict that names only some parameters, completed by the old prior's other entries."""
    if not isinstance(given, Mapping):
        return given
    listed = _columns_named(given, result)
    free = [name for name, (a, b) in zip(result.names, result.limits, strict=True) if a < b]
    if unknown := sorted(listed - set(result.names)):
        raise ValueError(f"The prior names {unknown}, but the result is over {result.names}.")
    if not (missing := [name for name in free if name not in listed]):
        return given
    if old is None:
        raise ValueError(
            f"This result does not hold the prior of {', '.join(missing)}. Give the whole prior, "
            "with the parts that stay as they were, or pass the run's prior as old_prior=."
        )
    kept = [factor for factor in old.prior.factors if not listed.issuperset(factor.names)]
    for factor in kept:
        if not listed.isdisjoint(factor.names):
            raise ValueError(
                f"{factor.names} share one prior, so none of them can change alone. Give a new "
                "prior for each, or one for all of them."
            )
    if not listed.intersection(free):
        raise ValueError(f"Give a new prior for at least one of {tuple(free)}.")
    for name, value in given.items():
        if name in free and isinstance(value, numbers.Real):
            raise ValueError(f"Reweighting cannot fix {name!r}. {REMEDY}")
    changed = build_prior(given, None, None, None, None)
    return Prior([*changed.factors, *kept], (), flat=False)
