"""EM-GMA: move, reshape and reweight the components by importance-weighted EM."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from time import perf_counter
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice, check_fits_in_memory, check_range
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import entropy, normalise
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.em import FORMS, Regularisation, em_step
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.mixture import as_rows, as_weights
from workbench.engine.results import Result
from workbench.engine.results.diagnostics import Importance, assess, clip_largest, effective_size
from workbench.engine.results.result import Weighting
from workbench.engine.samplers.assembly import mixture_result, spare_seed, unevaluated_result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step, history_of
from workbench.engine.samplers.starts import MAX_DIMENSION_MADE_FULL, adopt, as_mixture
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.engine.target import Target
from workbench.paper.audit.plan import AuditInput, audited, recalled
from workbench.paper.schedules import Schedule, value_at

_TOP_K = 5
_BANKS_RECALLED = 6
# Draws kept for the audit from the first bank. Later banks are nearer the final fit, so give fewer.
_DRAWS_RECALLED = 1024
_REMEDY = "Use more sweeps, draws or components, or start from LMA's mixture."
_REACH_REMEDY = "Start with more components, over that region too, or use wb.sample."


@dataclass(frozen=True, eq=False)
class EMGMA(Sampler):
    """Population EM, which lowers KL(p ‖ q) over the means, covariances and weights.

    Each sweep draws a sample from the mixture q, weights it by p / q for the target p, and takes an
    EM step. One more sample, from the final mixture, is the result's.

    Parameters
    ----------
    start
        The first mixture. EM keeps its number of components.
    sweeps, draws_per_sweep
        The fit costs (sweeps + 1) draws_per_sweep evaluations.
    covariance
        "full", "diagonal", "isotropic" or "tied". By default full, but diagonal above 50
        dimensions unless `start` is full.
    ridge
        Added to every variance.
    max_condition
        The largest ratio allowed between the eigenvalues of a covariance.
    temperature
        T, a constant or a schedule: responsibilities are raised to the power 1 / T.
    tempering
        β, a constant or a schedule: fit p ** β.
    clip_weights
        Clip the largest importance weights to a common value while their effective sample size is
        too small to fit on. The result's own weights are never clipped.
    inertia
        A component's present shape counts as this many draws, which keeps a thinly sampled one
        from collapsing. By default, the dimension plus two.
    audit
        Whether to end with a search for mass that the draws miss, which costs further evaluations.
        A result without this audit is never `reliable`.
    preset
        "paper": 40 sweeps of 4096 draws, a ridge of 1e-6, and neither clipping nor inertia.
    """

    start: Mixture
    _: KW_ONLY
    sweeps: int = 15
    draws_per_sweep: int = 4096
    covariance: str | None = None
    ridge: float = 0.0
    max_condition: float | None = None
    temperature: Schedule = 1.0
    tempering: Schedule = 1.0
    clip_weights: bool = True
    inertia: float | None = None
    audit: bool = True
    preset: str | None = None

    _presets: ClassVar = {
        "paper": {"sweeps": 40, "ridge": 1e-6, "clip_weights": False, "inertia": 0.0}
    }

    def _check(self) -> None:
        vars(self)["start"] = as_mixture(self.start)
        self._check_counts(sweeps=0, draws_per_sweep=2)
        if self.covariance is not None:
            check_choice("covariance", self.covariance, FORMS)
        check_range("ridge", self.ridge)
        if self.max_condition is not None:
            check_range("max_condition", self.max_condition, 1)
        if self.inertia is not None:
            check_range("inertia", self.inertia)
        for sweep in range(1, max(self.sweeps, 1) + 1):
            check_range("temperature", value_at(self.temperature, sweep), above=True)
            check_range("tempering", value_at(self.tempering, sweep), 0, 1, above=True)

    def fit(
        self, data: ArrayLike, *, weights: ArrayLike | None = None, seed: Seed = None
    ) -> Result:
        """Classical EM: `sweeps` steps that raise the likelihood of `data`, one point per row.

        The result's draws come from the fitted mixture. There is no target, so it has no evidence.
        """
        started, start = perf_counter(), self.start
        rows = as_rows("data", data)
        if rows.shape[1] != start.coordinates.columns:
            raise ValueError(
                f"data has {rows.shape[1]} columns, the mixture {start.coordinates.columns}."
            )
        z = as_rows("data, in the mixture's coordinates,", start.coordinates.from_user(rows))
        masses, gaussians = as_weights(weights, len(z)), start.gaussians
        rules = replace(self._rules(gaussians, len(z)), inertia=self.inertia or 0.0)
        log_jacobian, records = masses @ start.coordinates.log_jacobian(z), []
        for sweep in range(1, self.sweeps + 1):
            before = gaussians.weights
            gaussians = em_step(gaussians, z, masses, rules, value_at(self.temperature, sweep))
            objective = log_jacobian - masses @ gaussians.log_density(z)
            records.append(_record(objective, gaussians.weights, before))
        mixture, n = Mixture.wrap(gaussians, start.coordinates, start.names), self.draws_per_sweep
        return Result(
            names=start.names or tuple(f"x{i}" for i in range(rows.shape[1])),
            points=mixture.sample(n, seed),
            weighting=Weighting(np.full(n, -np.log(n)), np.arange(n)),
            limits=start.coordinates.limits(),
            mixture=mixture,
            history=history_of(records),
            seconds=perf_counter() - started,
            settings=self.settings,
        )

    def _rules(self, gaussians: Gaussians, n: int) -> Regularisation:
        count, dimension = len(gaussians), gaussians.dimension
        small = dimension <= MAX_DIMENSION_MADE_FULL or isinstance(gaussians.form, Full)
        form = self.covariance or ("full" if small else "diagonal")
        per_component = dimension**2 if form in ("full", "tied") else dimension
        check_fits_in_memory(
            f"EM with {count:,} {form} components on {n:,} points in {dimension:,} dimensions",
            32.0 * (count * (n + per_component) + n * dimension),
            'Use fewer components or draws, or covariance="diagonal".',
        )
        inertia = dimension + 2.0 if self.inertia is None else self.inertia
        return Regularisation(form, self.ridge, self.max_condition, inertia)

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        return audited(self._fit(target, rng), self.audit, rng)

    def _fit(self, target: Target, rng: np.random.Generator) -> Plan[AuditInput]:
        surface, gaussians = adopt(target, self.start)
        rules, seed = self._rules(gaussians, self.draws_per_sweep), spare_seed(rng)
        start = partial(unevaluated_result, surface, gaussians, seed)
        yield Step("drawing from the components", surface.mixture(gaussians), start)
        records: list[dict[str, float]] = []
        assessed: list[Importance] = []
        seen: list[Evaluated] = []
        before = gaussians.weights
        for sweep in range(self.sweeps + 1):
            z = gaussians.draw(self.draws_per_sweep, rng)
            bank = yield from surface.evaluate(z)
            surface.require_density(bank, "Start from a mixture where the density is positive.")
            log_mixture = gaussians.log_density(z)
            log_ratios = bank.log_density - log_mixture
            record = _record(-normalise(log_ratios) @ log_mixture, gaussians.weights, before)
            # The first half of a run says more about the start than about the fit.
            earlier = assessed[sweep // 2 :][-_BANKS_RECALLED:]
            assessed.append(assess(log_ratios))
            records.append(record | {"ess": assessed[-1].ess})
            result = partial(_result, surface, gaussians, bank, list(records), earlier, seed)
            yield Step("EM sweeps", surface.mixture(gaussians), result, records[-1])
            if sweep < self.sweeps:
                seen.append(recalled(bank, log_ratios, _DRAWS_RECALLED // (sweep + 1) ** 2))
                tempered = value_at(self.tempering, sweep + 1) * bank.log_density - log_mixture
                weights, before = self._fitting_weights(tempered, surface), gaussians.weights
                temperature = value_at(self.temperature, sweep + 1)
                gaussians = em_step(gaussians, z, weights, rules, temperature)
        return AuditInput(surface, gaussians, bank, log_ratios, _REACH_REMEDY, seen)

    def _fitting_weights(self, log_ratios: Array, surface: Surface) -> Array:
        enough = int(min(np.sqrt(len(log_ratios)) + 2 * surface.dimension, len(log_ratios) / 4))
        if self.clip_weights and effective_size(log_ratios) < enough:
            return clip_largest(log_ratios, enough)
        return normalise(log_ratios)


def _record(cross_entropy: float | Array, weights: Array, before: Array) -> dict[str, float]:
    return {
        "objective": float(cross_entropy),
        "weight_entropy": entropy(weights),
        "top_k_mass": float(np.sort(weights)[-_TOP_K:].sum()),
        "l1_movement": float(np.abs(weights - before).sum()),
    }


def _result(
    surface: Surface,
    gaussians: Gaussians,
    bank: Evaluated,
    records: list[dict[str, float]],
    earlier: list[Importance],
    seed: int,
) -> Result:
    history = history_of(records)
    return mixture_result(surface, gaussians, bank, seed, _REMEDY, earlier=earlier, history=history)
