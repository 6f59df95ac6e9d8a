"""The baseline: the paper's precomputed WGMA, in plain NumPy on a dense table."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array

_DENSITY_FLOOR, _TARGET_FLOOR = 1e-9, 1e-12
# Smaller entries cannot show above the floor, and would slow BLAS down with subnormal numbers.
_LOG_SMALLEST_ENTRY = -200.0


def dense_wgma(
    log_density: Callable[[Array], Array],
    means: Array,
    variance: float,
    *,
    draws_per_component: int,
    iterations: int,
    step: float,
    seed: int,
) -> Array:
    """N M draws, after projected descent with a step size of `step` / k."""
    rng, (count, dimension) = np.random.default_rng(seed), means.shape
    bank = rng.normal(np.repeat(means, draws_per_component, axis=0), np.sqrt(variance))
    log_target = np.logaddexp(log_density(bank), np.log(_TARGET_FLOOR))

    table = bank @ (means.T / variance)
    table -= (bank**2).sum(1, keepdims=True) / (2 * variance)
    table -= (means**2).sum(1) / (2 * variance) + dimension / 2 * np.log(2 * np.pi * variance)
    np.exp(np.maximum(table, _LOG_SMALLEST_ENTRY, out=table), out=table)

    weights = np.full(count, 1 / count)
    for k in range(1, iterations + 1):
        gaps = np.log(table @ weights + _DENSITY_FLOOR) - log_target
        weights = _projected(weights - step / k * (1 + gaps.reshape(count, -1).mean(1)))

    components = rng.choice(count, len(bank), p=weights)
    return bank[
        components * draws_per_component + rng.integers(draws_per_component, size=len(bank))
    ]


def _projected(vector: Array) -> Array:
    descending = np.sort(vector)[::-1]
    level = np.max((np.cumsum(descending) - 1) / np.arange(1, len(vector) + 1))
    return np.maximum(vector - level, 0)
