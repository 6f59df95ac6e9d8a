"""Tell when a climb has joined the path of another, and so would end where that one does."""

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.search.climb import Climb

# A climb has joined a path if it is about one step from a point on it, by the metrics of both.
_NEARNESS, _LEAST_GAIN, _FIRST_STEPS = 3.0, 0.5, 3


class Paths:
    """Where some climbs have been, and the peaks at which they ended."""

    def __init__(self) -> None:
        self._steps: dict[Climb, list[tuple[Array, float, Array, float]]] = {}
        self._leaders: dict[Climb, Climb] = {}
        self._ends: dict[Climb, int] = {}
        self._uncounted: list[Climb] = []

    def joins_another(self, climb: Climb) -> bool:
        """Whether the climb has joined another's path. Call this after each step.

        The first few steps are ignored, since BFGS has not yet learnt the curvature.
        """
        if len(climb.gains) < _FIRST_STEPS:
            return False
        gain = max(climb.gains[-1], _LEAST_GAIN)
        self._steps.setdefault(climb, []).append((climb.z, climb.height, climb.root, gain))
        for other, steps in self._steps.items():
            ahead = other.height > climb.height and self._first_of(other) is not climb
            if ahead and any(_is_near(climb, gain, *step) for step in steps):
                self._leaders[climb] = other
                self._uncounted.append(climb)
                return True
        return False

    def note_end(self, climb: Climb, peak: int) -> None:
        if climb in self._steps:
            self._ends[climb] = peak

    def peaks_of_followers(self) -> list[int]:
        """The peaks of the paths that climbs have joined since the last call."""
        firsts, self._uncounted = [self._first_of(climb) for climb in self._uncounted], []
        return [self._ends[climb] for climb in firsts if climb in self._ends]

    def _first_of(self, climb: Climb) -> Climb:
        while climb in self._leaders:
            climb = self._leaders[climb]
        return climb


def _is_near(
    climb: Climb, gain: float, z: Array, height: float, root: Array, its_gain: float
) -> bool:
    if abs(height - climb.height) > _NEARNESS * its_gain / 2:
        return False
    try:
        offsets = [np.linalg.solve(metric, climb.z - z) for metric in (root, climb.root)]
    except np.linalg.LinAlgError:
        return False
    return bool(max(offset @ offset for offset in offsets) < _NEARNESS * max(gain, its_gain))
