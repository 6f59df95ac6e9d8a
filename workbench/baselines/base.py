"""What all baselines share. To add one, subclass `Baseline` and write `_check` and `_iterate`::

    def _advance(density, count, positions, step_size, iterations):  # at module level
        ...  # pure JAX; `iterations` is traced, so loop with lax.fori_loop

    def _iterate(self, density, engine, rng):
        positions = starting_points(density, self.start, self.count, rng)
        advance = engine.compile(_advance, self.count)
        yield self._step(density, positions)  # a first Step, before anything is spent
        done = 0
        while done < self.iterations:
            length = yield from engine.afford(self.count, self.iterations - done)
            positions = advance(positions, self.step_size, length)
            engine.charge(length * self.count)
            done += length
            yield self._step(density, positions)

A `Step`'s `result` is a function of no arguments, usually around `density.result`. It must hold
that step's own state, and say `finished=False` until the last. The driver adds the cost, the
settings and the word on budgets. The lengths of chunks depend on the clock, so derive each
iteration's randomness from its number: `jax.random.fold_in(key, iteration)`.
"""

from abc import abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Unpack

import jax
import numpy as np

from workbench.baselines import undefined
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine
from workbench.engine.results import Result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.driver import RunOptions
from workbench.engine.samplers.plan import Plan, Reserve, Step
from workbench.engine.target import Target

_NOT_OFFERED = {
    "workers": "runs in this process",
    "executor": "runs in this process",
    "checkpoint": "keeps no journal of evaluations",
}


@dataclass(frozen=True, eq=False)
class Baseline(Sampler):
    """A sampler that evaluates the density itself, inside compiled JAX code.

    `_iterate` and its steps' results run in float64, whatever JAX is set to outside them.
    """

    _needs_gradient: ClassVar[bool] = True
    _resumable: ClassVar[bool] = False

    def steps(self, target: Target, **options: Unpack[RunOptions]) -> Generator[Step, None, Result]:
        """Run one chunk of iterations at a time, yielding each state. Takes the options of `run`.

        `workers`, `executor` and `checkpoint` do not apply. Compilation counts towards neither
        `max_seconds` nor `result.seconds`: it is in `result.details["compile_seconds"]`.
        """
        for name, reason in _NOT_OFFERED.items():
            if options.get(name) is not None and (name, options.get(name)) != ("workers", 1):
                raise ValueError(
                    f"{type(self).__name__} {reason}, so {name} does not apply. Leave it out, or "
                    "use wb.sample, which takes it."
                )
        return super().steps(target, **options)

    @abstractmethod
    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        """Yield a first `Step`, then afford, compute, charge and yield a `Step` for each chunk."""

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        with jax.enable_x64(True):
            engine = Engine(target, type(self).__name__, self._needs_gradient)
        with closing(self._iterate(engine.density, engine, rng)) as plan:
            reply = last = None
            while True:
                try:
                    with jax.enable_x64(True):
                        event = plan.send(reply)
                except StopIteration:
                    break
                yield engine.take_spent()
                if isinstance(event, Step):
                    finish = partial(_finished, event.result, engine.details, *engine.warnings)
                    event = last = replace(event, result=finish)
                reply = yield event
        if last is not None and undefined.may_be_cut(engine.density):
            yield from _checked_for_nan(engine, last, rng)


def _checked_for_nan(engine: Engine, last: Step, rng: np.random.Generator) -> Plan[None]:
    """One more step, if NaN lies where the posterior would have mass."""
    if (yield Reserve(0)) < undefined.MOST_EVALUATIONS:
        return
    result = last.result()
    with jax.enable_x64(True):
        faults = undefined.cut_faults(engine, result.corrected(), rng)
    yield engine.take_spent()
    if faults:
        flagged = replace(result, run_faults=(*faults, *result.run_faults))
        yield replace(last, result=lambda: flagged)


def _finished(
    build: Callable[[], Result], details: dict[str, float], faults: list[str], notes: list[str]
) -> Result:
    with jax.enable_x64(True):
        result = build()
    return replace(
        result,
        details=result.details | details,
        run_faults=(*faults, *result.run_faults),
        notes=(*result.notes, *notes),
    )
