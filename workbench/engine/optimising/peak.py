"""The end point of a local optimisation, and what is known about it."""

from dataclasses import dataclass, field

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.local_coordinates import SigmaPoints


@dataclass(frozen=True, eq=False)
class CandidateMaximum:
    """A row with its height, the objective's value. Until `checked` it may not be a maximum.

    Attributes
    ----------
    cloud
        The shape of the function nearby, if that is known.
    converged
        Whether the checks found no way further up.
    smooth
        Whether a quadratic model held there.
    noise
        The standard deviation of the function's numerical noise.
    edges
        The limits of the prior on which it lies, in words.
    unbounded
        Where the function grows without bound, in words.
    flat, receding
        The columns along which the curvature vanishes, and those along which the function never
        falls on the way to infinity.
    walls
        Points of zero density just beside it.
    """

    row: Array
    height: float
    cloud: SigmaPoints | None = None
    checked: bool = False
    converged: bool = False
    smooth: bool = False
    noise: float = 0.0
    edges: tuple[str, ...] = ()
    unbounded: str = ""
    flat: tuple[str, ...] = ()
    receding: tuple[str, ...] = ()
    walls: Array = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def slack(self) -> float:
        """How far another height may lie from this one, and still count as the same."""
        return min(1e-3 + 8 * self.noise, 0.2)


def highest_first(peaks: list[CandidateMaximum]) -> list[CandidateMaximum]:
    return sorted((peak for peak in peaks if peak.height > -np.inf), key=lambda peak: -peak.height)
