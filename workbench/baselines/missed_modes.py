"""Look for a mode that every chain missed, which no comparison of the chains can reveal."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from workbench._typing import Array
from workbench.baselines import transitions
from workbench.baselines.engine import Engine
from workbench.baselines.starts import starting_points
from workbench.baselines.transitions import Findings, Trace
from workbench.engine.variables import describe_point
from workbench.errors import EvaluationError

_BATCH, _MOST_BATCHES, _SHARE_OF_THE_COST = 64, 16, 0.05
_WIDENING = 1.5
_TYPICAL_QUANTILE, _VALLEY_DEPTH = 0.05, 3.0
_STOPS_ON_THE_WAY = np.array([0.2, 0.4, 0.6, 0.8])


def look_for_missed_mode(
    engine: Engine, kept: Trace, spent: int, allowance: float, rng: np.random.Generator
) -> Findings:
    """Scatter points over the prior, and see if a high one lies beyond a valley from the draws."""
    batches = int(min(_MOST_BATCHES, _SHARE_OF_THE_COST * spent / _BATCH, allowance / _BATCH - 1))
    if batches < 1:
        return [], []
    density, evaluate = engine.density, engine.compile(transitions.evaluate, False)

    def heights_at(z: Array) -> Array:
        engine.charge(len(z), 0)
        return np.concatenate([evaluate(rows)[0] for rows in np.split(z, len(z) // _BATCH)])

    trial_points = starting_points(density, None, batches * _BATCH, rng)
    trial_points += (_WIDENING - 1) * (trial_points - np.median(trial_points, axis=0))
    try:
        found = _beyond_a_valley(trial_points, heights_at, kept)
    except EvaluationError as error:
        cause = str(error).partition("\n")[0]
        return [], [f"The search for modes that the chains missed was given up. {cause}"]
    if found is None:
        return [], []
    where = describe_point(
        density.target.prior.variables, density.coordinates.to_user(found[None])[0]
    )
    return [
        f"The chains missed a mode: the density at {where} is as high as at their draws, and a "
        "valley lies between. Use wb.sample, which weighs separate modes."
    ], []


def _beyond_a_valley(
    trial_points: Array, heights_at: Callable[[Array], Array], kept: Trace
) -> Array | None:
    draws, levels = kept.z.reshape(-1, trial_points.shape[1]), kept.log_density.ravel()
    typical = np.quantile(levels, _TYPICAL_QUANTILE)
    high = trial_points[heights_at(trial_points) > typical]
    sds = draws.std(0)
    if not len(high) or not np.all(np.isfinite(sds) & (sds > 0)):
        return None
    inner = draws[levels >= typical]
    distances, nearest = KDTree(inner / sds, balanced_tree=False).query(high / sds)
    farthest = np.resize(np.argsort(-distances), _BATCH // len(_STOPS_ON_THE_WAY))
    ends, origins = high[farthest], inner[nearest[farthest]]
    stops = origins + _STOPS_ON_THE_WAY[:, None, None] * (ends - origins)
    floors = heights_at(stops.reshape(_BATCH, -1)).reshape(stops.shape[:2]).min(0)
    return ends[floors.argmin()] if floors.min() < typical - _VALLEY_DEPTH else None
