"""Approximate results for a run with no good importance sample: by surrogate, or by Laplace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.engine.kernels.logspace import log_sum
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results import Result
from workbench.engine.results.diagnostics import Importance
from workbench.engine.samplers.assembly import evaluated_result, weighting
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.presenting import faithful_mixture
from workbench.engine.samplers.automatic.surrogate.check import Error
from workbench.engine.samplers.automatic.surrogate.model import Surrogate, SurrogateFrame, sampled
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.surface import Evaluated

_LAPLACE_DRAWS = 4000
_MOST_ROUNDS, _DRAWS_COMPARED, _LOG_RISE = 10, 2000, 1.0
_USELESS = 0.5  # the share of the mass that a surrogate misplaces
_FREE_ESS, _MOST_FREE_ESS = 5, 40_000  # as a multiple of the measured ESS, and in all


@dataclass(frozen=True)
class Approximation:
    """A surrogate, and a fit to its posterior.

    The `error` was measured on `tested`, which is the surrogate before its last refit. `goal` is
    the run's ESS.
    """

    frame: Frame
    fit: Fit
    surrogate: Surrogate
    tested: Surrogate
    error: Error
    goal: int
    seed: int

    @property
    def is_informative(self) -> bool:
        return self.error.total_variation < _USELESS

    @cached_property
    def sample(self) -> tuple[Fit, Pool]:
        """A sample of the surrogate's posterior, large enough for negligible Monte Carlo error."""
        wanted = min(
            _FREE_ESS * max(self.error.ess, 1000), max(_MOST_FREE_ESS, _FREE_ESS * self.goal)
        )
        frame = SurrogateFrame(self.frame, self.surrogate, located=True)
        return sampled(
            frame, self.fit, wanted, _MOST_ROUNDS, Tuning(), np.random.default_rng(self.seed)
        )

    @property
    def ess(self) -> float:
        variance = 1 / max(self.error.ess, 1e-2) + 1 / self.sample[1].ess + self.untested_mass**2
        return max(1 / variance, 1.0)

    @cached_property
    def untested_mass(self) -> float:
        """The share of the mass that the last refit has added, or that lies far from all data."""
        pool, rng = self.sample[1], np.random.default_rng(self.seed)
        draws = pool.draws.take(stratified(pool.weights, _DRAWS_COMPARED, rng))
        risen = draws.log_density > self.tested.log_density(draws.z) + _LOG_RISE
        return float(np.mean(risen | self.surrogate.is_extrapolated(draws.z)))

    def with_measured_error(self, result: Result) -> Result:
        """The result for those draws, with its ESS and errors estimated from the test points."""
        assert result.ess is not None
        ess = self.ess
        misplaced = max(self.error.total_variation, self.untested_mass)
        faults = list(result.weighting.faults)
        if not result.finished:
            faults.append(
                "These draws come from a surrogate of the function, which misplaced "
                f"{misplaced:.1%} of the mass, as measured on "
                f"{self.error.count:,} fresh points."
            )
        return replace(
            result,
            weighting=weighting(
                result.log_weights, max(int(np.ceil(ess)), 1000), self.seed, faults
            ),
            ess=ess,
            log_evidence_error=ess**-0.5,
            pareto_k=None,
            details=result.details
            | {
                "surrogate_error": misplaced,
                "surrogate_checks": float(self.error.count),
                "surrogate_ess_share": ess / result.ess,
            },
        )


def laplace_result(plain: Frame, peaks: Sequence[Peak], arrived: bool, seed: int) -> Result:
    """Draws from Gaussians on the peaks, given in z. The highest peak is the first point."""
    peaks = list(peaks)
    frame, rng = plain.suited_to(peaks), np.random.default_rng(seed)
    gaussians, top = frame.gaussians_on(peaks), max(peaks, key=lambda peak: peak.height)
    log_evidence = float(log_sum(np.array([peak.log_mass for peak in peaks])))
    v = np.vstack([frame.straightening.from_user(top.z[None]), gaussians.draw(_LAPLACE_DRAWS, rng)])
    x, log_prior = frame.locate(v)
    heights = log_evidence + gaussians.log_density(v)
    # Only the first point was evaluated, so cap the others to keep it the reported best fit.
    heights[0] = frame.peak_from_z(top).height
    heights = np.minimum(heights, heights[0])
    draws = Evaluated(v, x, heights - log_prior, heights).take(log_prior > -np.inf)
    basis = "a Laplace approximation on the best peak" + "s" * (len(peaks) > 1)
    if not arrived:
        basis = "a rough Gaussian around the best point so far, which is not yet a peak"
    fault = f"These draws and log-likelihoods come from {basis}. Its error was not measured."
    result = evaluated_result(
        frame,
        draws,
        Importance(log_evidence, np.inf, 0.0, 0.0, 0.0),
        weighting=weighting(np.zeros(len(draws)), len(draws), seed, [fault]),
        mixture=faithful_mixture(frame, Fit.of(gaussians), seed),
        finished=False,
    )
    return replace(
        result,
        log_evidence=log_evidence if arrived else None,
        log_evidence_error=None,
        ess=None,
        pareto_k=None,
    )
