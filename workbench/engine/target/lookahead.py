"""Points that a run is sure to ask for later, which idle workers may evaluate beforehand."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import CallOutcome
from workbench.engine.calling.spool import all_kept
from workbench.engine.target.job import BatchDispatch, Chunk
from workbench.engine.target.records import Entry

# A run cut short by its budget may never ask for announced points, so this limits the waste.
_MOST_OF_THE_BUDGET = 0.1


class Lookahead:
    """Announced points. The run sees no value or error until it asks for the point.

    The budget for announced points is set aside whether or not a worker ever takes one, so it
    stops a run at the same place on any number of workers.

    Attributes
    ----------
    entries
        The values that are waiting to be asked for, by the bytes of their point.
    paused
        Whether to hand out no point for now.
    """

    def __init__(self, on_spend: Callable[[int], None], on_entry: Callable[[Entry], None]) -> None:
        self._on_spend, self._on_entry = on_spend, on_entry
        self.entries: dict[bytes, Entry] = {}
        self.paused = False
        self._announced: set[bytes] = set()
        self._waiting: dict[bytes, Array] = {}
        self._under_way: set[bytes] = set()
        self._failed: dict[bytes, CallOutcome] = {}
        self._claimed: dict[bytes, Chunk] = {}

    @property
    def reserved(self) -> int:
        """The points that are announced and not yet asked for."""
        return len(self._announced)

    @property
    def spent(self) -> int:
        """The number of reserved points that the function has been given."""
        return len(self._announced) - len(self._waiting)

    @property
    def ready(self) -> bool:
        return bool(self._waiting) and not self.paused

    def restore(self, entries: Iterable[Entry]) -> None:
        self.entries.update((entry.points.tobytes(), entry) for entry in entries)

    def clear(self) -> None:
        """For a new plan, which is not bound by what the last one announced."""
        for each in (self.entries, self._announced, self._waiting, self._failed):
            each.clear()

    def announce(self, points: Array, allowance: float) -> None:
        """Ignored if the budget is tight."""
        if self.reserved + len(points) > _MOST_OF_THE_BUDGET * allowance:
            return
        for point in points:
            if (key := point.tobytes()) not in self._announced and key not in self.entries:
                self._waiting[key] = point[None]
            self._announced.add(key)

    def costs(self, points: Array) -> Array:
        """What each leading part of `points` takes from the budget that is not set aside."""
        costs = np.ones(len(points), int)
        costs[list(_first_rows(points, self._announced).values())] = 0
        return costs.cumsum()

    def ask(self, points: Array) -> dict[bytes, int]:
        """Note that the run now wants these points. Returns the rows to pass to `serve`."""
        rows = _first_rows(points, self._announced | self.entries.keys())
        for key in rows:
            self._announced.discard(key)
            self._waiting.pop(key, None)
        return rows

    def serve(self, job: BatchDispatch, rows: dict[bytes, int]) -> None:
        """Hand over what has been done for those rows, and the calls that are under way."""
        for key, row in rows.items():
            entry, failure = self.entries.pop(key, None), self._failed.pop(key, None)
            outcome = failure if entry is None else CallOutcome(entry.values, calls=1)
            if job.done[row] or (outcome is None and key not in self._under_way):
                continue
            self._on_spend(-1)  # the job counts it from here on
            chunk = job.take_row(row)
            if outcome is None:
                self._under_way.remove(key)
                self._claimed[key] = chunk
            else:
                job.settle(chunk, outcome)

    def claim(self, point: Array) -> Chunk | None:
        """The job's chunk for a call under way, if the run has asked for its point meanwhile."""
        return self._claimed.pop(point.tobytes(), None)

    def take(self) -> Array:
        """The next point, as one row."""
        key = next(iter(self._waiting))
        self._under_way.add(key)
        self._on_spend(1)
        return self._waiting.pop(key)

    def give_back(self, point: Array) -> None:
        """Return a point that never reached the function."""
        self._under_way.remove(key := point.tobytes())
        self._on_spend(-1)
        if key in self._announced:
            self._waiting[key] = point

    def settle(self, point: Array, outcome: CallOutcome) -> None:
        self._under_way.remove(key := point.tobytes())
        if outcome.error is not None:
            self._failed[key] = outcome
            return
        values = outcome.values
        if values.extras is not None:
            values = replace(values, extras=all_kept(values.extras))
        self.entries[key] = Entry(0, point, values, ahead=True)
        self._on_entry(self.entries[key])


def _first_rows(points: Array, keys: set[bytes]) -> dict[bytes, int]:
    """A point that is asked for twice is evaluated twice, since that is how noise is measured."""
    rows: dict[bytes, int] = {}
    for row, point in enumerate(points if keys else ()):
        if (key := point.tobytes()) in keys:
            rows.setdefault(key, row)
    return rows
