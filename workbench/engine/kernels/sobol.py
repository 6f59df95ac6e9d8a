"""Evenly spread points."""

import numpy as np
from scipy.special import ndtri

from workbench._typing import Array


def sobol_points(n: int, dimension: int, rng: np.random.Generator) -> Array:
    """The first n points of a scrambled Sobol sequence, strictly inside the unit cube."""
    from scipy.stats import qmc  # takes a second to import

    bits = 30
    points = qmc.Sobol(dimension, bits=bits, rng=rng).random_base2(max(n - 1, 0).bit_length())
    return points[:n] + 0.5 ** (bits + 1)


def sobol_normals(n: int, dimension: int, rng: np.random.Generator) -> Array:
    return ndtri(sobol_points(n, dimension, rng))
