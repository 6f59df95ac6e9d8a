"""Turn the `start` of the automatic sampler into a first fit, or into points to climb from."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Identity
from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.coordinates.warp import Warp
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.clustering import cluster_gaussians, k_means
from workbench.engine.mixture.em import Regularisation, em_step
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.fitting.refit import parameters_per_component
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.starts import in_target_order, unconstrained
from workbench.engine.samplers.surface import inner_part
from workbench.engine.target import Target
from workbench.engine.variables import by_column

_MAX_DRAWS_USED = 20_000
_CLUSTER_COUNTS = (1, 3, 8, 20)


def own_fit(plain: Frame, mixture: Mixture) -> tuple[Frame, Fit] | None:
    """The mixture as it stands, if it was fitted in this target's unconstrained coordinates."""
    target = plain.target
    inner = inner_part(mixture.coordinates, target.coordinates)
    if inner is None or mixture.names != target.names:
        return None
    warp = None
    if isinstance(inner, Chain) and isinstance(inner.inner, Warp):
        warp, inner = inner.inner, inner.outer
    elif isinstance(inner, Warp):
        warp, inner = inner, Identity(inner.dimension)
    if not isinstance(inner, Identity | Straightening) or not isinstance(
        mixture.gaussians.form, Full
    ):
        return None
    frame = plain.straightened(inner) if isinstance(inner, Straightening) else plain
    return frame, Fit.of(mixture.gaussians, warp)


def starting_points(target: Target, start: Any, rng: np.random.Generator) -> Array:
    """The start's points, or draws from it, that lie in the support, as z."""
    names = None
    if isinstance(start, Mixture):
        x, names = start.sample(2000 + 4 * start.dimension**2, rng), start.names
    elif isinstance(start, Result):
        x, names = start.draws, start.names
    else:
        x = _as_table(target, start)
    if x.shape[1] not in (len(target.names), target.prior.free.sum()):
        raise ValueError(f"start has {x.shape[1]} parameters, but the target has {target.names}.")
    x = x[rng.permutation(len(x))[:_MAX_DRAWS_USED]]
    z = unconstrained(target, in_target_order(x, names, target))
    if not len(z):
        raise ValueError(
            "No point of start lies inside the target's support. Check that its columns are "
            f"{target.names}, in the parameters' own units."
        )
    return z


def checksum(target: Target, start: Any) -> int:
    if start is None:
        return 0
    if isinstance(start, Result | Mixture):
        numbers = start.points if isinstance(start, Result) else start.means
    else:
        numbers = _as_table(target, start)
    return zlib.crc32(numbers.tobytes())


def is_a_sample(z: Array) -> bool:
    """Whether the points are enough, and distinct enough, to show a shape."""
    return len(np.unique(z, axis=0)) >= 30 + 10 * z.shape[1] and bool(np.ptp(z, axis=0).all())


def fit_to_sample(plain: Frame, z: Array, rng: np.random.Generator) -> tuple[Frame, Fit]:
    frame = plain.suited_to(Fit.of(gaussians_of(z, rng)).components())
    return frame, Fit.of(gaussians_of(frame.straightening.from_user(z), rng))


def gaussians_of(points: Array, rng: np.random.Generator) -> Gaussians:
    """A mixture for equal-weight points, with as many components as the BIC supports."""
    n, dimension = points.shape
    weights, scaled = np.full(n, 1 / n), points / points.std(0)
    best, best_score = None, -np.inf
    for count in _CLUSTER_COUNTS:
        gaussians = cluster_gaussians(points, weights, k_means(scaled, weights, count, rng))
        for _ in range(8):
            gaussians = em_step(gaussians, points, weights, Regularisation(inertia=1.0))
        price = count * parameters_per_component(dimension) * np.log(n) / n
        score = gaussians.log_density(points).mean() - price
        if best is not None and score <= best_score:
            break
        best, best_score = gaussians, score
    assert best is not None
    return best.take(np.flatnonzero(best.weights > 1 / n))


def _as_table(target: Target, start: Any) -> Array:
    """Points as rows, from an array of any number of chains or from columns by name."""
    names = target.prior.free_names
    labels = start if isinstance(start, Mapping) else getattr(start, "columns", None)
    if labels is not None and (isinstance(start, Mapping) or any(n in labels for n in names)):
        start = by_column(target.prior.variables, start)
        if missing := [name for name in names if name not in start]:
            raise ValueError(f"start lacks the parameters {missing}.")
        return np.column_stack([np.ravel(np.asarray(start[name], float)) for name in names])
    try:
        points = np.array(start, float, ndmin=1)
    except (TypeError, ValueError):
        raise TypeError(
            f"start must be points, MCMC draws, a Mixture or a Result, not {type(start).__name__}."
        ) from None
    one_column = len(names) == 1 and points.shape[-1] != len(target.names)
    return points.reshape(-1, 1 if one_column else points.shape[-1])
