"""Exact draws by rejection."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array


def draw_by_rejection(
    propose: Callable[[int], tuple[Array, Array]], n: int, rng: np.random.Generator
) -> Array:
    """n draws, where `propose(count)` returns candidates and each one's chance of being kept."""
    kept: list[Array] = []
    while sum(map(len, kept)) < n:
        candidates, chances = propose(n + 64)
        kept.append(candidates[rng.random(len(candidates)) < chances])
    return np.concatenate(kept)[:n]
