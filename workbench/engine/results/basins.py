"""Group a mixture's components into the real modes of the target."""

from typing import Protocol

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.threads import slices

_LEAST_DEPTH, _FEW_POINTS = 0.45, 12
# A gap is this many times wider than the stretch that holds the next few points on either side.
_GAP_RATIO, _GAP_WINDOW, _POINTS_FOR_GAPS = 2.5, 16, 1000
_CHUNK_ENTRIES = 500_000


class BasinComponents(Protocol):
    def __len__(self) -> int: ...

    def log_joint(self, points: Array, /) -> Array: ...


def mode_labels(
    gaussians: BasinComponents,
    z: Array,
    weights: Array,
    heights: Array,
    wrapped: Array | None = None,
) -> Array:
    """The mode of each weighted point, numbered from the heaviest.

    Two groups of components are separate modes if the target's log density, `heights`, is clearly
    lower on their common border than inside either. Means are compared, not maxima, because a
    sample never comes near the maximum in many dimensions. A gap along a `wrapped` coordinate
    parts nothing, since its two sides may meet round the circle.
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

    parents, one_point = np.arange(count), weights @ weights
    centred = z - weights @ z
    # For each group its mass, then the weighted sums of the coordinates and of their squares.
    sums = np.column_stack(
        [
            masses,
            *(np.bincount(first, weights * each, count) for each in (*centred.T, *centred.T**2)),
        ]
    )

    def summit(component: int) -> int:
        while parents[component] != component:
            component = parents[component]
        return component

    sure_levels = np.where(masses > 0, levels - 2 * errors, -np.inf)
    # A component with hardly any points touches every mode faintly, and must not join two of them.
    faint = contacts < 1e-3 * one_point
    for edge in np.flatnonzero(touching)[np.lexsort((-saddles[touching], faint[touching]))]:
        low, high = sorted((summit(ones[edge]), summit(others[edge])), key=sure_levels.__getitem__)
        if low == high or (faint[edge] and _lie_apart(sums[[low, high]], _FEW_POINTS * one_point)):
            continue
        if sure_levels[low] - saddles[edge] < _LEAST_DEPTH + 2 * min(saddle_errors[edge], 0.5):
            parents[low] = high
            sums[high] += sums[low]
    groups = np.array([summit(component) for component in range(count)])[first]
    if (straight := z if wrapped is None else z[:, ~wrapped]).size:
        groups = _cut_at_gaps(groups, straight, weights)
    return np.argsort(np.argsort(-np.bincount(groups, weights), kind="stable"))[groups]


def _lie_apart(sums: Array, least_mass: float) -> bool:
    """Whether both groups have some points, and unlike a spike and its slab, different centres."""
    if sums[:, 0].min() <= least_mass:
        return False
    means, squares = np.split(sums[:, 1:] / sums[:, :1], 2, axis=1)
    sds = np.sqrt(np.maximum(squares - means**2, 0.0))
    return bool((np.abs(means[0] - means[1]) > sds.sum(0)).any())


def _cut_at_gaps(groups: Array, z: Array, weights: Array) -> Array:
    """Split groups at any empty band, since one broad component can span separate modes."""
    groups, waiting = groups.copy(), np.flatnonzero(np.bincount(groups, weights) > 0.01).tolist()
    while waiting:
        rows = np.flatnonzero(groups == waiting.pop())
        if (beyond := _beyond_a_gap(z[rows], weights[rows] / weights[rows].sum())) is not None:
            waiting += [groups[rows[0]], groups.max() + 1]
            groups[rows[beyond]] = waiting[-1]
    return groups


def _beyond_a_gap(z: Array, weights: Array) -> Array | None:
    """The far side of a gap along a coordinate or a principal axis, if there is one."""
    if (size := int(min(0.5 / (weights @ weights), _POINTS_FOR_GAPS))) < 8 * _GAP_WINDOW:
        return None
    picked = z[np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size)]
    sds = picked.std(0) + 1e-300
    axes = np.linalg.svd((picked - picked.mean(0)) / sds, full_matrices=False)[2][:3] / sds
    directions = np.vstack([np.eye(z.shape[1]), axes]).T
    shadows, k = np.sort(picked @ directions, axis=0), _GAP_WINDOW
    below, gaps, above = (
        shadows[k : -k - 1] - shadows[: -2 * k - 1],
        shadows[k + 1 : -k] - shadows[k : -k - 1],
        shadows[2 * k + 1 :] - shadows[k + 1 : -k],
    )
    ratios = gaps / (np.maximum(below, above) + 1e-300) * (np.minimum(below, above) > 0)
    place, best = np.unravel_index(ratios.argmax(), ratios.shape)
    if not ratios[place, best] > _GAP_RATIO:
        return None
    return z @ directions[:, best] > shadows[k + place, best] + gaps[place, best] / 2


def _two_likeliest(gaussians: BasinComponents, z: Array) -> tuple[Array, Array, Array]:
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
