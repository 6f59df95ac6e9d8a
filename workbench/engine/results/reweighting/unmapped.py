"""Whether a new prior favours regions whose mass was too small for the run to explore."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.bounds import strictly_inside
from workbench.engine.coordinates.description import MissingPriorError
from workbench.engine.mixture.survey import UNEXPLAINED, ThinnedEvaluations, split
from workbench.engine.results.reweighting.priors import REMEDY, Aligned

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

AMPLIFICATION = "log_amplification"

_DRAWS, _DRAWS_IF_DEAR, _UPPER_QUANTILE = 4000, 300, 0.9
_NOTABLE = 0.01
# The shares of the mass that can lie outside a sound sample, a mixture, and a search's record.
_UNSAMPLED, _UNFITTED, _UNSURVEYED = 1e-3, 2e-4, 1e-6
_MOST_TERMS, _MISFIT, _RELATIVE_MISFIT = 600, 0.05, 1e-3


@dataclass(frozen=True)
class Change:
    """A change of prior. Its *amplification* at a point is the new posterior over the old.

    Attributes
    ----------
    log_gain
        The new log evidence less the old.
    log_usual
        The mean log amplification under the new posterior.
    """

    result: "Result"
    old: Aligned | None
    new: Aligned
    log_gain: float
    log_usual: float
    rng: np.random.Generator

    @np.errstate(all="ignore")
    def log_amplification(self, x: Array) -> Array:
        """It is -inf where either prior is zero, which the checks of the support deal with."""
        assert self.old is not None
        values = self.new.log_density(x) - self.old.log_density(x) - self.log_gain
        return np.where(np.isfinite(values) & ~on_an_edge(self.result, x), values, -np.inf)

    @cached_property
    def prior_draws(self) -> tuple[Array, Array]:
        """Draws from the new prior, with their log amplification."""
        dear = self.new.prior.opaque or (self.old is not None and self.old.prior.opaque)
        x = self.new.points_at(self.new.draw_scores(_DRAWS_IF_DEAR if dear else _DRAWS, self.rng))
        return x, np.full(len(x), -self.log_gain) if self.old is None else self.log_amplification(x)

    @cached_property
    def log_high(self) -> float:
        """The log amplification in the part of the new prior that gains most."""
        return float(np.quantile(self.prior_draws[1], _UPPER_QUANTILE, method="lower"))

    @property
    def log_total_amplification(self) -> float:
        """How far `log_high` exceeds `log_usual`, summed over this and earlier reweightings."""
        return self.result.details.get(AMPLIFICATION, 0.0) + max(self.log_high - self.log_usual, 0)


def on_an_edge(result: "Result", x: Array) -> Array:
    """Whether each point was rounded onto a finite limit, and then moved just inside it."""
    clamped = np.zeros(len(x), bool)
    for column, (low, high) in zip(x.T, result.limits, strict=True):
        if low < high:
            first, last = strictly_inside(np.array([low, high]), low, high)
            clamped |= (column <= first) | (column >= last)
    return clamped


def unmapped_faults(change: Change) -> list[str]:
    mixture = change.result.mixture
    survey = None if mixture is None or change.old is None else mixture.survey
    return _known_faults(change, survey) or _tail_faults(change) or _unknown_faults(change, survey)


@np.errstate(all="ignore")
def _known_faults(change: Change, survey: ThinnedEvaluations | None) -> list[str]:
    """Surveyed points that the mixture does not explain stand for modes as wide as the main one."""
    mixture = change.result.mixture
    if survey is None or mixture is None:
        return []
    inner = split(mixture.coordinates)[0]
    u = inner.from_user(survey.z)
    log_true = survey.log_density + inner.log_jacobian(u)
    rows = np.flatnonzero(log_true > mixture.gaussians.log_density(u) + UNEXPLAINED)
    log_volume = -mixture.gaussians.log_density(mixture.gaussians.draw(500, change.rng)).mean()
    log_masses = np.minimum(log_true[rows] + log_volume, np.log(_UNSAMPLED))
    log_amplification = change.log_amplification(survey.points[rows])
    # The sample itself speaks for points that gain no more than it does.
    apart = log_amplification > change.log_usual + UNEXPLAINED
    log_shares = np.where(apart, log_masses + log_amplification, -np.inf)
    if not (log_shares > np.log(2 * _NOTABLE)).any():
        return []
    best = survey.points[rows[(log_shares + log_true[rows]).argmax()]]
    where = ", ".join(f"{n}={v:.4g}" for n, v in zip(change.result.names, best, strict=True))
    return [
        "The new prior favours a region that had too little mass under the old one to be sampled, "
        f"around {where:.200}. It may now hold much of the mass. {REMEDY}"
    ]


@np.errstate(all="ignore")
def _tail_faults(change: Change) -> list[str]:
    """By the mixture, the mass where a single point of the sample would dominate it."""
    result, (x, log_amplification) = change.result, change.prior_draws
    beyond = log_amplification > np.log((result.ess or np.inf) / 10)
    if result.mixture is None or change.old is None or not beyond.any():
        return []
    if not change.new.prior.proper.all() or change.new.prior.flat:
        return []
    try:
        log_ratios = result.mixture.logpdf(x[beyond]) - change.new.log_density(x[beyond])
    except MissingPriorError:
        return []
    share = np.exp(log_ratios + log_amplification[beyond]).sum() / len(x)
    if not share > 2 * _NOTABLE:
        return []
    return [
        "The old sample is thin where part of the new posterior lies: the new prior is "
        f"concentrated where the run has almost no points. {REMEDY}"
    ]


def _unknown_faults(change: Change, survey: ThinnedEvaluations | None) -> list[str]:
    """A mode that was too light to leave a record matters once it is amplified enough."""
    # In many dimensions a prior that suits the data still has draws that it favours far more.
    allowance = np.sqrt(change.new.prior.dimension)
    if survey is not None and survey.explored:
        log_amplification, least = change.log_high, _UNSURVEYED
    else:
        log_amplification, least = change.log_total_amplification, _UNFITTED
    if log_amplification <= np.log(_NOTABLE / least) + allowance:
        return []
    if survey is not None and survey.explored and _is_quadratic(survey):
        return []
    again = "Reweight the original result. Or: " * (AMPLIFICATION in change.result.details)
    return [
        f"The new prior favours regions that the run did not map: it raises their log weight by "
        f"{log_amplification:,.0f}. A mode that was negligible under the old prior could now "
        f"dominate. {again}{REMEDY}"
    ]


def _is_quadratic(survey: ThinnedEvaluations) -> bool:
    """Whether one parabola gives the log-likelihood everywhere, so that no other mode stood out."""
    survey = survey.take(np.isfinite(survey.log_likelihood))
    depths = survey.log_likelihood.max() - survey.log_likelihood
    x = survey.points[:, np.ptp(survey.points, axis=0) > 0]
    near = x[depths <= np.median(depths)]
    x = np.column_stack([np.ones(len(x)), (x - near.mean(0)) / (near.std(0) + 1e-300)])
    first, second = np.triu_indices(x.shape[1])
    if len(first) > min(_MOST_TERMS, len(x) / 3):
        return False
    allowed = _MISFIT + _RELATIVE_MISFIT * depths
    terms, values = x[:, first] * x[:, second] / allowed[:, None], depths / allowed
    if not np.isfinite(terms).all():
        return False
    return bool(np.abs(terms @ np.linalg.lstsq(terms, values)[0] - values).max() < 1)
