"""A prior over all parameters, with the unconstrained coordinates in which samplers work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates, Fixed, Identity, SideBySide
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.kernels.logspace import log_standard_normal
from workbench.engine.variables import Variable, discrete_columns, over_columns


@dataclass(frozen=True)
class Factor:
    """The prior of one parameter, or of a group that belongs together.

    Attributes
    ----------
    log_density
        The prior's log density in z. None stands for the standard normal.
    draw
        Draws n points in z. None stands for `centre + scale * normal`.
    centre, scale
        Roughly where in z the prior lies, or where to look if it is improper.
    log_draw_density
        The log density of `draw`, where that only approximates the prior.
    periodic
        The names that are periodic whether or not the user says so.
    landmarks
        Points in z at light modes, which a search should visit though draws seldom do.
    source
        What the factor was built from, for a check that needs more than its density.
    variables
        What its columns belong to. By default each is a continuous parameter of its own.
    """

    names: tuple[str, ...]
    coordinates: Coordinates
    log_density: Callable[[Array], Array] | None = None
    draw: Callable[[int, np.random.Generator], Array] | None = None
    centre: float = 0.0
    scale: float = 1.0
    proper: bool = True
    log_draw_density: Callable[[Array], Array] | None = None
    periodic: tuple[str, ...] = ()
    landmarks: Array | None = None
    source: Any = None
    variables: tuple[Variable, ...] = ()


class Prior:
    """Independent factors side by side. Plain bounds are the flat prior of density one.

    Attributes
    ----------
    names, low, high, free, periodic, discrete
        One entry per column of the user's points x, fixed parameters included.
    variables
        The parameters as the user named them. An array is one variable with several columns.
    centre, scale, proper, inner_names
        One entry per unconstrained coordinate z. Its name is that of the column in its place.
    flat
        Whether the user gave bounds or a starting point rather than a distribution.
    """

    def __init__(self, factors: Sequence[Factor], periodic: Sequence[str], flat: bool) -> None:
        self.factors, self.flat = tuple(factors), flat
        self.names = tuple(name for factor in factors for name in factor.names)
        self.variables = over_columns(self.names, [v for f in factors for v in f.variables])
        self.discrete = discrete_columns(self.variables)
        self._parts = SideBySide([factor.coordinates for factor in factors])
        self.dimension = self._parts.dimension
        plain = all(isinstance(part, Identity) for part in self._parts.parts)
        self.coordinates: Coordinates = Identity(self.dimension) if plain else self._parts

        self.low, self.high = self.coordinates.limits().T
        self.free = self.low < self.high
        self.periodic = np.isin(self.names, [*periodic, *(n for f in factors for n in f.periodic)])

        inner = [factor for factor in factors for _ in range(factor.coordinates.dimension)]
        self.inner_names = tuple(
            name for f in factors for name in _free_names(f)[: f.coordinates.dimension]
        )
        self.centre = np.array([factor.centre for factor in inner])
        self.scale = np.array([factor.scale for factor in inner])
        self.proper = np.array([factor.proper for factor in inner])
        self._standard = np.array([factor.log_density is None for factor in inner])

    @property
    def free_names(self) -> tuple[str, ...]:
        return tuple(name for name, free in zip(self.names, self.free, strict=True) if free)

    @property
    def opaque(self) -> bool:
        """Whether part of it is the user's transform, whose density is dear to compute."""
        return any(isinstance(factor.coordinates, UnitCube) for factor in self.factors)

    @property
    def plain_coordinates(self) -> Coordinates:
        """The free parameters as they are, with the fixed values put in place."""
        if self.free.all():
            return Identity(len(self.names))
        columns = zip(self.free, self.low, strict=True)
        return SideBySide([Identity(1) if free else Fixed(value) for free, value in columns])

    def contains(self, x: Array) -> Array:
        """Whether each point lies strictly inside the limits, and is whole where it must be."""
        whole = x[:, self.discrete] == np.round(x[:, self.discrete])
        return (((x > self.low) & (x < self.high)) | ~self.free).all(1) & whole.all(1)

    def log_density_unconstrained(self, z: Array) -> Array:
        """The log prior density in z, Jacobian included."""
        total = log_standard_normal(z if self._standard.all() else z[:, self._standard])
        for factor, inner in self._layout:
            if factor.log_density is not None:
                total += factor.log_density(z[:, inner])
        return total

    def log_density(self, x: Array) -> Array:
        """The log prior density of the free parameters, in the user's coordinates."""
        inside = self.contains(x)
        values = np.where(inside, 0.0, -np.inf)
        if not self.flat:
            with np.errstate(all="ignore"):
                z = self.coordinates.from_user(x[inside])
                found = self.log_density_unconstrained(z) - self.coordinates.log_jacobian(z)
            values[inside] = np.where(np.isfinite(found), found, -np.inf)
        return values

    def spread(self, normals: Array, rng: np.random.Generator) -> Array:
        """Turn standard normal points into draws of z from the prior, or around its centre."""
        z = self.centre + self.scale * normals
        for factor, inner in self._layout:
            if factor.draw is not None:
                z[:, inner] = factor.draw(len(z), rng)
        return z

    def log_spread_density(self, z: Array) -> Array:
        """The log density of the points that `spread` gives."""
        normals = (z - self.centre) / self.scale
        total = log_standard_normal(normals) - np.log(self.scale).sum()
        for factor, inner in self._layout:
            if factor.draw is not None and factor.log_density is not None:
                drawn = (factor.log_draw_density or factor.log_density)(z[:, inner])
                total += drawn - log_standard_normal(normals[:, inner])
        return total

    def landmarks(self) -> Array:
        """Each factor's landmarks in z, with the other factors at their centres."""
        parts = [np.empty((0, self.dimension))]
        for factor, inner in self._layout:
            if factor.landmarks is not None:
                parts.append(np.tile(self.centre, (len(factor.landmarks), 1)))
                parts[-1][:, inner] = factor.landmarks
        return np.concatenate(parts)

    @cached_property
    def _layout(self) -> list[tuple[Factor, slice]]:
        slices = [inner for _, inner, _ in self._parts.layout()]
        return list(zip(self.factors, slices, strict=True))


def _free_names(factor: Factor) -> list[str]:
    limits = factor.coordinates.limits()
    return [name for name, (low, high) in zip(factor.names, limits, strict=True) if low < high]
