"""What the Markov chain baselines share: their starts, the warm-up and the run."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from workbench._checks import check_choice, check_fits_in_memory, check_range
from workbench._typing import Array
from workbench.baselines import adaptation, transitions
from workbench.baselines.base import Baseline
from workbench.baselines.chain_record import ChainRecord
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine, random_key
from workbench.baselines.missed_modes import look_for_missed_mode
from workbench.baselines.starts import checked_start, starting_points
from workbench.baselines.transitions import (
    LONGEST_CHUNK,
    ChainState,
    Findings,
    Preconditioner,
    Trace,
    Transition,
)
from workbench.engine.samplers.plan import Plan, Reserve, Step
from workbench.errors import ZeroDensityError

_METRICS = ("auto", "dense", "diagonal", "identity")
_MAX_DIMENSION_DENSE = 30
_STARTS_TRIED = 200
_FEWEST_ITERATIONS_IN_A_BUDGET = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkovChains(Baseline):
    """Settings that MH, HMC, NUTS and LMC have in common.

    Parameters
    ----------
    draws, chains
        The draws that each chain keeps, and the number of chains.
    warmup
        Iterations that tune each chain, and are then discarded.
    thin
        Keep one iteration in this many.
    start
        By default, draws from the prior or around `x0`. Otherwise one point for all chains, one
        for each, a Mixture or Result to draw from, or "origin": zero in unconstrained coordinates.
    metric
        The shape that warm-up learns: "dense", "diagonal" or "identity". "auto" is dense up to 30
        parameters and diagonal beyond, but the identity if the step is fixed.
    target_acceptance
        The acceptance rate to which warm-up tunes the step.
    preset
        "paper" runs one chain from the origin, with a fixed step and no adaptation.
    """

    draws: int = 1000
    chains: int = 4
    warmup: int = 1000
    thin: int = 1
    start: Any = None
    metric: str = "auto"
    target_acceptance: float | None = None
    preset: str | None = None

    @property
    @abstractmethod
    def _fixed_step(self) -> float | None:
        """The step that the user gave, if any."""

    @abstractmethod
    def _first_step(self, dimension: int) -> float:
        """A step that suits a standard normal target."""

    @abstractmethod
    def _usual_acceptance(self, dimension: int) -> float: ...

    @abstractmethod
    def _transition(self, warming_up: bool, most_evaluations: float) -> Transition:
        """The move, cut to `most_evaluations` if its length is not fixed."""

    def _independent_share(self, dimension: int) -> float:
        """Roughly the effective sample size of one iteration."""
        return 1.0

    def _final_steps(self, tuned: Array, last_stretch: Trace) -> Array:
        return tuned

    def _judge(self, kept: Trace, ess: float, transition: Transition) -> Findings:
        """The faults and the notes that are particular to this method."""
        return [], []

    def _check(self) -> None:
        self._check_counts(draws=1, chains=1, warmup=0, thin=1)
        check_choice("metric", self.metric, _METRICS)
        vars(self)["start"] = checked_start(self.start)
        if self.target_acceptance is not None:
            check_range("target_acceptance", self.target_acceptance, 0.01, 0.9999)

    def _check_if_given(self, name: str) -> None:
        if (value := getattr(self, name)) is not None:
            vars(self)[name] = check_range(name, value, above=True)

    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        dimension, total = density.dimension, self.warmup + self.draws * self.thin
        size = 32.0 * self.chains * dimension * (self.warmup + self.draws)
        check_fits_in_memory("The chains", size, "Keep fewer draws, and raise thin instead.")
        z = starting_points(density, self.start, self.chains, rng)
        record = ChainRecord(density, z, self.warmup, self.thin, total)
        yield Step("starting", None, record.snapshot(), positions=density.coordinates.to_user(z))

        budget = yield Reserve(self.chains)
        most = max(budget / (self.chains * _FEWEST_ITERATIONS_IN_A_BUDGET), 1)
        states, frames = yield from self._live_starts(z, engine, rng)
        start_tuning, key = engine.compile(transitions.start_tuning), random_key(rng)
        first_steps = np.full(self.chains, self._fixed_step or self._first_step(dimension))
        tuning = start_tuning(first_steps)
        acceptance = self.target_acceptance or self._usual_acceptance(dimension)
        windows = [] if self._metric(dimension) == "identity" else adaptation.windows(self.warmup)
        opening = adaptation.opening_windows(windows) if self._needs_gradient else []
        window_starts = {end: first for first, end in opening + windows}

        all_spent = 0
        for end in sorted({*window_starts, self.warmup, total} - {0}):
            first, warming_up = record.done, end <= self.warmup
            transition = self._transition(warming_up, most)
            advance = engine.compile(transitions.advance, transition)
            tunes = warming_up and self._fixed_step is None
            while record.done < end:
                allowance = yield Reserve(self.chains * transition.most_evaluations)
                length = engine.chunk_length(min(end - record.done, LONGEST_CHUNK))
                span = np.array([record.done, record.done + length])
                aim = acceptance if tunes else math.nan
                done, states, tuning, trace = advance(
                    states, frames, tuning, aim, key, span, float(allowance)
                )
                trace = Trace(*(rows[:done] for rows in trace))
                spent = trace.evaluations.sum()
                engine.charge(spent, spent * transition.has_gradient)
                all_spent += spent
                yield record.add(trace, partial(self._judge, transition=transition))
            if end in window_starts:
                window = record.warmup_since(window_starts[end])
                if end <= windows[0][0]:
                    states, frames = adaptation.rescaled(states, frames, window)
                else:
                    share = self._independent_share(dimension)
                    states, frames = adaptation.whitened(states, frames, window.z, share)
                tuning = start_tuning(first_steps) if tunes else tuning
            elif tunes:
                tuned = np.exp(tuning.log_step_size_avg)
                stretch = record.warmup_since(max(first, end // 2))
                tuning = start_tuning(self._final_steps(tuned, stretch))

        allowance = (yield Reserve(0)) if self.chains > 1 else 0
        search = look_for_missed_mode(engine, record.kept(), all_spent, allowance, rng)
        yield record.conclude(search)

    def _metric(self, dimension: int) -> str:
        if self.metric != "auto":
            return self.metric
        if self._fixed_step is not None:
            return "identity"
        return "dense" if dimension <= _MAX_DIMENSION_DENSE else "diagonal"

    def _live_starts(
        self, z: Array, engine: Engine, rng: np.random.Generator
    ) -> Plan[tuple[ChainState, Preconditioner]]:
        """Replace drawn starts of zero density. Those that the user fixed are refused."""
        density, has_gradient = engine.density, self._needs_gradient
        evaluate = engine.compile(transitions.evaluate, has_gradient)
        fixed = isinstance(self.start, str | np.ndarray)
        found: list[tuple[Array, Array, Array]] = []
        for _ in range(1 if fixed else _STARTS_TRIED):
            yield Reserve(self.chains)
            heights, slopes = evaluate(z)
            engine.charge(self.chains, self.chains * has_gradient)
            found += [row for row in zip(z, heights, slopes, strict=True) if np.isfinite(row[1])]
            if len(found) >= self.chains:
                z, heights, slopes = jax.tree.map(lambda *a: np.array(a), *found[: self.chains])
                dense = self._metric(density.dimension) == "dense"
                root = np.eye(density.dimension) if dense else np.ones(density.dimension)
                roots = np.array([root] * self.chains)
                return ChainState(np.zeros_like(z), heights, slopes), Preconditioner(z, roots)
            z = starting_points(density, self.start, self.chains, rng)
        tried = "start" if fixed else f"nearly all of {_STARTS_TRIED * self.chains:,} random starts"
        raise ZeroDensityError(
            f"The density is zero, or NaN, at {tried}. Give start= a point where the log density "
            "is finite."
        )
