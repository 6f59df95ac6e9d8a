"""Answer a resumed run's requests from the evaluations that were stored."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.target.records import Entry

_SHARE_OF_SPREAD, _UNITS_IN_LAST_PLACE = 1e-7, 8


class Replay:
    """A request is matched by its position in the run's sequence, and each value is given once.

    Samplers repeat points to measure noise, so the point alone is not enough. Another processor
    rounds differently, so a stored point that is equal but for rounding stands in for the one
    asked for. Once the sequences really differ, only identical points match, at any position.

    Attributes
    ----------
    points, values, positions
        Everything stored, in the order of writing.
    diverged_at
        The first position at which the run asked for another point, or None.
    """

    def __init__(self, entries: Sequence[Entry], columns: int) -> None:
        self.points = np.concatenate([np.empty((0, columns)), *(e.points for e in entries)])
        self.values = Values.join([entry.values for entry in entries])
        positions = [np.arange(entry.at, entry.at + len(entry.points)) for entry in entries]
        self.positions = np.concatenate([np.empty(0, int), *positions])
        self._order = np.argsort(self.positions, kind="stable")
        self._sorted = self.positions[self._order]
        self._used = np.zeros(len(self.points), bool)
        self._waste = sorted({(e.at, e.raised, e.wasted) for e in entries if e.wasted})
        self.diverged_at: int | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def end(self) -> int:
        """The first position beyond all that are stored."""
        return int(self._sorted[-1]) + 1

    @property
    def unused(self) -> int:
        return int((~self._used).sum())

    def pass_over(self, rows: int) -> None:
        """Exclude the first `rows` rows from the replay, since they are already in use."""
        self._used[:rows] = True

    @cached_property
    def current(self) -> Array:
        """The rows that no later evaluation of the same point at the same position has replaced."""
        earlier, later = self._order[:-1], self._order[1:]
        twins = self.positions[earlier] == self.positions[later]
        earlier, later = earlier[twins], later[twins]
        replaced = earlier[(self.points[earlier] == self.points[later]).all(1)]
        return np.setdiff1d(np.arange(len(self)), replaced)

    def match(self, at: int, points: Array) -> tuple[Array, Array]:
        """The latest row for each position from `at`, or -1, and whether it holds that point."""
        positions = np.arange(at, at + len(points))
        latest = self._order[np.searchsorted(self._sorted, positions, "right") - 1]
        stored, (middle, spread) = self.points[latest], self._middle_and_spread
        rounding = _SHARE_OF_SPREAD * (spread + np.abs(stored - middle))
        rounding += _UNITS_IN_LAST_PLACE * np.spacing(np.abs(stored))
        present = self.positions[latest] == positions
        return np.where(present, latest, -1), present & (np.abs(points - stored) <= rounding).all(1)

    def recall(self, at: int, points: Array) -> tuple[Array, Array]:
        """Which of `points`, asked for from position `at`, are stored, and in which rows."""
        latest, same = self.match(at, points)
        if self.diverged_at is None and (other := (latest >= 0) & ~same).any():
            self.diverged_at = at + int(other.argmax())
        if self.diverged_at is not None:
            same &= (self.points[latest] == points).all(1)
        found = np.where(same & ~self._used[latest], latest, -1)
        self._used[found[found >= 0]] = True
        if self.diverged_at is not None:
            for row in np.flatnonzero(found < 0):
                found[row] = self._look_up(points[row])
        return np.flatnonzero(found >= 0), found[found >= 0]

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
    def _middle_and_spread(self) -> tuple[Array, Array]:
        """The centre and spread of the highest quarter of the points, as a scale for rounding."""
        numbers = self.values.log_likelihood
        rows = np.argsort(-numbers)[: len(self) // 4 + 1] if numbers.ndim == 1 else slice(None)
        low, middle, high = np.quantile(self.points[rows], [0.25, 0.5, 0.75], axis=0)
        return middle, high - low

    @cached_property
    def _rows_by_point(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {}
        for row in self.current.tolist():
            rows.setdefault(self.points[row].tobytes(), []).append(row)
        return rows

    def _look_up(self, point: Array) -> int:
        for row in self._rows_by_point.get(point.tobytes(), ()):
            if not self._used[row]:
                self._used[row] = True
                return row
        return -1
