"""Changes of coordinates, and the two ways to combine them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array


class Coordinates(ABC):
    """A one-to-one map from inner points z, where a mixture is Gaussian, to the user's points x.

    Every method takes and returns one point per row.

    Attributes
    ----------
    dimension
        The length of z.
    columns
        The length of x, which is larger where parameters are fixed.
    fills_space
        Whether every x is reached by some z.
    has_cells
        Whether some parameter is discrete, so that a whole cell of z gives the same x.
    """

    dimension: int
    columns: int
    fills_space = has_cells = False

    @abstractmethod
    def to_user(self, z: Array) -> Array: ...

    @abstractmethod
    def from_user(self, x: Array) -> Array:
        """The inverse map. A point that no z reaches gets a row that is not finite."""

    @abstractmethod
    def log_jacobian(self, z: Array) -> Array:
        """log |det dx/dz|."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments: numbers, lists, other coordinates or the user's code."""

    def push_forward(self, z: Array) -> tuple[Array, Array]:
        """`to_user` and `log_jacobian`, which some maps find in one pass."""
        return self.to_user(z), self.log_jacobian(z)

    def within_cells(self, x: Array, positions: Array) -> Array:
        """`from_user`, at `positions` from 0 to 1 in the cells of any discrete parameters.

        Uniform positions turn draws of x into draws of z.
        """
        return self.from_user(x)

    def limits(self) -> Array:
        """A (columns, 2) box that holds every x. A fixed parameter's two limits are equal."""
        return np.tile([-np.inf, np.inf], (self.columns, 1))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Coordinates):
            return NotImplemented
        return self is other or (
            type(self) is type(other) and self.arguments() == other.arguments()
        )

    def __hash__(self) -> int:
        return hash((type(self), self.dimension, self.columns))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} coordinates in {self.dimension} dimensions>"


class Identity(Coordinates):
    """x = z."""

    fills_space = True

    def __init__(self, dimension: int) -> None:
        self.dimension = self.columns = dimension

    def to_user(self, z: Array) -> Array:
        return z

    def from_user(self, x: Array) -> Array:
        return x

    def log_jacobian(self, z: Array) -> Array:
        return np.zeros(len(z))

    def arguments(self) -> dict[str, Any]:
        return {"dimension": self.dimension}


class Affine(Coordinates):
    """x = shift + scale z, where `scale` is one factor per parameter or an invertible matrix."""

    fills_space = True

    def __init__(self, shift: ArrayLike, scale: ArrayLike) -> None:
        self.shift, self.scale = np.array(shift, float, ndmin=1), np.array(scale, float, ndmin=1)
        self.dimension = self.columns = len(self.shift)
        if not np.isfinite(self.shift).all():
            raise ValueError("The centre of a change of coordinates must be finite.")
        if self.scale.shape not in ((self.dimension,), (self.dimension, self.dimension)):
            raise ValueError(
                f"scale has shape {self.scale.shape}, but there are {self.dimension} parameters: "
                "give one factor for each, or a square matrix."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            self._log_determinant = (
                np.log(np.abs(self.scale)).sum()
                if self.scale.ndim == 1
                else np.linalg.slogdet(self.scale)[1]
            )
        if not np.isfinite(self._log_determinant):
            raise ValueError("scale must be finite and invertible, with no factor of zero.")

    def to_user(self, z: Array) -> Array:
        return self.shift + (z * self.scale if self.scale.ndim == 1 else z @ self.scale.T)

    def from_user(self, x: Array) -> Array:
        offsets = x - self.shift
        if self.scale.ndim == 1:
            return offsets / self.scale
        return np.linalg.solve(self.scale, offsets.T).T

    def log_jacobian(self, z: Array) -> Array:
        return np.full(len(z), self._log_determinant)

    def arguments(self) -> dict[str, Any]:
        return {"shift": self.shift.tolist(), "scale": self.scale.tolist()}


class Fixed(Coordinates):
    """A parameter held at one value: a column of x with no counterpart in z."""

    dimension, columns = 0, 1

    def __init__(self, value: float) -> None:
        self.value = float(value)

    def to_user(self, z: Array) -> Array:
        return np.full((len(z), 1), self.value)

    def from_user(self, x: Array) -> Array:
        return np.empty((len(x), 0))

    def log_jacobian(self, z: Array) -> Array:
        return np.zeros(len(z))

    def limits(self) -> Array:
        return np.full((1, 2), self.value)

    def arguments(self) -> dict[str, Any]:
        return {"value": self.value}


class Chain(Coordinates):
    """x = outer(inner(z))."""

    def __init__(self, inner: Coordinates, outer: Coordinates) -> None:
        self.inner, self.outer = inner, outer
        self.dimension, self.columns = inner.dimension, outer.columns
        self.fills_space = inner.fills_space and outer.fills_space
        self.has_cells = outer.has_cells

    def to_user(self, z: Array) -> Array:
        return self.outer.to_user(self.inner.to_user(z))

    def from_user(self, x: Array) -> Array:
        return self.inner.from_user(self.outer.from_user(x))

    def within_cells(self, x: Array, positions: Array) -> Array:
        return self.inner.from_user(self.outer.within_cells(x, positions))

    def log_jacobian(self, z: Array) -> Array:
        return self.inner.log_jacobian(z) + self.outer.log_jacobian(self.inner.to_user(z))

    def limits(self) -> Array:
        return self.outer.limits()

    def arguments(self) -> dict[str, Any]:
        return {"inner": self.inner, "outer": self.outer}


class SideBySide(Coordinates):
    """Separate maps for consecutive groups of parameters."""

    def __init__(self, parts: Sequence[Coordinates]) -> None:
        self.parts = list(parts)
        self.dimension = sum(part.dimension for part in parts)
        self.columns = sum(part.columns for part in parts)
        self.fills_space = all(part.fills_space for part in parts)
        self.has_cells = any(part.has_cells for part in parts)

    def layout(self) -> Iterator[tuple[Coordinates, slice, slice]]:
        """Each part, with its slice of z and its slice of x."""
        z_start = x_start = 0
        for part in self.parts:
            z_end, x_end = z_start + part.dimension, x_start + part.columns
            yield part, slice(z_start, z_end), slice(x_start, x_end)
            z_start, x_start = z_end, x_end

    def to_user(self, z: Array) -> Array:
        return np.hstack([part.to_user(z[:, inner]) for part, inner, _ in self.layout()])

    def from_user(self, x: Array) -> Array:
        return np.hstack([part.from_user(x[:, outer]) for part, _, outer in self.layout()])

    def within_cells(self, x: Array, positions: Array) -> Array:
        parts = [part.within_cells(x[:, a], positions[:, b]) for part, b, a in self.layout()]
        return np.hstack(parts)

    def log_jacobian(self, z: Array) -> Array:
        return np.sum([part.log_jacobian(z[:, inner]) for part, inner, _ in self.layout()], 0)

    def limits(self) -> Array:
        return np.vstack([part.limits() for part in self.parts])

    def arguments(self) -> dict[str, Any]:
        return {"parts": self.parts}
