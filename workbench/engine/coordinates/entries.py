"""Turn one entry of a prior's dict into factors."""

import numbers
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.base import Affine, Chain, Coordinates, Fixed, SideBySide
from workbench.engine.coordinates.discrete import (
    LARGEST,
    Discrete,
    Integers,
    SortedDiscrete,
    Tabulated,
)
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.quantiles import Ascending, quantile_map
from workbench.engine.coordinates.simplex import Dirichlet
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.variables import Variable

Names = tuple[str, ...]

_LEAST_PROBABILITY = 1e-12
_JOINT = ("multivariate_normal_frozen", "multivariate_t_frozen", "dirichlet_frozen")


@dataclass(frozen=True)
class Ordered:
    """The prior of parameters in ascending order: sorted independent draws from `distribution`.

    It is normalised, so evidences stay comparable. Integers may tie::

        prior = {("low", "middle", "high"): wb.Ordered(stats.norm(0, 1))}
    """

    distribution: Any


class Choice:
    """The prior of a category: one of `options`, which may be any objects.

    With `by_name=True` the function gets the option itself, and otherwise its index.

    Parameters
    ----------
    probabilities
        The prior probability of each option, up to a common factor. By default they are equal.
    """

    def __init__(self, options: Sequence[Any], probabilities: Any = None) -> None:
        if isinstance(options, str | bytes | Set | Mapping) or not np.iterable(options):
            raise TypeError(f"Choice takes a list of options, not {options!r:.80}.")
        self.options = tuple(options.tolist() if isinstance(options, np.ndarray) else options)
        if not self.options:
            raise ValueError("Choice needs at least one option.")
        plain = [each for each in self.options if isinstance(each, str | numbers.Number)]
        if twice := [each for each in plain if plain.count(each) > 1]:
            raise ValueError(f"Choice has the option {twice[0]!r} twice.")
        self.probabilities = _as_probabilities(probabilities, len(self.options))

    def __repr__(self) -> str:
        return f"Choice({list(self.options)!r}, probabilities={self.probabilities.tolist()})"

    def as_prior_factor(self, names: Sequence[str] | None) -> Factor:
        names = tuple(names or ("x0",))
        if len(names) != 1:
            raise ValueError(f"A Choice is the prior of one parameter, not of {names}.")
        table = Tabulated(np.arange(len(self.options)), self.probabilities)
        return Factor(names, table, variables=(Variable(names[0], (), True, self.options),))


def _as_probabilities(given: Any, count: int) -> Array:
    try:
        values = np.ones(count) if given is None else np.array(given, float)
    except (TypeError, ValueError):
        raise TypeError(f"probabilities must be a list of numbers, not {given!r:.80}.") from None
    if values.shape != (count,):
        raise ValueError(f"Choice has {count} options, but probabilities has shape {values.shape}.")
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
        raise ValueError("probabilities must be finite and non-negative, and not all zero.")
    values /= values.sum()
    if ((values > 0) & (values < _LEAST_PROBABILITY)).any():
        raise ValueError(
            f"A probability below {_LEAST_PROBABILITY:g} cannot be resolved. Raise it, and add the "
            "difference of the logarithms to that option's log-likelihood."
        )
    return values


def factors_of(names: Names, value: Any) -> list[Factor]:
    """One factor, or one for each element of an array of independent parameters."""
    if hasattr(value, "as_prior_factor"):
        return [value.as_prior_factor(names)]
    if isinstance(value, Ordered):
        return [_ordered_factor(names, value.distribution)]
    if type(value).__name__ in _JOINT:
        return [_joint_factor(names, value)]
    if len(names) == 1 and isinstance(value, numbers.Real):
        if not np.isfinite(float(value)):
            raise ValueError(f"The fixed value of {names[0]!r} must be finite, not {value}.")
        return [Factor(names, Fixed(float(value)))]
    if len(names) > 1 and not _is_univariate(value):
        if callable(value) and not hasattr(value, "logpdf"):
            return [Factor(names, UnitCube(value, len(names)))]
        raise _not_joint(names, value)
    shape = _shape_of(names[0], value)
    if len(names) > 1 and shape != (len(names),):
        raise _not_joint(names, value)
    discrete = _is_discrete(value)
    variables = [Variable(name, shape * (len(names) == 1), discrete) for name in names]
    columns = [(column, variable) for variable in variables for column in variable.columns]
    return [
        Factor((column,), _single_map(column, _element(value, shape, index)), variables=(variable,))
        for (column, variable), index in zip(columns, np.ndindex(shape), strict=True)
    ]


def size_of(distribution: Any) -> int:
    """The number of columns that a distribution is over."""
    if type(distribution).__name__ in _JOINT:
        return int(getattr(distribution, "dim", None) or len(distribution.alpha))
    return int(np.prod(_shape_of("x0", distribution)))


def _not_joint(names: Names, value: Any) -> TypeError:
    return TypeError(
        f"The prior of {names} must be a frozen multivariate_normal, multivariate_t or dirichlet, "
        "a distribution with one argument for each name, wb.Ordered(...), a Mixture or a function "
        f"from the unit cube, not {type(value).__name__}."
    )


def _is_univariate(value: Any) -> bool:
    return hasattr(value, "support") and (hasattr(value, "logpdf") or hasattr(value, "logpmf"))


def _is_discrete(distribution: Any) -> bool:
    from scipy import stats

    kinds = [kind.__name__ for kind in type(distribution).__mro__]
    generator = getattr(distribution, "dist", distribution)
    return isinstance(generator, stats.rv_discrete) or "DiscreteDistribution" in kinds


def _shape_of(name: str, distribution: Any) -> tuple[int, ...]:
    from scipy import stats

    shipped = distribution is getattr(stats, getattr(distribution, "name", None) or "", None)
    if shipped or isinstance(distribution, type):
        raise TypeError(
            f"The prior of {name!r} is an unfrozen distribution. Call it with its parameters, "
            "as in stats.norm(0, 1)."
        )
    if not _is_univariate(distribution):
        raise TypeError(
            f"The prior of {name!r} must be a scipy.stats distribution or a fixed number, not "
            f"{distribution!r:.80}. For a range, use stats.uniform(low, high - low), and for a "
            "list of options, wb.Choice([...])."
        )
    try:
        shape = np.broadcast(*distribution.support()).shape
    except ValueError:
        raise ValueError(f"The prior of {name!r} has arguments of different lengths.") from None
    if 0 in shape:
        raise ValueError(f"The prior of {name!r} has an empty array as an argument.")
    return shape


def _element(distribution: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> Any:
    """One of the distributions that array arguments describe."""
    from scipy import stats

    def picked(values: Any) -> Any:
        return np.broadcast_to(values, shape)[index]

    if not shape:
        return distribution
    if hasattr(distribution, "dist"):
        keywords = {key: picked(values) for key, values in distribution.kwds.items()}
        return distribution.dist(*map(picked, distribution.args), **keywords)
    if isinstance(distribution, stats.Normal):
        return stats.norm(picked(distribution.mean()), picked(distribution.standard_deviation()))
    if isinstance(distribution, stats.Uniform):
        low, high = map(picked, distribution.support())
        return stats.uniform(low, high - low)
    return _Element(distribution, shape, index)


class _Element:
    """For SciPy's newer distributions, which cannot be taken apart."""

    def __init__(self, whole: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> None:
        self.whole, self._shape, self._index = whole, shape, index
        for method in ("logpdf", "logpmf", "cdf", "ccdf", "icdf", "iccdf"):
            setattr(self, method, partial(self._evaluate, method))

    def support(self) -> tuple[float, ...]:
        return tuple(np.broadcast_to(end, self._shape)[self._index] for end in self.whole.support())

    def median(self) -> float:
        return self.whole.median()[self._index]

    def _evaluate(self, method: str, x: Any) -> Any:
        spread = np.reshape(x, np.shape(x) + (1,) * len(self._shape))
        return getattr(self.whole, method)(spread)[(..., *self._index)]


def _single_map(name: str, distribution: Any) -> Coordinates:
    low, high = distribution.support()
    discrete = _is_discrete(getattr(distribution, "whole", distribution))
    if not (low <= high if discrete else low < high):
        raise ValueError(
            f"The prior of {name!r} has invalid parameters: each must be in the range that its "
            "family allows, and the scale must be positive."
        )
    if not discrete:
        return quantile_map(distribution)
    try:
        table = getattr(distribution, "dist", distribution)
        if not hasattr(table, "xk"):
            return Integers(distribution)
        values = table.xk + (low - table.xk[0])
        if (values != np.round(values)).any() or np.abs(values).max() > LARGEST:
            raise ValueError("its values must be whole numbers; wb.Choice takes any others")
        return Tabulated(values, table.pk)
    except ValueError as error:
        raise ValueError(f"The discrete prior of {name!r} cannot be used: {error}.") from None


def _ordered_factor(names: Names, distribution: Any) -> Factor:
    if shape := _shape_of(names[0], distribution):
        raise ValueError(
            f"Ordered takes one distribution for all of {names}, and this one has arguments of "
            f"shape {shape}. Give a tuple of names, and one number for each argument."
        )
    single = _single_map(names[0], distribution)
    if isinstance(single, Discrete):
        variables = tuple(Variable(name, discrete=True) for name in names)
        return Factor(names, SortedDiscrete(single, len(names)), variables=variables)
    return Factor(names, Chain(Ascending(len(names)), SideBySide([single] * len(names))))


def _joint_factor(names: Names, distribution: Any) -> Factor:
    kind, size = type(distribution).__name__, size_of(distribution)
    if len(names) == 1 < size:
        vector = Variable(names[0], (size,))
        return replace(_joint_factor(vector.columns, distribution), variables=(vector,))
    if size != len(names):
        raise ValueError(f"The prior of {names} has {size} dimensions.")
    if kind == "dirichlet_frozen":
        if size < 2 or not np.isfinite(distribution.alpha).all():
            raise ValueError(f"The Dirichlet prior of {names} needs two or more finite alphas.")
        return Factor(names, Dirichlet(distribution.alpha))
    normal = kind == "multivariate_normal_frozen"
    try:
        root = np.linalg.cholesky(distribution.cov if normal else distribution.shape)
    except np.linalg.LinAlgError:
        raise ValueError(f"The prior of {names} needs a positive definite covariance.") from None
    if normal:
        return Factor(names, Affine(distribution.mean, root))
    student = _StandardStudent(len(names), distribution.df)
    affine = Affine(distribution.loc, root)
    return Factor(names, affine, log_density=student.log_density, draw=student.draw)


class _StandardStudent:
    def __init__(self, dimension: int, freedom: float) -> None:
        from scipy import stats

        self._distribution = stats.multivariate_t(np.zeros(dimension), df=freedom)

    def log_density(self, z: Array) -> Array:
        return np.reshape(self._distribution.logpdf(z), len(z))

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.reshape(self._distribution.rvs(n, random_state=rng), (n, -1))
