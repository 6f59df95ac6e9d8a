"""Markov chains that start at the weighted draws, and drift into nearby mass that those miss."""

from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.moves import BlindMoves
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.paper.audit.reach import Reach

_CHAINS, _STEPS, _STEPS_PER_DIMENSION, _MOST_STEPS = 48, 12, 4, 80
_LEAST_EXCESS = -4.0
_STATES_KEPT = 64


@dataclass(frozen=True)
class Escape:
    """The share of the mass that chains found out of reach, its error, and their states there."""

    share: float
    error: float
    z: Array
    heights: Array


class _Tilted(Surface):
    """The target, upweighted where the sample is sparse, so that few chains find missed mass."""

    def __init__(self, reach: Reach) -> None:
        super().__init__(reach.surface.target)
        self._reach = reach

    def evaluate(self, z: Array, divisible: bool = False) -> Plan[Evaluated]:
        points = yield from super().evaluate(z, divisible)
        return replace(points, log_density=self.heights(points))

    def heights(self, points: Evaluated) -> Array:
        return points.log_density + _log_tilt(self._reach.excess(points.z, points.log_density))


class UmbrellaChains:
    """Umbrella sampling. Such short chains can underestimate missed mass, but not invent it."""

    def __init__(self, reach: Reach, rng: np.random.Generator) -> None:
        tilted, starts = _Tilted(reach), reach.sample(_CHAINS, rng, _LEAST_EXCESS)
        self._reach, self._moves = reach, BlindMoves(tilted, rng)
        self._path = [(starts.z, tilted.heights(starts))]
        self._first_steps = min(_STEPS + _STEPS_PER_DIMENSION * tilted.dimension, _MOST_STEPS)

    def run(self) -> Plan[Escape]:
        """Run the chains, doubling their length on each later call. The later half is used."""
        path = self._path
        for _ in range(max(self._first_steps, len(path) - 1)):
            path.append((yield from self._moves.advance(*path[-1], self._reach.usual.z)))
        return _escape(self._reach, path[len(path) // 2 :: 1 + len(path) // _STATES_KEPT])


def _escape(reach: Reach, kept: list[tuple[Array, Array]]) -> Escape:
    z, heights = (np.concatenate(column) for column in zip(*kept, strict=True))
    # Between its limits the tilt equals the excess, so tilted heights have twice the excess.
    log_tilt = _log_tilt((doubled := reach.excess(z, heights)) / 2)
    outside = doubled > 0
    weights = np.exp(-log_tilt).reshape(len(kept), -1).sum(0)
    escaped = outside.reshape(len(kept), -1).sum(0)
    share = escaped.sum() / weights.sum()
    error = np.linalg.norm(escaped - share * weights) / weights.sum()
    z, rows = np.unique(z[outside], axis=0, return_index=True)
    return Escape(float(share), float(error), z, heights[outside][rows])


def _log_tilt(excess: Array) -> Array:
    return np.clip(excess, _LEAST_EXCESS, 0)
