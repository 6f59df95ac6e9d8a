"""How well an earlier posterior is known where a later one lies, judged with no evaluation."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from workbench._typing import Array
from workbench.engine.kernels.threads import slices
from workbench.engine.mixture.correction import squared_distances
from workbench.engine.mixture.posterior import CorrectedMixture

REMEDY = (
    "Sample the sum of the log-likelihoods under the first prior instead, which needs no mixture."
)

_NEIGHBOURS, _ROWS_AT_ONCE, _SPACING_PROBES = 4, 256, 500
_PRIOR_DRAWS, _WINDOW_DRAWS, _LEAST_WEIGHT = 2000, 40_000, 0.02
_SD_PER_MEDIAN = 1.48  # of the absolute value of a normal variable
_MOST_FORBIDDEN, _MOST_UNKNOWN = 0.01, 0.03
_LARGEST_MEAN_ERROR, _LARGEST_ERROR, _GROSS = 0.07, 0.25, 3.0


@dataclass(frozen=True)
class Accuracy:
    """What the nearest surveyed points say of the density at each of some points.

    Attributes
    ----------
    residuals
        The residuals of the nearest held-out points, as (n, neighbours).
    errors
        The likely error of the log density. It is infinite where nothing near was evaluated.
    forbidden
        Whether the earlier posterior may well be zero there.
    """

    residuals: Array
    errors: Array
    forbidden: Array


def accuracy_at(posterior: CorrectedMixture, x: Array, u: Array) -> Accuracy:
    """The accuracy at points given both as the user's x and as the mixture's u."""
    held, survey, (low, high) = posterior.held_out, posterior.survey, posterior.origin.limits.T
    assert survey is not None
    placed = np.asarray(np.isfinite(u).all(1))
    points = posterior.whitened(np.where(placed[:, None], u, 0.0))
    forbidden = ((x < low) | (x > high)).any(1)
    if posterior.constraints is not None:
        forbidden |= posterior.constraints.in_doubt(x[:, posterior.free])
    elif (dead := survey.log_density == -np.inf).any():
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


def prior_faults(posterior: CorrectedMixture, x: Array, u: Array) -> list[str]:
    """Why `posterior` is unfit as the prior of a later posterior, with equal-weight draws x."""
    if posterior.origin.fault is not None:
        return [
            "The prior is the mixture of a result that is not reliable. Fix that run first. Its "
            f"warning was: {posterior.origin.fault}"
        ]
    if posterior.survey is None:
        return [f"The prior is a mixture that cannot be compared with its own target. {REMEDY}"]
    accuracy = accuracy_at(posterior, x, u)
    # Of the points too close to a recovered constraint to call, about half are beyond it.
    if (share := accuracy.forbidden.mean()) > _MOST_FORBIDDEN * (2 if posterior.constraints else 1):
        return [
            f"About {share:.0%} of this posterior lies where the earlier one may be zero: the "
            f"mixture given as the prior reaches across a constraint. {REMEDY}"
        ]
    if (share := _leaked(posterior, u)) > _MOST_FORBIDDEN:
        return [
            f"Around this posterior, {share:.0%} or more of the mixture given as the prior lies "
            f"beyond a constraint of which its run kept no record. {REMEDY}"
        ]
    known = np.isfinite(accuracy.errors)
    if (share := 1 - known.mean()) > _MOST_UNKNOWN:
        return [
            f"About {share:.0%} of this posterior lies where the earlier run made almost no "
            "evaluations, so the mixture given as the prior may be far from the earlier posterior "
            f"there. {REMEDY}"
        ]
    error, mean_error = accuracy.errors[known].mean(), evidence_error(posterior, u, accuracy)
    if mean_error > _LARGEST_MEAN_ERROR or error > _LARGEST_ERROR:
        return [
            "Where this posterior lies, the mixture given as the prior differs from the earlier "
            f"posterior by about {max(error, mean_error):.2f} in log density. {REMEDY}"
        ]
    return []


def evidence_error(posterior: CorrectedMixture, u: Array, accuracy: Accuracy) -> float:
    """What the prior's errors add to that of a later log evidence, given its posterior's draws.

    The errors average out over a later posterior that is as wide, but not over a narrow one.
    """
    known = np.isfinite(accuracy.errors)
    if known.sum() < 2:
        return 0.0
    before = posterior.gaussians.draw(_PRIOR_DRAWS + 20 * u.shape[1], np.random.default_rng(0))
    old, new = posterior.whitened(before), posterior.whitened(u[known])
    variances, axes = eigh(*(np.atleast_2d(np.cov(each.T)) for each in (new, old)))
    narrowing = 1 - variances.clip(0, 1)
    # Neighbours along only the directions that the new data constrain show a bias most clearly.
    shift = (new.mean(0) - old.mean(0)) @ axes
    metric = np.column_stack([axes * np.sqrt(narrowing + _LEAST_WEIGHT), axes @ shift / 2])
    held = posterior.held_out
    # They must not be far out in the other directions, where the errors have other causes.
    depths, of_prior, of_draws = (
        -posterior.gaussians.log_density(each) for each in (held.u, before, u[known])
    )
    deepest = max(np.quantile(each, 0.95) for each in (of_prior, of_draws))
    usual = np.flatnonzero(depths <= max(deepest, np.sort(depths)[_NEIGHBOURS]))
    rows = usual[_nearest(new @ metric, posterior.whitened(held.u[usual]) @ metric, _NEIGHBOURS)[0]]
    bias = max(abs(_log_mean(each)) for each in (accuracy.residuals[known], held.residuals[rows]))
    # In many dimensions neighbours lie further in, where errors are smaller than at this depth.
    alike = _nearest(of_draws[:, None], depths[:, None], _NEIGHBOURS)[0]
    at_this_depth = _SD_PER_MEDIAN * np.median(np.abs(held.residuals[alike]))
    nearby = np.sqrt((accuracy.residuals[known] ** 2).mean(1)).mean()
    own = np.sqrt(narrowing.mean()) * max(nearby, at_this_depth)
    inherited = np.sqrt(narrowing.max()) * np.median(held.errors[rows].clip(0, _GROSS))
    # The bias and the scatter are two estimates of one error.
    return float(np.hypot(max(bias, own), inherited))


def _log_mean(residuals: Array) -> float:
    return float(np.log(np.exp(residuals.clip(-_GROSS, _GROSS)).mean()))


@np.errstate(all="ignore")
def _leaked(posterior: CorrectedMixture, u: Array) -> float:
    """A lower bound on the share beyond a constraint that no record shows, around these draws.

    The mixture's integral of a window over them should equal the weighted sample's estimate of it,
    which leaves out wherever the density is zero.
    """
    origin, survey = posterior.origin, posterior.survey
    if survey is None or survey.explored or (survey.log_density == -np.inf).any():
        return 0.0
    assert origin.log_likelihood is not None and origin.log_evidence is not None
    draws = posterior.whitened(u[np.isfinite(u).all(1)])
    if origin.log_prior is None or len(draws) < 2:
        return 0.0
    # A window as narrow as the draws in many dimensions would hold no point of the sample.
    width = np.atleast_2d(np.cov(draws.T)) + 0.02 * u.shape[1] * np.eye(u.shape[1])

    def log_window(points: Array) -> Array:
        offsets = posterior.whitened(points) - draws.mean(0)
        return -0.5 * (offsets @ np.linalg.inv(width) * offsets).sum(1)

    own = posterior.gaussians
    typical = own.draw(_WINDOW_DRAWS, np.random.default_rng(0))
    whole = np.exp(log_window(typical) + posterior.log_density(typical) - own.log_density(typical))
    sampled = posterior.coordinates.from_user(origin.points)
    log_mixture = posterior.log_density(sampled) - posterior.coordinates.log_jacobian(sampled)
    log_true = origin.log_likelihood + origin.log_prior - origin.log_evidence
    terms = np.nan_to_num(np.exp(origin.log_weights + log_mixture - log_true + log_window(sampled)))
    error = np.hypot(np.linalg.norm(terms - terms.mean()), whole.std() / np.sqrt(len(whole)))
    return float(1 - (terms.sum() + 3 * error) / whole.mean())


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
