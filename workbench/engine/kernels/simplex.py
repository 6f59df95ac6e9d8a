"""Ways back to the probability simplex after a gradient step."""

import numpy as np

from workbench._typing import Array


def project(vector: Array) -> Array:
    """The nearest point of the simplex: max(v - θ, 0), with θ such that the sum is one."""
    # The projection ignores a shift, and without one a huge entry would swallow the "- 1".
    shifted = vector - vector.max()
    descending = -np.sort(-shifted[shifted > -1])
    thresholds = (np.cumsum(descending) - 1) / np.arange(1, len(descending) + 1)
    return np.maximum(shifted - thresholds.max(), 0.0)


def clip_and_renormalise(vector: Array) -> Array:
    """Clip to [0, 1] and rescale. If nothing is positive, the largest entries share the mass."""
    clipped = np.clip(vector, 0.0, 1.0)
    if not clipped.any():
        clipped = (vector == vector.max()).astype(float)
    return clipped / clipped.sum()
