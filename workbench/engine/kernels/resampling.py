"""Indices drawn in proportion to normalised weights."""

import numpy as np

from workbench._typing import Array


def _invert(weights: Array, levels: Array) -> Array:
    """The inverse distribution function. It never picks an index of weight zero."""
    cumulative = np.cumsum(weights)
    last = np.flatnonzero(weights)[-1]
    return np.minimum(np.searchsorted(cumulative, levels * cumulative[-1], side="right"), last)


def multinomial(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Independent draws."""
    return _invert(weights, rng.random(n))


def stratified(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """One draw from each n-th of the total weight, at a shared offset, in shuffled order.

    Any run of neighbouring indices, such as one component's draws, gets within one of n times
    its weight.
    """
    return rng.permutation(_invert(weights, (np.arange(n) + rng.random()) / n))


RESAMPLERS = {"stratified": stratified, "multinomial": multinomial}
