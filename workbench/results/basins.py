"""Group a mixture's components into the real modes of the target."""

from typing import Protocol

import numpy as np

from workbench._typing import Array
from workbench.kernels.threads import slices

_LEAST_DEPTH = 0.45
_CHUNK_ENTRIES = 500_000


class Components(Protocol):
    def __len__(self) -> int: ...

    def log_joint(self, points: Array, /) -> Array: ...


def mode_labels(gaussians: Components, z: Array, weights: Array, heights: Array) -> Array:
    """The mode of each weighted point, numbered from the heaviest.

    Two groups of components are separate modes if the target's log density, `heights`, is clearly
    lower on their common border than inside either. Means are compared, not maxima, because a
    sample never comes near the maximum in many dimensions.
    """
    count = len(gaussians)
    first, second, doubt = _two_likeliest(gaussians, z)
    heights = heights - weights @ heights
    masses, levels, errors = _means(first, weights, heights, count)
    pairs, border = np.unique(
        np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True
    )
    contacts, saddles, saddle_errors = _means(border, weights * doubt, heights, len(pairs))
    ones, others = np.divmod(pairs, count)
    touching = contacts > 1e-3 * np.minimum(masses[ones], masses[others])

    parents = np.arange(count)

    def summit(component: int) -> int:
        while parents[component] != component:
            component = parents[component]
        return component

    sure_levels = np.where(masses > 0, levels - 2 * errors, -np.inf)
    for edge in np.flatnonzero(touching)[np.argsort(-saddles[touching])]:
        low, high = sorted((summit(ones[edge]), summit(others[edge])), key=sure_levels.__getitem__)
        if sure_levels[low] - saddles[edge] < _LEAST_DEPTH + 2 * min(saddle_errors[edge], 0.5):
            parents[low] = high
    groups = np.array([summit(component) for component in range(count)])[first]
    return np.argsort(np.argsort(-np.bincount(groups, weights, count), kind="stable"))[groups]


def _two_likeliest(gaussians: Components, z: Array) -> tuple[Array, Array, Array]:
    """Each point's two likeliest components, and a weight that is 1 midway between them."""
    first, second, doubt = np.empty(len(z), int), np.empty(len(z), int), np.empty(len(z))
    for rows in slices(len(z), _CHUNK_ENTRIES // len(gaussians)):
        joint = np.maximum(gaussians.log_joint(z[rows]), -1e300)
        each = np.arange(len(joint))
        first[rows] = joint.argmax(1)
        best = joint[each, first[rows]]
        joint[each, first[rows]] = -np.inf
        second[rows] = joint.argmax(1)
        doubt[rows] = np.exp(-(np.minimum(best - joint[each, second[rows]], 30.0) ** 2) / 2)
    return first, second, doubt


def _means(groups: Array, weights: Array, values: Array, count: int) -> tuple[Array, Array, Array]:
    """Each group's weight, mean value, and that mean's standard error."""
    masses = np.bincount(groups, weights, count)
    within = weights / np.maximum(masses, 1e-300)[groups]
    means = np.bincount(groups, within * values, count)
    spreads = np.bincount(groups, within * (values - means[groups]) ** 2, count)
    return masses, means, np.sqrt((spreads + 0.5) * np.bincount(groups, within**2, count))
