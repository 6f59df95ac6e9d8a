"""Walk out along a thin ridge that the data leave long, in case it leads to higher ground.

Scouts cannot see that: one that lands slightly off the ridge is very low.
"""

import numpy as np

from workbench._typing import Array
from workbench.samplers.search.climb import Climb
from workbench.samplers.search.peaks import Peak
from workbench.samplers.search.slopes import Differences, Probe

# Lengths are in the prior's sds. An axis that is a single parameter is wide, but is no ridge.
_LONG, _THIN, _ONE_PARAMETER = 0.15, 20.0, 0.99
_MAX_RIDGES, _MAX_DIMENSION = 2, 12
_STRIDE, _MAX_STRIDES, _DEEPEST = 1.2, 8, 16.0
_TOLERANCE, _RISE = 0.3, 1.0


def headings(peak: Peak, scale: Array) -> Array:
    """Both ways along each of the peak's ridges, as unit rows."""
    axes, sds, _ = np.linalg.svd(peak.root / scale[:, None])
    is_ridge = (sds > max(_LONG, _THIN * sds[-1])) & (np.abs(axes).max(0) < _ONE_PARAMETER)
    ridges = axes.T[is_ridge][: _MAX_RIDGES if len(scale) <= _MAX_DIMENSION else 0]
    return np.concatenate([ridges, -ridges])


def walk(peak: Peak, heading: Array, scale: Array, slopes: Differences) -> Probe[Climb | None]:
    """Stride ahead and climb sideways onto the crest, until it rises again or lies far down.

    Returns the place where it rose.
    """
    z, height, root = peak.z, peak.height, peak.root
    for _ in range(_MAX_STRIDES):
        sideways = _across(root, heading / scale)
        climb = Climb(z + _STRIDE * scale * heading, height, sideways, scale)
        yield from climb.ascend(slopes, _TOLERANCE, 4 + 3 * len(z), lambda _: False)
        if climb.height > height + _RISE:
            return climb
        if not climb.height > peak.height - _DEEPEST:
            break
        stride = (climb.z - z) / scale
        heading = stride / np.linalg.norm(stride)
        z, height = climb.z, climb.height
    return None


def _across(root: Array, normal: Array) -> Array:
    """A root of the covariance given the offset along `normal`, with one column fewer."""
    return root @ np.linalg.svd((normal @ root)[None])[2][1:].T
