"""Improve a mixture on points whose density is known.

Plain weighted EM uses a point's density only as its weight, so even a perfect fit is disturbed by
sampling noise. Here each step is the target's sample moments less the mixture's own on the same
points. That difference vanishes as the fit becomes exact, so small rounds are enough.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log
from workbench.engine.kernels.misfit import misfit_moments
from workbench.engine.kernels.mixing import log_mixture_and_shares
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.kernels.threads import slices
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians

_PHANTOM_DRAWS, _CACHED_ENTRIES = 30, 100_000
# Upweighting points where p > q moves the objective from KL towards the variance of the weights.
_COVERING = 0.45
SMALLEST_WEIGHT = 1e-6


@dataclass(frozen=True)
class TrainingPoints:
    """Points with their normalised target weights, and the log of their density as a sample."""

    points: Array
    weights: Array
    log_source: Array

    @property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def part(self, shares: Array) -> "TrainingPoints | None":
        """The training set for `shares` of the target at each point, or None if too few remain."""
        rows = shares > 1e-4
        weights = self.weights[rows] * shares[rows]
        if (weights > 0).sum() < 3:
            return None
        return TrainingPoints(self.points[rows], weights / weights.sum(), self.log_source[rows])


class TrainingScore:
    """A comparison of a mixture with the target, on the training points.

    Attributes
    ----------
    shares
        The responsibilities, as (N, n).
    own_weights
        The weights that the points would have if the mixture were the target.
    log_excess
        log p - log q at each point.
    """

    def __init__(self, gaussians: Gaussians, training: TrainingPoints) -> None:
        self.gaussians, self.training = gaussians, training
        heights, points = log(gaussians.weights) + gaussians.log_peaks, training.points
        self.shares = np.empty((len(gaussians), len(points)), np.float32)
        self.log_mixture = np.empty(len(points))
        for rows in slices(len(points), _CACHED_ENTRIES // len(gaussians)):
            distances = gaussians.distances(points[rows]).T
            self.log_mixture[rows], self.shares[:, rows] = log_mixture_and_shares(
                distances, heights
            )
        own = np.exp(np.minimum(self.log_mixture - training.log_source, 50.0))
        # Damp the weights where points are sparse under the mixture, so that none dominates.
        damping = 1 / np.maximum(1, own * _PHANTOM_DRAWS)
        self.weights, self.own_weights = training.weights * damping, own * damping
        log_target = log(training.weights) + training.log_source
        self.log_excess = log_target - self.log_mixture

    def whitened(self, component: int, rows: Array | slice = slice(None)) -> Array:
        """Those training points, in the standard coordinates of one component."""
        gaussians = self.gaussians
        assert isinstance(gaussians.form, Full)
        offsets = self.training.points[rows] - gaussians.means[component]
        return gaussians.unwrap(offsets, component) @ gaussians.form.whiteners[component].T

    @cached_property
    def divergence(self) -> float:
        """An estimate of KL(p ‖ q) whose noise vanishes as q nears p. Outliers are clipped."""
        gaps = self.weights @ (np.clip(self.log_excess, -50, 12) - 1)
        return float(gaps + self.own_weights.sum())


def improved(comparison: TrainingScore) -> Gaussians:
    """One EM step, shrunk by the estimated share of it that is noise."""
    gaussians, training = comparison.gaussians, comparison.training
    form, dimension = gaussians.form, gaussians.dimension
    assert isinstance(form, Full)
    masses, own_masses, shifts, stretches, noises = misfit_moments(
        training.points,
        comparison.shares,
        comparison.weights * np.exp(_COVERING * np.clip(comparison.log_excess, -3, 3)),
        comparison.own_weights,
        gaussians.means,
        form.whiteners,
        gaussians.unwrap,
    )
    # In many dimensions the size of the noise concentrates, so all of it can be subtracted.
    discount = dimension / (dimension + 2)
    signals = np.einsum("kd,kd->k", shifts, shifts) + 1e-300
    shifts *= np.maximum(1 - discount * noises[:, 0] / signals, 0.0)[:, None]
    # The overall scale is one number, so it needs far fewer draws than the shape.
    swellings = np.trace(stretches, axis1=1, axis2=2) / dimension
    values, axes = np.linalg.eigh(stretches)
    values -= swellings[:, None]
    values /= np.maximum(1 + swellings, 0.2)[:, None]
    noises[:, 1] /= np.maximum(1 + swellings, 1.0) ** 2
    overall = 1 - discount * noises[:, 1:] / ((values**2).sum(1, keepdims=True) + 1e-300)
    # An eigenvalue beyond the edge of the noise's spectrum is real, however noisy the rest.
    alone = 1 - 4 * noises[:, 1:] / dimension / (values**2 + 1e-300)
    values *= np.maximum(np.maximum(overall, alone), 0.0)
    lengths = np.sqrt(
        np.clip((1 + values) * np.maximum(1 + 0.8 * swellings, 0.2)[:, None], 0.2, 25.0)
    )
    means = gaussians.means + (form.roots @ shifts[..., None])[..., 0]
    roots = triangular_root(form.roots @ axes * lengths[:, None, :])
    ratios = (masses / masses.sum() + 1e-12) / (own_masses / (own_masses.sum() + 1e-300) + 1e-12)
    weights = gaussians.weights * np.clip(ratios, 0.03, 30.0)
    return gaussians.rebuilt(means, Full.from_roots(roots), weights / weights.sum())


def polished(gaussians: Gaussians, training: TrainingPoints, steps: int) -> TrainingScore:
    """Take EM steps until the divergence stops falling."""
    best = TrainingScore(gaussians, training)
    for _ in range(steps):
        trial = TrainingScore(improved(best), training)
        gain = best.divergence - trial.divergence
        if gain > -0.1 * abs(best.divergence):
            best = trial
        if gain < 0.002 + 0.01 * abs(best.divergence):
            break
    return best


def pruned(gaussians: Gaussians) -> Gaussians:
    return gaussians.take(np.flatnonzero(gaussians.weights > SMALLEST_WEIGHT))
