"""CMA-ES with active updates (Hansen, 2016), for kinks, hard boundaries and jumps."""

import math

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.search.slopes import Probe

_LEAST_POPULATION, _CALM_GENERATIONS = 16, 5


def evolve(
    u: Array, root: Array, tolerance: float, rng: np.random.Generator
) -> Probe[tuple[Array, bool]]:
    """Evolve a population from N(u, root rootᵀ) until its better half are within `tolerance`.

    Returns a root of the last covariance, and whether it got that far.
    """
    n = len(u)
    size = max(_LEAST_POPULATION, 2 * n)
    parents = size // 2
    weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = weights[:parents] / weights[:parents].sum(), weights[parents:]
    mass = 1 / (good @ good)
    step_rate, path_rate = (mass + 2) / (n + mass + 5), (4 + mass / n) / (n + 4 + 2 * mass / n)
    damping = 1 + 2 * max(0.0, math.sqrt((mass - 1) / (n + 1)) - 1) + step_rate
    one = 2 / ((n + 1.3) ** 2 + mass)
    many = min(0.9 - one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
    bad = bad / -bad.sum() * min(1 + one / many, (1 - one - many) / (n * many))
    typical = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    sigma, step_path, path, calm = 1.0, np.zeros(n), np.zeros(n), 0
    for _ in range(300 + 60 * n):
        normals = rng.standard_normal((size, n))
        heights = yield u + sigma * normals @ root.T
        order = np.argsort(-heights, kind="stable")
        alive = int((heights > -np.inf).sum())
        if not alive:
            sigma /= 2
            continue
        calm = (
            calm + 1
            if heights[order[0]] - heights[order[: min(alive, parents)][-1]] < tolerance
            else 0
        )
        if calm >= _CALM_GENERATIONS:
            return sigma * root, True
        best, worst = normals[order[:parents]], normals[order[parents:]]
        # Points of zero density have no rank, and must not pull the mean across the boundary.
        shares = good * (np.arange(parents) < alive)
        shares /= shares.sum()
        move = shares @ best
        u = u + sigma * root @ move
        shift = move / np.linalg.norm(shares)
        step_path = (1 - step_rate) * step_path + math.sqrt(step_rate * (2 - step_rate)) * shift
        path = (1 - path_rate) * path + math.sqrt(path_rate * (2 - path_rate)) * shift
        against = bad * n / (worst**2).sum(1)
        change = (1 - one - many * (1 + bad.sum())) * np.eye(n) + one * np.outer(path, path)
        change += many * ((best.T * shares) @ best + (worst.T * against) @ worst)
        values, vectors = np.linalg.eigh(change)
        factor = vectors * np.sqrt(np.maximum(values, 0.1)) @ vectors.T
        root, path = root @ factor, np.linalg.solve(factor, path)
        sigma *= math.exp(min(1.0, step_rate / damping * (np.linalg.norm(step_path) / typical - 1)))
    return sigma * root, False
