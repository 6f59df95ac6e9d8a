"""Weights-only GMA around the parameters of a trained network."""

import time
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from workbench._checks import check_choice, check_range
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import entropy
from workbench.engine.samplers.base import Settings
from workbench.engine.samplers.driver import whole_seed
from workbench.engine.samplers.plan import history_of
from workbench.networks import bank, curvature
from workbench.networks.ensemble import MixtureEnsemble
from workbench.networks.objective import NetworkObjective
from workbench.networks.subset import Choice, Subset, Tree
from workbench.paper import descent, updates
from workbench.paper.schedules import Harmonic, Schedule

_TOP_K = 5
_NEARLY_EVEN = 0.1  # nats below the entropy of equal weights
_COARSEST = 0.05  # nats of rounding for each parameter, beside the 0.5 that its noise costs


class Scoring(NamedTuple):
    """A scored bank, the log posterior at the trained network, and what they cost."""

    scored: bank.ScoredBank
    peak: float
    n_evaluations: int
    seconds: float
    seed: int


@dataclass(frozen=True, eq=False)
class NetworkWGMA(Settings):
    """Fit a mixture of diagonal Gaussians around a trained network, by descending KL(q ‖ p).

    Components that differ only by a small random offset are equally good, so their weights have
    nothing to learn. By default they differ in width, and the weights choose among the widths.

    Parameters
    ----------
    components, draws_per_component
        N and M. Scoring the bank takes N M evaluations.
    widths
        The sd of the narrowest and of the widest component, in units of the scale. The rest lie
        between, in geometric steps. A single number gives all the same width.
    jitter
        The sd of each centre's random offset from the trained values, in units of the scale.
    exact_entropy
        Use each component's exact entropy. Its bank average has noise of sd √(d / 2M).
    reduce_variance
        Score all components on the same noise, so that none wins by luck; mirror each draw, which
        cancels the slope of log p; and take out of log p the part that follows the noise's length.
        It needs an even M and `exact_entropy`.
    iterations, update, step_size, tempering, temperature, entropy_penalty, mixing, polyak_window,\
    standardise, weight_floor
        As in `wb.WGMA`.
    preset
        "paper": the settings of its smaller language model, for `scale=0.001 ** 0.5`. Its 200
        components of one width descend a standardised log p by projected steps of 0.2 / k.
    """

    _: KW_ONLY
    components: int = 16
    draws_per_component: int = 16
    widths: float | tuple[float, float] = (0.125, 2.0)
    jitter: float = 0.0
    exact_entropy: bool = True
    reduce_variance: bool = True
    iterations: int = 50
    update: str | updates.UpdateRule = "mirror"
    step_size: Schedule | None = None
    tempering: Schedule = 1.0
    temperature: Schedule = 1.0
    entropy_penalty: Schedule = 0.0
    mixing: Schedule = 1.0
    polyak_window: Schedule = 1
    standardise: Schedule = False
    weight_floor: Schedule = 0.0
    preset: str | None = None

    _presets: ClassVar = {
        "paper": {
            "components": 200,
            "draws_per_component": 8,
            "widths": 1.0,
            "jitter": 0.0005 / 0.001**0.5,
            "reduce_variance": False,
            "iterations": 200,
            "update": "projected",
            "step_size": Harmonic(0.2),
            "standardise": True,
        }
    }

    def run(
        self,
        parameters: Tree,
        log_posterior: bank.LogPosterior,
        *,
        subset: Choice = "all",
        scale: Tree = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> MixtureEnsemble:
        """Score the bank and fit the weights. `parameters` is never changed.

        Parameters
        ----------
        parameters
            The trained network: an equinox module, or any tree of arrays, such as a dict.
        log_posterior
            A JAX function of a whole network, which returns one number. It must be the same
            function at every call: turn dropout off, and fix the batch. Bind large data with
            `equinox.Partial`, which keeps them out of the compiled program.
        subset
            What to sample: "all", "head" (the attribute or key `head`), "last_block" (the last of
            `blocks`), or a function that returns a part of the network, or a tuple of parts.
        scale
            The unit of each parameter's noise: a number, or a tree like the subset or the whole
            network, such as that of `curvature_scale`. By default one is measured for each array,
            without gradients.
        seed
            An int or a NumPy Generator. Without one a fresh seed is drawn, and kept in `settings`.
        progress
            Whether to show a progress bar. By default, only on a screen and for a long run.
        """
        scoring = self.score_bank(
            parameters, log_posterior, subset=subset, scale=scale, seed=seed, progress=progress
        )
        fitted = self.fit_weights(scoring)
        return replace(fitted, seconds=scoring.seconds + fitted.seconds)

    def score_bank(
        self,
        parameters: Tree,
        log_posterior: bank.LogPosterior,
        *,
        subset: Choice = "all",
        scale: Tree = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Scoring:
        """The first half of `run`, and nearly all of its cost."""
        started, seed = time.perf_counter(), whole_seed(seed)
        part = Subset.of(parameters, subset)
        peak = _at_trained_network(part, log_posterior)
        probe_key, key = map(jax.random.key, np.random.default_rng(seed).integers(2**31, size=2))
        if scale is None:
            sds, probes = curvature.probe(part, log_posterior, peak, probe_key)
        else:
            sds, probes = part.flatten("scale", scale), 0
        widths = jnp.asarray(np.geomspace(*self._width_limits(), self.components), sds.dtype)
        components = bank.NetworkComponents(
            part, sds, widths, key, self.jitter, self.reduce_variance
        )
        scored = bank.score(components, log_posterior, self.draws_per_component, progress)
        if not np.isfinite(scored.log_target).all(1).any():
            raise ValueError(
                "Every component has a draw at which the log posterior is NaN or infinite. Use a "
                "smaller `scale`, and sample a positive parameter through its logarithm."
            )
        evaluations = 1 + probes + scored.log_target.size
        return Scoring(scored, peak, evaluations, time.perf_counter() - started, seed)

    def fit_weights(self, scoring: Scoring) -> MixtureEnsemble:
        """The second half. The bank may come from a sampler that differs in how it descends."""
        started, components, peak = time.perf_counter(), scoring.scored.components, scoring.peak
        objective = NetworkObjective(
            scoring.scored, self.exact_entropy, peak if components.paired else None
        )
        log_weights, history = self._descend(objective)
        weights = _among_all(np.exp(log_weights), objective.living)
        return MixtureEnsemble(
            components,
            weights,
            history,
            log_evidence_bound=-_divergence(objective, log_weights),
            ess=objective.ess(log_weights),
            n_evaluations=scoring.n_evaluations,
            seconds=time.perf_counter() - started,
            warnings=(*_rounding(peak, components.subset), *self._warnings(objective, weights)),
            settings=self.settings | {"seed": scoring.seed},
        )

    def _check(self) -> None:
        self._check_counts(components=1, draws_per_component=1, iterations=1)
        vars(self)["jitter"] = check_range("jitter", self.jitter)
        self._width_limits()
        if not callable(self.update):
            check_choice("update", self.update, updates.UPDATES)
        if not self.exact_entropy:
            self._fill({"reduce_variance": False})
        if self.reduce_variance and (self.draws_per_component % 2 or not self.exact_entropy):
            raise ValueError(
                "reduce_variance needs exact_entropy, and an even draws_per_component to make "
                f"pairs of (it is {self.draws_per_component}). Or set reduce_variance=False."
            )
        for iteration in range(1, self.iterations + 1):
            self._scheduled(iteration)

    def _width_limits(self) -> tuple[float, float]:
        limits = self.widths if isinstance(self.widths, tuple | list) else (self.widths,) * 2
        values = [check_range("Each of widths", value, above=True) for value in limits]
        if len(values) != 2 or values[0] > values[1]:
            raise ValueError(f"widths must be a number or (narrowest, widest), not {self.widths}.")
        if self.components == 1 and values[0] < values[1]:
            raise ValueError("One component has one width: give widths as a single number.")
        return values[0], values[1]

    def _scheduled(self, iteration: int) -> dict[str, Any]:
        now = descent.scheduled(self, descent.RANGES, iteration, optional=("step_size",))
        if now["step_size"] is None:
            now["step_size"] = descent.default_step(
                self.update, iteration, self.components, now["entropy_penalty"]
            )
        return now

    def _descend(self, objective: NetworkObjective) -> tuple[Array, dict[str, Array]]:
        count = objective.living.sum()
        log_weights = reported = np.full(count, -np.log(count))
        overlap = objective.log_overlap(log_weights)
        average, records, path = descent.TailAverage(self.polyak_window), [], []
        # A Euclidean step can reach a weight of 0, where the gradient of KL is infinite.
        floor = -np.inf if self.update == "mirror" else descent.LOG_NEGLIGIBLE_WEIGHT
        for iteration in range(1, self.iterations + 1):
            now, before = self._scheduled(iteration), np.exp(log_weights)
            slope = objective.gaps(overlap, now["tempering"], now["standardise"])
            log_weights = descent.advance(self.update, log_weights, slope, now, centre=True)
            overlap = objective.log_overlap(np.maximum(log_weights, floor))
            weights = np.exp(log_weights)
            value, movement = weights @ objective.gaps(overlap), np.abs(weights - before).sum()
            records.append(descent.record(float(value), weights, movement, _TOP_K))
            path.append(_among_all(weights, objective.living))
            reported = average.add(log_weights, round(now["polyak_window"]))
        return reported, history_of(records) | {"weights": np.array(path)}

    def _warnings(self, objective: NetworkObjective, weights: Array) -> list[str]:
        found, living, final = [], objective.living, self._scheduled(self.iterations)
        if not living.all():
            found.append(
                f"{np.sum(~living)} of {len(living)} components have a draw at which the log "
                "posterior is NaN or infinite, and so have no weight. Lower `widths` to avoid that."
            )
        uneven = entropy(weights) < np.log(living.sum()) - _NEARLY_EVEN
        if uneven and not objective.differ_beyond_noise(final["tempering"], final["standardise"]):
            found.append(
                "The weights may follow the bank's noise: the components' scores differ no more "
                "than their draws explain. Compare with `equally_weighted()`, or give the "
                "components different `widths`."
            )
        narrowest, widest = self._width_limits()
        for end, name, change in ((0, "narrowest", "Lower"), (-1, "widest", "Raise")):
            if narrowest < widest and weights[end] > 0.5:
                found.append(
                    f"The {name} component has most of the weight, so the best width may lie "
                    f"beyond it. {change} `scale` or `widths`."
                )
        return found


def _at_trained_network(part: Subset, log_posterior: bank.LogPosterior) -> float:
    if not callable(log_posterior):
        raise TypeError(f"log_posterior must be a function, not {type(log_posterior).__name__}.")
    try:
        value = _evaluate(part, log_posterior)
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            "JAX could not trace log_posterior. Write it with jax.numpy, and without `float`, "
            "NumPy calls or `if` on the parameters."
        ) from error
    if value is None or np.shape(value) != ():
        got = "None" if value is None else f"the shape {np.shape(value)}"
        raise ValueError(f"log_posterior must return one number, not {got}. Sum over the examples.")
    if not np.isfinite(value):
        raise ValueError(f"log_posterior is {value} at the trained parameters, but must be finite.")
    return float(value)


@eqx.filter_jit
def _evaluate(part: Subset, log_posterior: bank.LogPosterior) -> jax.Array:
    return log_posterior(part.network(part.trained))


def _rounding(peak: float, part: Subset) -> list[str]:
    step = abs(float(np.spacing(part.working_dtype.type(peak))))
    if step <= _COARSEST * part.trained.size:
        return []
    return [
        f"The log posterior is {peak:.3g}, where {part.working_dtype} rounds it in steps of "
        f"{step:.2g}: too coarse to tell the widths apart. Leave out its constant terms, or set "
        "JAX_ENABLE_X64=1 and use float64 parameters."
    ]


def _divergence(objective: NetworkObjective, log_weights: Array) -> float:
    """KL(q ‖ p) - log evidence."""
    held = np.isfinite(log_weights)
    gaps = objective.gaps(objective.log_overlap(log_weights))
    return float(np.exp(log_weights[held]) @ gaps[held])


def _among_all(values: Array, living: Array) -> Array:
    spread = np.zeros(len(living))
    spread[living] = values
    return spread
