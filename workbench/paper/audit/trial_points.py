"""Points from across the prior, and which of them are worth a climb."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.moves import BlindMoves
from workbench.engine.samplers.search.peaks import Peaks
from workbench.engine.samplers.search.trial_points import promising, surprises
from workbench.engine.samplers.surface import Evaluated
from workbench.paper.audit.reach import Reach

_MOST_RANKED = 2048


def trial_points(reach: Reach, n: int, rng: np.random.Generator) -> Plan[Evaluated]:
    """Points of the prior, and draws with a few coordinates redrawn from it.

    Half of the prior draws are shrunk towards the centre, which plain draws rarely reach in many
    dimensions. An improper prior gives no scale, so its draws span several scales, about its centre
    and the sample's.
    """
    surface, usual = reach.surface, reach.usual.z
    prior, quarter = surface.prior, n // 4
    normals = sobol_normals(n - quarter, surface.dimension, rng)
    pulls = np.minimum(rng.uniform(0.5, 1.5, (len(normals), 1)), 1.0)
    normals *= np.where(prior.proper, pulls, 10 ** rng.uniform(-0.3, 1.0, pulls.shape))
    z = prior.spread(normals, rng)
    around = (rng.random(pulls.shape) < 0.5) & ~prior.proper
    z = np.where(around, usual.mean(0) + 3 * usual.std(0) * normals, z)
    redrawn = BlindMoves(surface, rng).redraw(usual[rng.integers(len(usual), size=quarter)])[0]
    points = yield from surface.evaluate(np.concatenate([z, redrawn]))
    return points.take(points.alive)


class StartingPoints:
    """Points with their heights, each of which starts at most one climb."""

    def __init__(self, v: Array, heights: Array, scale: Array) -> None:
        self._v, self._heights, self._fresh = v, heights, np.ones(len(v), bool)
        thinned = np.arange(0, len(v), 1 + len(v) // _MOST_RANKED)
        self._isolated = thinned[promising(v[thinned], heights[thinned], 64, scale)]

    def take(self, count: int, known: Peaks) -> tuple[Array, Array]:
        """Points that lie far from any higher one, or higher than the `known` peaks predict."""
        rows = self._unused(self._isolated, count // 4 if len(known) else count)
        scores = surprises(known, self._v, self._heights)[0]
        rows = np.append(rows, self._unused(np.argsort(-scores), count - len(rows)))
        return self._v[rows], self._heights[rows]

    def _unused(self, ranked: Array, count: int) -> Array:
        rows = ranked[self._fresh[ranked]][:count]
        self._fresh[rows] = False
        return rows
