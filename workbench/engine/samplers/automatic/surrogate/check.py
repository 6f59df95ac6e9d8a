"""Measure a surrogate's error on new evaluations, before it is trained on them.

The surrogate serves as a control variate. With n such points, on which the true and the predicted
importance weights differ with variance V, expectations are known as well as from n / V draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results.diagnostics import clip_largest
from workbench.engine.samplers.automatic.explore.ladder import rungs
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.surrogate.model import Surrogate
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.surface import Evaluated

# Of the points: those from the surrogate's posterior, a tempered one, and the proposal's far tails.
_SHARES = np.array([0.62, 0.28, 0.1])
_FAR_TAIL, _BESIDE_WALL, _WALL_SHARE = 0.04, 0.06, 0.4
# One pseudo-observation of this error, for a region that the few test points may have missed.
_UNSEEN_ERROR = 0.5
_LADDER_DRAWS, _LOG_LACKING = 16, 1.0


@dataclass(frozen=True)
class Trial:
    """The importance weights of fresh points: as predicted, with a mean near 1, and as found.

    `log_evidence` is that of the surrogate, by which both are divided.
    """

    predicted: Array
    found: Array
    log_evidence: float


def trial(
    frame: Frame, surrogate: Surrogate, pool: Pool, n: int, rng: np.random.Generator
) -> Plan[tuple[Trial, Evaluated]]:
    """Evaluate about n of the draws from a surrogate's posterior, with many from its tails."""
    chances = _chances(pool, surrogate)
    rows, repeats = np.unique(stratified(chances, n, rng), return_counts=True)
    order = rng.permutation(len(rows))
    rows, repeats = rows[order], repeats[order]
    fresh = yield from frame.evaluate(pool.draws.z[rows], divisible=True)
    rows, repeats = rows[: len(fresh)], repeats[: len(fresh)]
    log_predicted = pool.log_weights[rows] - pool.log_evidence + np.log(repeats / chances[rows])
    errors = fresh.log_density - pool.draws.log_density[rows]
    found = np.exp(np.minimum(log_predicted + errors, 100.0))
    return Trial(np.exp(log_predicted), found, pool.log_evidence), fresh


def _chances(pool: Pool, surrogate: Surrogate) -> Array:
    dimension = pool.draws.z.shape[1]
    alive = pool.log_weights > -np.inf
    heights, log_weights = pool.draws.log_density[alive], pool.log_weights[alive]
    # The log of the reciprocal of the proposal's density, up to a constant.
    log_sparseness = log_weights - heights
    tempered = log_sparseness + heights / (1 + 4 / np.sqrt(dimension))
    far = log_sparseness >= np.quantile(log_sparseness, 1 - _FAR_TAIL)
    parts = [clip_largest(log_weights, 5), clip_largest(tempered, 30), far / far.sum()]
    chances = np.zeros(len(alive))
    chances[alive] = _SHARES @ np.array(parts)
    log_odds = surrogate.wall_log_odds(pool.draws.z[alive])
    if (walled := np.isfinite(log_odds)).any():
        # Only points beside a wall can place it, or show that it is misplaced.
        beside = np.abs(log_odds) <= np.quantile(np.abs(log_odds[walled]), _BESIDE_WALL)
        unwalled = log_weights + np.logaddexp(0, -log_odds)
        # And only points well behind it can show that it is a band, with more mass beyond.
        for chosen in (beside, ~beside & (log_odds < 0)):
            if chosen.any():
                chances[alive] += _WALL_SHARE * clip_largest(np.where(chosen, unwalled, -np.inf), 5)
    return chances / chances.sum()


@dataclass(frozen=True)
class Error:
    """The error of the surrogates, as estimated from some trials.

    Attributes
    ----------
    count
        The number of new points.
    variance
        The variance of the difference between the true and the predicted weights, both normalised.
    total_variation
        The share of the posterior's mass that was misplaced.
    log_evidence
        The surrogates' log evidence, corrected by the new points.
    """

    count: int
    variance: float
    total_variation: float
    log_evidence: float

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Error":
        level = trials[-1].log_evidence
        found = np.concatenate([t.found * np.exp(min(t.log_evidence - level, 100)) for t in trials])
        predicted = np.concatenate([each.predicted for each in trials])
        if not found.sum() > 0 < predicted.sum():
            return cls(len(found), np.inf, 1.0, level)
        gaps, count = found / found.mean() - predicted / predicted.mean(), len(found)
        variance = (gaps @ gaps + _UNSEEN_ERROR**2) / count
        log_evidence = level + np.log(found.sum() / predicted.sum())
        return cls(count, float(variance), float(np.abs(gaps).mean() / 2), float(log_evidence))

    @property
    def ess(self) -> float:
        return self.count / self.variance


def beyond_the_tails(
    frame: Frame, fit: Fit, surrogate: Surrogate, log_evidence: float, rng: np.random.Generator
) -> Plan[float]:
    """The share of the mass that the surrogate lacks, from a few draws at each wider scale."""
    centre = frame.peak_to_z(fit.components()[0])
    wider = rungs(centre, frame.prior.scale, narrower=())
    ladder = frame.gaussians_on(wider).reweighted(np.full(len(wider), 1 / len(wider)))
    v = ladder.draw_from(np.arange(len(wider)).repeat(-(-_LADDER_DRAWS // len(wider))), rng)
    heights = (yield from frame.evaluate(v)).log_density
    lacking = heights > surrogate.log_density(v) + _LOG_LACKING
    log_weights = heights[lacking] - ladder.log_density(v)[lacking] - log_evidence
    return float(np.exp(np.minimum(log_weights, 100.0)).sum() / len(v))
