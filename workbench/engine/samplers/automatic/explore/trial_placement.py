"""Where to look for modes that are not yet known."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.samplers.automatic.frame import SearchFrame
from workbench.engine.samplers.search.peaks import Peak


def across_the_middle(
    frame: SearchFrame, peaks: list[Peak], n: int, rng: np.random.Generator
) -> Array:
    """Prior draws shrunk towards the prior's centre, and shifted away from a known peak.

    In many dimensions plain draws rarely fall near the centre, where modes tend to lie. And a
    narrow mode exceeds a broad one over the widest region on the side that faces away from it.
    """
    if not n:
        return np.empty((0, frame.dimension))
    prior, normals = frame.prior, sobol_normals(n, frame.dimension, rng)
    known = np.array([peak.z for peak in peaks])[rng.integers(len(peaks), size=n)] - prior.centre
    typical = np.clip(np.sqrt(((known / prior.scale) ** 2).mean(1, keepdims=True)), 0.5, 0.9)
    widths = np.minimum(typical * rng.uniform(0.7, 1.4, (n, 1)), 1.0)
    if frame.dimension <= 3:
        widths = np.maximum(widths, rng.uniform(0.5, 1.0, (n, 1)))
    widths = np.where(prior.proper, widths, 10 ** rng.uniform(-0.5, 1.0, (n, 1)))
    pushes = rng.uniform(0, 0.45, (n, 1)) * np.clip(known, -2 * prior.scale, 2 * prior.scale)
    return frame.straightening.from_user(prior.spread(widths * normals, rng)) - pushes


def crossed_over(points: Array, donors: Array, rng: np.random.Generator) -> Array:
    """The points, each with a run of neighbouring coordinates from its donor."""
    n, dimension = points.shape
    cuts = rng.integers(dimension, size=(2, n, 1))
    cuts[0, : n // 2] = dimension
    columns = np.arange(dimension)
    return np.where((columns < cuts[0]) != (columns < cuts[1]), donors, points)
