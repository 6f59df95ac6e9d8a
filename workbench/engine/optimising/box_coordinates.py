"""Maps from a box onto the support of part of a prior. Each writes some columns of a row."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Prior

_WIDE_RANGE, _TINY = 300.0, 1e-300


class BoxCoordinates(ABC):
    """Coordinates v between `low` and `high`, with each limit on an edge of the support.

    Attributes
    ----------
    edges
        For each coordinate, what it means to lie at `low` and at `high`, in words.
    """

    low: Array
    high: Array
    edges: list[tuple[str, str]]

    @abstractmethod
    def write(self, v: Array, rows: Array) -> None: ...

    @abstractmethod
    def read(self, rows: Array) -> Array: ...


def limit_names(name: str) -> tuple[str, str]:
    return f"{name} is at its lower limit", f"{name} is at its upper limit"


class Scales:
    """An arcsinh transform of each column whose prior spans many decades. Others are unchanged."""

    def __init__(self, prior: Prior, draws: Array) -> None:
        ends = np.where(np.isfinite(prior.low), prior.low, prior.high)
        ends = np.where((prior.low > 0) & np.isfinite(prior.high), 0.0, ends)
        self._origins = np.where(np.isfinite(ends), ends, 0.0)
        self._knees, far = np.quantile(np.abs(draws - self._origins), [0.05, 0.95], axis=0)
        self._curved = np.isfinite(ends) & (far > _WIDE_RANGE * self._knees) & (self._knees > 0)
        self._curved &= ~prior.periodic

    def forward(self, x: Array, columns: Array) -> Array:
        curved = np.arcsinh((x - self._origins[columns]) / self._knees[columns])
        return np.where(self._curved[columns], curved, x)

    def inverse(self, v: Array, columns: Array) -> Array:
        curved = self._origins[columns] + self._knees[columns] * np.sinh(v)
        return np.where(self._curved[columns], curved, v)


class Separate(BoxCoordinates):
    """Columns that each have their own limits. An angle is unwrapped around `anchor`."""

    def __init__(self, prior: Prior, scales: Scales, columns: Array, anchor: Array) -> None:
        self._columns, self._scales, self._anchor = columns, scales, anchor[columns]
        self._angles, self._seams = prior.periodic[columns], prior.low[columns]
        self._periods = (prior.high - prior.low)[columns]
        self.low = np.where(self._angles, -np.inf, scales.forward(prior.low[columns], columns))
        self.high = np.where(self._angles, np.inf, scales.forward(prior.high[columns], columns))
        self.edges = [limit_names(prior.names[column]) for column in columns]

    def write(self, v: Array, rows: Array) -> None:
        x = self._scales.inverse(v, self._columns)
        rows[:, self._columns] = self._wrapped(x, self._seams)

    def read(self, rows: Array) -> Array:
        x = self._wrapped(rows[:, self._columns], self._anchor - self._periods / 2)
        return self._scales.forward(x, self._columns)

    def _wrapped(self, x: Array, starts: Array) -> Array:
        return np.where(self._angles, x - self._periods * np.floor((x - starts) / self._periods), x)


class _Stick:
    """Stick breaking: positive parts of a total, each as a share of what is left.

    The part that is largest at `anchor` comes last, since the map is degenerate where that is zero.
    """

    def __init__(self, anchor: Array, total: float) -> None:
        rest = int(anchor.argmax())
        self._order, self._total = np.append(np.delete(np.arange(len(anchor)), rest), rest), total
        self.low, self.high = np.zeros(len(anchor) - 1), np.ones(len(anchor) - 1)

    def edges(self, vanishing: list[str]) -> list[tuple[str, str]]:
        return [(vanishing[part], vanishing[self._order[-1]]) for part in self._order[:-1]]

    def parts(self, v: Array) -> Array:
        ones = np.ones((len(v), 1))
        ordered = self._total * np.hstack([v, ones]) * np.cumprod(np.hstack([ones, 1 - v]), axis=1)
        return ordered[:, np.argsort(self._order)]

    def shares(self, parts: Array) -> Array:
        ordered = np.maximum(parts[:, self._order], _TINY)
        return (ordered / np.cumsum(ordered[:, ::-1], axis=1)[:, ::-1])[:, :-1]


class Shares(BoxCoordinates):
    """Positive columns with a given sum."""

    def __init__(self, prior: Prior, columns: Array, total: float, anchor: Array) -> None:
        self._columns, self._stick = columns, _Stick(anchor[columns], total)
        self.low, self.high = self._stick.low, self._stick.high
        self.edges = self._stick.edges([limit_names(prior.names[column])[0] for column in columns])

    def write(self, v: Array, rows: Array) -> None:
        rows[:, self._columns] = self._stick.parts(v)

    def read(self, rows: Array) -> Array:
        return self._stick.shares(rows[:, self._columns])


class Sorted(BoxCoordinates):
    """Ascending columns between two `ends`, parameterised by the gaps between them.

    If only the upper end is finite, the gaps are counted down from it. The first and last of
    `names` describe the two ends.
    """

    def __init__(
        self, scales: Scales, columns: Array, ends: Array, names: list[str], anchor: Array
    ) -> None:
        ties = [f"{above} equals {below}" for below, above in pairwise(names)]
        ties[-1] = f"{names[-2]} equals {names[-1]}"
        self._scales, ends = scales, scales.forward(ends, columns[:1])
        self._sign = -1 if np.isinf(ends[0]) and np.isfinite(ends[1]) else 1
        self._columns, self._stick = columns[:: self._sign], None
        self._first, self._last = self._sign * ends[:: self._sign]
        self.low, self.high = np.zeros(len(columns)), np.full(len(columns), np.inf)
        self.edges = [(tie, tie) for tie in ties[:: self._sign][:-1]]
        if np.isinf(self._first):
            self.low[0], self._first = -np.inf, 0.0
        elif np.isfinite(self._last):
            self._stick = _Stick(self._gaps(anchor[None])[0], self._last - self._first)
            self.high, self.edges = self._stick.high, self._stick.edges(ties)

    def write(self, v: Array, rows: Array) -> None:
        gaps = v if self._stick is None else self._stick.parts(v)[:, :-1]
        places = self._sign * (self._first + np.cumsum(gaps, axis=1))
        rows[:, self._columns] = self._scales.inverse(places, self._columns[:1])

    def read(self, rows: Array) -> Array:
        gaps = self._gaps(rows)
        return gaps[:, :-1] if self._stick is None else self._stick.shares(gaps)

    def _gaps(self, rows: Array) -> Array:
        places = self._sign * self._scales.forward(rows[:, self._columns], self._columns[:1])
        if self.low[0] == 0:
            places = places.clip(self._first, self._last)
        return np.diff(places, axis=1, prepend=self._first, append=self._last)
