"""The logistic curve under a Gaussian prior: its likelihood, its mode, and a grid about the mode.

A curve is (alpha, beta) on the last axis. The other axes broadcast, so one call serves many lines.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI

_NEWTON_STEPS, _HALVINGS = 200, 40
_NEGLIGIBLE_GAIN = 1e-10  # nats


class Wells(NamedTuple):
    """At each centred log dose `x`, the number of wells `tested` and how many `responded`."""

    x: Array
    tested: Array
    responded: Array

    def log_likelihood(self, curves: Any, xp: ModuleType = np) -> Any:
        """Of the wells one by one, so with no binomial coefficient."""
        odds = logits(curves, self.x)
        return xp.sum(self.responded * odds - self.tested * xp.logaddexp(0.0, odds), axis=-1)

    def derivatives(self, curves: Array) -> tuple[Array, Array]:
        """The gradient of the log-likelihood, and minus its Hessian: the Fisher information."""
        chances, rows = expit(logits(curves, self.x)), np.stack([np.ones_like(self.x), self.x], -1)
        gradient = ((self.responded - self.tested * chances)[..., None] * rows).sum(-2)
        return gradient, rows.mT @ ((self.tested * chances * (1 - chances))[..., None] * rows)

    def with_new_axis(self) -> "Wells":
        """The same wells, ready to meet several curves each."""
        return Wells(*(part[..., None, :] for part in self))


def logits(curves: Any, x: Array) -> Any:
    return curves[..., :1] + curves[..., 1:] * x


def log_gaussian(curves: Array, means: Array, precisions: Array) -> Array:
    offsets = curves - means
    distances = np.einsum("...i,...ij,...j->...", offsets, precisions, offsets)
    return (np.linalg.slogdet(precisions).logabsdet - distances) / 2 - LOG_2PI


def laplace(
    wells: Wells, means: Array, precisions: Array, start: Array | None = None
) -> tuple[Array, Array]:
    """The posterior's mode and its covariance there, by Newton steps that are halved until safe."""

    def height(curves: Array) -> Array:
        return wells.log_likelihood(curves) + log_gaussian(curves, means, precisions)

    modes = means if start is None else start
    for _ in range(_NEWTON_STEPS):
        gradient, curvature = wells.derivatives(modes)
        gradient = gradient - (precisions @ (modes - means)[..., None])[..., 0]
        covariances = np.linalg.inv(curvature + precisions)
        step = (covariances @ gradient[..., None])[..., 0]
        floor = height(modes)
        floor = floor - _NEGLIGIBLE_GAIN * (1 + np.abs(floor))
        if (np.sum(step * gradient, axis=-1) < _NEGLIGIBLE_GAIN).all():
            return modes + step, np.broadcast_to(covariances, (*step.shape, 2))
        for _ in range(_HALVINGS):
            overshot = height(modes + step) < floor
            if not overshot.any():
                break
            step[overshot] /= 2
        modes = modes + step
    raise RuntimeError("Newton's method did not reach the mode of a dose-response curve.")


class CurveQuadrature:
    """The midpoint rule in t, where a curve lies sinh(t) Laplace sds from the mode along each axis.

    The cells widen outwards, so the grid holds the long tail that a one-sided likelihood leaves.
    """

    def __init__(self, per_axis: int, reach_in_sds: float) -> None:
        self.spacing = 2 * np.arcsinh(reach_in_sds) / per_axis
        axis = (np.arange(per_axis) - (per_axis - 1) / 2) * self.spacing
        self.nodes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        self._log_areas = np.log(self.spacing * np.cosh(self.nodes)).sum(axis=1)

    def integrand(
        self, wells: Wells, means: Array, precisions: Array, modes: Array, roots: Array
    ) -> tuple[Array, Array]:
        """The curves at the nodes, and the log of likelihood times Gaussian times cell area."""
        curves = modes[..., None, :] + np.sinh(self.nodes) @ roots.mT
        log_areas = self._log_areas + np.linalg.slogdet(roots).logabsdet[..., None]
        log_prior = log_gaussian(curves, means[..., None, :], precisions[..., None, :, :])
        return curves, wells.with_new_axis().log_likelihood(curves) + log_prior + log_areas
