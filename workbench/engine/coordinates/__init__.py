"""Priors, bounds and changes of coordinates, with their Jacobians."""

from workbench.engine.coordinates.base import (
    Affine,
    Chain,
    Coordinates,
    Fixed,
    Identity,
    SideBySide,
)
from workbench.engine.coordinates.entries import Choice, Ordered
from workbench.engine.coordinates.parsing import build_prior
from workbench.engine.coordinates.prior import Prior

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
