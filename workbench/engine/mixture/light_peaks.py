"""Add to a mixture the *light* peaks: those that its run found to have too little mass to fit."""

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Coordinates
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture.covariances import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.survey import UNEXPLAINED, ThinnedEvaluations

_STEP, _HEAVIEST = 0.01, 1e-3
_POINTS_PER_TERM, _LARGEST_MISFIT, _WORST_CONDITION = 3, 0.3, 1e3


def with_light_peaks(
    gaussians: Gaussians,
    survey: ThinnedEvaluations,
    inner: Coordinates,
    u: Array,
    log_density: Array,
) -> Gaussians:
    """The mixture with the survey's light peaks added.

    `inner` maps the mixture's points to z. The last two arguments describe distinct surveyed
    points.
    """
    for z, root, log_mass in zip(
        survey.peak_means, survey.peak_roots, survey.peak_log_masses, strict=True
    ):
        mean = inner.from_user(z[None])[0]
        ahead, behind = (inner.from_user(z + side * _STEP * root.T) for side in (1, -1))
        root = (ahead - behind).T / (2 * _STEP)
        if not (np.isfinite(root).all() and np.isfinite(np.linalg.slogdet(root)[1])):
            continue
        apart = log_density > gaussians.log_density(u) + UNEXPLAINED
        refitted = _parabola(mean, root, u[apart], log_density[apart])
        mean, root, log_mass = refitted or (mean, root, log_mass)
        form, weight = (
            Full.from_roots(triangular_root(root)[None]),
            min(np.exp(log_mass), _HEAVIEST),
        )
        height = np.log(weight) + Gaussians(mean[None], form, np.ones(1)).log_peaks[0]
        missing = height > gaussians.log_density(mean[None])[0] + UNEXPLAINED
        if missing and isinstance(gaussians.form, Full):
            gaussians = Gaussians(
                np.concatenate([gaussians.means, mean[None]]),
                Full.from_roots(np.concatenate([gaussians.form.roots, form.roots])),
                np.append((1 - weight) * gaussians.weights, weight),
            )
    return gaussians


def _parabola(
    mean: Array, root: Array, u: Array, log_density: Array
) -> tuple[Array, Array, float] | None:
    """The mean, root and log mass that the points around a peak give, if they are enough.

    A search does not measure the curvature of a very light peak, and leaves only a rough guess.
    """
    dimension, white = len(mean), np.linalg.solve(root, (u - mean).T).T
    near = (white**2).sum(1) < 9 + 2 * dimension
    first, second = np.triu_indices(dimension + 1)
    if near.sum() < _POINTS_PER_TERM * len(first):
        return None
    linear = np.column_stack([np.ones(near.sum()), white[near]])
    terms = linear[:, first] * linear[:, second]
    coefficients, *_, singular = np.linalg.lstsq(terms, log_density[near])
    form = np.zeros((dimension + 1, dimension + 1))
    form[first, second] = coefficients
    slope, precision = form[0, 1:], -(form + form.T)[1:, 1:]
    misfit = np.std(terms @ coefficients - log_density[near])
    curvatures, axes = np.linalg.eigh(precision)
    if misfit > _LARGEST_MISFIT or singular[0] > _WORST_CONDITION * singular[-1]:
        return None
    if curvatures.min() <= 0:
        return None
    shift, refitted = np.linalg.solve(precision, slope), root @ axes / np.sqrt(curvatures)
    log_volume = np.linalg.slogdet(refitted)[1] + dimension * np.log(2 * np.pi) / 2
    return mean + root @ shift, refitted, float(form[0, 0] + slope @ shift / 2 + log_volume)
