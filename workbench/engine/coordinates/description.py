"""Coordinates as plain data, and back. Only the classes listed here are ever built."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import distributions
from workbench.engine.coordinates.base import (
    Affine,
    Chain,
    Coordinates,
    Fixed,
    Identity,
    SideBySide,
)
from workbench.engine.coordinates.bounds import HalfLine, Interval, Logit
from workbench.engine.coordinates.circular import Circle
from workbench.engine.coordinates.discrete import Integers, SortedDiscrete, Tabulated
from workbench.engine.coordinates.quantiles import Ascending, Quantile, TruncatedNormal
from workbench.engine.coordinates.simplex import Dirichlet
from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.coordinates.warp import Warp

CLASSES: dict[str, type[Coordinates]] = {
    "Affine": Affine,
    "Ascending": Ascending,
    "Chain": Chain,
    "Circle": Circle,
    "Dirichlet": Dirichlet,
    "Fixed": Fixed,
    "HalfLine": HalfLine,
    "Identity": Identity,
    "Integers": Integers,
    "Interval": Interval,
    "Logit": Logit,
    "Quantile": Quantile,
    "SideBySide": SideBySide,
    "SortedDiscrete": SortedDiscrete,
    "Straightening": Straightening,
    "Tabulated": Tabulated,
    "TruncatedNormal": TruncatedNormal,
    "Warp": Warp,
}

_PROBES = 5


class MissingPriorError(ValueError):
    """The prior was the user's own code, which a file does not hold."""


class UserCode(Coordinates):
    """Stands in for a map that was the user's code. It knows that map at a few points only."""

    def __init__(self, z: Any, x: Any, box: Any) -> None:
        self.z, self.x, self.box = np.array(z, float), np.array(x, float), np.array(box, float)
        self.dimension, self.columns = self.z.shape[1], self.x.shape[1]

    @classmethod
    def standing_for(cls, coordinates: Coordinates) -> "UserCode":
        z = np.random.default_rng(0).standard_normal((_PROBES, coordinates.dimension))
        return cls(z, coordinates.to_user(z), coordinates.limits())

    def matches(self, other: Coordinates) -> bool:
        if (other.dimension, other.columns) != (self.dimension, self.columns):
            return False
        tolerance = 1e-6 * np.ptp(self.x, axis=0) + 1e-14 * np.abs(self.x)
        return bool((np.abs(other.to_user(self.z) - self.x) <= tolerance).all())

    def to_user(self, z: Array) -> Array:
        raise MissingPriorError(
            "This needs the prior, which was your own code and so is not in the saved file. "
            "Give it again: wb.load(path, prior=...)."
        )

    def from_user(self, x: Array) -> Array:
        return self.to_user(x)

    def log_jacobian(self, z: Array) -> Array:
        return self.to_user(z)

    def limits(self) -> Array:
        return self.box

    def arguments(self) -> dict[str, Any]:
        return {"z": self.z.tolist(), "x": self.x.tolist(), "box": self.box.tolist()}


def describe(coordinates: Coordinates) -> dict[str, Any]:
    """The class's name and arguments, as dicts, lists, text and numbers."""
    if _is_user_code(coordinates):
        if not isinstance(coordinates, UserCode):
            coordinates = UserCode.standing_for(coordinates)
        return {"class": "UserCode", "arguments": coordinates.arguments()}
    arguments = coordinates.arguments()
    if isinstance(coordinates, Chain):
        arguments = {key: describe(part) for key, part in arguments.items()}
    elif isinstance(coordinates, SideBySide):
        arguments = {"parts": [describe(part) for part in coordinates.parts]}
    elif isinstance(coordinates, SortedDiscrete):
        arguments["single"] = describe(coordinates.single)
    elif isinstance(coordinates, Quantile | Integers):
        arguments = {"distribution": distributions.describe(coordinates.distribution)}
    return {"class": type(coordinates).__name__, "arguments": arguments}


def rebuild(description: Mapping[str, Any]) -> Coordinates:
    """The inverse of `describe`, with a `UserCode` wherever the map was the user's own."""
    name, arguments = description["class"], description["arguments"]
    if name == "UserCode":
        return UserCode(**arguments)
    if name not in CLASSES:
        raise ValueError(f"{name!r} is not a known kind of coordinates")
    if name == "Chain":
        arguments = {key: rebuild(part) for key, part in arguments.items()}
    elif name == "SideBySide":
        arguments = {"parts": [rebuild(part) for part in arguments["parts"]]}
    elif name == "SortedDiscrete":
        arguments = {**arguments, "single": rebuild(arguments["single"])}
    elif name in ("Quantile", "Integers"):
        arguments = {"distribution": distributions.rebuild(arguments["distribution"])}
    return CLASSES[name](**arguments)


def user_code(coordinates: Coordinates) -> list[Coordinates]:
    """The parts that plain data cannot describe, in order."""
    if _is_user_code(coordinates):
        return [coordinates]
    return [found for part in _parts(coordinates) for found in user_code(part)]


def completed(coordinates: Coordinates, source: Coordinates) -> Coordinates:
    """`coordinates`, with each stand-in replaced by its original from `source`."""
    missing, supplied = user_code(coordinates), user_code(source)
    if len(missing) != len(supplied) or not all(
        isinstance(gap, UserCode) and gap.matches(part)
        for gap, part in zip(missing, supplied, strict=True)
    ):
        raise ValueError(
            "This is not the prior that the result was sampled with: it gives other values. Pass "
            "the same prior as then. To change the prior afterwards, use reweighted()."
        )
    return _filled(coordinates, iter(supplied))


def _filled(coordinates: Coordinates, supplied: Iterator[Coordinates]) -> Coordinates:
    if isinstance(coordinates, UserCode):
        return next(supplied)
    parts = [_filled(part, supplied) for part in _parts(coordinates)]
    if isinstance(coordinates, Chain):
        return Chain(*parts)
    return SideBySide(parts) if isinstance(coordinates, SideBySide) else coordinates


def _parts(coordinates: Coordinates) -> list[Coordinates]:
    if isinstance(coordinates, Chain):
        return [coordinates.inner, coordinates.outer]
    return coordinates.parts if isinstance(coordinates, SideBySide) else []


def _is_user_code(coordinates: Coordinates) -> bool:
    if type(coordinates) not in CLASSES.values():
        return True
    if isinstance(coordinates, SortedDiscrete):
        return _is_user_code(coordinates.single)
    if not isinstance(coordinates, Quantile | Integers):
        return False
    # A description is trusted only once it has been seen to give the same map.
    try:
        rebuilt = distributions.rebuild(distributions.describe(coordinates.distribution))
        copy = type(coordinates)(rebuilt)
    except (AttributeError, KeyError, TypeError, ValueError):
        return True
    return not UserCode.standing_for(coordinates).matches(copy)
