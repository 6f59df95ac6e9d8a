"""The Gaussian mixture as users see it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from workbench._checks import check_choice, check_count, check_range
from workbench._typing import Array, Seed
from workbench.engine.coordinates import Affine, Chain, Coordinates, Identity
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.coordinates.prior import Factor
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.kernels.resampling import multinomial
from workbench.engine.kernels.sobol import sobol_normals, sobol_points
from workbench.engine.mixture import placement
from workbench.engine.mixture.clustering import cluster_gaussians, k_means
from workbench.engine.mixture.covariances import Diagonal, Full, as_covariances
from workbench.engine.mixture.em import FORMS, Regularisation, em_step, refit_weights
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.posterior import CorrectedMixture
from workbench.engine.mixture.priors import mixture_factor
from workbench.engine.mixture.survey import Origin, ThinnedEvaluations
from workbench.engine.variables import Variable

_VARIANCE_FLOOR = 1e-11  # as a share of the samples' own variance

_CELL_POINTS = 64


class Mixture:
    """A mixture of N Gaussians in d dimensions.

    Parameters
    ----------
    means
        Shape (N, d). A flat list is N components in one dimension.
    covariances
        Variances, never standard deviations. One number or (N,) is isotropic, (N, d) diagonal
        and (N, d, d) full. (d,) and (d, d) are shared by all components. Where N equals d, a flat
        list is isotropic; `Isotropic`, `Diagonal` and `Full` say which form you mean. `LowRank`
        is the fourth form.
    weights
        N non-negative numbers, rescaled to sum to one. Equal by default.
    coordinates
        The coordinates in which the mixture is Gaussian, such as a target's unconstrained
        `target.coordinates`. By default they are the user's own.

    Attributes
    ----------
    names
        The parameters' names, if a sampler fitted it.
    periodic
        The names of the periodic parameters. They stay periodic when the mixture is a prior.
    searched
        True if `wb.sample` fitted the mixture after a full search for modes, and no check failed.

    Examples
    --------
    >>> mixture = Mixture([[0, 0], [3, 1]], 0.5, weights=[3, 1])
    >>> mixture.sample(1000, seed=0).shape
    (1000, 2)
    """

    searched = False
    periodic: tuple[str, ...] = ()
    variables: tuple[Variable, ...] = ()
    # Set only on a result's mixture. Any other mixture is used as a prior without correction.
    origin: Origin | None = None
    survey: ThinnedEvaluations | None = None

    def __init__(
        self,
        means: ArrayLike,
        covariances: Any,
        weights: ArrayLike | None = None,
        *,
        coordinates: Coordinates | None = None,
    ) -> None:
        centres = as_rows("means", means)
        count, dimension = centres.shape
        if coordinates is not None and coordinates.dimension != dimension:
            raise ValueError(
                f"The means have {dimension} dimensions, the coordinates {coordinates.dimension}."
            )
        form = as_covariances(covariances, count, dimension)
        self.gaussians = Gaussians(centres, form, as_weights(weights, count))
        self.coordinates = coordinates or Identity(dimension)
        self.names: tuple[str, ...] | None = None

    @classmethod
    def wrap(
        cls, gaussians: Gaussians, coordinates: Coordinates, names: Sequence[str] | None = None
    ) -> Self:
        """For samplers: build a mixture from their Gaussians, without validating those again."""
        mixture = cls.__new__(cls)
        mixture.gaussians, mixture.coordinates = gaussians, coordinates
        mixture.names = None if names is None else tuple(names)
        return mixture

    @classmethod
    def grid(cls, bounds: Any, per_axis: int | Sequence[int], *, variance: Any = None) -> Self:
        """Components on a grid, both ends included. By default neighbours overlap smoothly."""
        return cls._spaced(*placement.grid_means(finite_box(bounds), per_axis), variance)

    @classmethod
    def random(
        cls, bounds: Any, components: int, *, variance: Any = None, seed: Seed = None
    ) -> Self:
        """Components placed uniformly at random in a box."""
        limits = finite_box(bounds)
        shape = check_count("components", components), len(limits)
        return cls._in_box(np.random.default_rng(seed).random(shape), limits, variance)

    @classmethod
    def sobol(
        cls, bounds: Any, components: int, *, variance: Any = None, seed: Seed = None
    ) -> Self:
        """Components at scrambled Sobol points, which cover a box more evenly than random ones."""
        limits, rng = finite_box(bounds), np.random.default_rng(seed)
        points = sobol_points(check_count("components", components), len(limits), rng)
        return cls._in_box(points, limits, variance)

    @classmethod
    def around(
        cls, point: ArrayLike, components: int, *, variance: Any, jitter: Any, seed: Seed = None
    ) -> Self:
        """Components scattered about `point` with sd `jitter`: one number, or one per parameter."""
        centre, sds = np.array(point, float, ndmin=1), np.asarray(jitter, float)
        if centre.ndim != 1 or sds.shape not in ((), centre.shape) or not (sds >= 0).all():
            raise ValueError(
                "point must be one point, and jitter one non-negative number or one per parameter."
            )
        shape = check_count("components", components), len(centre)
        return cls(centre + sds * np.random.default_rng(seed).standard_normal(shape), variance)

    @classmethod
    def from_laplace(
        cls,
        modes: ArrayLike,
        precisions: ArrayLike,
        log_densities: ArrayLike,
        *,
        inflation: float = 1.0,
        floor: float = 0.0,
    ) -> Self:
        """One component per distinct mode, weighted by its local evidence. `LMA` finds them.

        `precisions` are the (N, d, d) negative Hessians H of the log density at the modes. The
        covariances are inflation² H⁻¹ + floor I.
        """
        try:
            form = Full(precisions)
        except ValueError as error:
            raise ValueError(
                "precisions must be (N, d, d), symmetric and positive definite: the negative "
                "Hessians of the log density at its maxima. Drop any saddle point."
            ) from error
        curvature = cls(modes, form).gaussians
        heights = np.array(log_densities, float, ndmin=1)
        if heights.shape != (len(curvature),) or not np.isfinite(heights).all():
            raise ValueError(f"log_densities must hold {len(curvature)} finite values.")
        assert isinstance(curvature.form, Full)
        gaussians = placement.laplace_gaussians(
            curvature.means,
            curvature.form.whiteners.transpose(0, 2, 1),
            heights,
            check_range("inflation", inflation, above=True),
            check_range("floor", floor),
        )
        return cls.wrap(gaussians, Identity(gaussians.dimension))

    @classmethod
    def from_samples(
        cls,
        samples: ArrayLike,
        components: int,
        *,
        weights: ArrayLike | None = None,
        covariance: str = "full",
        ridge: float = 0.0,
        refine: str = "all",
        iterations: int = 100,
        seed: Seed = None,
    ) -> Self:
        """Cluster samples by k-means, then raise their likelihood by EM.

        `refine` is "all", or "weights" to keep each cluster's mean and covariance.
        `covariance` is "full", "diagonal", "isotropic" or "tied". There may be fewer components
        than asked for if the samples have fewer distinct values.
        """
        points = as_rows("samples", samples)
        masses = as_weights(weights, len(points))
        points, masses = points[masses > 0], masses[masses > 0]
        if check_count("components", components) > len(points):
            raise ValueError(f"{len(points)} samples cannot define {components} components.")
        sds = np.sqrt(masses @ (points - masses @ points) ** 2)
        if not np.ptp(points, axis=0).all():
            raise ValueError(
                f"Column {np.ptp(points, axis=0).argmin()} of the samples is constant: drop it."
            )
        form, ridge = check_choice("covariance", covariance, FORMS), check_range("ridge", ridge)
        steps = check_count("iterations", iterations, 0)
        labels = k_means(points / sds, masses, int(components), np.random.default_rng(seed))
        gaussians = cluster_gaussians(points, masses, labels, form, ridge)
        if check_choice("refine", refine, ("all", "weights")) == "weights":
            gaussians = refit_weights(gaussians, points, masses, steps)
        else:
            # Without a floor, a component on one repeated sample shrinks to nothing.
            rules = Regularisation(form, ridge + _VARIANCE_FLOOR * sds**2, inertia=1.0)
            for _ in range(steps):
                gaussians = em_step(gaussians, points, masses, rules)
        return cls.wrap(gaussians, Identity(gaussians.dimension))

    @classmethod
    def _in_box(cls, unit_points: Array, limits: Array, variance: Any) -> Self:
        widths = np.ptp(limits, axis=1)
        spacing = widths / len(unit_points) ** (1 / len(limits))
        return cls._spaced(limits[:, 0] + widths * unit_points, spacing, variance)

    @classmethod
    def _spaced(cls, means: Array, spacing: Array, variance: Any) -> Self:
        return cls(
            means, Diagonal(placement.variances_for(spacing)) if variance is None else variance
        )

    @property
    def weights(self) -> Array:
        return _read_only(self.gaussians.weights)

    @property
    def means(self) -> Array:
        """The (N, d) means, in the mixture's own `coordinates`.

        These are the user's coordinates if the user built the mixture. A fitted mixture may be
        Gaussian in a target's unconstrained coordinates instead; `centres` is always in the user's.
        """
        return _read_only(self.gaussians.means)

    @property
    def centres(self) -> Array:
        """The means, carried over to the user's coordinates."""
        return self.coordinates.to_user(self.means)

    @property
    def covariances(self) -> Any:
        """The covariances, in the coordinates of `means`: (N,), (N, d), (N, d, d) or LowRank."""
        return self.gaussians.form.values

    @property
    def dimension(self) -> int:
        return self.gaussians.dimension

    def __len__(self) -> int:
        return len(self.gaussians)

    def __repr__(self) -> str:
        form = type(self.gaussians.form).__name__
        where = "" if isinstance(self.coordinates, Identity) else ", in its own coordinates"
        return f"<Mixture of {len(self)} components in {self.dimension} dimensions, {form}{where}>"

    def sample(self, n: int, seed: Seed = None) -> Array:
        """n independent draws, one per row, in the user's coordinates."""
        rng = np.random.default_rng(seed)
        components = multinomial(self.weights, check_count("n", n, 0), rng)
        return self.coordinates.to_user(self.gaussians.draw_from(components, rng))

    def logpdf(self, x: ArrayLike) -> Any:
        """The normalised log density in the user's coordinates, at one point or at each row.

        Over discrete parameters it is a probability, found by quadrature.
        """
        points, columns = np.asarray(x, float), self.coordinates.columns
        if columns == 1 and (points.ndim < 2 or points.shape[-1] != 1):
            points = points[..., None]
        if points.ndim == 0 or points.shape[-1] != columns:
            raise ValueError(
                f"x has shape {points.shape}, but the mixture needs {columns} values per point."
            )
        rows = points.reshape(-1, columns)
        positions = np.full((1, self.dimension), 0.5)
        if self.coordinates.has_cells:
            positions = ndtr(sobol_normals(_CELL_POINTS, self.dimension, np.random.default_rng(0)))
        terms = np.array([self._log_density_at(rows, each) for each in positions])
        values = log_sum(terms, axis=0) - np.log(len(terms)) if len(terms) > 1 else terms[0]
        return np.where(np.isnan(rows).any(1), np.nan, values).reshape(points.shape[:-1])[()]

    def _log_density_at(self, rows: Array, position: Array) -> Array:
        """The log density, with any discrete values placed at `position` within their cells."""
        with np.errstate(invalid="ignore", divide="ignore"):
            z = self.coordinates.within_cells(rows, np.tile(position, (len(rows), 1)))
        values, reached = np.full(len(rows), -np.inf), np.isfinite(z).all(1)
        z = z[reached]
        values[reached] = self.gaussians.log_density(z) - self.coordinates.log_jacobian(z)
        return values

    def with_weights(self, weights: ArrayLike) -> Self:
        gaussians = self.gaussians.reweighted(as_weights(weights, len(self)))
        mixture = self.wrap(gaussians, self.coordinates, self.names)
        mixture.periodic, mixture.variables = self.periodic, self.variables
        return mixture

    def preconditioned(self, scale: ArrayLike, *, centre: ArrayLike | None = None) -> Self:
        """Read this mixture as built in whitened coordinates z, where x = centre + scale z.

        `scale` is one factor per parameter, such as curvature ** -0.5, or a matrix, such as the
        Cholesky factor of a covariance. The components keep their cheap form.
        """
        shift = np.zeros(self.coordinates.columns) if centre is None else np.ravel(centre)
        if len(shift) != self.coordinates.columns:
            raise ValueError(f"centre must have {self.coordinates.columns} values.")
        affine = Affine(shift, np.full(len(shift), scale) if np.ndim(scale) == 0 else scale)
        plain = isinstance(self.coordinates, Identity)
        return self.wrap(self.gaussians, affine if plain else Chain(self.coordinates, affine))

    def as_prior_factor(self, names: Sequence[str] | None) -> Factor:
        """The prior factor that `Target` uses when this mixture is given as a prior."""
        periodic = [column for column, name in enumerate(self.names or ()) if name in self.periodic]
        if self.coordinates.has_cells:
            raise ValueError(
                "A posterior with integers or categories cannot be a prior. Sample with the sum of "
                "both log-likelihoods instead, and pass the earlier result as start=."
            )
        if names is not None and tuple(names) == tuple(v.name for v in self.variables):
            names = self.names
        names, posterior = names or self.names, None
        if self.origin is not None:
            posterior = CorrectedMixture(self.gaussians, self.coordinates, self.origin, self.survey)
        factor = mixture_factor(self.gaussians, self.coordinates, names, periodic, posterior)
        return replace(factor, variables=self.variables if factor.names == self.names else ())


def as_rows(name: str, given: ArrayLike) -> Array:
    """A finite (n, d) copy, in which a flat list is n points in one dimension."""
    try:
        rows = np.array(given, float, ndmin=1, order="C")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length.") from None
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"{name} must have shape (n, d) and not be empty; it has {rows.shape}.")
    if not np.isfinite(rows).all():
        raise ValueError(f"Row {np.argwhere(~np.isfinite(rows))[0, 0]} of {name} is not finite.")
    return rows


def as_weights(given: ArrayLike | None, count: int) -> Array:
    if given is None:
        return np.full(count, 1 / count)
    weights = np.array(given, float, ndmin=1)
    if weights.shape != (count,):
        raise ValueError(f"weights has shape {weights.shape}, but {count} weights are needed.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise ValueError("weights must be finite and non-negative, and not all zero.")
    return weights / weights.sum()


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
