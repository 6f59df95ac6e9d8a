"""Bilby's priors as this package's. Where `rescale` and `prob` disagree, `rescale` counts."""

import copy
from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from bilby.core import prior as bilby
from scipy import stats
from scipy.special import ndtr

from workbench._typing import Array
from workbench.engine.coordinates import Choice
from workbench.engine.coordinates.bounds import strictly_inside
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.mixture import Mixture

_PROBES, _REACH, _BISECTIONS = 16, 8.2, 60
_GRID, _LEAST_SPIKE, _MARGIN = 65, 1e-9, 1e-9

# SciPy's versions reach far into the tails, where `rescale` ends at eight standard deviations.
_EQUIVALENTS: dict[type, Callable[[Any], Any]] = {
    bilby.Uniform: lambda p: stats.uniform(p.minimum, p.maximum - p.minimum),
    bilby.LogUniform: lambda p: stats.loguniform(p.minimum, p.maximum),
    bilby.Gaussian: lambda p: stats.norm(p.mu, p.sigma),
    bilby.TruncatedGaussian: lambda p: stats.truncnorm(
        (p.minimum - p.mu) / p.sigma, (p.maximum - p.mu) / p.sigma, p.mu, p.sigma
    ),
    bilby.LogNormal: lambda p: stats.lognorm(p.sigma, scale=np.exp(p.mu)),
    bilby.Exponential: lambda p: stats.expon(scale=p.mu),
    bilby.Gamma: lambda p: stats.gamma(p.k, scale=p.theta),
    bilby.Beta: lambda p: stats.beta(p.alpha, p.beta, p.minimum, p.maximum - p.minimum),
    bilby.StudentT: lambda p: stats.t(p.df, p.mu, p.scale),
    bilby.Cauchy: lambda p: stats.cauchy(p.alpha, p.beta),
    bilby.Logistic: lambda p: stats.logistic(p.mu, p.scale),
}


def translate(priors: Any, keys: Sequence[str]) -> tuple[dict[Any, Any], list[str]]:
    """The `prior` and `periodic` of a `Target` over the sampled `keys`."""
    entries: dict[Any, Any] = {}
    periodic = []
    for group in _dependent_groups(priors, keys):
        name, prior = group[0], priors[group[0]]
        if len(group) > 1 or _parents(prior) or isinstance(prior, bilby.JointPrior):
            joint = _gaussian(priors, group)
            entries[tuple(prior.dist.names if joint else group)] = joint or Rescaled(priors, group)
        elif isinstance(prior, bilby.WeightedDiscreteValues):
            entries[name] = _choice(prior)
        else:
            entries[name] = _equivalent(prior) or Rescaled(priors, group)
            if prior.boundary == "periodic":
                periodic.append(name)
    return entries, periodic


def ancestry(priors: Any, keys: Sequence[str]) -> list[str]:
    """The keys and all that their priors depend on, each after those that it depends on."""
    graph, waiting = {}, list(keys)
    for key in waiting:
        if key not in graph:
            graph[key] = _parents(priors[key])
            if missing := [name for name in graph[key] if name not in priors]:
                raise ValueError(f"The prior of {key!r} depends on {missing}, which have none.")
            if graph[key] and not isinstance(priors, bilby.ConditionalPriorDict):
                raise ValueError(
                    f"The prior of {key!r} is conditional, and a PriorDict ignores conditions. "
                    "Put the priors in a ConditionalPriorDict."
                )
            waiting.extend(graph[key])
    return list(TopologicalSorter(graph).static_order())


def fixed_value(prior: Any, values: Mapping[str, Any]) -> Any:
    """The peak of a `DeltaFunction`, which may be conditional on `values`."""
    if not _parents(prior):
        return prior.peak
    given = {name: values[name] for name in _parents(prior)}
    return prior.condition_func(prior.reference_params.copy(), **given)["peak"]


class Rescaled(UnitCube):
    """Bilby's own map from the unit cube, for one parameter or for several that are dependent."""

    def __init__(self, priors: Any, names: Sequence[str]) -> None:
        super().__init__(self._rescale, len(names))
        self._names = tuple(names)
        # Conditional priors overwrite their own attributes with every call.
        self._priors = copy.deepcopy({key: priors[key] for key in ancestry(priors, names)})
        self._takes_columns = self._agrees_on_columns()
        self._limits = np.array([_limits(self._priors[name]) for name in names])

    def as_prior_factor(self, names: Sequence[str] | None) -> Factor:
        return Factor(self._names, self)

    def to_user(self, z: Array) -> Array:
        if self._takes_columns and len(z) > 1:
            x = self._rescale(strictly_inside(ndtr(z), 0.0, 1.0).T).T
        else:
            x = super().to_user(z)
        pairs = zip(x.T, self._limits, strict=True)
        return np.column_stack([strictly_inside(column, *limits) for column, limits in pairs])

    def from_user(self, x: Array) -> Array:
        if self.dimension > 1:
            return super().from_user(x)
        ends = self.to_user(np.array([[-_REACH], [_REACH]]))[:, 0]
        sign, z, step = np.sign(ends[1] - ends[0]), np.zeros(x.shape), _REACH
        for _ in range(_BISECTIONS):
            step /= 2
            z += sign * np.where(self.to_user(z) < x, step, -step)
        return np.where((x >= ends.min()) & (x <= ends.max()), z, np.nan)

    def limits(self) -> Array:
        return self._limits

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rescaled):
            return NotImplemented
        cube = self._probes()
        return self._names == other._names and np.array_equal(self._rows(cube), other._rows(cube))

    __hash__ = UnitCube.__hash__

    def _rescale(self, cube: Array) -> Array:
        """One point, or one in each column."""
        quantiles = dict(zip(self._names, cube, strict=True))
        values: dict[str, Any] = {}
        for key, prior in self._priors.items():
            if key in values:
                continue
            if prior.is_fixed:
                values[key] = fixed_value(prior, values)
            elif isinstance(prior, bilby.JointPrior):
                names = prior.dist.names
                found = prior.dist.rescale(np.transpose([quantiles[name] for name in names]))
                columns = np.reshape(found, (*cube.shape[1:], len(names))).T
                values |= zip(names, columns, strict=True)
            else:
                given = {name: values[name] for name in _parents(prior)}
                values[key] = prior.rescale(quantiles[key], **given)
        return np.array([np.reshape(values[name], cube.shape[1:]) for name in self._names], float)

    def _probes(self) -> Array:
        return np.random.default_rng(0).random((_PROBES, self.dimension))

    def _rows(self, cube: Array) -> Array:
        return np.array([self._rescale(point) for point in cube])

    def _agrees_on_columns(self) -> bool:
        """Some priors and many condition functions take only one point at a time."""
        cube = self._probes()
        expected = self._rows(cube)
        if not np.isfinite(expected).all() or not np.array_equal(expected, self._rows(cube)):
            raise ValueError(
                f"The prior of {', '.join(self._names)} needs a rescale method that gives finite "
                "values, and the same ones each time. A multivariate Gaussian with several modes "
                "has none, so no other prior can be conditional on it."
            )
        try:
            return np.allclose(self._rescale(cube.T).T, expected, rtol=1e-10, atol=0)
        except Exception:
            return False


def _parents(prior: Any) -> list[str]:
    return list(getattr(prior, "required_variables", ()))


def _limits(prior: Any) -> tuple[float, float]:
    """Not `minimum` and `maximum` alone, beyond which a `SymmetricLogUniform` has values."""
    if _parents(prior) or isinstance(prior, bilby.JointPrior):
        return -np.inf, np.inf
    with np.errstate(all="ignore"):
        x = np.ravel([prior.rescale(u) for u in np.linspace(0, 1, _GRID)])
        inner = np.ravel([prior.rescale(u) for u in (_LEAST_SPIKE, 1 - _LEAST_SPIKE)])
    low, high = np.nanmin([prior.minimum, *x]), np.nanmax([prior.maximum, *x])
    # Points stay strictly inside the limits, and a spike on one must keep its exact value.
    margin = _MARGIN * np.ptp(x[np.isfinite(x)])
    return (
        min(low - margin, np.nextafter(low, -np.inf)) if low in inner else low,
        max(high + margin, np.nextafter(high, np.inf)) if high in inner else high,
    )


def _dependent_groups(priors: Any, keys: Sequence[str]) -> list[list[str]]:
    """The keys in the smallest groups whose priors are independent of each other."""
    groups = {key: {key} for key in keys}
    for key in keys:
        linked = [name for name in ancestry(priors, [key]) if name in groups]
        if isinstance(priors[key], bilby.JointPrior):
            linked += (names := priors[key].dist.names)
            if not all(isinstance(priors.get(name), bilby.JointPrior) for name in names):
                raise ValueError(f"The joint prior of {key!r} needs a JointPrior for all {names}.")
        merged = set().union(*(groups[name] for name in linked))
        groups |= dict.fromkeys(merged, merged)
    ordered = (tuple(name for name in keys if name in groups[key]) for key in keys)
    return [list(group) for group in dict.fromkeys(ordered)]


def _equivalent(prior: Any) -> Any:
    """None for other families, and for a subclass that has its own `rescale`."""
    kind = next(kind for kind in type(prior).__mro__ if "rescale" in vars(kind))
    kind = bilby.LogUniform if kind is bilby.PowerLaw and prior.alpha == -1 else kind
    return _EQUIVALENTS[kind](prior) if kind in _EQUIVALENTS else None


def _gaussian(priors: Any, group: Sequence[str]) -> Any:
    """A mixture's `rescale` picks a mode at random, so it cannot serve as a map."""
    dist = getattr(priors[group[0]], "dist", None)
    if not isinstance(dist, bilby.MultivariateGaussianDist) or len(dist) != len(group):
        return None
    if dist.nmodes == 1:
        return stats.multivariate_normal(dist.mus[0], dist.covs[0], allow_singular=True)
    return Mixture(dist.mus, np.array(dist.covs), dist.weights)


def _choice(prior: Any) -> Any:
    weights: dict[Any, float] = {}
    for value, weight in zip(prior.values, prior.weights, strict=True):
        if weight > 0:
            weights[value] = weights.get(value, 0.0) + weight
    if len(weights) == 1:
        return next(iter(weights))
    return Choice(list(weights), probabilities=list(weights.values()))
