"""An immutable state of an automatic run, from which a result can be built on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.survey import ThinnedEvaluations
from workbench.engine.results import Result
from workbench.engine.results.basins import mode_labels
from workbench.engine.samplers.assembly import evaluated_result, unevaluated_result, weighting
from workbench.engine.samplers.automatic import extension, limits, presenting, verdict
from workbench.engine.samplers.automatic.approximation import Approximation, laplace_result
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.surveying import survey_of
from workbench.engine.samplers.earlier_posterior import with_error_of_prior
from workbench.engine.samplers.plan import history_of
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.surface import Surface

_LEAST_DRAWS, _LEAST_USABLE_ESS = 1000, 20
_PRIOR_DRAWS = 2000


@dataclass(frozen=True)
class Snapshot:
    """The state from which a result is built. `Run` fills it in.

    Attributes
    ----------
    earlier
        The result being extended, if any.
    escaped
        The share of the chains that left the fit, if the latest audit failed.
    search_settled
        Whether the search for modes had stopped finding mass when it ended, or None until then.
    finished
        Whether the run has ended. Until then, sound weights may still miss a mode.
    peaks
        The peaks that the climbs reached, in z, once the run has ended.
    approximation
        The latest surrogate, unless mass has been found that it lacks.
    gaussians
        If there is nothing better: Gaussians in z, and whether they are centred on peaks.
    """

    frame: Frame
    fit: Fit
    seed: int
    pool: Pool | None = None
    earlier: Result | None = None
    escaped: float = 0.0
    search_settled: bool | None = None
    finished: bool = False
    peaks: tuple[Peak, ...] = ()
    approximation: Approximation | None = None
    gaussians: tuple[Sequence[Peak], bool] = ((), False)
    faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    records: tuple[dict[str, float], ...] = ()
    details: dict[str, float] = field(default_factory=dict)

    @cached_property
    def rough_mixture(self) -> Mixture:
        return presenting.rough_mixture(self.frame, self.fit)

    @property
    def needs_gaussians(self) -> bool:
        """Whether both the draws and any surrogate are too poor to give a result."""
        surrogate = self.approximation is not None and self.approximation.is_informative
        return not surrogate and self.earlier is None and self._ess < _LEAST_USABLE_ESS

    @np.errstate(all="ignore")
    def result(self) -> Result:
        """The best available result: an importance sample, a surrogate's or a Laplace fit."""
        approximation = self.approximation
        if self.gaussians[0]:
            result = laplace_result(Frame.plain(self.frame.target), *self.gaussians, self.seed)
            return replace(result, run_faults=self.faults, notes=self.notes, finished=self.finished)
        if approximation and approximation.is_informative and approximation.error.ess > self._ess:
            fit, pool = approximation.sample
            free = replace(self, frame=approximation.frame, fit=fit, pool=pool, escaped=0.0)
            return approximation.with_measured_error(free._sampled(exact=False))
        return self._sampled(exact=True)

    @property
    def _ess(self) -> float:
        return 0.0 if self.pool is None else self.pool.ess

    def _sampled(self, exact: bool) -> Result:
        mixture = presenting.faithful_mixture(self.frame, self.fit, self.seed)
        if self.pool is None or not self.pool.ess:
            surface = Surface(self.frame.target, mixture.coordinates)
            result = self.earlier or unevaluated_result(surface, mixture.gaussians, self.seed)
            return replace(result, run_faults=self.faults, notes=self.notes, finished=self.finished)
        pool, prior = self.pool, self.frame.prior
        alive = pool.weights > 0
        draws, weights = pool.draws.take(alive), pool.weights[alive]
        faults = verdict.weight_faults(pool) or verdict.audit_faults(self.escaped)
        n_draws = max(int(np.ceil(pool.ess)), _LEAST_DRAWS)
        result = evaluated_result(
            self.frame,
            draws,
            pool.importance,
            weighting=weighting(pool.log_weights[alive], n_draws, self.seed, faults),
            mixture=mixture,
            finished=self.finished,
            history=history_of(self.records),
            details=self.details | {"search_complete": float(bool(self.search_settled))},
        )
        labels = self._labels(result, draws.z)
        main = labels == 0
        run_faults = [*self.faults, *[verdict.UNSETTLED_SEARCH] * (self.search_settled is False)]
        within = weights[main] / weights[main].sum()
        # A sample that a few points dominate has no spread, whatever the target's.
        if self.finished or within @ within < 1 / _LEAST_USABLE_ESS:
            run_faults += limits.resolution_faults(prior, draws.x[main], draws.z[main], within)
        run_faults += limits.reach_faults(prior, self.frame.straightening.to_user(draws.z), weights)
        edge_faults, edge_notes = self._edge_messages(draws.x, weights)
        run_faults += edge_faults
        if faults and not self.faults:
            run_faults += limits.runaway_faults(prior, result.draws)
        mixture.searched = bool(self.search_settled) and not faults and not run_faults
        notes = (*self.notes, *edge_notes)
        mixture.survey = self._survey(pool, mixture) if self.finished and exact else None
        result = replace(
            result, mixture=mixture, mode_labels=labels, run_faults=tuple(run_faults), notes=notes
        )
        if self.earlier is not None:
            result = extension.merged(self.earlier, result, self.seed)
        return with_error_of_prior(self.frame.target, result) if self.finished else result

    def _survey(self, pool: Pool, mixture: Mixture) -> ThinnedEvaluations:
        survey = survey_of(self.frame, pool, mixture, self.peaks, np.random.default_rng(self.seed))
        extended = self.earlier and self.earlier.mixture and self.earlier.mixture.survey
        return ThinnedEvaluations.join([survey, extended]) if extended else survey

    def _labels(self, result: Result, v: Array) -> Array:
        assert result.log_likelihood is not None
        heights = result.log_likelihood + (0 if result.log_prior is None else result.log_prior)
        return mode_labels(
            self.fit, v, result.weights, np.nan_to_num(heights), self.frame.periods > 0
        )

    def _edge_messages(self, x: Array, weights: Array) -> tuple[list[str], list[str]]:
        prior, rng = self.frame.prior, np.random.default_rng(self.seed)
        if not np.isfinite([prior.low[prior.free], prior.high[prior.free]]).any():
            return [], []
        prior_draws = self.frame.locate(self.frame.draw_prior(_PRIOR_DRAWS, rng))[0]
        sample = prior, x, weights, prior_draws
        return limits.edge_faults(*sample), limits.edge_notes(*sample)
