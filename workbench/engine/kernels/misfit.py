"""How a target's sample moments differ from a mixture's own, component by component."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH

_NEGLIGIBLE = 1e-3


def misfit_moments(
    points: Array,
    shares: Array,
    weights: Array,
    own_weights: Array,
    means: Array,
    whiteners: Array,
    unwrap: Callable[[Array, int], Array] = lambda offsets, k: offsets,
) -> tuple[Array, Array, Array, Array, Array]:
    """Moments of y = W_k (x - μ_k) under two weightings of the points, a and b.

    Both are multiplied by component k's row of the (N, n) `shares`, and normalised. `unwrap`
    may move the offsets x - μ_k by whole periods.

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
    # Shared by the components: fresh tables this large would cost more than the sums.
    offsets, white = np.empty(points.shape), np.empty(points.shape)
    for k in range(count):
        masses[k], own_masses[k], a, b = _gather(
            points, shares[k], weights, own_weights, means[k], offsets
        )
        if not (n := len(a)):
            continue
        y = np.matmul(
            whiteners[k],
            unwrap(offsets[:n], k).T,
            out=white.ravel()[: n * dimension].reshape(-1, n),
        )
        scaled = offsets.ravel()[: n * dimension].reshape(-1, n)
        _sum_up(y, a, b, scaled, shifts[k], stretches[k], noises[k])
        stretches[k] += scaled @ y.T
    return masses, own_masses, shifts, stretches, noises


@kernel(fastmath=SAFE_FASTMATH)
def _gather(
    points: Array, shares: Array, weights: Array, own_weights: Array, mean: Array, offsets: Array
) -> tuple[float, float, Array, Array]:
    """The two masses, and the normalised weights of the points that matter; fills `offsets`."""
    n, dimension = points.shape
    mass = own_mass = 0.0
    for i in range(n):
        mass += shares[i] * weights[i]
        own_mass += shares[i] * own_weights[i]
    a, b = np.empty(n), np.empty(n)
    kept = 0
    if mass > 1e-20 and own_mass > 1e-20:
        scale, own_scale, least = 1 / mass, 1 / own_mass, _NEGLIGIBLE / n
        rows = np.empty(n, np.int64)
        # Without a branch, which would be mispredicted half of the time.
        for i in range(n):
            rows[kept] = i
            a[kept], b[kept] = (
                shares[i] * weights[i] * scale,
                shares[i] * own_weights[i] * own_scale,
            )
            kept += a[kept] + b[kept] > least
        for i in range(kept):
            for j in range(dimension):
                offsets[i, j] = points[rows[i], j] - mean[j]
    return mass, own_mass, a[:kept], b[:kept]


@kernel(fastmath=SAFE_FASTMATH)
def _sum_up(
    y: Array, a: Array, b: Array, scaled: Array, shift: Array, stretch: Array, noise: Array
) -> None:
    """For (d, n) `y`, fill in all but the second moments, and set `scaled` to (a - b) y."""
    dimension, n = y.shape
    squares, means, own_means = np.zeros(n), np.empty(dimension), np.empty(dimension)
    for j in range(dimension):
        mean = own_mean = 0.0
        for i in range(n):
            mean += a[i] * y[j, i]
            own_mean += b[i] * y[j, i]
        for i in range(n):
            squares[i] += y[j, i] * y[j, i]
            scaled[j, i] = (a[i] - b[i]) * y[j, i]
        means[j], own_means[j], shift[j] = mean, own_mean, mean - own_mean
    for j in range(dimension):
        for m in range(dimension):
            stretch[j, m] = own_means[j] * own_means[m] - means[j] * means[m]
    of_shift = of_stretch = 0.0
    for i in range(n):
        of_shift += (a[i] - b[i]) ** 2 * squares[i]
        of_stretch += (a[i] - b[i]) ** 2 * (squares[i] * (squares[i] - 2) + dimension)
    noise[0], noise[1] = of_shift, of_stretch
