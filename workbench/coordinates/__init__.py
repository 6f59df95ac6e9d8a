"""Priors, bounds and changes of coordinates, with their Jacobians."""

from workbench.coordinates.base import Affine, Chain, Coordinates, Fixed, Identity, SideBySide
from workbench.coordinates.entries import Choice, Ordered
from workbench.coordinates.parsing import build_prior
from workbench.coordinates.prior import Prior

__all__ = [
    "Affine",
    "Chain",
    "Choice",
    "Coordinates",
    "Fixed",
    "Identity",
    "Ordered",
    "Prior",
    "SideBySide",
    "build_prior",
]
