"""The hill-valley test (Ursem, 1999): whether the density dips between a point and a peak."""

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.surface import Surface

_ALONG = np.array([0.25, 0.5, 0.75])
# A dip counts as a valley if it is this many times as far below the peak as an earlier point.
_RATIO = 1.1


def parted(
    surface: Surface, v: Array, heights: Array, ends: Array, top: float
) -> Plan[tuple[Array, Array, Array]]:
    """The rows of v that a valley separates from their `ends`, and the best point before each.

    `top` is the height of the highest peak. The best points come with their heights.
    """
    lines = _segments(v, ends)
    on_lines = np.column_stack([heights, (yield from _heights(surface, lines))])
    dips = _dips(on_lines, top)
    rows = np.flatnonzero(dips.any(1))
    lines, on_lines, dips = np.hstack([v[:, None], lines])[rows], on_lines[rows], dips[rows]
    if not len(rows):
        return rows, v[rows], heights[rows]
    before = np.where(np.logical_or.accumulate(dips, axis=1), -np.inf, on_lines)
    summits, heights = lines[np.arange(len(rows)), before.argmax(1)], before.max(1)
    if surface.dimension == 1:
        return rows, summits, heights

    # A line also dips if a noise level shrinks along it faster than the misfit does. A path that
    # changes that one parameter last does not.
    best = int(heights.argmax())
    held = np.where(np.eye(v.shape[1]), summits[best], lines[best, dips[best].argmax()])
    last = int((yield from surface.evaluate(held)).log_density.argmax())
    corners = ends[rows].copy()
    corners[:, last] = summits[:, last]
    legs = [_segments(summits, corners), corners[:, None], _segments(corners, ends[rows])]
    on_paths = np.column_stack([heights, (yield from _heights(surface, np.hstack(legs)))])
    still = _dips(on_paths, top).any(1)
    return rows[still], summits[still], heights[still]


def _segments(starts: Array, ends: Array) -> Array:
    return starts[:, None] + _ALONG[:, None] * (ends - starts)[:, None]


def _heights(surface: Surface, paths: Array) -> Plan[Array]:
    evaluated = yield from surface.evaluate(paths.reshape(-1, surface.dimension))
    return evaluated.log_density.reshape(paths.shape[:2])


def _dips(heights: Array, top: float) -> Array:
    depths = np.maximum(top - heights, 0) + 3
    return depths > _RATIO * np.minimum.accumulate(depths, axis=1)
