"""Unconstrained coordinates u in which a maximum on an edge of the prior is an ordinary one.

A *chart* is such a set of coordinates. Inside its limits a coordinate is left as it is. Near each
limit it bends along a parabola, and turns back. A map that only approaches the edge would flatten
the target there, and stall the optimiser.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.optimising.space import Space, spread_of
from workbench.engine.samplers.search.slopes import GradientRequest, Probe

Outcome = TypeVar("Outcome")

_BEND, _NEAREST, _CLOUD_SIZE = 0.25, 1e-30, 0.01
_BOUNDED_REACH, _OPEN_REACH = 0.1, 10.0


@dataclass(frozen=True)
class SigmaPoints:
    """A covariance, stored as rows on both sides of a centre so that any chart can use it."""

    centre: Array
    rows: Array

    @classmethod
    def of_draws(cls, centre: Array, draws: Array) -> "SigmaPoints":
        offsets = _CLOUD_SIZE * (draws - draws.mean(0)) / np.sqrt(len(draws))
        return cls(centre, np.concatenate([centre + offsets, centre - offsets]))

    def deviation(self, column: int) -> float:
        offsets = self.rows[:, column] - self.centre[column]
        return float(np.sqrt(np.nansum(offsets**2) / 2) / _CLOUD_SIZE)

    def moved(self, column: int, value: float) -> Array:
        """The centre, moved along the regression line to this value of a column."""
        offsets = np.nan_to_num(self.rows - self.centre)
        slopes = offsets[:, column] @ offsets / max((offsets[:, column] ** 2).sum(), 1e-300)
        return self.centre + (value - self.centre[column]) * slopes


class LocalCoordinates:
    """Coordinates over rows that match `anchor` in discrete, `held` and `frozen` entries.

    Attributes
    ----------
    scale
        The prior's width along each axis.
    bend
        The distance from a limit at which an axis starts to bend.
    """

    def __init__(
        self, space: Space, anchor: Array, held: int | None, frozen: Array | None = None
    ) -> None:
        self.space, self.held, self._anchor = space, held, anchor
        self._pieces = pieces = space.pieces(anchor, held)
        self._at_anchor = np.hstack([piece.read(anchor[None]) for piece in pieces])
        self._axes = np.arange(self._at_anchor.size) if frozen is None else np.flatnonzero(~frozen)
        self.low = np.concatenate([piece.low for piece in pieces])[self._axes]
        self.high = np.concatenate([piece.high for piece in pieces])[self._axes]
        edges = [edge for piece in pieces for edge in piece.edges]
        self.edges, self.dimension = [edges[axis] for axis in self._axes], len(self._axes)
        draws = self.to_box(space.draws)
        self.scale, self.centre = spread_of(draws), np.median(draws, axis=0)
        self.bend = _BEND * np.minimum(self.scale, self.high - self.low)

    def to_box(self, rows: Array) -> Array:
        v = np.hstack([piece.read(rows) for piece in self._pieces])
        return v[:, self._axes].clip(self.low, self.high)

    def from_box(self, v: Array) -> Array:
        rows, start = np.tile(self._anchor, (len(v), 1)), 0
        whole = np.tile(self._at_anchor, (len(v), 1))
        whole[:, self._axes] = v
        for piece in self._pieces:
            piece.write(whole[:, start : start + len(piece.low)], rows)
            start += len(piece.low)
        if self.held is not None:
            rows[:, self.held] = self._anchor[self.held]
        return self.space.tidied(rows)

    def to_rows(self, u: Array) -> Array:
        bend, first, last = self.bend, self.low - self.bend, self.high + self.bend
        turns = np.where(np.isfinite(last - first), np.round((u - first) / (last - first) / 2), 0)
        u = u - np.where(turns != 0, 2 * turns * (last - first), 0.0)
        u = np.where(u < first, 2 * first - u, np.where(u > last, 2 * last - u, u))
        above, below = (
            np.maximum((gap / bend) ** 2 / 4, _NEAREST) for gap in (u - first, last - u)
        )
        v = np.where(below < 1, self.high - bend * below, u)
        return self.from_box(np.where(above < 1, self.low + bend * above, v))

    def from_rows(self, rows: Array) -> Array:
        return self.unbent(self.to_box(rows))

    def unbent(self, v: Array) -> Array:
        bend, above, below = self.bend, v - self.low, self.high - v
        u = np.where(below < bend, self.high + bend - 2 * np.sqrt(bend * below), v)
        return np.where(above < bend, self.low - bend + 2 * np.sqrt(bend * above), u)

    def reach(self, u: Array) -> Array:
        """The longest step along each axis at which to look for curvature."""
        endless = np.maximum(_OPEN_REACH * self.scale, np.abs(u - self.centre) / 2)
        return np.where(np.isfinite(self.high - self.low), _BOUNDED_REACH * self.scale, endless)

    def shortened(self, root: Array, u: Array) -> Array:
        """The covariance root, with each column capped at about the width of the prior."""
        longest = np.maximum(self.reach(u), self.scale)[:, None]
        return root / np.abs(root / longest).max(0, initial=1.0)

    def cloud(self, u: Array, root: Array) -> SigmaPoints:
        offsets = _CLOUD_SIZE * root.T
        rows = self.to_rows(np.concatenate([u[None], u + offsets, u - offsets]))
        periods, angles = self.space.prior.high - self.space.prior.low, self.space.prior.periodic
        for column in np.flatnonzero(angles):
            turns = np.round((rows[:, column] - rows[0, column]) / periods[column])
            rows[:, column] -= turns * periods[column]
        return SigmaPoints(rows[0], rows[1:])

    def root(self, cloud: SigmaPoints | None) -> Array:
        """A square root of the cloud's covariance in u, given the held column."""
        if cloud is None or not self.dimension:
            return np.diag(self.scale)
        offsets = (self.from_rows(cloud.rows) - self.from_rows(cloud.centre[None])) / self.scale
        offsets = np.nan_to_num(offsets) / (np.sqrt(2) * _CLOUD_SIZE)
        if self.held is not None:
            along = np.nan_to_num(cloud.rows[:, [self.held]] - cloud.centre[self.held])
            offsets -= along @ np.linalg.lstsq(along, offsets)[0]
        sizes = np.linalg.norm(offsets, axis=0)
        # Along an axis that the cloud does not span, the prior's width is the best guess.
        floor = np.diag(np.where(sizes > 0, 1e-7 * sizes, 1.0))
        return self.scale[:, None] * triangular_root(np.concatenate([offsets, floor]).T)

    def lifted(self, probe: Probe[Outcome]) -> Probe[Outcome]:
        """Convert a probe that requests points in u to one that requests rows."""
        reply = None
        while True:
            try:
                request = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            if isinstance(request, GradientRequest):
                reply = yield GradientRequest(self.to_rows(request.z))
            else:
                reply = yield self.to_rows(request)
