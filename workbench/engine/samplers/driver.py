"""Run any sampler's plan: evaluate, count, keep to the budgets, show progress, catch Ctrl-C."""

import numbers
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypedDict

import numpy as np

from workbench._typing import Seed
from workbench.engine.results import Result
from workbench.engine.samplers.closing import closing_faults
from workbench.engine.samplers.plan import (
    Announcement,
    Batch,
    GradientBatch,
    Memo,
    Plan,
    Recorded,
    Reserve,
    Spent,
    Step,
)
from workbench.engine.samplers.progress import Progress
from workbench.engine.samplers.reports import Reporter
from workbench.engine.target import Target
from workbench.engine.target.checkpoint import PathLike
from workbench.engine.target.evaluator import Evaluator
from workbench.engine.target.stored import Diverged, Stored
from workbench.errors import EvaluationError, OutOfMemoryError, ZeroDensityError, warn

__all__ = ["RunOptions", "drive", "warn"]

MakePlan: TypeAlias = Callable[[Target, np.random.Generator], Plan[None]]
TakeOver: TypeAlias = Callable[[Target, np.random.Generator, Stored], Plan[None]]


class RunOptions(TypedDict, total=False):
    """The options of every run, described under `Sampler.run`."""

    seed: Seed
    max_evaluations: int | None
    max_seconds: float | None
    workers: int | None
    executor: Any
    checkpoint: PathLike | None
    progress: bool | None


def drive(
    make_plan: MakePlan,
    target: Target,
    settings: dict[str, Any],
    options: RunOptions,
    resumable: bool = True,
    take_over: TakeOver | None = None,
) -> Generator[Step, None, Result]:
    """Yield the plan's steps, and return the result of the last one.

    The options are checked at once. Workers and the checkpoint are held from the first step until
    the generator ends or is closed.
    """
    progress = Progress(options.get("progress"))

    def on_progress(count: int) -> None:
        progress.count(count)
        reporter.count(count)

    evaluator = Evaluator(
        target,
        seed=whole_seed(options.get("seed")),
        seed_given=options.get("seed") is not None,
        max_evaluations=options.get("max_evaluations"),
        max_seconds=options.get("max_seconds"),
        workers=options.get("workers"),
        executor=options.get("executor"),
        checkpoint=options.get("checkpoint"),
        on_progress=on_progress,
    )
    reporter = Reporter(evaluator)
    run = _Run(evaluator, progress, reporter, target, settings, resumable)
    return run.steps(make_plan, take_over)


class _Run:
    def __init__(
        self,
        evaluator: Evaluator,
        progress: Progress,
        reporter: Reporter,
        target: Target,
        settings: dict[str, Any],
        resumable: bool,
    ) -> None:
        self._target, self._resumable, self._reporter = target, resumable, reporter
        self._evaluator, self._progress, self._settings = evaluator, progress, settings
        self._last: Step | None = None
        self._iteration = 0

    def steps(
        self, make_plan: MakePlan, take_over: TakeOver | None
    ) -> Generator[Step, None, Result]:
        self._started, evaluator = time.perf_counter(), self._evaluator
        with self._progress, evaluator, self._reporter:
            try:
                yield from self._to_the_end(make_plan, take_over)
                evaluator.finish()
            except (KeyboardInterrupt, EvaluationError) as cause:
                if self._last is None:
                    raise
                evaluator.stop(cause)
            except ZeroDensityError as error:
                if evaluator.error is None:
                    raise ZeroDensityError(
                        " ".join([str(error), *evaluator.tally.notes()])
                    ) from None
            except Exception as error:
                raise self._with_the_work(error)  # noqa: B904 (it is this error, or has it as cause)
            evaluator.sync()
            if evaluator.error is not None:
                raise self._with_the_work(evaluator.error)
            try:
                result = self._reporter.outcome = self._final_result()
            except Exception as error:
                raise self._with_the_work(error)  # noqa: B904
        for message in (*evaluator.tally.faults(), *evaluator.tally.notes()):
            warn(message)
        return result

    def _to_the_end(
        self, make_plan: MakePlan, take_over: TakeOver | None
    ) -> Generator[Step, None, None]:
        evaluator, target = self._evaluator, self._target
        evaluator.can_take_over = take_over is not None
        plan = make_plan(target, np.random.default_rng(evaluator.seed))
        while True:
            try:
                with closing(self._checked(plan)) as checked:
                    return (yield from self._follow(checked))
            except Diverged:
                stored = evaluator.take_over()
            assert take_over is not None
            plan = take_over(
                target, np.random.default_rng([evaluator.seed, evaluator.count]), stored
            )

    def _checked(self, plan: Plan[None]) -> Plan[None]:
        """The plan and then the closing checks, with one more step if those fail."""
        yield from plan
        assert self._last is not None
        self._evaluator.can_take_over = False
        last, result = self._last, self._last.result()
        self._last = replace(last, result=lambda: result)
        if faults := (yield from closing_faults(self._target, result, self._evaluator.tally)):
            flagged = replace(result, run_faults=(*faults, *result.run_faults))
            yield replace(last, result=lambda: flagged)

    def _follow(self, plan: Plan[None]) -> Generator[Step, None, None]:
        evaluator = self._evaluator
        reply: Any = None
        while True:
            try:
                event, reply = plan.send(reply), None
            except StopIteration:
                return
            if isinstance(event, Memo):
                evaluator.add_memo(event.kind, event.content)
                continue
            if isinstance(event, Recorded):
                reply = evaluator.has_memo(event.kind)
                continue
            if isinstance(event, Announcement):
                evaluator.announce(event.points)
                continue
            if isinstance(event, Spent):
                self._started += event.compile_seconds
                evaluator.account(event.evaluations, event.gradients, event.compile_seconds)
                continue
            if isinstance(event, Reserve):
                if not (evaluator.has_time() and evaluator.can_afford(event.evaluations)):
                    return
                reply = evaluator.allowance
                continue
            if isinstance(event, Batch):
                needed = 1 if event.divisible else len(event.points)
                cost = evaluator.cost(event.points[:needed])
                if not (evaluator.has_time() and evaluator.can_afford(cost)):
                    return
                self._progress.expect(len(event.points))
                self._reporter.expect(len(event.points))
                reply = evaluator.evaluate(event.points)
                if len(reply) < needed:
                    return
                continue
            if isinstance(event, GradientBatch):
                if not evaluator.has_time():
                    return
                reply = evaluator.gradients(event.points)
                if len(reply) < len(event.points):
                    return
                continue
            self._last = event
            if evaluator.error is not None:
                return
            self._progress.show(event)
            step = self._published(event, self._iteration)
            self._reporter.show(step)
            with self._progress.paused():
                yield step
            self._iteration += 1
            if self._iteration > 1 and not evaluator.has_time():
                return

    def _published(self, step: Step, iteration: int) -> Step:
        evaluator = self._evaluator
        count, gradients, stopped = evaluator.count, evaluator.gradient_count, evaluator.stopped
        return replace(
            step,
            iteration=iteration,
            n_evaluations=count,
            result=lambda: self._completed(step, count, gradients, stopped),
        )

    def _final_result(self) -> Result:
        """Build the result, retrying after one Ctrl-C, which would otherwise lose the whole run."""
        last, evaluator = self._last, self._evaluator
        assert last is not None, "a plan yields a step before its first batch"
        count = evaluator.count + (evaluator.spent_ahead if evaluator.stopped else 0)
        state = count, evaluator.gradient_count, evaluator.stopped
        try:
            return self._completed(last, *state)
        except KeyboardInterrupt:
            return self._completed(last, *state)

    def _completed(self, step: Step, count: int, gradients: int, stopped: str | None) -> Result:
        result, evaluator = step.result(), self._evaluator
        faults = evaluator.tally.faults()
        details = result.details | ({"gradient_evaluations": gradients} if gradients else {})
        if stopped:
            faults.insert(0, _unfinished(stopped, evaluator.saved_to, self._resumable))
            details["resumable"] = float(self._resumable and evaluator.resumable)
            details["interrupted"] = float(evaluator.interrupted)
        return replace(
            result,
            n_evaluations=count,
            details=details,
            seconds=time.perf_counter() - self._started,
            settings={**self._settings, "seed": evaluator.seed},
            finished=result.finished and not stopped,
            run_faults=(*faults, *result.run_faults),
            notes=(*result.notes, *evaluator.notes()),
        )

    def _with_the_work(self, cause: Exception) -> Exception:
        """Attach the evaluations to the error, with a result if one can be built."""
        error: Any = cause
        if isinstance(cause, MemoryError) and not isinstance(cause, OutOfMemoryError):
            error = OutOfMemoryError.caused_by(cause)
        self._evaluator.stopped = self._evaluator.stopped or f"it failed with {cause!r}"
        error.result, error.evaluations = None, self._evaluator.evaluations
        with suppress(Exception):
            error.result = self._final_result()
        if saved_to := self._evaluator.saved_to:
            error.add_note(f"The evaluations so far are in {saved_to}. The same call resumes.")
        elif len(error.evaluations):
            error.add_note(
                "This error's .result is the best result so far. Its .evaluations.save(path) keeps "
                f"the {len(error.evaluations):,} evaluations paid for, and the same call with "
                "checkpoint=path resumes from them."
            )
        return error


def _unfinished(reason: str, saved_to: str | None, resumable: bool) -> str:
    remedy = "With checkpoint=path, a later call goes on from where a run stopped."
    if saved_to:
        remedy = f"A call with checkpoint={saved_to!r} goes on from here."
    return (
        f"The run is unfinished: {reason}. This is its best result so far. Allow it more "
        f"evaluations or time. {remedy if resumable else ''}"
    ).rstrip()


def whole_seed(seed: Seed) -> int:
    """An int that reproduces the run, whatever form the seed came in."""
    if isinstance(seed, numbers.Integral) and seed >= 0:
        return int(seed)
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**53))
    raise ValueError(f"seed must be a non-negative int, a NumPy Generator or None, not {seed!r}.")
