"""The audit: Markov chains that start at the weighted draws, and test for missed mass.

If the weighted draws follow the target, so do the chains, and they stay where the weights are
moderate. If the mixture misses a region, they drift into it, even if no draw has landed there.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Full
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.moves import Moves
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.peaks import Peak

_LEAST_CHAINS, _STEPS = 32, (10, 60)
_STEPS_BETWEEN_STATES = 5
_MOST_CANDIDATES = 40


class AuditChains:
    """The audit's chains. They detect missed mass but cannot measure it, so act as a finder too.

    Attributes
    ----------
    states, weights
        The thinned states of the latest chains, and their weights.
    """

    name = "chains"
    states: Points
    weights: Array

    def __init__(
        self, frame: Frame, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._frame, self._rng, self._report = frame, rng, report

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        steps = int(np.clip(np.sqrt(effort) / 4, *_STEPS))
        starts, weights = known.fringe(max(int(effort / steps), _LEAST_CHAINS), self._rng)
        states = starts
        moves, partners = Moves(self._frame, self._rng, known), known.sample(2000, self._rng).z
        kept = []
        for left in reversed(range(steps)):
            states = yield from moves.step(states, partners)
            if left % _STEPS_BETWEEN_STATES == 0:
                kept.append(states)
                yield self._report(states.z)
        kept = kept[len(kept) // 4 :]
        self.states, self.weights = Points.join(kept), np.tile(weights, len(kept)) / len(kept)
        excess = known.excess(states)
        rows = np.argsort(-excess)[: min((excess > known.tolerance).sum(), _MOST_CANDIDATES)]
        return _shaped_as_at(starts.z[rows], states.take(rows), known) if len(rows) else []

    def escaped_share(self, known: MeasuredFit, ratio: float) -> float:
        """The share of the states whose weight would be over `ratio` times the effective mean."""
        efficiency = max(known.balance.efficiency, 1e-9)
        return float(self.weights @ (known.excess(self.states) > np.log(ratio / efficiency)))


def _shaped_as_at(starts: Array, ends: Points, known: MeasuredFit) -> list[Peak]:
    """A Gaussian at each chain's end, shaped as the component where it started."""
    frame, components = known.frame, known.fit.linearised()
    assert isinstance(components.form, Full)
    owners = known.fit.log_joint(frame.straightening.from_user(starts)).argmax(1)
    rows = zip(*frame.from_z(ends), components.form.roots[owners], strict=True)
    return [frame.peak_to_z(Peak(v, height, root, regular=False)) for v, height, root in rows]
