"""A run with all its steps kept, and one moment of it."""

import math
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TypeAlias

from workbench import problems
from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.results import Result
from workbench.engine.samplers.plan import Step
from workbench.explorers import advice
from workbench.explorers.subjects import Subject
from workbench.pages.background import BackgroundTask
from workbench.paper.wgma import WGMA
from workbench.studies.compile_time import compile_time


@cache
def load_kernels() -> None:
    """A process's first fit loads compiled code, which should not count as a run's time."""
    moon = problems.load("moon")
    WGMA(Mixture.grid(moon.plot_bounds, 4), iterations=1).run(moon.target(), seed=0, progress=False)


@dataclass
class DisplayedRun:
    """`result` is None until the run ends.

    Attributes
    ----------
    seconds, times
        The sampler's own time, without pauses or compilation: in all, and up to each step.
    stopped
        Whether the visitor ended it.
    """

    steps: list[Step] = field(default_factory=list)
    result: Result | None = None
    seconds: float = 0.0
    times: list[float] = field(default_factory=list)
    stopped: bool = False

    def follow(
        self,
        steps: Generator[Step, None, Result],
        job: BackgroundTask,
        on_step: Callable[[], None],
        max_seconds: float = math.inf,
    ) -> None:
        with closing(steps):
            while self.result is None:
                job.check()
                started = time.perf_counter() - compile_time()
                self.stopped = job.stopped
                halt = self.steps and (self.stopped or self.seconds >= max_seconds)
                try:
                    # The driver answers an interruption with its best result so far.
                    self.steps.append(steps.throw(KeyboardInterrupt()) if halt else next(steps))
                except StopIteration as end:
                    self.result = end.value
                self.seconds += time.perf_counter() - compile_time() - started
                if self.result is None:
                    self.times.append(self.seconds)
                    on_step()

    def series(self, quantity: str) -> tuple[list[int], list[float]]:
        """The numbers of the steps that recorded a quantity, and its values."""
        steps = [step for step in self.steps if quantity in step.record]
        return [step.iteration for step in steps], [step.record[quantity] for step in steps]


@dataclass(frozen=True)
class Moment:
    """A run as it stood at step `index`."""

    subject: Subject
    run: DisplayedRun
    index: int
    corrected: bool = False
    correction_control: str = ""

    @property
    def step(self) -> Step:
        return self.run.steps[self.index]

    @property
    def final(self) -> bool:
        return self.run.result is not None and self.index == len(self.run.steps) - 1

    @cached_property
    def raw(self) -> Result:
        """What stopping here gives, before any correction."""
        return self.run.result if self.final and self.run.result else self.step.result()

    @cached_property
    def result(self) -> Result:
        return self.raw.corrected() if self.corrected else self.raw

    @property
    def warnings(self) -> list[str]:
        shown = advice.page_warnings(self.result, self.correction_control, stopped=self.run.stopped)
        return [*shown, advice.FOR_CODE] if advice.needs_code(self.result) else shown

    @property
    def draws(self) -> Array | None:
        """In the columns on show. None before the target has been evaluated at any."""
        return None if self.raw.ess is None else self.result.draws[:, self.subject.columns]


Moments: TypeAlias = Mapping[str, Moment]
