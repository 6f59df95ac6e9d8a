"""Answer a resumed run's requests from the evaluations that were stored."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.target.calls import Values
from workbench.target.records import Entry


class Replay:
    """A value is given only for the very point at which it was computed, and only once.

    Samplers repeat points to measure noise, so a request is matched by its position in the run's
    sequence. Once the sequences differ, it is matched by the point alone.

    Attributes
    ----------
    points, values
        Everything stored, in the order of writing.
    diverged_at
        The first position at which the run asked for another point, or None.
    """

    def __init__(self, entries: Sequence[Entry], columns: int) -> None:
        self.points = np.concatenate([np.empty((0, columns)), *(e.points for e in entries)])
        self.values = Values.join([entry.values for entry in entries])
        positions = [np.arange(entry.at, entry.at + len(entry.points)) for entry in entries]
        self._positions = np.concatenate([np.empty(0, int), *positions])
        self._order = np.argsort(self._positions, kind="stable")
        self._sorted = self._positions[self._order]
        self._used = np.zeros(len(self.points), bool)
        self._waste = sorted({(e.at, e.raised, e.wasted) for e in entries if e.wasted})
        self.diverged_at: int | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def unused(self) -> int:
        return int((~self._used).sum())

    def recall(self, at: int, points: Array) -> tuple[Array, Values]:
        """The rows of `points`, asked for from position `at`, that are stored, and their values."""
        positions = np.arange(at, at + len(points))
        latest = self._order[np.searchsorted(self._sorted, positions, "right") - 1]
        stored = self._positions[latest] == positions
        same = stored & (self.points[latest] == points).all(1)
        found = np.where(same & ~self._used[latest], latest, -1)
        self._used[found[found >= 0]] = True
        if self.diverged_at is None and (stored & ~same).any():
            self.diverged_at = at + int((stored & ~same).argmax())
        if self.diverged_at is not None:
            for row in np.flatnonzero(found < 0):
                found[row] = self._look_up(points[row])
        rows = np.flatnonzero(found >= 0)
        return rows, self.values.take(found[rows])

    def waste(self, at: int, n: int) -> tuple[int, list[int]]:
        """The calls that gave no value for n points from `at`, and the rows where they cut them."""
        if self.diverged_at is not None:
            return 0, []
        within = self._waste[bisect_left(self._waste, (at,)) : bisect_left(self._waste, (at + n,))]
        cuts = [start - at + step for start, size, _ in within for step in (0, size // 2, size)]
        return sum(calls for *_, calls in within), cuts

    def repeat_gaps(self) -> Array:
        """How far the stored values differ at each point that was evaluated more than once."""
        repeats = [rows[:2] for rows in self._rows_by_point.values() if len(rows) > 1]
        pairs = self.values.log_likelihood[np.array(repeats, int).reshape(-1, 2)]
        return np.ptp(pairs[np.isfinite(pairs).all(1)], axis=1)

    @cached_property
    def _rows_by_point(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {}
        for row, point in enumerate(self.points):
            rows.setdefault(point.tobytes(), []).append(row)
        return rows

    def _look_up(self, point: Array) -> int:
        for row in self._rows_by_point.get(point.tobytes(), ()):
            if not self._used[row]:
                self._used[row] = True
                return row
        return -1
