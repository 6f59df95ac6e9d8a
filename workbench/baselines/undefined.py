"""Tell whether NaN has cut mass out of a baseline's result, which compiled code cannot report."""

from typing import Any

import jax
import numpy as np

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine
from workbench.engine.calling.calls import Values
from workbench.engine.results import Result
from workbench.engine.samplers.plan import Batch
from workbench.engine.samplers.undefined import undefined_faults
from workbench.engine.target.tally import Tally

_BATCH, _PROBES, _STRIDE = 32, 512, 0.5
MOST_EVALUATIONS = _PROBES + 6 * _BATCH


def may_be_cut(density: Density) -> bool:
    """The bundled problems have no such NaN, and a function that Python calls shows its own."""
    return density.hides_nan or len(density.host.tally.nan_points()) > 0


def cut_faults(engine: Engine, posterior: Result, rng: np.random.Generator) -> list[str]:
    if not posterior.reliable or posterior.log_likelihood is None:
        return []
    density, tally = engine.density, engine.density.host.tally
    if density.hides_nan:
        picked = posterior.draws[rng.integers(len(posterior.draws), size=3 * _PROBES)]
        start, one, other = np.split(density.coordinates.from_user(picked), 3)
        z = start + _STRIDE * (one - other)
        tally = Tally(density.target.prior.variables)
        tally.check(density.coordinates.to_user(z), Values(_heights(engine, z), None))
    plan = undefined_faults(density.target, posterior, tally, rng)
    try:
        batch = next(plan)
        while True:
            assert isinstance(batch, Batch)
            batch = plan.send(_values(engine, batch.points))
    except StopIteration as end:
        return end.value


def _values(engine: Engine, x: Array) -> Values:
    coordinates, prior = engine.density.coordinates, engine.density.target.prior
    z = coordinates.from_user(x)
    log_prior = 0.0 if prior.opaque else prior.log_density(x)
    return Values(_heights(engine, z) - coordinates.log_jacobian(z) - log_prior, None)


def _heights(engine: Engine, z: Array) -> Array:
    """Batches have one shape, so that one program serves."""
    evaluate, count = engine.compile(_unmasked), -(-len(z) // _BATCH)
    engine.charge(count * _BATCH, 0)
    batches = np.resize(z, (count, _BATCH, z.shape[1]))
    return np.ravel([evaluate(rows) for rows in batches])[: len(z)]


def _unmasked(density: Density, z: Any) -> Any:
    return jax.vmap(density.unmasked)(z)
