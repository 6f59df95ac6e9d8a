"""Measure the function's noise, and record a few of its values as a fingerprint."""

from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.circular import off_its_circle
from workbench.engine.kernels.spread import representative_rows
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.plan import Batch, Plan
from workbench.engine.samplers.search.slopes import Noise
from workbench.engine.samplers.surface import Evaluated, Surface

_REPEATS, _FINGERPRINTS = 4, 3
_SPREAD_REPEATS, _ROUNDS_REPEATED = 64, 3
_LARGEST_GAP, _LOG_LIGHT = 10.0, 2.0


def measure_noise(evaluated: Evaluated) -> Plan[Noise]:
    """Call the function again at the best few points. Gaps at the level of rounding are ignored."""
    best = evaluated.take(np.argsort(-evaluated.log_density)[:_REPEATS])
    best = best.take(best.alive)
    noise = Noise.judged_from(evaluated.log_likelihood)
    gaps = yield from _repeat_gaps(best, noise)
    return replace(noise, absolute=float(np.sqrt((gaps**2).mean() / 2)))


def largest_noise(balance: BalanceHeuristic, noise: Noise) -> Plan[float]:
    """The scatter of repeated calls over the posterior, at the points where there is any."""
    rounds = [each for each in balance.rounds if each.of_the_fit][-_ROUNDS_REPEATED:]
    draws = Evaluated.join([each.draws for each in rounds])
    log_ratios = np.concatenate([each.log_ratios for each in rounds])
    typical = draws.take(log_ratios > balance.robust_log_evidence - _LOG_LIGHT)
    return (yield from noise_at(typical, _SPREAD_REPEATS, noise))


def noise_at(evaluated: Evaluated, count: int, noise: Noise) -> Plan[float]:
    """The scatter of repeated calls at `count` of these points, where there is any."""
    if not len(alive := evaluated.take(evaluated.alive)):
        return 0.0
    gaps = yield from _repeat_gaps(alive.take(representative_rows(alive.z, count)), noise)
    return float(np.sqrt((gaps**2).sum() / max(np.count_nonzero(gaps), 1) / 2))


def _repeat_gaps(evaluated: Evaluated, noise: Noise) -> Plan[Array]:
    again = (yield Batch(evaluated.x)).log_likelihood
    gaps = np.abs(again - evaluated.log_likelihood)
    real = gaps > 10 * noise.relative * np.abs(evaluated.log_likelihood) + 1e-9
    return np.where(real, np.minimum(gaps, _LARGEST_GAP), 0.0)


def fingerprint(surface: Surface) -> Plan[dict[str, float]]:
    """The log-likelihood at points that depend only on the prior, for `combine` to compare."""
    if not surface.prior.proper.all() or any(
        f.draw for f in map(off_its_circle, surface.prior.factors)
    ):
        return {}
    z = np.sin(np.outer(1 + np.arange(_FINGERPRINTS), 1 + np.arange(surface.dimension))) / 2
    values = (yield from surface.evaluate(z)).log_likelihood
    return {f"fingerprint_{k}": float(values[k]) for k in np.flatnonzero(np.isfinite(values))}
