"""The joint prior of a model's sites, in coordinates in which it is near standard normal."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from scipy import stats

from workbench._typing import Array
from workbench.engine.coordinates import Prior, build_prior
from workbench.engine.coordinates.base import Fixed, Identity, SideBySide
from workbench.engine.coordinates.bounds import strictly_inside
from workbench.engine.coordinates.entries import factors_of
from workbench.engine.coordinates.prior import Factor
from workbench.engine.kernels.logspace import log_standard_normal
from workbench.engine.variables import Variable
from workbench.integrations.models.references import (
    continuous_reference,
    discrete_reference,
    outlying_clusters,
)
from workbench.integrations.models.sites import FlatModel, Site, slices

_DRAWS, _PROBES = 2000, 8
_ROUNDING, _OFF_THE_SUPPORT = 1e-12, 1e-6


def prior_of(model: FlatModel) -> Prior:
    """An ordinary prior if the sites are independent and SciPy has them all."""
    sites = model.sites
    if all(site.direct and site.entry is not None and site.used is None for site in sites):
        return build_prior({site.name: site.entry for site in sites}, None, None, None, None)
    return JointPrior(model)


class JointPrior(Prior):
    """One factor, whose coordinates differ in whether they are proper and in what they are for."""

    def __init__(self, model: FlatModel) -> None:
        groups = list(_inner_factors(model))
        inner = [factor for group in groups for factor in group]
        coordinates, separate = Conditional(model, groups), Prior(inner, (), flat=False)
        variables = tuple(Variable(s.name, s.shape, s.discrete) for s in model.sites)
        angles = [v for v, site in zip(variables, model.sites, strict=True) if site.periodic]
        joint = Factor(
            tuple(column for variable in variables for column in variable.columns),
            coordinates,
            coordinates.log_density,
            proper=all(factor.proper for factor in inner),
            periodic=tuple(column for variable in angles for column in variable.columns),
            landmarks=separate.landmarks(),
            variables=variables,
        )
        super().__init__([joint], (), flat=False)
        self.centre, self.scale, self.proper = separate.centre, separate.scale, separate.proper
        self.inner_names = separate.inner_names


class Conditional(SideBySide):
    """The parts map z to the sites' inner values, from which the model makes each site in turn.

    A discrete site is its inner value, so a search finds its cells among the parts as usual.
    """

    def __init__(self, model: FlatModel, groups: list[list[Factor]]) -> None:
        self.model = model
        pairs = [(s, f.coordinates) for s, g in zip(model.sites, groups, strict=True) for f in g]
        self._inner = SideBySide([part for _, part in pairs])
        self._inexact = SideBySide([part for site, part in pairs if site.entry is None])
        self._exact = np.repeat(
            [site.entry is not None for site, _ in pairs], [part.dimension for _, part in pairs]
        )
        # Parts with no coordinate stand for the columns that a constraint determines.
        dependent = sum(prod(site.shape) for site in model.sites) - self._inner.columns
        super().__init__([*self._inner.parts, *[Fixed(0.0)] * dependent])
        self.fills_space = False
        self._log_mass = model.log_prior_mass()
        self._constrained = np.concatenate(
            [np.full(prod(s.shape), s.shape != s.inner_shape) for s in model.sites]
        )
        self._box = self._find_limits()
        self._last: tuple[Array, tuple[Array, ...]] | None = None

    def to_user(self, z: Array) -> Array:
        return self._forward(z)[0].copy()

    def from_user(self, x: Array) -> Array:
        return self.within_cells(x, np.full((len(x), self.dimension), 0.5))

    def within_cells(self, x: Array, positions: Array) -> Array:
        with np.errstate(all="ignore"):
            z = self._inner.within_cells(self.model.inverse(x)[0], positions)
            if self._constrained.any():
                given, again = (points[:, self._constrained] for points in (x, self.to_user(z)))
                size = np.abs(given).max(1, keepdims=True)
                z[(np.abs(again - given) > _OFF_THE_SUPPORT * size).any(1)] = np.nan
        return z

    def log_density(self, z: Array) -> Array:
        """The prior's, in z."""
        _, log_prior, log_inexact = self._forward(z)
        total = log_standard_normal(z[:, self._exact]) - self._log_mass
        if self._inexact.parts:
            total += log_inexact + self._inexact.log_jacobian(z[:, ~self._exact])
        # A site's arguments may be invalid, and far out its density may overflow to +inf.
        return np.where((log_prior > -np.inf) & np.isfinite(total), total, -np.inf)

    def log_jacobian(self, z: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return self.log_density(z) - (self._forward(z)[1] - self._log_mass)

    def limits(self) -> Array:
        return self._box

    def arguments(self) -> dict[str, Any]:
        return {"model": self.model}

    def _forward(self, z: Array) -> tuple[Array, ...]:
        """The last answer is kept, since a sampler asks for x and then for its density."""
        if (last := self._last) is not None and np.array_equal(last[0], z):
            return last[1]
        with np.errstate(all="ignore"):
            x, *densities = self.model.forward(self._inner.to_user(z))
        for column in np.flatnonzero(np.isfinite(self._box).any(1)):
            low, high = self._box[column]
            x[:, column] = low if low == high else strictly_inside(x[:, column], low, high)
        self._last = z.copy(), (x, *densities)
        return x, *densities

    def _find_limits(self) -> Array:
        """Entries that never vary, such as the zeros of a Cholesky factor, are fixed."""
        sites, box, rng = self.model.sites, np.empty((self.columns, 2)), np.random.default_rng(0)
        may_be_fixed = self._constrained.copy()
        v = self._inner.to_user(rng.standard_normal((_PROBES, self.dimension)))
        spans = slices([s.shape for s in sites]), slices([s.inner_shape for s in sites])
        for site, own, inner in zip(sites, *spans, strict=True):
            if site.direct:
                box[own] = self._inner.limits()[inner]
            else:
                for side, limit in enumerate((site.low, site.high)):
                    box[own, side] = np.broadcast_to(limit, site.shape).ravel()
            if site.used is not None:
                may_be_fixed[own] = ~site.used.ravel()
            elif site.entry is None and not site.direct:  # draws from a wide prior could underflow
                v[:, inner] = rng.standard_normal(v[:, inner].shape)
        if may_be_fixed.any():
            x = self.model.forward(v)[0]
            fixed = may_be_fixed & (np.ptp(x, axis=0) <= _ROUNDING * np.abs(x).max(0))
            box[fixed] = x[0, fixed, None].round(12)
        return box


def _inner_factors(model: FlatModel) -> Iterator[list[Factor]]:
    """For each site, the factors whose coordinates give its inner values."""
    sites = model.sites
    unknown = any(s.entry is None and s.guess is None and not s.periodic for s in sites)
    draws = model.draw_inner(_DRAWS) if unknown else None
    for site, span in zip(sites, slices([site.inner_shape for site in sites]), strict=True):
        names = Variable(site.name, site.shape).columns[: prod(site.inner_shape)]
        if site.entry is None:
            own = None if draws is None else draws[:, span]
            factors = [_reference(site, index, name, own) for index, name in enumerate(names)]
        else:
            factors = factors_of((site.name,), site.entry)
            ends = slices([(len(factor.names),) for factor in factors])
            factors = [replace(f, names=names[end]) for f, end in zip(factors, ends, strict=True)]
        if site.used is not None:
            pairs = zip(factors, site.used.flat, strict=True)
            factors = [
                factor if used else Factor(factor.names, Fixed(0.0)) for factor, used in pairs
            ]
        yield [replace(factor, variables=()) for factor in factors]


def _reference(site: Site, index: int, name: str, draws: Array | None) -> Factor:
    if site.periodic:
        return factors_of((name,), stats.uniform(-np.pi, 2 * np.pi))[0]
    if site.guess is not None:  # as for x0
        centre = float(np.nan_to_num(site.guess.flat[index], posinf=0.0, neginf=0.0))
        bounded = np.isfinite(site.low).any() or np.isfinite(site.high).any()
        scale = 2.0 if bounded else abs(centre) or 1.0
        return Factor((name,), Identity(1), centre=centre, scale=scale, proper=False)
    assert draws is not None
    if not site.discrete:
        (factor,) = factors_of((name,), continuous_reference(draws[:, index]))
        # A mixture's light component may lie where the reference never draws.
        marks = factor.coordinates.from_user(outlying_clusters(draws[:, index])[:, None])
        return replace(factor, landmarks=marks[np.isfinite(marks[:, 0])])
    low, high = (np.broadcast_to(end, site.shape).flat[index] for end in (site.low, site.high))
    return factors_of((name,), discrete_reference(draws[:, index], low, high))[0]
