"""Optimise over integers and categories, re-optimising the other parameters after each move."""

from itertools import combinations, product

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.local import LEVEL_STEP, STALL, Climber
from workbench.engine.optimising.local_coordinates import LocalCoordinates
from workbench.engine.optimising.objective import together
from workbench.engine.optimising.peak import CandidateMaximum, highest_first
from workbench.engine.optimising.space import Space
from workbench.engine.samplers.search.slopes import Probe

_MOVES, _SCANNED, _PROMISING = 100, 128, 2
_LENGTHS = np.append(LEVEL_STEP, np.geomspace(3e-3, 3, 24))
_FEW_INTEGERS, _PAIR_REACH, _CLOSE = 3, 3, 0.1


def ascend(climber: Climber, start: CandidateMaximum) -> Probe[CandidateMaximum]:
    """A rough local optimisation that keeps the start's categories."""
    return (yield from move_on(climber, (yield from climber.climb(start)), thorough=False))


def move_on(climber: Climber, peak: CandidateMaximum, thorough: bool) -> Probe[CandidateMaximum]:
    """Discrete local search. `thorough` checks each new peak and tries other categories."""
    space = climber.space
    integers = [column for column in space.integers if column != climber.held]
    categories = [column for column in space.categories if thorough and column != climber.held]
    if thorough:
        peak = yield from _across_steps(climber, peak)
    columns, tried = [*integers, *categories], set[bytes]()
    stride = np.zeros(len(integers))
    for _ in range(_MOVES):
        if not columns or peak.height == -np.inf or peak.unbounded:
            return peak
        tried.add(peak.row[columns].tobytes())
        steps = np.eye(len(integers))
        near = _shifted(space, peak.row, integers, np.vstack([steps, -steps, 2 * stride, stride]))
        far = _shifted(space, peak.row, integers, _leaps(space, peak.row, integers))
        if len(far := _untried(far, columns, tried)):
            far = far[np.argsort(-(yield far), kind="stable")[:_PROMISING]]
        rows = np.vstack([near, far, *(options(space, peak.row, column) for column in categories)])
        rows = _untried(rows, columns, tried)
        tried |= {row[columns].tobytes() for row in rows}
        ends = yield from together(climber.climb(_start_at(row, peak, categories)) for row in rows)
        rivals = highest_first(ends)
        if thorough:
            margin = _CLOSE if peak.smooth else STALL
            rivals = [end for end in rivals if end.height > peak.height - margin]
            rivals = highest_first((yield from together(map(climber.finish, rivals[:_PROMISING]))))
        if not rivals or rivals[0].height <= peak.height + 1e-7 + 4 * peak.noise:
            return peak
        stride = _ranks(space, rivals[0].row, integers) - _ranks(space, peak.row, integers)
        peak = rivals[0]
    return CandidateMaximum(peak.row, peak.height, peak.cloud, checked=thorough)


def _across_steps(climber: Climber, peak: CandidateMaximum) -> Probe[CandidateMaximum]:
    """Try other steps of a function that is piecewise constant, as when it rounds a parameter."""
    for _ in range(_MOVES):
        if (peak.smooth and not peak.flat) or peak.unbounded or peak.height == -np.inf:
            break
        chart = LocalCoordinates(climber.space, peak.row, climber.held)
        u, axes = chart.from_rows(peak.row[None])[0], np.diag(chart.scale)
        sides = u + _LENGTHS[:, None, None, None] * np.array([axes, -axes])
        level = np.abs((yield chart.to_rows(sides[0].reshape(-1, len(u)))) - peak.height) < 1e-12
        stepped = level.reshape(2, -1).any(0)
        if not len(rows := chart.to_rows(sides[1:, :, stepped].reshape(-1, len(u)))):
            break
        heights, firsts = np.unique(-(yield rows), return_index=True)
        others = firsts[np.abs(heights + peak.height) > 1e-9][: 2 * _PROMISING]
        ends = yield from together(
            climber.climb(CandidateMaximum(rows[i], -np.inf)) for i in others
        )
        if not (ends := highest_first(ends)) or ends[0].height <= peak.height + peak.slack:
            break
        peak = yield from climber.finish(ends[0])
    return peak


def options(space: Space, row: Array, column: int) -> Array:
    """The row with each possible value in one column."""
    table = space.tables[column]
    rows = np.tile(row, (table.count, 1))
    rows[:, column] = table.values(np.arange(table.count))
    return rows


def _start_at(row: Array, peak: CandidateMaximum, categories: list[int]) -> CandidateMaximum:
    same_model = (row[categories] == peak.row[categories]).all()
    return CandidateMaximum(row, -np.inf, peak.cloud if same_model else None)


def _ranks(space: Space, row: Array, integers: list[int]) -> Array:
    return np.array([space.tables[column].ranks(row[column]) for column in integers])


def _shifted(space: Space, row: Array, integers: list[int], steps: Array) -> Array:
    rows, ranks = np.tile(row, (len(steps), 1)), _ranks(space, row, integers) + steps
    for column, wanted in zip(integers, ranks.T, strict=True):
        rows[:, column] = space.tables[column].values(
            wanted.clip(0, space.tables[column].count - 1)
        )
    return rows


def _leaps(space: Space, row: Array, integers: list[int]) -> Array:
    """Steps that are judged by one evaluation: along each integer, and a little along each pair."""
    axes, steps = np.eye(len(integers)), [np.empty((0, len(integers)))]
    for axis, column, rank in zip(axes, integers, _ranks(space, row, integers), strict=True):
        count = space.tables[column].count
        lengths = np.unique(np.round(np.geomspace(1, count, 24)))
        every = np.arange(count) - rank if count <= _SCANNED else np.append(lengths, -lengths)
        steps.append(np.outer(every, axis))
    reach = _PAIR_REACH if len(integers) <= _FEW_INTEGERS else 1
    pairs = np.array(list(product(range(-reach, reach + 1), repeat=2)))
    steps += [pairs @ np.array(two) for two in combinations(axes, 2)]
    return np.concatenate(steps)


def _untried(rows: Array, columns: list[int], tried: set[bytes]) -> Array:
    distinct = {row[columns].tobytes(): row for row in rows}
    kept = [row for key, row in distinct.items() if key not in tried]
    return np.reshape(kept, (-1, rows.shape[1]))
