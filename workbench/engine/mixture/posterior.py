"""A run's posterior density, estimated from its mixture and its survey together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from workbench._typing import Array
from workbench.engine.coordinates import Coordinates
from workbench.engine.coordinates.description import user_code
from workbench.engine.kernels.blas import one_blas_thread
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.kernels.moments import invert_triangular, triangular_root
from workbench.engine.kernels.threads import slices
from workbench.engine.mixture.constraints import Constraints, fit_constraints
from workbench.engine.mixture.correction import LARGEST, Correction, Residuals, fit_correction
from workbench.engine.mixture.covariances import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.light_peaks import with_light_peaks
from workbench.engine.mixture.survey import UNEXPLAINED, Origin, ThinnedEvaluations, split

_TAIL_PROBABILITY, _RESOLUTION = 1e-6, 0.02
_LIGHT, _MOST_LANDMARKS = 0.02, 16
_CHUNK_ENTRIES = 200_000


@dataclass(frozen=True)
class HeldOut:
    """Surveyed points that the correction was not fitted to, so that they can test it.

    Attributes
    ----------
    residuals
        The true log density less the corrected one.
    errors
        The likely error of that true value.
    """

    u: Array
    residuals: Array
    errors: Array


class CorrectedMixture:
    """The mixture with the run's light peaks added, times a correction fitted to its survey.

    It is zero beyond any constraints that the survey shows, and works in the mixture's inner
    coordinates u.

    Attributes
    ----------
    survey, u
        The surveyed points that have a place in u, or None and no rows if the run evaluated none.
    inner, outer
        The maps from u to the first target's unconstrained z, and from there to the user's x.
    """

    def __init__(
        self,
        gaussians: Gaussians,
        coordinates: Coordinates,
        origin: Origin,
        survey: ThinnedEvaluations | None,
    ) -> None:
        self.coordinates, self.origin, self.gaussians = coordinates, origin, gaussians
        self.inner, self.outer = split(coordinates)
        self.survey = origin.sample_survey(coordinates) if survey is None else survey
        self.u, self._log_true = np.empty((0, gaussians.dimension)), np.empty(0)
        self._correction: Correction | None = None
        self.constraints: Constraints | None = None
        self._trained, self.free = np.empty(0, bool), np.less(*origin.limits.T)
        self._reach = float(chdtri(gaussians.dimension, _TAIL_PROBABILITY))
        with one_blas_thread(), np.errstate(all="ignore"):
            self._centre, self._whitener = _pooled_whitening(gaussians)
            if self.survey is not None:
                self._place(self.survey)
                known = self.u[self._distinct], self._log_true[self._distinct]
                self.gaussians = with_light_peaks(gaussians, self.survey, self.inner, *known)
                self._fit(self.survey)

    def log_density(self, u: Array) -> Array:
        values = self._corrected(u)
        if self.constraints is None:
            return values
        with np.errstate(all="ignore"):
            allowed = self.constraints.allow(self.coordinates.to_user(u)[:, self.free])
        return np.where(allowed, values, -np.inf)

    def _corrected(self, u: Array) -> Array:
        if self._correction is None:
            return self.gaussians.log_density(u)
        values, distances = self._mixture_at(u)
        # The correction fades out beyond the points that it was fitted to.
        beyond = np.clip(2 * (distances / self._reach - 1), 0, 1)
        fade = 1 - beyond**2 * (3 - 2 * beyond)
        near = fade > 0
        values[near] += fade[near] * self._correction(self.whitened(u[near]), values[near])
        return values

    def whitened(self, u: Array) -> Array:
        """In units of the components' average spread."""
        return (u - self._centre) @ self._whitener.T

    @cached_property
    def residuals(self) -> Array:
        """The true log density less this one, at each surveyed point."""
        with np.errstate(all="ignore"):
            return self._log_true - self._corrected(self.u) if len(self.u) else np.empty(0)

    @cached_property
    def held_out(self) -> HeldOut:
        assert self.survey is not None
        rows = ~self._trained & self._distinct & np.isfinite(self.residuals)
        return HeldOut(self.u[rows], self.residuals[rows], self.survey.errors[rows])

    @cached_property
    def landmarks(self) -> Array:
        """The means of light components that stand apart, which draws would seldom visit."""
        own = self.gaussians
        light = np.flatnonzero((own.weights < _LIGHT) & (own.weights > 0))
        light = light[np.argsort(-own.weights[light], kind="stable")][: 20 * _MOST_LANDMARKS]
        if not len(light):
            return own.means[light]
        joint = own.log_joint(own.means[light])
        heavier = own.weights > own.weights[light][:, None]
        rivals = np.where(heavier, joint, -np.inf).max(1)
        apart = joint[np.arange(len(light)), light] > rivals + 2 * UNEXPLAINED
        return own.means[light[apart][:_MOST_LANDMARKS]]

    def _place(self, survey: ThinnedEvaluations) -> None:
        u = self.inner.from_user(survey.z)
        log_true = survey.log_density + self.inner.log_jacobian(u)
        placed = np.isfinite(u).all(1) & (log_true < np.inf)
        self.survey, self.u, self._log_true = survey.take(placed), u[placed], log_true[placed]

    @cached_property
    def _distinct(self) -> Array:
        """The distinct points. Those of one finite difference count as one, for a fair test."""
        cells = np.round(self.whitened(self.u) / (_RESOLUTION * self.u.shape[1] ** 0.5))
        distinct = np.zeros(len(cells), bool)
        distinct[np.unique(cells, axis=0, return_index=True)[1]] = True
        # Rounding can carry a point at the very end of a circle or a warp somewhere else.
        assert self.survey is not None
        return distinct & np.isclose(self.inner.to_user(self.u), self.survey.z, atol=1e-4).all(1)

    def _fit(self, survey: ThinnedEvaluations) -> None:
        self._trained = np.zeros(len(self.u), bool)
        log_mixture, distances = self._mixture_at(self.u)
        residuals, allowed = self._log_true - log_mixture, survey.log_density > -np.inf
        near = self._distinct & (distances < 4 * self._reach)
        # Each density would need a call of the user's own code, which may be slow.
        if (near & ~allowed).any() and not user_code(self.outer):
            self.constraints = fit_constraints(survey.points[near][:, self.free], allowed[near])
        usable = self._distinct & (distances < self._reach) & (np.abs(residuals) < LARGEST + 1)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(usable & (survey.errors < 1)))
        if len(rows):
            sample = Residuals(self.whitened(self.u[rows]), log_mixture[rows], residuals[rows])
            self._correction = fit_correction(sample)
        if self._correction is not None:
            self._trained[rows[: len(self._correction.centres)]] = True

    def _mixture_at(self, u: Array) -> tuple[Array, Array]:
        """The log density, and the squared Mahalanobis distance from the nearest component."""
        own = self.gaussians
        values, nearest = np.empty(len(u)), np.empty(len(u))
        with np.errstate(divide="ignore"):
            heights = np.log(own.weights) + own.log_peaks
        for rows in slices(len(u), _CHUNK_ENTRIES // max(len(own), own.dimension)):
            distances = own.distances(u[rows])
            values[rows], nearest[rows] = log_sum(heights - distances / 2), distances.min(1)
        return values, nearest


def _roots(gaussians: Gaussians) -> Array:
    form, (count, dimension) = gaussians.form, gaussians.means.shape
    if isinstance(form, Full):
        return form.roots
    sds = np.sqrt(np.broadcast_to(form.marginal_variances(dimension), (count, dimension)))
    return sds[:, :, None] * np.eye(dimension)


def _pooled_whitening(gaussians: Gaussians) -> tuple[Array, Array]:
    scaled = np.sqrt(gaussians.weights)[:, None, None] * _roots(gaussians)
    root = triangular_root(np.concatenate(scaled, axis=1))
    return gaussians.weights @ gaussians.means, invert_triangular(root[None])[0]
