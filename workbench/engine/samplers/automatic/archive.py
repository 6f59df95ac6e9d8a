"""The archive of every evaluation in a run, and of the stage that asked for it."""

from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Prior
from workbench.engine.coordinates.straightening import Straightening


@dataclass(frozen=True)
class Points:
    """Points in the target's unconstrained coordinates z. `heights` is the log density there."""

    z: Array
    heights: Array

    def __len__(self) -> int:
        return len(self.z)

    def take(self, rows: Array | slice) -> "Points":
        return Points(self.z[rows], self.heights[rows])

    @staticmethod
    def join(parts: list["Points"]) -> "Points":
        return Points(
            np.concatenate([part.z for part in parts]),
            np.concatenate([part.heights for part in parts]),
        )


@dataclass(frozen=True)
class _Entry:
    purpose: str
    straightening: Straightening
    v: Array
    log_likelihood: Array


class EvaluationArchive:
    """Every batch, with the part of the run that asked for it.

    Attributes
    ----------
    costs
        The number of points, by purpose.
    """

    def __init__(self, prior: Prior) -> None:
        self._prior, self._purpose = prior, "start"
        self._entries: list[_Entry] = []
        self.costs: Counter[str] = Counter()

    def __len__(self) -> int:
        """The number of batches, which serves as a bookmark for `since`."""
        return len(self._entries)

    @contextmanager
    def spending_on(self, purpose: str) -> Iterator[None]:
        before, self._purpose = self._purpose, purpose
        try:
            yield
        finally:
            self._purpose = before

    def add(self, straightening: Straightening, v: Array, log_likelihood: Array) -> None:
        self._entries.append(_Entry(self._purpose, straightening, v, log_likelihood))
        self.costs[self._purpose] += len(v)

    def everything(self) -> Points:
        return self.since(0, self.costs, zeros=True)

    def since(self, bookmark: int, purposes: Container[str], zeros: bool = False) -> Points:
        """The points from that batch on, for those purposes; if `zeros`, even of zero density."""
        parts = [Points(np.empty((0, self._prior.dimension)), np.empty(0))]
        for entry in self._entries[bookmark:]:
            if entry.purpose in purposes:
                alive = (entry.log_likelihood > -np.inf) | zeros
                z = entry.straightening.to_user(entry.v[alive])
                heights = entry.log_likelihood[alive] + self._prior.log_density_unconstrained(z)
                parts.append(Points(z, heights))
        return Points.join(parts)
