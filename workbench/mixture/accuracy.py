"""How well an earlier posterior is known where a later one lies, judged with no evaluation."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum
from workbench.kernels.threads import slices
from workbench.mixture.correction import squared_distances
from workbench.mixture.posterior import Posterior

REMEDY = (
    "Sample the sum of the log-likelihoods under the first prior instead, which needs no mixture."
)

_NEIGHBOURS, _ROWS_AT_ONCE, _SPACING_PROBES = 4, 256, 500
_MOST_FORBIDDEN, _MOST_UNKNOWN, _MOST_LEAKED = 0.01, 0.03, 0.02
_LARGEST_BIAS, _LARGEST_ERROR, _GROSS = 0.06, 0.12, 3.0


@dataclass(frozen=True)
class Accuracy:
    """What the nearest surveyed points say of the density at each of some points.

    Attributes
    ----------
    residuals
        Those of the nearest held-out points, as (n, neighbours).
    errors
        The likely error of the log density. It is infinite where nothing near was evaluated.
    forbidden
        Whether the point lies outside the first prior, or its nearest neighbour had zero density.
    """

    residuals: Array
    errors: Array
    forbidden: Array


def accuracy_at(posterior: Posterior, x: Array, u: Array) -> Accuracy:
    """The same points in the user's coordinates and in the mixture's."""
    held, survey, (low, high) = posterior.held_out, posterior.survey, posterior.origin.limits.T
    assert survey is not None
    placed = np.isfinite(u).all(1)
    points = posterior.whitened(np.where(placed[:, None], u, 0.0))
    forbidden = ((x < low) | (x > high)).any(1)
    if (dead := survey.log_density == -np.inf).any():
        forbidden |= dead[_nearest(points, posterior.whitened(posterior.u), 1)[0][:, 0]]
    if len(held.u) <= _NEIGHBOURS:
        return Accuracy(np.zeros((len(u), 1)), np.full(len(u), np.inf), forbidden)
    known = posterior.whitened(held.u)
    rows, distances = _nearest(points, known, _NEIGHBOURS)
    residuals = held.residuals[rows].clip(-_GROSS, _GROSS)
    errors = np.sqrt((residuals**2).mean(1) + np.median(held.errors[rows], axis=1) ** 2)
    typical = posterior.gaussians.draw(_SPACING_PROBES, np.random.default_rng(0))
    spacing = np.quantile(_nearest(posterior.whitened(typical), known, _NEIGHBOURS)[1][:, 1], 0.99)
    errors[~placed | (distances[:, 1] > spacing + 1)] = np.inf
    return Accuracy(residuals, errors, forbidden)


def prior_faults(posterior: Posterior, x: Array, u: Array) -> list[str]:
    """Why `posterior` cannot stand as the prior of a later one, of which these are equal draws."""
    if posterior.origin.fault is not None:
        return [
            "The prior is the mixture of a result that is not reliable. Mend that run first. Its "
            f"warning was: {posterior.origin.fault}"
        ]
    if posterior.survey is None:
        return [f"The prior is a mixture that cannot be compared with its own target. {REMEDY}"]
    accuracy = accuracy_at(posterior, x, u)
    if (share := accuracy.forbidden.mean()) > _MOST_FORBIDDEN:
        return [
            f"About {share:.0%} of this posterior lies where the earlier one has zero density: the "
            f"mixture given as the prior reaches across a constraint. {REMEDY}"
        ]
    if (share := _leaked(posterior)) > _MOST_LEAKED:
        return [
            f"The mixture given as the prior has about {share:.0%} of its mass where the earlier "
            f"posterior has none, and its run kept no record of where. {REMEDY}"
        ]
    known = np.isfinite(accuracy.errors)
    if (share := 1 - known.mean()) > _MOST_UNKNOWN:
        return [
            f"About {share:.0%} of this posterior lies where the earlier run hardly looked, so the "
            f"mixture given as the prior may be far from the earlier posterior there. {REMEDY}"
        ]
    residuals = accuracy.residuals[known].ravel()
    bias = abs(float(log_sum(residuals)) - np.log(len(residuals)))
    error = float(accuracy.errors[known].mean())
    if bias > _LARGEST_BIAS or error > _LARGEST_ERROR:
        return [
            "Where this posterior lies, the mixture given as the prior differs from the earlier "
            f"posterior by about {max(bias, error):.2f} in log density. {REMEDY}"
        ]
    return []


def _leaked(posterior: Posterior) -> float:
    """A lower bound on the mass beyond a constraint, where no record shows the constraint."""
    origin = posterior.origin
    if posterior.survey is None or posterior.survey.explored or origin.log_prior is None:
        return 0.0
    assert origin.log_likelihood is not None and origin.log_evidence is not None
    if (posterior.survey.log_density == -np.inf).any():
        return 0.0
    with np.errstate(all="ignore"):
        u = posterior.coordinates.from_user(origin.points)
        log_mixture = posterior.gaussians.log_density(u) - posterior.coordinates.log_jacobian(u)
        log_true = origin.log_likelihood + origin.log_prior - origin.log_evidence
        ratios = np.nan_to_num(np.exp(origin.log_weights + log_mixture - log_true))
    error = np.linalg.norm(ratios - ratios.sum() * np.exp(origin.log_weights))
    return float(1 - ratios.sum() - 2 * error)


def _nearest(points: Array, among: Array, count: int) -> tuple[Array, Array]:
    """The rows of each point's nearest neighbours and their distances, nearest first."""
    found, distances = np.empty((len(points), count), int), np.empty((len(points), count))
    for rows in slices(len(points), _ROWS_AT_ONCE):
        squares = squared_distances(points[rows], among)
        closest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, closest, axis=1)
        order = np.argsort(squares, axis=1)
        found[rows] = np.take_along_axis(closest, order, axis=1)
        distances[rows] = np.sqrt(np.take_along_axis(squares, order, axis=1))
    return found, distances
