"""Error against cost: what a sampler would have given, had it been stopped along the way."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Step
from workbench.engine.target import Target
from workbench.metrics import BinnedReference
from workbench.studies.compile_time import compile_time
from workbench.studies.processor_time import processor_time
from workbench.studies.warm_up import warm_up

SCORED_DRAWS = 4000

# A step is scored once either cost has grown by this factor, which suits a logarithmic axis.
_GROWTH = 1.4


@dataclass(frozen=True, eq=False)
class Lap:
    """What stopping at one step gives.

    Attributes
    ----------
    n_evaluations
        The cost so far. An evaluation that came with its gradient counts as one.
    seconds
        The sampler's own wall time, without compilation or scoring. Only the last lap includes the
        making of its result and verdict.
    draws
        Those that were scored.
    distance, noise_floor
        Their binned total variation from the reference, and that of as many independent, exact
        draws. None without a reference.
    processor_seconds
        As `seconds`, in the processor time of all threads of this process. Workers count only in
        the last lap.
    """

    n_evaluations: int
    seconds: float
    draws: Array
    distance: float | None
    noise_floor: float | None
    processor_seconds: float = math.nan


@dataclass(eq=False)
class Track:
    """A run's laps in order. `result` is None until it ends, and then belongs to the last lap."""

    laps: list[Lap] = field(default_factory=list)
    result: Result | None = None
    compile_seconds: float = 0.0

    def within(self, evaluations: float) -> Lap | None:
        """The last lap that cost no more than this."""
        return next((lap for lap in self.laps[::-1] if lap.n_evaluations <= evaluations), None)


def follow(
    sampler: Sampler,
    target: Target,
    reference: BinnedReference | None,
    *,
    track: Track | None = None,
    corrected: Track | None = None,
    draws: int = SCORED_DRAWS,
    columns: Sequence[int] | None = None,
    should_stop: Callable[[Step], bool] = lambda _: False,
    **options: Any,
) -> Track:
    """Run a sampler once, and score it as its cost grows. Looking never changes the run.

    Parameters
    ----------
    track
        One to fill in, for a caller that watches it grow.
    corrected
        A second one, which takes each step's `corrected()` result.
    draws
        The most draws to score, so that methods with large samples share one noise floor.
    columns
        Those that the reference describes. By default all.
    should_stop
        Called after each step. True ends the run with its best result so far.
    **options
        Options of `run`, such as `seed`.

    Examples
    --------
    >>> from workbench import LMA, problems
    >>> moon = problems.load("moon")
    >>> reference = BinnedReference(moon.exact_draws(20_000, seed=0), moon.plot_bounds)
    >>> lap = follow(LMA(), moon.target(), reference, seed=0).laps[-1]
    >>> lap.distance > 3 * lap.noise_floor
    True
    """
    track, count = track or Track(), check_count("draws", draws)
    shown = slice(None) if columns is None else list(columns)

    def record(result: Result, seconds: float, *, final: bool) -> None:
        compiling = result.details.get("compile_seconds", 0.0) + in_numba
        for each, view in ((track, result), (corrected, result.corrected())):
            if each is not None:
                rows = view.draws[:count, shown].copy()
                lap = _lap(view.n_evaluations, seconds - compiling, rows, reference)
                each.laps.append(replace(lap, processor_seconds=processing))
                each.compile_seconds, each.result = compiling, view if final else None

    warm_up(target)
    busy, processing, in_numba, stop = 0.0, 0.0, 0.0, False
    due_evaluations = due_seconds = compiled = 0.0
    with closing(sampler.steps(target, progress=False, **options)) as steps:
        while True:
            started, numba_before = time.perf_counter(), compile_time()
            processor_before = processor_time()
            try:
                # The driver answers an interruption with its best result so far.
                step = steps.throw(KeyboardInterrupt()) if stop else next(steps)
            except StopIteration as end:
                result: Result | None = end.value
            else:
                result = None
            busy += time.perf_counter() - started
            processing += processor_time() - processor_before
            in_numba += compile_time() - numba_before
            if result is not None:
                record(result, busy, final=True)
                return track
            due = step.n_evaluations >= due_evaluations or busy - compiled >= due_seconds
            if step.n_evaluations and due:
                record(step.result(), busy, final=False)
                compiled = track.compile_seconds
                due_evaluations = _GROWTH * step.n_evaluations
                due_seconds = _GROWTH * (busy - compiled)
            stop = should_stop(step)


def _lap(evaluations: int, seconds: float, draws: Array, reference: BinnedReference | None) -> Lap:
    if reference is None:
        return Lap(evaluations, seconds, draws, None, None)
    floor = reference.noise_floor(len(draws))
    return Lap(evaluations, seconds, draws, reference.total_variation(draws), floor)
