"""The events that a sampler's plan exchanges with the driver.

A sampler never calls the function. Its plan is a generator that yields a `Batch` and is sent the
values, and yields a `Step` whenever it has something to show. The last step holds the answer.
It gets the user's gradient in the same way, by a `GradientBatch`.
An `Announcement` lets idle workers begin on points that a later `Batch` will hold.
A `Memo` goes into the checkpoint, for a later run that cannot repeat this one.
A baseline evaluates inside compiled code, so it yields a `Reserve` before and a `Spent` after.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.results import Result

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Batch:
    """Points in the user's coordinates that need values.

    If `divisible`, the leading points are of use without the rest, and a run that must stop
    sends back just their values.
    """

    points: Array
    divisible: bool = False


@dataclass(frozen=True)
class Announcement:
    """Points in the user's coordinates that the plan will ask for, bit for bit, if it finishes."""

    points: Array


@dataclass(frozen=True)
class GradientBatch:
    """Points in the user's coordinates. The run ends, or the plan is sent the gradient at each."""

    points: Array


@dataclass(frozen=True)
class Reserve:
    """Asks to make this many evaluations. The run ends, or the plan is sent how many are left."""

    evaluations: int


@dataclass(frozen=True)
class Spent:
    """What a plan has spent on its own. Compilation is left out of the run's time."""

    evaluations: int
    gradients: int
    compile_seconds: float


@dataclass(frozen=True)
class Memo:
    """State for the checkpoint. `content` is called only if the run has one."""

    kind: str
    content: Callable[[], dict[str, Any]] = dict


@dataclass(frozen=True)
class Recorded:
    """The plan is sent whether its checkpoint has a memo of this kind further on."""

    kind: str


@dataclass(frozen=True)
class Step:
    """A sampler's state after one iteration.

    Attributes
    ----------
    stage
        What the sampler is doing, in a word or two.
    mixture
        The present fit.
    result
        Call it for the `Result` that stopping here would give.
    record
        This iteration's row of the history.
    positions
        Where the climbs of a mode search stand, in the user's coordinates.
    iteration, n_evaluations
        The number of this step from 0, and the cost so far.
    """

    stage: str
    mixture: Mixture | None
    result: Callable[[], Result] = field(repr=False)
    record: dict[str, float] = field(default_factory=dict)
    positions: Array | None = field(default=None, repr=False)
    iteration: int = 0
    n_evaluations: int = 0


Plan: TypeAlias = Generator[
    Batch | Announcement | GradientBatch | Reserve | Spent | Memo | Recorded | Step, Any, Outcome
]


def history_of(records: Sequence[dict[str, float]]) -> dict[str, Array]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: np.array([record.get(key, np.nan) for record in records]) for key in keys}
