"""A mixture in the role of a prior."""

from collections.abc import Sequence

import numpy as np

from workbench._typing import Array
from workbench.coordinates import Affine, Chain, Coordinates
from workbench.coordinates.prior import Factor
from workbench.kernels.resampling import multinomial
from workbench.mixture.gaussians import Gaussians


class _Standardised:
    """The Gaussians, shifted and scaled to mean zero and variance one in each coordinate."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        mean = gaussians.weights @ gaussians.means
        within = gaussians.form.marginal_variances(gaussians.dimension)
        variance = gaussians.weights @ (within + (gaussians.means - mean) ** 2)
        self.affine = Affine(mean, np.sqrt(variance))

    def log_density(self, z: Array) -> Array:
        return self.gaussians.log_density(self.affine.to_user(z)) + self.affine.log_jacobian(z)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        components = multinomial(self.gaussians.weights, n, rng)
        return self.affine.from_user(self.gaussians.draw_from(components, rng))


def mixture_factor(
    gaussians: Gaussians, coordinates: Coordinates, names: Sequence[str] | None
) -> Factor:
    names = names or [f"x{i}" for i in range(coordinates.columns)]
    if len(names) != coordinates.columns:
        raise ValueError(
            f"The mixture describes {coordinates.columns} parameters, but is the prior of "
            f"{tuple(names)}."
        )
    standard = _Standardised(gaussians)
    return Factor(
        tuple(names),
        Chain(standard.affine, coordinates),
        log_density=standard.log_density,
        draw=standard.draw,
    )
