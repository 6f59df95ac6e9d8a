"""Choose a few points that stand for many."""

import numpy as np

from workbench._typing import Array

_MOST_ENTRIES = 400_000


def representative_rows(points: Array, count: int) -> Array:
    """Up to `count` rows: evenly spaced ones for the bulk, and far-flung ones for small clusters.

    The second half comes from a farthest-first traversal (Gonzalez, 1985).
    """
    if len(points) <= count:
        return np.arange(len(points))
    rows = np.arange(0, len(points), 1 + points.size // _MOST_ENTRIES)
    offsets = points[rows] - np.median(points[rows], axis=0)
    # The arcsinh keeps a heavy tail from taking every choice.
    scaled = np.arcsinh(offsets / (np.abs(offsets).mean(0) + 1e-300))
    even = np.linspace(0, len(rows) - 1, (count + 1) // 2).astype(int)
    chosen, distances = [], np.full(len(rows), np.inf)
    for index in range(count):
        chosen.append(even[index] if index < len(even) else distances.argmax())
        distances = np.minimum(distances, ((scaled - scaled[chosen[-1]]) ** 2).sum(1))
    return rows[list(dict.fromkeys(chosen))]
