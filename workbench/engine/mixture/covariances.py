"""The four forms of covariance. Each holds N matrices, and none is ever expanded to dense."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.kernels.gaussian import diagonal_distances, full_distances
from workbench.engine.kernels.moments import invert_triangular


class Covariances(ABC):
    """What a mixture needs from its N covariance matrices in d dimensions."""

    @property
    @abstractmethod
    def values(self) -> Any:
        """The covariances as `Mixture` takes them."""

    @abstractmethod
    def take(self, indices: Array, sd_factor: float = 1.0) -> Self:
        """The chosen components, with their standard deviations multiplied."""

    @abstractmethod
    def marginal_variances(self, dimension: int) -> Array:
        """The diagonals, as (N, d)."""

    @abstractmethod
    def log_determinants(self, dimension: int) -> Array: ...

    @abstractmethod
    def distances(self, points: Array, means: Array) -> Array:
        """Squared Mahalanobis distances, as (n, N)."""

    @abstractmethod
    def offsets(self, components: Array, dimension: int, rng: np.random.Generator) -> Array:
        """One zero-mean draw for each entry of `components`."""

    @abstractmethod
    def shape(self) -> tuple[int, int | None]:
        """N, and d where the form tells it."""


class Diagonal(Covariances):
    """One variance per component and parameter, as an (N, d) array."""

    def __init__(self, variances: ArrayLike) -> None:
        self.variances = _checked_variances(np.array(variances, float, ndmin=2, order="C"))

    @property
    def values(self) -> Array:
        return self.variances

    def take(self, indices: Array, sd_factor: float = 1.0) -> Self:
        return type(self)(self.values[indices] * sd_factor**2)

    def marginal_variances(self, dimension: int) -> Array:
        return np.broadcast_to(self.variances, (len(self.variances), dimension))

    def log_determinants(self, dimension: int) -> Array:
        return np.log(self.variances).mean(1) * dimension

    def distances(self, points: Array, means: Array) -> Array:
        return diagonal_distances(points, means, self.variances**-0.5)

    def offsets(self, components: Array, dimension: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(components), dimension))
        noise *= np.sqrt(self.variances)[components]
        return noise

    def shape(self) -> tuple[int, int | None]:
        return len(self.variances), self.variances.shape[1]


class Isotropic(Diagonal):
    """One variance per component, as an (N,) array."""

    def __init__(self, variances: ArrayLike) -> None:
        super().__init__(np.reshape(variances, (-1, 1)))

    @property
    def values(self) -> Array:
        return self.variances[:, 0]

    def shape(self) -> tuple[int, int | None]:
        return len(self.variances), None


class Full(Covariances):
    """Whole matrices, as (N, d, d), held as their Cholesky factors `roots`."""

    def __init__(self, matrices: ArrayLike) -> None:
        stack = np.array(matrices, float, ndmin=3)
        if stack.ndim != 3 or stack.shape[1] != stack.shape[2]:
            raise ValueError(f"Full covariances need shape (N, d, d), not {stack.shape}.")
        self.roots = np.array([_checked_root(matrix, i) for i, matrix in enumerate(stack)])

    @classmethod
    def from_roots(cls, roots: Array) -> Self:
        """From lower-triangular factors, which can hold thinner ridges than the matrices can."""
        full = cls.__new__(cls)
        full.roots = np.ascontiguousarray(roots)
        return full

    @cached_property
    def whiteners(self) -> Array:
        return invert_triangular(self.roots)

    @property
    def values(self) -> Array:
        return self.roots @ self.roots.transpose(0, 2, 1)

    def take(self, indices: Array, sd_factor: float = 1.0) -> Self:
        return self.from_roots(self.roots[indices] * sd_factor)

    def marginal_variances(self, dimension: int) -> Array:
        return (self.roots**2).sum(2)

    def log_determinants(self, dimension: int) -> Array:
        return 2 * np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(1)

    def distances(self, points: Array, means: Array) -> Array:
        return full_distances(points, means, self.whiteners)

    def offsets(self, components: Array, dimension: int, rng: np.random.Generator) -> Array:
        return self.coloured(components, rng.standard_normal((len(components), dimension)))

    def coloured(self, components: Array, white: Array) -> Array:
        """Each row times the root of its component."""
        return _multiplied(self.roots, components, white)

    def whitened(self, components: Array, offsets: Array) -> Array:
        """The inverse of `coloured`."""
        return _multiplied(self.whiteners, components, offsets)

    def shape(self) -> tuple[int, int | None]:
        return len(self.roots), self.roots.shape[1]


class LowRank(Covariances):
    """Σ = diag(variances) + F Fᵀ, for `factors` F of shape (N, d, r), or (d, r) if shared.

    `variances` is one number, (d,) if shared, or (N, d).
    """

    def __init__(self, variances: ArrayLike, factors: ArrayLike) -> None:
        stack, diagonals = np.array(factors, float, ndmin=3), np.array(variances, float, ndmin=2)
        if stack.ndim != 3 or not np.isfinite(stack).all():
            raise ValueError("factors must be a finite array of shape (N, d, r) or (d, r).")
        try:
            shape = np.broadcast_shapes(diagonals.shape, stack.shape[:2])
        except ValueError:
            raise ValueError(
                f"variances has shape {diagonals.shape} and factors {stack.shape}: "
                "they must be (N, d) and (N, d, r)."
            ) from None
        self.variances = _checked_variances(np.array(np.broadcast_to(diagonals, shape), order="C"))
        self.factors = np.broadcast_to(stack, (*shape, stack.shape[2]))

    @cached_property
    def _spectra(self) -> tuple[Array, Array]:
        """The axes and squared singular values of the factors, after scaling by the diagonal."""
        scaled = self.factors / np.sqrt(self.variances)[..., None]
        axes, singular_values, _ = np.linalg.svd(scaled, full_matrices=False)
        return axes, singular_values**2

    @property
    def values(self) -> Self:
        return self

    def take(self, indices: Array, sd_factor: float = 1.0) -> Self:
        return type(self)(self.variances[indices] * sd_factor**2, self.factors[indices] * sd_factor)

    def marginal_variances(self, dimension: int) -> Array:
        return self.variances + (self.factors**2).sum(2)

    def log_determinants(self, dimension: int) -> Array:
        return np.log(self.variances).sum(1) + np.log1p(self._spectra[1]).sum(1)

    def distances(self, points: Array, means: Array) -> Array:
        distances = np.empty((len(points), len(means)))
        for k, (axes, stretch) in enumerate(zip(*self._spectra, strict=True)):
            scaled = (points - means[k]) / np.sqrt(self.variances[k])
            along = scaled @ axes
            across = scaled - along @ axes.T
            distances[:, k] = np.einsum("nd,nd->n", across, across) + along**2 @ (1 / (1 + stretch))
        return distances

    def offsets(self, components: Array, dimension: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(components), dimension))
        shared = rng.standard_normal((len(components), self.factors.shape[2]))
        return noise * np.sqrt(self.variances)[components] + _multiplied(
            self.factors, components, shared
        )

    def shape(self) -> tuple[int, int | None]:
        return len(self.variances), self.variances.shape[1]


def as_covariances(given: Any, count: int, dimension: int) -> Covariances:
    """Read the `covariances` argument of `Mixture`, repeating a shared one for each component."""
    form = given if isinstance(given, Covariances) else _from_array(given, count, dimension)
    held, size = form.shape()
    if held not in (1, count) or size not in (None, dimension):
        raise ValueError(
            f"The covariances describe {held} components in {size or dimension} dimensions, but "
            f"the means have {count} in {dimension}. Give one variance, or an array of shape "
            f"({count},), ({count}, {dimension}) or ({count}, {dimension}, {dimension})."
        )
    return form if held == count else form.take(np.zeros(count, int))


def _from_array(given: ArrayLike, count: int, dimension: int) -> Covariances:
    try:
        array = np.asarray([] if given is None else given, float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if not array.size:
        raise ValueError(f"covariances must be a variance or an array of them, not {given!r:.80}.")
    if array.ndim <= 1:
        return Diagonal(array) if 1 < array.size == dimension != count else Isotropic(array)
    if array.ndim > 2:
        return Full(array)
    if array.shape != (dimension, dimension) or dimension == 1:
        return Diagonal(array)
    if count != dimension or (array <= 0).any():
        return Full(array)
    if np.array_equal(array, array.T) and np.linalg.eigvalsh(array)[0] > 1e-12 * array.max():
        raise ValueError(
            f"With {count} components in {dimension} dimensions, these covariances could be one "
            "shared matrix or a row of variances per component. Wrap them in wb.Full(...) or "
            "wb.Diagonal(...)."
        )
    return Diagonal(array)


def _checked_variances(variances: Array) -> Array:
    if variances.ndim != 2:
        raise ValueError(f"Diagonal covariances need shape (N, d), not {variances.shape}.")
    bad = ~(np.isfinite(variances) & (variances > 0))
    if bad.any():
        raise ValueError(
            f"The covariance of component {np.argwhere(bad)[0, 0]} is not positive definite: it "
            f"has a variance of {variances[bad][0]:g}. Make every variance positive and finite."
        )
    variances.flags.writeable = False
    return variances


def _checked_root(matrix: Array, index: int) -> Array:
    problem = f"The covariance of component {index} is not"
    if not np.isfinite(matrix).all():
        raise ValueError(f"{problem} finite. Replace its NaN or infinite entries.")
    sds = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > 1e-6 * np.outer(sds, sds)).any():
        raise ValueError(f"{problem} symmetric. Pass the covariance itself, not a factor of it.")
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{problem} positive definite: its smallest eigenvalue is "
            f"{np.linalg.eigvalsh(matrix)[0]:.3g}. Check its entries, or add a small ridge to "
            "its diagonal."
        ) from None


def _multiplied(matrices: Array, components: Array, vectors: Array) -> Array:
    """matrices[components[i]] @ vectors[i], without gathering a matrix for every row."""
    products = np.empty((len(vectors), matrices.shape[1]))
    order = np.argsort(components, kind="stable")
    present, starts = np.unique(components[order], return_index=True)
    for component, rows in zip(present, np.split(order, starts[1:]), strict=False):
        products[rows] = vectors[rows] @ matrices[component].T
    return products
