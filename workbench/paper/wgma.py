"""Weights-only GMA: fix the components, and fit their weights on one bank of draws."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from workbench._checks import check_choice, check_range
from workbench._typing import Array
from workbench.engine.kernels.resampling import RESAMPLERS
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result
from workbench.engine.samplers.assembly import spare_seed, unevaluated_result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step, history_of
from workbench.engine.samplers.starts import adopt, as_mixture
from workbench.engine.samplers.surface import Surface
from workbench.engine.target import Target
from workbench.paper import descent, gradients, updates
from workbench.paper.audit.plan import AuditInput, audited
from workbench.paper.bank import Bank, draw_bank
from workbench.paper.schedules import Harmonic, Schedule

_FLOOR_RANGES = {"density_floor": (0.0, np.inf, False), "target_floor": (0.0, np.inf, False)}
_SCHEDULE_RANGES = descent.RANGES | _FLOOR_RANGES
_HELLINGER_ORDER = 0.5


@dataclass(frozen=True, eq=False)
class WGMA(Sampler):
    """Weights-only Gaussian mixture approximation.

    The sampler draws M points from each of N fixed components, and evaluates the target once on
    these draws, the *bank*. It then minimises a divergence of the mixture q from the target p over
    the weights. The step size and every stabiliser may be a constant or a schedule: any function of
    the iteration k = 1, 2, ..., such as those of `wb.schedules`.

    Parameters
    ----------
    start
        The components and their first weights.
    draws_per_component
        M, so the fit costs N M evaluations.
    iterations
        K, the maximum number of iterations.
    update
        "mirror", "projected", "clip", or a function `(weights, gradient, step) -> weights`. The
        rule is applied only to components that have a draw of positive density.
    gradient
        "monte_carlo" averages all M draws; "mini_batch" `batch_size` of them, chosen afresh each
        iteration; "single_draw" one. "mean_draw" uses the draws' mean, for N more evaluations.
        "density_weighted" is the sum printed in the paper's Algorithm 1, which is biased.
    divergence_order
        a in [0, 1]: each component's mean of log(q/p) becomes -(1/a) log mean (p/q)^a. 0 fits the
        paper's KL(q ‖ p), 0.5 the Hellinger distance, and 1 KL(p ‖ q). Orders above 0 need the
        "monte_carlo" gradient. By default it is 0.5 for mirror descent on that gradient without
        `exact_entropy`, and otherwise 0. The history's objective is KL(q ‖ p) at every order.
        Where tiny components do not overlap, in ten dimensions or more, one lucky draw can win all
        the weight at an order above 0. Order 0 is steadier there.
    step_size
        η. By default 1 / (1 + λ) for mirror descent, decaying if the gradient is noisy, and
        1 / (N √k) for other updates. For "density_weighted" it is divided by the size of the sum.
    tolerance, patience
        Stop once the weights have moved less than `tolerance` in L1 for `patience` consecutive
        iterations, and every stabiliser has reached its final value. An iteration also counts if
        the Monte Carlo estimate of KL(q ‖ p) is below zero, since further descent only overfits the
        bank. A tolerance of 0 never stops early. By default it is 0.01 for full steps of mirror
        descent, and 0.001 for shorter ones.
    tempering
        β: fit p ** β.
    temperature
        τ: raise the updated weights to the power 1 / τ.
    entropy_penalty
        λ: add the gradient of λ Σ w log w, which favours even weights.
    mixing
        α: move only this share of the way to the updated weights.
    polyak_window
        L: report the mean of the last L iterates.
    standardise
        Centre log p over the bank and divide it by its sd, raised to this power (True is 1).
    density_floor, target_floor
        Added to q and to p inside the logarithms. By default mirror descent has none, and other
        updates, which need them, get floors that follow the bank's own density and so suit any
        scale and dimension.
    weight_floor
        The share of the weight that is spread evenly after each update.
    centre_gradient
        Subtract the gradient's weighted mean, so that "clip" ignores the target's constant.
    exact_entropy
        Use each component's exact entropy, not its bank average. It removes noise of sd
        √(d / 2M) where narrow components do not overlap, as in high dimension.
    precompute
        Keep the table of component densities. False rebuilds it each iteration, to save memory.
    cutoff
        Densities this many nats below the largest at a draw are left out of the table.
    resampling
        How `draws` are taken from the bank: "stratified" or "multinomial".
    top_k
        The number of largest weights whose sum the history records.
    audit
        Whether to end with a search for mass that the draws miss, which costs further evaluations.
        A result without this audit is never `reliable`.
    preset
        "paper": projected descent on KL(q ‖ p) with step 0.1 / k, its floors, no early stop, and
        multinomial resampling.

    Notes
    -----
    Tempering, temperature, the entropy penalty and standardising all move the optimum. End their
    schedules at 1, 1, 0 and 0 to fit the target itself.
    """

    start: Mixture
    _: KW_ONLY
    draws_per_component: int = 20
    iterations: int = 200
    update: str | updates.UpdateRule = "mirror"
    gradient: str = "monte_carlo"
    batch_size: int = 4
    divergence_order: float | None = None
    step_size: Schedule | None = None
    tolerance: float | None = None
    patience: int = 3
    tempering: Schedule = 1.0
    temperature: Schedule = 1.0
    entropy_penalty: Schedule = 0.0
    mixing: Schedule = 1.0
    polyak_window: Schedule = 1
    standardise: Schedule = False
    density_floor: Schedule | None = None
    target_floor: Schedule | None = None
    weight_floor: Schedule = 0.0
    centre_gradient: bool = True
    exact_entropy: bool = False
    precompute: bool = True
    cutoff: float = 18.0
    resampling: str = "stratified"
    top_k: int = 5
    audit: bool = True
    preset: str | None = None

    _presets: ClassVar = {
        "paper": {
            "update": "projected",
            "divergence_order": 0.0,
            "step_size": Harmonic(0.1),
            "iterations": 800,
            "tolerance": 0.0,
            "density_floor": 1e-9,
            "target_floor": 1e-12,
            "centre_gradient": False,
            "cutoff": 36.0,
            "resampling": "multinomial",
        }
    }

    def _check(self) -> None:
        vars(self)["start"] = as_mixture(self.start)
        self._check_counts(draws_per_component=1, iterations=1, batch_size=1, patience=1, top_k=1)
        if not callable(self.update):
            check_choice("update", self.update, updates.UPDATES)
        check_choice("gradient", self.gradient, gradients.GRADIENTS)
        check_choice("resampling", self.resampling, RESAMPLERS)
        if self.tolerance is not None:
            check_range("tolerance", self.tolerance)
        check_range("cutoff", self.cutoff, 1, 80)
        if self.gradient == "mini_batch" and self.batch_size > self.draws_per_component:
            raise ValueError(
                f"batch_size is {self.batch_size}, but must not exceed draws_per_component, "
                f"{self.draws_per_component}."
            )
        if self.divergence_order is not None:
            check_range("divergence_order", self.divergence_order, 0, 1)
        if self.divergence_order and self.gradient != "monte_carlo":
            raise ValueError(
                f"divergence_order is {self.divergence_order}, but gradient={self.gradient!r} "
                "works only at order 0. Leave the order out, or use gradient='monte_carlo'."
            )
        self._scheduled(1)
        self._scheduled(self.iterations)

    def _scheduled(self, iteration: int) -> dict[str, Any]:
        """The value of every schedule at one iteration."""
        values = descent.scheduled(
            self, _SCHEDULE_RANGES, iteration, optional=("step_size", *_FLOOR_RANGES)
        )
        unset = 0.0 if self.update == "mirror" else None
        return {name: unset if value is None else value for name, value in values.items()}

    def _default_step(self, iteration: int, count: int, entropy_penalty: float) -> float:
        step = descent.default_step(self.update, iteration, count, entropy_penalty)
        noisy = self.update == "mirror" and self.gradient in ("single_draw", "mini_batch")
        return min(1.0, 4 / iteration) * step if noisy else step

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        return audited(self._fit(target, rng), self.audit, rng)

    def _fit(self, target: Target, rng: np.random.Generator) -> Plan[AuditInput]:
        bank, _ = yield from self.fit_weights(*adopt(target, self.start), rng)
        return bank.sample()

    def fit_weights(
        self, surface: Surface, gaussians: Gaussians, rng: np.random.Generator
    ) -> Plan[tuple[Bank, Array]]:
        """The plan for given components. It returns the bank and the final log shares."""
        seed = spare_seed(rng)
        if varying := self._has_schedule():
            for iteration in range(2, self.iterations):
                self._scheduled(iteration)
        start = partial(unevaluated_result, surface, gaussians, seed)
        yield Step("drawing from the components", surface.mixture(gaussians), start)
        bank = yield from draw_bank(
            surface, gaussians, self.draws_per_component, self.cutoff, self.precompute, rng
        )
        gradient = yield from self._gradient_for(bank, rng)

        log_shares = reported = bank.first_log_shares()
        gradient.measure(log_shares)
        records: list[dict[str, float]] = []
        average = descent.TailAverage(self.polyak_window)
        final, calm = self._scheduled(self.iterations), 0
        for iteration in range(1, self.iterations + 1):
            now = self._scheduled(iteration) if varying else final.copy()
            if self.step_size is None:
                step = self._default_step(iteration, len(gaussians), now["entropy_penalty"])
                now["step_size"] = step / gradient.scale
            before, log_shares = log_shares, self._advance(bank, gradient, log_shares, now)
            shares = np.exp(log_shares)
            movement = float(np.abs(shares - np.exp(before)).sum())
            objective = gradient.measure(log_shares)
            records.append(descent.record(objective, shares, movement, self.top_k))
            reported = average.add(log_shares, round(now["polyak_window"]))
            result = partial(self._result, bank, reported, records, iteration, seed)
            mixture = surface.mixture(bank.fitted(reported))
            yield Step("fitting weights", mixture, result, records[-1])
            settled = all(now[name] == final[name] for name in now if name != "step_size")
            resting = movement < self._tolerance(now) or self._fits_noise(bank, objective)
            calm = calm + 1 if settled and resting else 0
            if calm >= max(self.patience, now["polyak_window"]):
                break
        return bank, reported

    def _fits_noise(self, bank: Bank, objective: float) -> bool:
        """Whether the estimated KL divergence is negative, so that descent only overfits."""
        comparable = self.gradient == "monte_carlo" and not self.exact_entropy
        return comparable and self.tolerance != 0 and objective < -bank.importance.log_evidence

    def _tolerance(self, now: dict[str, Any]) -> float:
        if self.tolerance is not None:
            return self.tolerance
        full_step = self.update == "mirror" and now["step_size"] >= 1 and now["mixing"] == 1
        return 1e-2 if full_step else 1e-3

    def _has_schedule(self) -> bool:
        return any(callable(getattr(self, name)) for name in _SCHEDULE_RANGES)

    def _order(self) -> float:
        if self.divergence_order is not None:
            return self.divergence_order
        plain = self.update == "mirror" and self.gradient == "monte_carlo"
        return _HELLINGER_ORDER if plain and not self.exact_entropy else 0.0

    def _gradient_for(self, bank: Bank, rng: np.random.Generator) -> Plan[gradients.Gradient]:
        if order := self._order():
            return gradients.PowerMeanGradient(bank, order, self.exact_entropy, rng)
        if self.gradient == "mean_draw":
            at_means = gradients.MeanDrawGradient(bank, None, False, rng)
            yield from at_means.prepare(self.cutoff)
            return at_means
        if self.gradient == "density_weighted":
            return gradients.DensityWeightedGradient(bank, None, self.exact_entropy, rng)
        batch_size = {"single_draw": 1, "mini_batch": self.batch_size}.get(self.gradient)
        return gradients.Gradient(bank, batch_size, self.exact_entropy, rng)

    def _advance(
        self, bank: Bank, gradient: gradients.Gradient, log_shares: Array, now: dict[str, Any]
    ) -> Array:
        living = bank.live_counts > 0
        shaping = gradients.Shaping(
            now["tempering"], now["standardise"], now["density_floor"], now["target_floor"]
        )
        slope, current = gradient.estimate(shaping)[living], log_shares[living]
        moved = descent.advance(self.update, current, slope, now, centre=self.centre_gradient)
        advanced = np.full(len(living), -np.inf)
        advanced[living] = moved
        return advanced

    def _result(
        self, bank: Bank, log_shares: Array, records: list[dict[str, float]], length: int, seed: int
    ) -> Result:
        return bank.result(log_shares, history_of(records[:length]), self.resampling, seed)
