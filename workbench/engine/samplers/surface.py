"""The target as a sampler sees it: a log density over the coordinates of its mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values, join_extras
from workbench.engine.coordinates import Chain, Coordinates, Identity
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.plan import Batch, GradientBatch, Plan
from workbench.engine.target import Target
from workbench.errors import ZeroDensityError

_MAX_COLUMNS_NAMED = 6


@dataclass(frozen=True)
class Evaluated:
    """Points as z and as the user's x, with the function's values and the log density in z."""

    z: Array
    x: Array
    log_likelihood: Array
    log_density: Array
    extras: Array | None = None

    def __len__(self) -> int:
        return len(self.z)

    @property
    def alive(self) -> Array:
        return self.log_density > -np.inf

    def take(self, rows: Any) -> "Evaluated":
        extras = None if self.extras is None else self.extras[rows]
        return Evaluated(
            self.z[rows], self.x[rows], self.log_likelihood[rows], self.log_density[rows], extras
        )

    @staticmethod
    def join(parts: Sequence["Evaluated"]) -> "Evaluated":
        return Evaluated(
            np.concatenate([part.z for part in parts]),
            np.concatenate([part.x for part in parts]),
            np.concatenate([part.log_likelihood for part in parts]),
            np.concatenate([part.log_density for part in parts]),
            join_extras([part.extras for part in parts], [len(part) for part in parts]),
        )


class Surface:
    """A target in given coordinates, by default its own unconstrained ones."""

    def __init__(self, target: Target, coordinates: Coordinates | None = None) -> None:
        self.target, self.prior = target, target.prior
        self.coordinates = coordinates or target.coordinates
        self.dimension = self.coordinates.dimension
        self._inner = inner_part(self.coordinates, target.coordinates)

    def mixture(self, gaussians: Gaussians) -> Mixture:
        return Mixture.wrap(gaussians, self.coordinates, self.target.names)

    def locate(self, z: Array) -> tuple[Array, Array]:
        """The user's points, and the log prior density in z, which is -inf outside the support."""
        with np.errstate(all="ignore"):
            if self._inner is None:
                x = self.coordinates.to_user(z)
                log_prior = self.prior.log_density(x) + self.coordinates.log_jacobian(z)
            else:
                own, log_jacobian = self._inner.push_forward(z)
                x = self.prior.coordinates.to_user(own)
                log_prior = self.prior.log_density_unconstrained(own) + log_jacobian
        return x, np.where(self.prior.contains(x) & np.isfinite(log_prior), log_prior, -np.inf)

    def evaluate(self, z: Array, divisible: bool = False) -> Plan[Evaluated]:
        """Points outside the support cost nothing. If `divisible`, fewer rows may come back."""
        return (yield from self.evaluate_located(z, *self.locate(z), divisible))

    def evaluate_located(
        self, z: Array, x: Array, log_prior: Array, divisible: bool = False
    ) -> Plan[Evaluated]:
        inside = np.flatnonzero(log_prior > -np.inf)
        values: Values = (yield Batch(x[inside], divisible)) if len(inside) else Values.join([])
        return self.assemble(z, x, log_prior, values)

    @staticmethod
    def assemble(z: Array, x: Array, log_prior: Array, values: Values) -> Evaluated:
        """Join points with their `values`, cutting them off where those values run out."""
        inside = np.flatnonzero(log_prior > -np.inf)
        log_likelihood, extras = np.full(len(z), -np.inf), None
        done = inside[: len(values)]
        log_likelihood[done] = values.log_likelihood
        if values.points is not None:
            x = x.copy()
            x[done] = values.points
        if values.extras is not None:
            extras = np.empty(len(z), object)
            extras[done] = values.extras
        evaluated = Evaluated(z, x, log_likelihood, log_likelihood + log_prior, extras)
        return evaluated if len(done) == len(inside) else evaluated.take(slice(inside[len(done)]))

    def gradients(self, z: Array) -> Plan[Array]:
        """The user's gradient, with respect to x, at each z. It is zero outside the support."""
        x, log_prior = self.locate(z)
        gradients, inside = np.zeros(x.shape), log_prior > -np.inf
        if inside.any():
            gradients[inside] = yield GradientBatch(x[inside])
        return gradients

    def require_density(self, evaluated: Evaluated, remedy: str) -> None:
        if evaluated.alive.any():
            return
        ranges = zip(self.target.names, evaluated.x.min(0), evaluated.x.max(0), strict=True)
        where = [f"{name} from {low:.3g} to {high:.3g}" for name, low, high in ranges]
        raise ZeroDensityError(
            f"The target has zero density (-inf, NaN or outside its support) at all "
            f"{len(evaluated):,} points tried, with {', '.join(where[:_MAX_COLUMNS_NAMED])}. "
            f"{remedy}"
        )


def inner_part(coordinates: Coordinates, outer: Coordinates) -> Coordinates | None:
    """The map that, followed by `outer`, gives `coordinates`; None if they are not so built."""
    if coordinates == outer:
        return Identity(outer.dimension)
    if isinstance(outer, Identity):
        return coordinates
    if isinstance(coordinates, Chain):
        if coordinates.outer == outer:
            return coordinates.inner
        if (middle := inner_part(coordinates.outer, outer)) is not None:
            return Chain(coordinates.inner, middle)
    return None
