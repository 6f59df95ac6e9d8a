"""Priors, bounds and changes of coordinates, with their Jacobians."""

from workbench.coordinates.base import Affine, Chain, Coordinates, Fixed, Identity, SideBySide
from workbench.coordinates.parsing import Ordered, build_prior
from workbench.coordinates.prior import Prior

__all__ = [
    "Affine",
    "Chain",
    "Coordinates",
    "Fixed",
    "Identity",
    "Ordered",
    "Prior",
    "SideBySide",
    "build_prior",
]
