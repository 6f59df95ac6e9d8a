"""The course of an audit: chains first, and then climbs in waves."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench.engine.mixture import Diagonal
from workbench.engine.mixture.em import Regularisation, em_step
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results.verdict import MAX_MISSED_SHARE
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.peaks import as_gaussians
from workbench.engine.samplers.surface import Evaluated
from workbench.paper.audit.chains import Escape, UmbrellaChains
from workbench.paper.audit.climbs import AuditClimbs
from workbench.paper.audit.reach import Reach
from workbench.paper.audit.trial_points import trial_points
from workbench.paper.audit.weighing import Missed, weigh

_MOST_LEGS, _STANDARD_ERRORS = 4, 2.0
_HOLE_COMPONENTS, _HOLE_STEPS = 6, 4
_TRIALS_PER_DIMENSION, _MOST_TRIALS = 384, 4096
_WAVE, _CLIMBS_PER_MODE = 6, 4
_ALLOWANCE_PER_DIMENSION, _LARGEST_ALLOWANCE, _SLOPES_PER_CLIMB = 1000, 50_000, 30


def search(
    reach: Reach,
    seen: Sequence[Evaluated],
    waiting: Step,
    spent: Callable[[], int],
    rng: np.random.Generator,
) -> Plan[Missed | None]:
    """The first mass found out of reach that is enough to matter, if any.

    `seen` are points that the run has already paid for, and `spent` counts the audit's own.
    """
    chains = UmbrellaChains(reach, rng)
    for _ in range(_MOST_LEGS):
        escape = yield from chains.run()
        if missed := (yield from _adjoining(reach, escape, rng)):
            return missed
        if escape.share + escape.error < MAX_MISSED_SHARE:
            break
    dimension = reach.surface.dimension
    fresh = yield from trial_points(
        reach, min(_TRIALS_PER_DIMENSION * dimension, _MOST_TRIALS), rng
    )
    points = [reach.usual, fresh, *map(reach.adopted, seen)]
    z = np.concatenate([*(part.z for part in points), escape.z])
    heights = np.concatenate([*(part.log_density for part in points), escape.heights])

    allowance = min(_ALLOWANCE_PER_DIMENSION * (dimension + 1), _LARGEST_ALLOWANCE)
    limit = spent() + allowance
    wave = int(np.clip(allowance // (_SLOPES_PER_CLIMB * (dimension + 1)), 1, _WAVE))
    climbers = AuditClimbs(reach, z, heights, waiting, lambda: spent() >= limit)
    begun, wanted = 0, 2 * wave
    while begun < wanted and spent() < limit:
        peaks, finds = len(climbers.peaks), len(climbers.finds)
        yield from climbers.climb(wave)
        begun += wave
        if len(climbers.finds) > finds and (
            missed := (yield from weigh(reach, as_gaussians(climbers.finds), rng))
        ):
            return missed
        if len(climbers.peaks) > peaks:
            # The more modes there are, the smaller the basin of each.
            wanted = max(begun + wave, wave + _CLIMBS_PER_MODE * len(climbers.peaks))
    return None


def _adjoining(reach: Reach, escape: Escape, rng: np.random.Generator) -> Plan[Missed | None]:
    """Measure the missed mass that the chains met. In many dimensions only their count can."""
    if not len(escape.z):
        return None
    if missed := (yield from weigh(reach, _fitted_to(escape, reach, rng), rng)):
        return missed
    share = escape.share - reach.outlying_share
    if share < max(MAX_MISSED_SHARE, _STANDARD_ERRORS * escape.error):
        return None
    return Missed(share, reach.surface.coordinates.to_user(escape.z)[escape.heights.argmax()])


def _fitted_to(escape: Escape, reach: Reach, rng: np.random.Generator) -> Gaussians:
    n, dimension = escape.z.shape
    count = min(n, _HOLE_COMPONENTS)
    variances = np.tile(reach.usual.z.var(0) / 4, (count, 1))
    means = escape.z[rng.choice(n, count, replace=False)]
    guess = Gaussians(means, Diagonal(variances), np.full(count, 1 / count))
    for _ in range(_HOLE_STEPS):
        guess = em_step(guess, escape.z, np.full(n, 1 / n), Regularisation(inertia=dimension + 2.0))
    return guess
