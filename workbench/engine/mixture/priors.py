"""A mixture in the role of a prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates import Affine, Chain, Coordinates, Identity, Prior, SideBySide
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.kernels.resampling import multinomial
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.posterior import CorrectedMixture
from workbench.engine.mixture.survey import split

# The share of a circle, on each side of the cut, over which the density is interpolated.
_BRIDGE = 0.004
_LAST_SCORE = 6.0


class MixtureDensity:
    """A density over a mixture's inner points u, in the coordinates in which it is a prior."""

    def __init__(
        self, gaussians: Gaussians, coordinates: Coordinates, posterior: CorrectedMixture | None
    ) -> None:
        self.posterior = posterior
        self._gaussians = gaussians = gaussians if posterior is None else posterior.gaussians
        mean = gaussians.weights @ gaussians.means
        within = gaussians.form.marginal_variances(gaussians.dimension)
        variance = gaussians.weights @ (within + (gaussians.means - mean) ** 2)
        self._affine = Affine(mean, np.sqrt(variance))
        self.coordinates: Coordinates = Chain(self._affine, coordinates)

    def from_inner(self, u: Array) -> Array:
        return self._affine.from_user(u)

    def to_inner(self, z: Array) -> tuple[Array, Array]:
        """The inner points u, with log |det du/dz|."""
        return self._affine.push_forward(z)

    def log_density(self, z: Array) -> Array:
        u, log_jacobian = self.to_inner(z)
        return (self.posterior or self._gaussians).log_density(u) + log_jacobian

    def log_draw_density(self, z: Array) -> Array:
        u, log_jacobian = self.to_inner(z)
        return self._gaussians.log_density(u) + log_jacobian

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        components = multinomial(self._gaussians.weights, n, rng)
        return self.from_inner(self._gaussians.draw_from(components, rng))


class _Periodic(MixtureDensity):
    """A density in the first prior's coordinates, so that a sampler can cut each circle anywhere.

    The mixture's density is not continuous where its own run cut the circle, so that is bridged.
    """

    def __init__(
        self,
        gaussians: Gaussians,
        coordinates: Coordinates,
        posterior: CorrectedMixture | None,
        axes: Array,
    ) -> None:
        super().__init__(gaussians, coordinates, posterior)
        self._inner, self.coordinates = split(coordinates)
        self._cuts = [(int(axis), float(_seams(self._inner)[axis])) for axis in axes]

    def from_inner(self, u: Array) -> Array:
        return self._inner.to_user(u)

    def to_inner(self, z: Array) -> tuple[Array, Array]:
        u = self._inner.from_user(z)
        return u, -self._inner.log_jacobian(u)

    def log_density(self, z: Array) -> Array:
        # Further out a quantile rounds to 0 or 1, and only the normal's own tail is left to fall.
        axes, held = [axis for axis, _ in self._cuts], z.copy()
        held[:, axes] = z[:, axes].clip(-_LAST_SCORE, _LAST_SCORE)
        return self._bridged(held, self._cuts) - (z**2 - held**2).sum(1) / 2

    def _bridged(self, z: Array, cuts: list[tuple[int, float]]) -> Array:
        if not cuts or not len(z):
            return super().log_density(z) if len(z) else np.empty(0)
        (axis, seam), rest = cuts[0], cuts[1:]
        offsets = (ndtr(z[:, axis]) - seam + 0.5) % 1 - 0.5
        near, values = np.abs(offsets) < _BRIDGE, np.empty(len(z))
        values[~near] = self._bridged(z[~near], rest)
        values[near] = -(z[near, axis] ** 2) / 2
        for side in (-1, 1) if near.any() else ():
            end = z[near]
            end[:, axis] = ndtri(np.clip((seam + side * _BRIDGE) % 1, 1e-12, 1 - 1e-12))
            per_turn = self._bridged(end, rest) + end[:, axis] ** 2 / 2
            values[near] += (1 + side * offsets[near] / _BRIDGE) / 2 * per_turn
        return values


def mixture_factor(
    gaussians: Gaussians,
    coordinates: Coordinates,
    names: Sequence[str] | None,
    periodic: Sequence[int] = (),
    posterior: CorrectedMixture | None = None,
) -> Factor:
    """`periodic` lists columns. A fitted mixture stands for the `posterior` of its run."""
    names = names or [f"x{i}" for i in range(coordinates.columns)]
    if len(names) != coordinates.columns:
        raise ValueError(
            f"The mixture describes {coordinates.columns} parameters, but is the prior of "
            f"{tuple(names)}."
        )
    if periodic and not isinstance(split(coordinates)[1], Identity):
        free = np.flatnonzero(np.less(*coordinates.limits().T))
        axes = np.flatnonzero(np.isin(free, periodic))
        density: MixtureDensity = _Periodic(gaussians, coordinates, posterior, axes)
    else:
        density, periodic = MixtureDensity(gaussians, coordinates, posterior), ()
    light = posterior is not None and len(posterior.landmarks)
    return Factor(
        tuple(names),
        density.coordinates,
        log_density=density.log_density,
        draw=density.draw,
        log_draw_density=density.log_draw_density,
        periodic=tuple(names[column] for column in periodic),
        landmarks=density.from_inner(posterior.landmarks) if posterior and light else None,
        source=density,
    )


@dataclass(frozen=True)
class Earlier:
    """A factor of a prior that is an earlier posterior, with its slices of that prior's z and x."""

    posterior: CorrectedMixture
    density: MixtureDensity
    axes: slice
    columns: slice

    @np.errstate(all="ignore")
    def inner_points(self, x: Array) -> Array:
        return self.posterior.coordinates.from_user(x[:, self.columns])


def earlier_posteriors(prior: Prior) -> list[Earlier]:
    layout = SideBySide([factor.coordinates for factor in prior.factors]).layout()
    return [
        Earlier(factor.source.posterior, factor.source, axes, columns)
        for factor, (_, axes, columns) in zip(prior.factors, layout, strict=True)
        if isinstance(factor.source, MixtureDensity) and factor.source.posterior is not None
    ]


def _seams(inner: Coordinates) -> Array:
    if isinstance(inner, Chain):
        return _seams(inner.inner) + _seams(inner.outer)
    return inner.seams if isinstance(inner, Straightening) else np.zeros(inner.dimension)
