"""The interface of the search methods, and the rule by which their candidates join the fit.

A *finder* is a search method: it proposes Gaussians where the fit may be missing mass.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.proposal import PRIOR_SHARE, Proposal
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak


class Finder(Protocol):
    """A search method. `name` is its switch in `Tuning` and its purpose in the archive."""

    name: str

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        """Gaussians in z that may hold mass which `known` lacks, for about `effort` evaluations."""
        ...


@dataclass(frozen=True)
class Admission:
    """The candidates that add mass, heaviest first and each scaled to that mass.

    Attributes
    ----------
    log_gain
        The log ratio of the candidates' mass to the evidence known before.
    balance
        The earlier `BalanceHeuristic`, plus the draws that measured the candidates.
    """

    peaks: list[Peak]
    log_gain: float
    balance: BalanceHeuristic

    @property
    def share(self) -> float:
        return float(np.exp(-np.logaddexp(0, -self.log_gain)))


def admit(
    candidates: list[Peak], known: MeasuredFit, least_share: float, rng: np.random.Generator
) -> Plan[Admission]:
    """Measure by importance sampling the uncovered mass under each candidate.

    So a broad slab under a spike is admitted, and a high peak of negligible mass is not.
    """
    frame, count = known.frame, len(candidates)
    gaussians = frame.gaussians_on(candidates)
    gaussians = gaussians.reweighted(np.full(count, 1 / count))
    # The fit would give a candidate all of its images under the target's symmetries.
    trial = Proposal(frame, fit := Fit.of(gaussians).symmetrised(known.group))
    draws = yield from frame.evaluate(trial.draw(count * (20 + 2 * frame.dimension), rng))
    balance = known.balance.plus(trial, draws, of_the_fit=False)
    uncovered = known.excess(frame.to_z(draws.z, draws.log_density)) > known.tolerance
    # Mass that only the trial's few prior draws reach is credited to no candidate.
    log_prior = frame.log_prior_density(draws.z)
    uncovered &= trial.log_density(draws.z, log_prior) > log_prior + np.log(2 * PRIOR_SHARE)
    by_image = fit.log_joint(draws.z[uncovered]).T.reshape(
        1 + len(known.group), count, uncovered.sum()
    )
    log_joint = log_sum(by_image, axis=0)
    log_weights = balance.rounds[-1].log_ratios[uncovered] - np.log(len(draws))
    log_masses: Array = log_sum(log_joint - log_sum(log_joint, axis=0) + log_weights)
    log_total = np.logaddexp(known.log_evidence, log_sum(log_masses))
    order = np.argsort(-log_masses)
    kept = order[log_masses[order] > log_total + np.log(least_share)]
    peaks = [_with_mass(candidates[k], log_masses[k]) for k in kept]
    return Admission(peaks, float(log_sum(log_masses[kept]) - known.log_evidence), balance)


def _with_mass(peak: Peak, log_mass: float) -> Peak:
    return replace(peak, height=peak.height + log_mass - peak.log_mass)
