"""How much mass lies out of a sample's reach, around some places that a search has found."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.mixture.em import Regularisation, em_step
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results.diagnostics import clip_largest
from workbench.engine.results.verdict import MAX_MISSED_SHARE
from workbench.engine.samplers.plan import Plan
from workbench.paper.audit.reach import Reach

# The last few rounds are only for a share that is known to matter, and still grows.
_MOST_ROUNDS, _ROUNDS_TO_SETTLE, _GROWTH = 7, 3, 1.1
_DRAWS, _DRAWS_PER_DIMENSION = 128, 16
_INFLATION = 1.2
# A share of the evidence that further rounds would not raise to one that matters.
_HOPELESS = 3e-5
_SURE_GAIN = 30.0


@dataclass(frozen=True)
class Missed:
    """A share of the target's whole mass, and a point within it, in the user's coordinates."""

    share: float
    where: Array


def weigh(reach: Reach, guess: Gaussians, rng: np.random.Generator) -> Plan[Missed | None]:
    """Adaptive importance sampling from `guess`. None unless it shows enough mass to matter.

    The largest weights are clipped, so that a single outlying draw cannot fail the audit.
    """
    n = _DRAWS + _DRAWS_PER_DIMENSION * guess.dimension
    rules = Regularisation(inertia=guess.dimension + 2.0)
    best: Missed | None = None
    for left in reversed(range(_MOST_ROUNDS)):
        wider = guess.form.take(np.arange(len(guess)), _INFLATION)
        guess = Gaussians(guess.means, wider, guess.weights)
        points = yield from reach.surface.evaluate(guess.draw(n, rng))
        points = points.take(reach.excess(points.z, points.log_density) > 0)
        if len(points) < 3:
            break
        log_ratios = points.log_density - guess.log_density(points.z)
        log_scale = np.log(n) + reach.log_evidence
        log_gain = log_sum(np.minimum(log_ratios, np.sort(log_ratios)[-3])) - log_scale
        gain = np.exp(min(log_gain, _SURE_GAIN)) - reach.outlying_share
        share = float(gain / (1 + gain))
        if best is not None and share < _GROWTH * best.share:
            break
        if share >= MAX_MISSED_SHARE:
            best = Missed(share, points.x[points.log_density.argmax()])
        elif left <= _ROUNDS_TO_SETTLE or log_sum(log_ratios) - log_scale < np.log(_HOPELESS):
            break
        guess = em_step(guess, points.z, clip_largest(log_ratios, int(np.sqrt(n))), rules)
    return best
