"""Copies of the fit's heaviest component at every scale up to the prior's, and a few below.

The copies, or *rungs*, approximate the target at a ladder of temperatures. A broad slab under a
narrow spike has no peak for an optimiser to find, but a copy of the same width measures its mass.
"""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak

_NARROWER, _NEAREST_WIDER = (0.3, 0.55), 2.0
_MOST_RUNGS = 14
_WIDEST = 0.7  # in the prior's sds


class Ladder:
    name = "ladder"

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        yield from ()
        centre = known.frame.peak_to_z(known.fit.components()[0])
        return rungs(centre, known.frame.prior.scale)


def rungs(centre: Peak, scale: Array, narrower: tuple[float, ...] = _NARROWER) -> list[Peak]:
    axes, sds, _ = np.linalg.svd(centre.root / scale[:, None])
    widest = np.clip(_WIDEST / np.median(sds), 2 * _NEAREST_WIDER, 1e12)
    # Gaussians overlap while their log widths differ by less than about 1 / √d.
    count = np.log(widest / _NEAREST_WIDER) * np.sqrt(len(sds)) / 1.8
    wider = np.geomspace(_NEAREST_WIDER, widest, min(int(count) + 2, _MOST_RUNGS))
    lengths = np.minimum(np.outer([*narrower, *wider], sds), np.maximum(_WIDEST, 1.5 * sds))
    roots = triangular_root(scale[:, None] * axes * lengths[:, None, :])
    return [Peak(centre.z, 0.0, root, regular=False) for root in roots]
