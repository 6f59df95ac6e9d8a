"""How a target's sample moments differ from a mixture's own, component by component."""

import numpy as np
from numba import njit

from workbench._typing import Array
from workbench.kernels.threads import SAFE_FASTMATH

_NEGLIGIBLE = 1e-3


def misfit_moments(
    points: Array, shares: Array, weights: Array, own_weights: Array, means: Array, whiteners: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Moments of y = W_k (x - μ_k) under two weightings of the points, a and b.

    Both are multiplied by component k's row of the (N, n) `shares`, and normalised.

    Returns
    -------
    masses, own_masses
        The sums of a and of b before normalising, as (N,).
    shifts, stretches
        The mean and the covariance under a, less those under b, as (N, d) and (N, d, d).
    noises
        The squared size that sampling noise alone gives the shift and the stretch, as (N, 2).
    """
    count, dimension = means.shape
    masses, own_masses = np.empty(count), np.empty(count)
    shifts, noises = np.zeros((count, dimension)), np.zeros((count, 2))
    stretches = np.zeros((count, dimension, dimension))
    for k in range(count):
        masses[k], own_masses[k], offsets, a, b = _gathered(
            points, shares[k], weights, own_weights, means[k]
        )
        if not len(a):
            continue
        white, difference = offsets @ whiteners[k].T, a - b
        mean, own_mean = a @ white, b @ white
        shifts[k] = mean - own_mean
        stretches[k] = (white.T * difference) @ white
        stretches[k] += np.outer(own_mean, own_mean) - np.outer(mean, mean)
        squares = np.einsum("nd,nd->n", white, white)
        difference *= difference
        noises[k] = difference @ squares, difference @ (squares * (squares - 2) + dimension)
    return masses, own_masses, shifts, stretches, noises


@njit(nogil=True, cache=True, fastmath=SAFE_FASTMATH)
def _gathered(
    points: Array, shares: Array, weights: Array, own_weights: Array, mean: Array
) -> tuple[float, float, Array, Array, Array]:
    """The two masses, and the offsets and normalised weights of the points that matter."""
    n, dimension = points.shape
    mass = own_mass = 0.0
    for i in range(n):
        mass += shares[i] * weights[i]
        own_mass += shares[i] * own_weights[i]
    offsets, a, b = np.empty((n, dimension)), np.empty(n), np.empty(n)
    kept = 0
    if mass > 1e-20 and own_mass > 1e-20:
        for i in range(n):
            a[kept], b[kept] = shares[i] * weights[i] / mass, shares[i] * own_weights[i] / own_mass
            if a[kept] + b[kept] > _NEGLIGIBLE / n:
                for j in range(dimension):
                    offsets[kept, j] = points[i, j] - mean[j]
                kept += 1
    return mass, own_mass, offsets[:kept], a[:kept], b[:kept]
