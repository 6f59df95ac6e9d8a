"""Test whether a target without a proper prior has a finite integral."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import invert_triangular
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak

# In widths of the peak. The first steps are short, so that an ordinary function is never called
# far out, where it might overflow.
_DISTANCES = 4.0 ** np.array([1, 2, 3, 4, 5, 7, 10, 15, 25, 40, 70, 120, 200, 450])
_HORIZON = 1e100
_LOG_NEGLIGIBLE, _LOG_COMPARABLE = -40.0, -5.0
_THINNEST_RIDGE = 1e-13


def endless_parameters(frame: Frame, peak: Peak) -> Plan[list[str]]:
    """The unbounded parameters along which the density around `peak` does not decay."""
    prior = frame.prior
    axes = np.flatnonzero(~prior.proper)
    if not len(axes):
        return []
    widths = 1 / np.linalg.norm(invert_triangular(peak.root[None])[0], axis=0)
    limited = np.array(prior.names)[np.isfinite(prior.low) | np.isfinite(prior.high)]
    on_half_line = np.isin(prior.inner_names, limited)
    horizons = np.where(on_half_line, np.log(_HORIZON), _HORIZON)
    endless = (np.abs(peak.z) >= horizons) & ~prior.proper
    if not endless.any():
        # A flat direction that is oblique to the axes shows as an extremely elongated peak.
        endless = (widths < _THINNEST_RIDGE * np.linalg.norm(peak.root, axis=1)) & ~prior.proper
    if not endless.any():
        endless = yield from _walk_out(frame, peak, axes, np.minimum(widths, horizons), horizons)
    return np.array(prior.inner_names)[endless].tolist()


def _walk_out(frame: Frame, peak: Peak, axes: Array, widths: Array, horizons: Array) -> Plan[Array]:
    """Step both ways along each axis, until the mass that far out is negligible."""
    endless = np.zeros(frame.dimension, bool)
    axes, signs = np.repeat(axes, 2), np.tile([1.0, -1.0], len(axes))
    for distance in _DISTANCES:
        room = horizons[axes] - signs * peak.z[axes]
        offsets = np.minimum(distance * widths[axes], room)
        z = np.tile(peak.z, (len(axes), 1))
        z[np.arange(len(axes)), axes] += signs * offsets
        heights = (yield from frame.evaluate(z)).log_density
        log_masses = heights - peak.height + np.log(offsets / widths[axes])
        endless[axes[(offsets == room) & (log_masses > _LOG_COMPARABLE)]] = True
        going = (offsets < room) & (log_masses > _LOG_NEGLIGIBLE)
        axes, signs = axes[going], signs[going]
        if not len(axes):
            break
    return endless
