"""Run any sampler's plan: evaluate, count, keep to the budgets, show progress, catch Ctrl-C."""

import inspect
import numbers
import time
import warnings
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from workbench._typing import Seed
from workbench.errors import EvaluationError, WorkbenchWarning
from workbench.results import Result
from workbench.samplers.plan import Batch, Plan, Step
from workbench.samplers.progress import Progress
from workbench.target import Target
from workbench.target.evaluator import Evaluator

_PACKAGE = str(Path(__file__).parents[1])


class RunOptions(TypedDict, total=False):
    """The options of every run, described under `Sampler.run`."""

    seed: Seed
    max_evaluations: int | None
    max_seconds: float | None
    progress: bool | None


def drive(
    make_plan: Callable[[Target, np.random.Generator], Plan[None]],
    target: Target,
    settings: dict[str, Any],
    options: RunOptions,
) -> Generator[Step, None, Result]:
    """Yield the plan's steps, and return the result of the last one."""
    started, seed = time.perf_counter(), _whole_seed(options.get("seed"))
    progress = Progress(options.get("progress"))
    evaluator = Evaluator(
        target,
        max_evaluations=options.get("max_evaluations"),
        max_seconds=options.get("max_seconds"),
        on_progress=progress.count,
    )

    def completed(step: Step, count: int, stopped: str | None) -> Result:
        result = step.result()
        faults = evaluator.tally.faults()
        if stopped:
            faults.insert(0, _unfinished(stopped))
        return replace(
            result,
            n_evaluations=count,
            seconds=time.perf_counter() - started,
            settings={**settings, "seed": seed},
            finished=result.finished and not stopped,
            run_faults=(*faults, *result.run_faults),
            notes=(*result.notes, *evaluator.tally.notes()),
        )

    def published(step: Step, iteration: int) -> Step:
        count = evaluator.count
        return replace(
            step,
            iteration=iteration,
            n_evaluations=count,
            result=lambda: completed(step, count, None),
        )

    plan = make_plan(target, np.random.default_rng(seed))
    last: Step | None = None
    iteration, reply = 0, None
    with evaluator, progress:
        try:
            while True:
                event, reply = plan.send(reply), None
                if isinstance(event, Batch):
                    if not (evaluator.has_time() and _worth_starting(event, evaluator)):
                        break
                    reply = evaluator.evaluate(event.points)
                    if len(reply) < (1 if event.divisible else len(event.points)):
                        break
                    continue
                last = event
                progress.show(last)
                yield published(last, iteration)
                iteration += 1
                if iteration > 1 and not evaluator.has_time():
                    break
        except StopIteration:
            pass
        except KeyboardInterrupt:
            evaluator.interrupt()
            if last is None:
                raise
        except EvaluationError as error:
            if last is not None:
                error.result = completed(last, evaluator.count, "the function failed")
            raise
    assert last is not None, "a plan yields a step before its first batch"
    for message in (*evaluator.tally.faults(), *evaluator.tally.notes()):
        warn(message)
    return completed(last, evaluator.count, evaluator.stopped)


def warn(message: str) -> None:
    """Warn at the first line on the stack that is not the package's."""

    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WorkbenchWarning, stacklevel=level)


def _worth_starting(batch: Batch, evaluator: Evaluator) -> bool:
    return evaluator.can_afford(1 if batch.divisible else len(batch.points))


def _unfinished(reason: str) -> str:
    return (
        f"The run is unfinished: {reason}. This is its best result so far. Allow it more "
        "evaluations or time."
    )


def _whole_seed(seed: Seed) -> int:
    """An int that reproduces the run, whatever form the seed came in."""
    if isinstance(seed, numbers.Integral) and seed >= 0:
        return int(seed)
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**53))
    raise ValueError(f"seed must be a non-negative int, a NumPy Generator or None, not {seed!r}.")
