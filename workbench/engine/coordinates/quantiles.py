"""Maps that turn standard normal z into draws from a prior."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtr, ndtri, ndtri_exp

from workbench._typing import Array
from workbench.engine.coordinates.base import Affine, Chain, Coordinates
from workbench.engine.coordinates.bounds import Bounded, HalfLine, Interval, strictly_inside
from workbench.engine.coordinates.tails import FULL_REACH, Side, Tail
from workbench.engine.kernels.logspace import log_standard_normal

# The standard lower and upper quantiles of common priors. SciPy's checks take ten times as long.
_CLOSED_FORMS: dict[str, tuple[Callable[..., Array], Callable[..., Array]]] = {
    "loguniform": (
        lambda p, a, b: np.exp(np.log(a) + p * (np.log(b) - np.log(a))),
        lambda p, a, b: np.exp(np.log(b) - p * (np.log(b) - np.log(a))),
    ),
    "expon": (lambda p: -np.log1p(-p), lambda p: -np.log(p)),
    "halfcauchy": (lambda p: np.tan(np.pi / 2 * p), lambda p: 1 / np.tan(np.pi / 2 * p)),
}
# Closer to its cut than this many sd, a truncated normal's quantile is lost in rounding.
_BESIDE_THE_CUT, _DEEP = 1e-6, 4.0


class Quantile(Bounded):
    """x = F⁻¹(Φ(z)) for a continuous scipy.stats distribution, frozen or of the newer kind.

    Each half of the line uses its own tail's functions. They are checked against the density when
    a tail is first needed, and from where they are inexact, the density's integral takes over.
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        self.low, self.high = support(distribution)
        self._family = scipy_family(distribution)
        self._closed_forms = self._family and _CLOSED_FORMS.get(self._family["name"])

    def out_of_reach(self, z: Array) -> Array:
        """For each row, whether it lies beyond where the map is known to be right."""
        if self._closed_forms:
            return np.abs(z[:, 0]) > FULL_REACH
        lower, upper = self._tails
        return lower.out_of_reach(-z[:, 0]) | upper.out_of_reach(z[:, 0])

    def to_user(self, z: Array) -> Array:
        if self._family is not None and self._closed_forms:
            shapes = dict(self._family["parameters"])
            shift, scale, tail = shapes.pop("loc"), shapes.pop("scale"), ndtr(-np.abs(z))
            with np.errstate(all="ignore"):
                below, above = (form(tail, **shapes) for form in self._closed_forms)
                x = shift + scale * np.where(z < 0, below, above)
            return strictly_inside(x, self.low, self.high)
        x = np.full(z.shape, np.nan)
        for sign, half, tail in zip((-1, 1), (z < 0, z >= 0), self._tails, strict=True):
            if half.any():
                x[half] = sign * tail.values(sign * z[half])
        return strictly_inside(x, self.low, self.high)

    def from_user(self, x: Array) -> Array:
        z = np.full(x.shape, np.nan)
        halves = x < self._median, x >= self._median
        for sign, half, tail in zip((-1, 1), halves, self._tails, strict=True):
            if half.any():
                z[half] = sign * tail.scores(sign * x[half])
        return z

    def log_jacobian(self, z: Array) -> Array:
        with np.errstate(all="ignore"):
            return log_standard_normal(z) - self.distribution.logpdf(self.to_user(z)[:, 0])

    def arguments(self) -> dict[str, Any]:
        return {"distribution": scipy_family(self.distribution) or self.distribution}

    @cached_property
    def _median(self) -> float:
        return float(self.to_user(np.zeros((1, 1)))[0, 0])

    @cached_property
    def _tails(self) -> tuple[Tail, Tail]:
        given, low, high = self.distribution, self.low, self.high
        shift = self._family["parameters"]["loc"] if self._family else _shift(given)
        match self._family:
            case {"name": "pearson3", "parameters": {"skew": skew, "scale": scale}} if skew:
                # SciPy gives the whole line as its support.
                edge = shift - 2 * scale / skew
                low, high = (edge, high) if skew > 0 else (low, edge)
        frozen = hasattr(given, "ppf")
        lower = Side(given.ppf if frozen else given.icdf, given.cdf, given.logpdf, low, shift, -1)
        upper = (given.isf, given.sf) if frozen else (given.iccdf, given.ccdf)
        return Tail(lower), Tail(Side(*upper, given.logpdf, high, shift, 1))


class TruncatedNormal(Bounded):
    """The quantile map of a truncated normal, which SciPy's own computes a hundred times slower."""

    def __init__(self, mean: float, sd: float, low: float, high: float) -> None:
        self.mean, self.sd, self.low, self.high = map(float, (mean, sd, low, high))
        a, b = (low - mean) / sd, (high - mean) / sd
        self._cut_below, self._cut_above = ndtr(a), ndtr(-b)
        self._mass = ndtr(-a) - ndtr(-b) if a > 0 else ndtr(b) - ndtr(a)
        densities = np.exp(log_standard_normal(np.array([[a], [b]]))) / (self.sd * self._mass)
        cuts = zip((-1, 1), (self.low, self.high), densities, strict=True)
        self._cuts = [(sign, cut, density) for sign, cut, density in cuts if density > 1e-300]

    def to_user(self, z: Array) -> Array:
        below = self._cut_below + self._mass * ndtr(z)
        above = self._cut_above + self._mass * ndtr(-z)
        tail = ndtri(np.minimum(below, above))
        x = self.mean + self.sd * np.where(below < above, tail, -tail)
        if (np.abs(z) > _DEEP).any():
            for sign, cut, density in self._cuts:
                gap = ndtr(-sign * z) / density
                beside = (sign * z > _DEEP) & (gap < _BESIDE_THE_CUT * self.sd)
                x = np.where(beside, cut - sign * gap, x)
        return strictly_inside(x, self.low, self.high)

    def from_user(self, x: Array) -> Array:
        score = (x - self.mean) / self.sd
        below = (ndtr(score) - self._cut_below) / self._mass
        above = (ndtr(-score) - self._cut_above) / self._mass
        z = np.where(below < above, ndtri(below), -ndtri(above))
        for sign, cut, density in self._cuts:
            gap = sign * (cut - x)
            beside = (gap < _BESIDE_THE_CUT * self.sd) & (gap * density < ndtr(-_DEEP))
            z[beside] = -sign * ndtri(gap[beside] * density)
        return z

    def log_jacobian(self, z: Array) -> Array:
        score = (self.to_user(z) - self.mean) / self.sd
        return 0.5 * (score**2 - z**2)[:, 0] + np.log(self.sd * self._mass)

    def arguments(self) -> dict[str, Any]:
        return {"mean": self.mean, "sd": self.sd, "low": self.low, "high": self.high}


class Ascending(Coordinates):
    """Turns k standard normals into k sorted ones, each the least of those still to come."""

    def __init__(self, dimension: int) -> None:
        self.dimension = self.columns = dimension
        self._remaining = np.arange(dimension, 0, -1)

    def to_user(self, z: Array) -> Array:
        return -ndtri_exp(np.cumsum(log_ndtr(-z) / self._remaining, axis=1))

    def from_user(self, x: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return -ndtri_exp(np.diff(log_ndtr(-x), axis=1, prepend=0.0) * self._remaining)

    def log_jacobian(self, z: Array) -> Array:
        log_sorted = gammaln(self.dimension + 1) + log_standard_normal(self.to_user(z))
        return log_standard_normal(z) - log_sorted

    def arguments(self) -> dict[str, Any]:
        return {"dimension": self.dimension}


def scipy_family(distribution: Any) -> dict[str, Any] | None:
    """The name and parameters of a frozen distribution that scipy.stats ships, else None."""
    from scipy import stats

    generator = getattr(distribution, "dist", None)
    name = getattr(generator, "name", "")
    if generator is None or type(getattr(stats, name or "", None)) is not type(generator):
        return None
    keys = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0} if isinstance(generator, stats.rv_discrete) else {"loc": 0.0, "scale": 1.0}
    given |= dict(zip(keys, distribution.args, strict=False)) | distribution.kwds
    if any(map(np.ndim, given.values())):
        return None
    return {"name": name, "parameters": {key: float(value) for key, value in given.items()}}


def support(distribution: Any) -> tuple[float, float]:
    """SciPy repeats the von Mises density along the whole line. This is the turn around `loc`."""
    match scipy_family(distribution):
        case {"name": "vonmises", "parameters": {"loc": loc, "scale": scale}}:
            return loc - np.pi * scale, loc + np.pi * scale
    low, high = distribution.support()
    return float(low), float(high)


def _shift(distribution: Any) -> float:
    """The `loc` of a shifted distribution of the newer kind."""
    try:
        return float(distribution.loc)
    except (
        AttributeError,
        KeyError,
    ):  # SciPy gives a class the property once an instance has it
        return 0.0


def quantile_map(distribution: Any) -> Coordinates:
    """The map for one parameter's prior, in closed form for the commonest families."""
    from scipy import stats

    low, high = support(distribution)
    if isinstance(distribution, stats.Normal):
        return Affine([distribution.mean()], [distribution.standard_deviation()])
    if isinstance(distribution, stats.Uniform):
        return Interval(low, high)
    match scipy_family(distribution):
        case {"name": "uniform"}:
            return Interval(low, high)
        case {"name": "norm", "parameters": given}:
            return Affine([given["loc"]], [given["scale"]])
        case {"name": "lognorm", "parameters": given}:
            return Chain(Affine([np.log(given["scale"])], [given["s"]]), HalfLine(low, 1))
        case {"name": "truncnorm" | "halfnorm", "parameters": given}:
            # Cut deep in a tail, the closed form loses its digits.
            if given.get("a", 0) < 3 and given.get("b", 0) > -3:
                return TruncatedNormal(given["loc"], given["scale"], low, high)
    return Quantile(distribution)
