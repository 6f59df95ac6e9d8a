"""What all samplers share: frozen settings, presets, `run` and `steps`."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from workbench._checks import check_choice, check_count
from workbench.engine.results import Result
from workbench.engine.samplers.driver import RunOptions, TakeOver, drive
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.target import Target


@dataclass(frozen=True, eq=False)
class Settings(ABC):
    """A frozen bundle of settings. A preset fills in those that the caller did not give."""

    _presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        sampler = super().__new__(cls)
        positional = [field.name for field in fields(cls) if not field.kw_only]
        vars(sampler)["_given"] = dict(zip(positional, args, strict=False)) | kwargs
        return sampler

    def __post_init__(self) -> None:
        if (preset := getattr(self, "preset", None)) is not None:
            self._fill(self._presets[check_choice("preset", preset, self._presets)])
        self._check()

    @property
    def settings(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"sampler": type(self).__name__, **values}

    def replace(self, **changes: Any) -> Self:
        """A sampler like this one, with some settings changed."""
        return type(self)(**vars(self)["_given"] | changes)

    @abstractmethod
    def _check(self) -> None:
        """Refuse settings that are out of range."""

    def _fill(self, defaults: Mapping[str, Any]) -> None:
        vars(self).update({k: v for k, v in defaults.items() if k not in vars(self)["_given"]})

    def _check_counts(self, **minimums: int) -> None:
        for name, minimum in minimums.items():
            vars(self)[name] = check_count(name, getattr(self, name), minimum)


@dataclass(frozen=True, eq=False)
class Sampler(Settings):
    """Settings that run on a `Target`."""

    _resumable: ClassVar[bool] = True
    _takes_discrete: ClassVar[bool] = False

    @property
    def _take_over(self) -> TakeOver | None:
        """The plan that goes on from a checkpoint whose run cannot be repeated, if there is one."""
        return None

    def run(self, target: Target, **options: Unpack[RunOptions]) -> Result:
        """Sample `target`.

        Parameters
        ----------
        seed
            An int or a NumPy Generator. Without one a fresh seed is drawn, and kept in
            `result.settings["seed"]`.
        max_evaluations, max_seconds
            Budgets. A run that reaches one, or gets Ctrl-C, returns its best result so far,
            marked unfinished. A call of the function that never returns is abandoned.
        workers
            The number of processes that call the function. The answer does not depend on it.
        executor
            Instead of `workers`: a `concurrent.futures` executor, a Dask `Client`, or a pool with
            a `map` method. It is left open.
        checkpoint
            A file that keeps every evaluation. If it exists, the run resumes from it, and
            `max_seconds` counts from the first new evaluation.
        progress
            Whether to show a progress bar. By default, only on a screen and for a long run.
        """
        with closing(self.steps(target, **options)) as steps:
            try:
                try:
                    while True:
                        next(steps)
                except KeyboardInterrupt as between_steps:
                    steps.throw(between_steps)
                    raise
            except StopIteration as end:
                return end.value

    def steps(self, target: Target, **options: Unpack[RunOptions]) -> Generator[Step, None, Result]:
        """Run one iteration at a time, yielding each state. Takes the options of `run`.

        `max_seconds` includes the time between steps. To leave a run early, close the generator,
        which ends its workers and frees its checkpoint.
        """
        if not isinstance(target, Target):
            raise TypeError(
                f"A sampler runs on a Target, not on {type(target).__name__}. Wrap the function: "
                "wb.Target(fn, bounds=...)."
            )
        if target.prior.discrete.any() and not self._takes_discrete:
            names = ", ".join(v.name for v in target.prior.variables if v.discrete)
            raise ValueError(
                f"{type(self).__name__} samples only continuous parameters, and not {names}. "
                "Use wb.sample, which takes integers and categories."
            )
        refuse_unknown(options, list(RunOptions.__annotations__))
        return drive(self._plan, target, self.settings, options, self._resumable, self._take_over)

    @abstractmethod
    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]: ...


def refuse_unknown(options: Mapping[str, Any], known: list[str]) -> None:
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"They are {', '.join(known)}."
            raise TypeError(f"{name!r} is not one of the options. {hint}")
