"""Priors on a circle."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.coordinates.bounds import Interval, strictly_inside
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.quantiles import Quantile, TruncatedNormal, scipy_family

_ARC, _DEEP_SEAM = 1 / 64, 6.0


class Circle(Coordinates):
    """x = low + (high - low) Φ(z), for an angle whose prior is not uniform.

    So the prior is not standard normal in z, as it is for an `Interval`.
    """

    dimension = columns = 1

    def __init__(self, low: float, high: float) -> None:
        self._turn = Interval(low, high)

    def to_user(self, z: Array) -> Array:
        return self._turn.to_user(z)

    def from_user(self, x: Array) -> Array:
        """An angle in another turn counts as the same angle."""
        low, high = self._turn.low, self._turn.high
        x = np.where((x < low) | (x > high), low + (x - low) % (high - low), x)
        return self._turn.from_user(strictly_inside(x, low, high))

    def log_jacobian(self, z: Array) -> Array:
        return self._turn.log_jacobian(z)

    def limits(self) -> Array:
        return self._turn.limits()

    def arguments(self) -> dict[str, Any]:
        return self._turn.arguments()


class _Density:
    def __init__(self, distribution: Any, circle: Circle) -> None:
        self._distribution, self._circle = distribution, circle

    def log_density(self, z: Array) -> Array:
        x, log_jacobian = self._circle.push_forward(z)
        return self._distribution.logpdf(x[:, 0]) + log_jacobian

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        given = self._distribution
        match scipy_family(given):
            case {"name": "vonmises", "parameters": values}:
                # SciPy wraps its draws at 2π, whatever the scale.
                x = values["loc"] + values["scale"] * rng.vonmises(0.0, values["kappa"], n)
            case _ if hasattr(given, "rvs"):
                x = given.rvs(n, random_state=rng)
            case _:
                x = given.sample(n, rng=rng)
        return self._circle.from_user(np.reshape(x, (n, 1)))


def on_its_circle(factor: Factor, listed: bool) -> Factor:
    """The factor made periodic, if its family is circular or the user has `listed` it.

    Samplers turn a circle by adding to Φ(z). Were z the prior's own normal score, that would round
    away an arc of little prior mass beside the seam.
    """
    part = factor.coordinates
    if not isinstance(part, Quantile | TruncatedNormal) or not np.isfinite(part.limits()).all():
        return factor
    name = family_name(part)
    if not (listed or name in ("vonmises", "wrapcauchy")):
        return factor
    # SciPy's von Mises quantiles take a root search each.
    if name != "vonmises" and not _has_deep_seam(part):
        return replace(factor, periodic=factor.names)
    circle = Circle(part.low, part.high)
    density = _Density(_distribution_of(part), circle)
    names = factor.names
    on_circle = Factor(names, circle, density.log_density, density.draw, periodic=names)
    return replace(on_circle, source=factor, variables=factor.variables)


def off_its_circle(factor: Factor) -> Factor:
    """The same prior in the coordinates in which it is standard normal, if it is on a `Circle`."""
    return factor.source if isinstance(factor.source, Factor) else factor


def family_name(part: Coordinates) -> str | None:
    family = scipy_family(part.distribution) if isinstance(part, Quantile) else None
    return None if family is None else family["name"]


def _has_deep_seam(part: Quantile | TruncatedNormal) -> bool:
    beside = part.low + (part.high - part.low) * np.array([[_ARC], [1 - _ARC]])
    return not (np.abs(part.from_user(beside)) < _DEEP_SEAM).all()


def _distribution_of(part: Quantile | TruncatedNormal) -> Any:
    from scipy import stats

    if isinstance(part, Quantile):
        return part.distribution
    a, b = (part.limits()[0] - part.mean) / part.sd
    return stats.truncnorm(a, b, part.mean, part.sd)
