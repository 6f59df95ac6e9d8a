"""LMA: one Laplace approximation per mode, weighted by its evidence."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_fits_in_memory, check_range
from workbench._typing import Array
from workbench.engine.kernels.logspace import entropy
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.mixture import as_rows
from workbench.engine.results import Result
from workbench.engine.samplers.assembly import mixture_result, spare_seed, unevaluated_result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step, history_of
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import measure_shape
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak, Peaks, as_gaussians
from workbench.engine.samplers.search.slopes import Differences, Noise, Probe, slopes_for
from workbench.engine.samplers.search.trial_points import (
    evaluate_trial_points,
    guessed_points,
    prior_gaussian,
    promising,
)
from workbench.engine.samplers.starts import in_target_order, unconstrained
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.engine.target import Target
from workbench.paper.audit.plan import AuditInput, audited
from workbench.paper.flat_peaks import FlatPeaks

_TRIALS_PER_START = 16
_HESSIAN_STEP = 0.02
_REMEDY = "Refine it with EMGMA, raise the inflation, or use more starts."
_REACH_REMEDY = (
    "If that is another mode, use several times as many starts. If it is a tail, refine the "
    "mixture with EMGMA. Or use wb.sample."
)


@dataclass(frozen=True, eq=False)
class LMA(Sampler):
    """Laplace mixture approximation, in the target's unconstrained coordinates.

    The sampler runs a local optimisation from each of several starts, merges those that reach the
    same mode, and puts on each mode a Gaussian of covariance κ² H⁻¹ + λ I, weighted by the mode's
    Laplace evidence. H is the negative Hessian of the log density. Derivatives are finite
    differences unless the target has a `gradient`. Curvature does not give the width of a flat
    peak, so there H⁻¹, the centre and the evidence are estimated by importance sampling.

    Parameters
    ----------
    starts
        The number of local optimisations, which begin at promising draws from the prior. Or the
        starting points themselves, one per row, or a Mixture or Result whose centres they are.
    inflation, floor
        κ and λ.
    merge_within
        Modes within this many standard deviations of each other are merged.
    min_weight
        Modes with a smaller share of the evidence are dropped.
    components
        If this exceeds the number of modes, they are split into this many components in proportion
        to their weights, which lets EM-GMA fit a shape that is not Gaussian.
    jitter
        The scatter of those components, in standard deviations of their mode.
    draws
        The size of the result's sample, each draw costing one evaluation.
    iterations, tolerance
        An optimisation ends after `iterations` steps, or once it expects to gain less than
        `tolerance` in log density.
    measure_flat_peaks
        Whether to detect and measure flat peaks. If false, as in the paper, they get far too much
        width and weight.
    audit
        Whether to end with a search for mass that the draws miss, which costs further evaluations.
        A result without this audit is never `reliable`.
    """

    starts: int | ArrayLike | Mixture | Result = 16
    _: KW_ONLY
    inflation: float = 1.0
    floor: float = 0.0
    merge_within: float = 0.5
    min_weight: float = 1e-8
    components: int = 1
    jitter: float = 0.5
    draws: int = 4096
    iterations: int = 300
    tolerance: float = 1e-6
    measure_flat_peaks: bool = True
    audit: bool = True

    def _check(self) -> None:
        if isinstance(self.starts, Result):
            vars(self)["starts"] = self.starts.mixture
        if np.isscalar(self.starts) or self.starts is None:
            self._check_counts(starts=1)
        elif not isinstance(self.starts, Mixture):
            vars(self)["starts"] = as_rows("starts", self.starts)  # type: ignore[arg-type]
        self._check_counts(components=1, draws=2, iterations=1)
        for name in ("inflation", "merge_within", "tolerance"):
            check_range(name, getattr(self, name), above=True)
        check_range("floor", self.floor)
        check_range("jitter", self.jitter)
        check_range("min_weight", self.min_weight, 0, 1)

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        return audited(self._fit(target, rng), self.audit, rng)

    def _fit(self, target: Target, rng: np.random.Generator) -> Plan[AuditInput]:
        check_fits_in_memory(
            f"A sample of {self.draws:,} draws in {target.dimension:,} dimensions",
            32.0 * self.draws * (target.dimension + 3),
            "Use fewer draws.",
        )
        surface, seed = Surface(target), spare_seed(rng)
        nothing = partial(unevaluated_result, surface, prior_gaussian(surface), seed)
        yield Step("sampling the prior", None, nothing)
        starts, noise = yield from self._starting_points(surface, rng)
        slopes = slopes_for(surface, noise)
        scale, peaks = surface.prior.scale, Peaks(surface.dimension)
        climbs = [
            Climb(z, height, np.diag(scale), scale)
            for z, height in zip(starts.z, starts.log_density, strict=True)
        ]
        records: list[dict[str, float]] = []

        def report() -> Step:
            best = max(climb.height for climb in climbs)
            records.append({"objective": -best, "modes": len(peaks)})
            positions = surface.coordinates.to_user(np.array([climb.z for climb in climbs]))
            if not len(peaks):
                return Step("optimising", None, nothing, records[-1], positions)
            found = as_gaussians(list(peaks))
            result = partial(unevaluated_result, surface, found, seed)
            return Step("optimising", surface.mixture(found), result, records[-1], positions)

        pending, review = climbs, FlatPeaks(surface, noise, self.merge_within, self.min_weight, rng)
        while pending:
            probes = [self._explore(climb, slopes, peaks) for climb in pending]
            arrived = yield from in_lockstep(surface, probes, report)
            if not (self.measure_flat_peaks and (yield from review.measure(peaks))):
                break
            peaks = review.peaks()
            yield report()
            # A flat peak's Gaussian may have stopped climbs that were bound for other peaks.
            stopped = [climb for climb, done in zip(pending, arrived, strict=True) if not done]
            pending = [climb for climb in stopped if not self._known(peaks, climb)]
        modes = self._worthwhile(peaks)
        gaussians = self._split(as_gaussians(modes, self.inflation, self.floor), rng)
        mixture = surface.mixture(gaussians)
        yield Step("drawing", mixture, partial(unevaluated_result, surface, gaussians, seed))
        draws = yield from surface.evaluate(gaussians.draw(self.draws, rng))
        surface.require_density(draws, "The modes may lie on a wall: try EMGMA or wb.sample.")
        records.append(
            {**records[-1], "modes": len(modes), "weight_entropy": entropy(mixture.weights)}
        )
        result = partial(_result, surface, gaussians, draws, modes, records, seed)
        yield Step("drawing", mixture, result, records[-1])
        log_ratios = draws.log_density - gaussians.log_density(draws.z)
        return AuditInput(surface, gaussians, draws, log_ratios, _REACH_REMEDY)

    def _starting_points(
        self, surface: Surface, rng: np.random.Generator
    ) -> Plan[tuple[Evaluated, Noise]]:
        target = surface.target
        if isinstance(self.starts, int):
            trial_points = yield from evaluate_trial_points(
                surface, _TRIALS_PER_START * self.starts, rng
            )
            rows = promising(
                trial_points.z, trial_points.log_density, self.starts, surface.prior.scale
            )
            if len(guessed_points(surface)) and trial_points.alive[0] and 0 not in rows:
                rows[-1] = 0
            return trial_points.take(rows), Noise.judged_from(trial_points.log_likelihood)
        mixture = self.starts if isinstance(self.starts, Mixture) else None
        x = np.asarray(self.starts) if mixture is None else mixture.centres
        names = mixture.names if mixture else None
        if mixture is not None and mixture.dimension == target.dimension:
            x, names = in_target_order(x, names, target), None
        if x.shape[1] not in (len(target.names), target.dimension):
            raise ValueError(f"starts has {x.shape[1]} columns, but a point is {target.names}.")
        z = unconstrained(target, in_target_order(x, names, target))
        if not len(z):
            raise ValueError("Every one of the starts lies on or outside the edge of the support.")
        # Starts are often round numbers, whose values say nothing of the function's precision.
        nearby = z[:1] + 1e-3 * surface.prior.scale * rng.standard_normal((4, z.shape[1]))
        evaluated = yield from surface.evaluate(np.concatenate([z, nearby]))
        given = evaluated.take(slice(len(z)))
        surface.require_density(given, "Give starts at which the density is positive.")
        return given.take(given.alive), Noise.judged_from(evaluated.log_likelihood)

    def _known(self, peaks: Peaks, climb: Climb) -> bool:
        return bool((peaks.distances(climb.z) < self.merge_within**2).any())

    def _explore(self, climb: Climb, slopes: Differences, peaks: Peaks) -> Probe[bool]:
        """Climb, and add the peak. Returns False if the climb stopped near a known one."""
        known = partial(self._known, peaks)
        arrived = yield from climb.ascend(slopes, self.tolerance, self.iterations, known)
        if not arrived or known(climb):
            return False
        index = peaks.add(climb.z, climb.height, climb.root * 1e-2)
        shape = yield from measure_shape(
            slopes, climb.z, climb.height, climb.root, _HESSIAN_STEP, symmetric=True
        )
        peaks.revise(index, shape.z, shape.height, shape.root)
        peaks[index].regular = shape.regular
        return True

    def _worthwhile(self, peaks: Peaks) -> list[Peak]:
        """Distinct modes, heaviest first."""
        modes = sorted(peaks.distinct(self.merge_within), key=lambda peak: -peak.log_mass)
        shares: Array = as_gaussians(modes).weights
        return modes[: max(1, int((shares >= max(self.min_weight, 1e-300)).sum()))]

    def _split(self, modes: Gaussians, rng: np.random.Generator) -> Gaussians:
        if self.components <= len(modes):
            return modes
        extra = stratified(modes.weights, self.components - len(modes), rng)
        parents = np.sort(np.concatenate([np.arange(len(modes)), extra]))
        siblings = np.bincount(parents)[parents]
        scatter = modes.form.offsets(parents, modes.dimension, rng) * (siblings > 1)[:, None]
        return Gaussians(
            modes.means[parents] + self.jitter * scatter,
            modes.form.take(parents),
            modes.weights[parents] / siblings,
        )


def _result(
    surface: Surface,
    gaussians: Gaussians,
    draws: Evaluated,
    modes: list[Peak],
    records: list[dict[str, float]],
    seed: int,
) -> Result:
    result = mixture_result(surface, gaussians, draws, seed, _REMEDY, history=history_of(records))
    laplace = float(np.logaddexp.reduce([mode.log_mass for mode in modes]))
    notes = []
    if irregular := sum(not mode.regular for mode in modes):
        notes.append(
            f"At {irregular} of {len(modes)} modes the density is flat, cut by a wall or not at a "
            "maximum, so the Laplace shape there is a guess. Refine the mixture with EMGMA."
        )
    details = result.details | {"laplace_log_evidence": laplace, "modes": len(modes)}
    return replace(result, details=details, notes=tuple(notes))
