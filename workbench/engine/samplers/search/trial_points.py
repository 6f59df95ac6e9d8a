"""Trial points spread over the prior, the best of which start local optimisations."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import invert_triangular
from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.mixture import Diagonal
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peaks
from workbench.engine.samplers.starts import unconstrained
from workbench.engine.samplers.surface import Evaluated, Surface

FIRST_TRIALS = 256

_RETRIES, _MOST_DECADES = 8, 4
_WELL_PREDICTED = 0.03
_REMEDY = (
    "Check that the function returns a log density, and narrow the prior or give an x0 at which "
    "the density is positive."
)


def prior_gaussian(surface: Surface) -> Gaussians:
    """One component over the region that trial points cover."""
    prior = surface.prior
    return Gaussians(prior.centre[None], Diagonal(prior.scale[None] ** 2), np.ones(1))


def guessed_points(surface: Surface) -> Array:
    """The target's x0, if it has one inside the support, and the prior's landmarks."""
    x0, marks = surface.target.x0, surface.prior.landmarks()
    return marks if x0 is None else np.concatenate([unconstrained(surface.target, x0[None]), marks])


def evaluate_trial_points(
    surface: Surface,
    n: int,
    rng: np.random.Generator,
    divisible: bool = False,
    with_x0: bool = True,
) -> Plan[Evaluated]:
    """Evaluate x0 and n Sobol points of the prior, and further afield if all have zero density."""
    prior = surface.prior
    spread = prior.spread(sobol_normals(n, surface.dimension, rng), rng)
    z = np.concatenate([guessed_points(surface), spread]) if with_x0 else spread
    trial_points = yield from surface.evaluate(z, divisible)
    for retry in range(1, _RETRIES + 1):
        if trial_points.alive.any():
            break
        normals = sobol_normals(max(n, 256) * 2 ** (retry - 1), surface.dimension, rng)
        # An improper prior gives no scale, so try ever wider and narrower ones.
        decades = min(retry, _MOST_DECADES) * rng.uniform(-1, 1, (len(normals), 1))
        widths = np.where(prior.proper, 1.0, 10**decades)
        more = yield from surface.evaluate(prior.spread(normals * widths, rng), divisible)
        trial_points = Evaluated.join([trial_points, more])
        if len(more) < len(normals):
            break
    surface.require_density(trial_points, _REMEDY)
    return trial_points


def promising(z: Array, heights: Array, count: int, scale: Array) -> Array:
    """The rows of up to `count` high points that lie far from any higher one.

    Such a point is likely the best of its own basin, where the highest points of all tend to share
    one. This is nearest-better clustering (Preuss, 2010).
    """
    ranked = np.argsort(-heights, kind="stable")[: int((heights > -np.inf).sum())]
    if not len(ranked):
        return ranked
    ranked = ranked[: max(4 * count, min(len(ranked) // 4, 1024))]
    points = z[ranked] / scale
    squares = (points**2).sum(1)
    gaps = squares[:, None] + squares - 2 * points @ points.T
    gaps[np.triu_indices(len(points))] = np.inf
    isolation = gaps.min(1) / np.arange(1, len(points) + 1) ** 0.25
    return ranked[np.argsort(-isolation, kind="stable")[:count]]


def surprises(peaks: Peaks, v: Array, heights: Array) -> tuple[Array, Array, Array]:
    """How much higher each point is than the known peaks would make it.

    Returns that score; whether a peak's parabola predicts the point closely; and which peak.
    Where a peak has many points, its skew and tails are first learnt from them and taken off.
    """
    if not len(peaks):
        return heights, np.zeros(len(v), bool), np.zeros(len(v), int)
    predictions = peaks.heights - peaks.all_distances(v) / 2
    owners, top = predictions.argmax(1), max(peaks.heights.max(), heights.max())
    expected = np.log(top - np.fmax(predictions.max(1), -1e300) + 3)
    scores = expected - np.log(top - heights + 3)
    predicted = np.abs(scores) < _WELL_PREDICTED
    for owner in np.flatnonzero(np.bincount(owners) > 30 + 8 * v.shape[1]):
        rows, peak = owners == owner, peaks[int(owner)]
        white = (v[rows] - peak.z) @ invert_triangular(peak.root[None])[0].T
        directions = white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-300)
        far = (expected[rows] / expected[rows].max())[:, None]
        features = np.hstack([far ** np.arange(4), far * directions, far * directions**2])
        if np.isfinite(features).all():
            scores[rows] -= features @ np.linalg.lstsq(features, scores[rows], rcond=1e-8)[0]
    return scores, predicted, owners
