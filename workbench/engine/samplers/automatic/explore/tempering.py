"""Tempered sequential Monte Carlo, from the prior to the target.

Tempering follows the mass and needs no gradient, so it and local optimisation fail on different
targets. Its own estimate of the evidence is poor, so it only proposes candidates.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture import Full
from workbench.engine.mixture.clustering import cluster_gaussians, k_means
from workbench.engine.results.diagnostics import effective_size
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.moves import Moves
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.peaks import Peak

_KEPT_PER_STEP = 0.5  # the share of the ESS
_USUAL_TEMPERATURES, _MOST_TEMPERATURES = 14, 60
_MOST_CLUSTERS = 8


class Tempering:
    name = "tempering"

    def __init__(
        self,
        frame: Frame,
        rng: np.random.Generator,
        report: Callable[[Array], Step],
        focus: Callable[[], Array | None] = lambda: None,
    ) -> None:
        self._frame, self._rng, self._report = frame, rng, report
        self._focus = focus

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        dimension = self._frame.dimension
        steps = min(5 + dimension, 25)
        size = max(int(effort / steps / _USUAL_TEMPERATURES), 50 + 5 * dimension)
        population = yield from self.cooled(size, steps)
        population = population.take(~known.covers(population))
        return _clusters(np.unique(population.z, axis=0), self._frame, self._rng)

    def cooled(self, size: int, steps: int) -> Plan[Points]:
        """`size` particles at the target, after `steps` moves at each temperature."""
        moves = Moves(self._frame, self._rng, focus=self._focus())
        z = self._frame.draw_prior(size, self._rng)
        particles = Points(z, (yield from self._frame.evaluate(z)).log_density)
        particles, beta = particles.take(particles.heights > -np.inf), 0.0
        for _ in range(_MOST_TEMPERATURES):
            if beta == 1 or not len(particles):
                break
            log_ratios = particles.heights - self._frame.prior.log_spread_density(particles.z)
            rise = _longest_rise(log_ratios, 1 - beta)
            beta = 1.0 if rise == 1 - beta else beta + rise
            particles = particles.take(stratified(normalise(rise * log_ratios), size, self._rng))
            partners = particles.z
            for _ in range(steps):
                particles = yield from moves.step(particles, partners, beta)
            yield self._report(particles.z)
        return particles


def _longest_rise(log_ratios: Array, most: float) -> float:
    """The largest rise in β that keeps enough of the effective sample."""
    least = _KEPT_PER_STEP * len(log_ratios)
    if effective_size(most * log_ratios) >= least:
        return most
    low, high = -700.0, np.log(most)
    for _ in range(16):
        middle = (low + high) / 2
        enough = effective_size(np.exp(middle) * log_ratios) >= least
        low, high = (middle, high) if enough else (low, middle)
    return float(np.exp(low))


def _clusters(z: Array, frame: Frame, rng: np.random.Generator) -> list[Peak]:
    """Gaussians over the points. A few stray points are left for climbs to follow."""
    count = min(len(z) // (4 * frame.dimension + 10), _MOST_CLUSTERS)
    if not count or not np.ptp(z, axis=0).all():
        return []
    weights = np.full(len(z), 1 / len(z))
    gaussians = cluster_gaussians(z, weights, k_means(z / z.std(0), weights, count, rng))
    assert isinstance(gaussians.form, Full)
    pairs = zip(gaussians.means, gaussians.form.roots, strict=True)
    return [Peak(mean, 0.0, root, regular=False) for mean, root in pairs]
