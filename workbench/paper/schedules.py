"""Settings that change over the iterations k = 1, 2, ...

Any function of k is a schedule. These are the usual ones, and they print their parameters.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from workbench._checks import check_choice, check_count, check_range

__all__ = ["Harmonic", "InverseRoot", "Ramp", "Schedule", "TwoPhase"]

Schedule: TypeAlias = float | Callable[[int], float]
"""A constant, or a function of the iteration k = 1, 2, …."""


def value_at(schedule: Schedule, iteration: int) -> float:
    return schedule(iteration) if callable(schedule) else schedule


@dataclass(frozen=True)
class Harmonic:
    """scale / (k + offset). It meets the Robbins-Monro conditions, but can freeze early."""

    scale: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_range("offset", self.offset)

    def __call__(self, iteration: int) -> float:
        return self.scale / (iteration + self.offset)


@dataclass(frozen=True)
class InverseRoot:
    """scale / √(k + offset)."""

    scale: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_range("offset", self.offset)

    def __call__(self, iteration: int) -> float:
        return self.scale / math.sqrt(iteration + self.offset)


@dataclass(frozen=True)
class TwoPhase:
    """`value` for the first `hold` iterations, then value (hold / k) ** power."""

    value: float
    hold: int
    power: float = 1.0

    def __post_init__(self) -> None:
        check_count("hold", self.hold)
        check_range("power", self.power)

    def __call__(self, iteration: int) -> float:
        return self.value * min(1.0, self.hold / iteration) ** self.power


@dataclass(frozen=True)
class Ramp:
    """From `start` at k = 1 to `end` at k = `iterations`, and `end` thereafter.

    `shape` is "linear", "cosine" or "geometric".
    """

    start: float
    end: float
    iterations: int
    shape: str = "linear"

    def __post_init__(self) -> None:
        check_count("iterations", self.iterations)
        check_choice("shape", self.shape, ("linear", "cosine", "geometric"))
        if self.shape == "geometric" and min(self.start, self.end) <= 0:
            raise ValueError(
                "A geometric ramp needs a start and an end above 0, but this one runs from "
                f"{self.start:g} to {self.end:g}. Raise the lower, or take another shape."
            )

    def __call__(self, iteration: int) -> float:
        if iteration >= self.iterations:
            return self.end
        done = (iteration - 1) / (self.iterations - 1)
        if self.shape == "geometric":
            return self.start * (self.end / self.start) ** done
        if self.shape == "cosine":
            done = (1 - math.cos(math.pi * done)) / 2
        return self.start + (self.end - self.start) * done
