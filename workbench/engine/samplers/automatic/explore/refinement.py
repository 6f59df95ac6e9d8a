"""Fit new components to the mass that the main fit lacks, before they join it.

One Gaussian on a curved mode measures a small part of it. Among hundreds of components it would
then get too few draws ever to grow, and the mode's mass would stay underestimated.
"""

from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log
from workbench.engine.samplers.automatic.explore.admission import Admission
from workbench.engine.samplers.automatic.fitting.adaptation import Adaptation
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.surface import Evaluated

_ROUNDS, _DRAWS_PER_DIMENSION = (3, 10), 120
_LOG_STILL_GROWING = 0.2


class _UnexplainedDensity(Frame):
    """The target, less what the fit accounts for."""

    def __init__(self, known: MeasuredFit) -> None:
        super().__init__(known.frame.target, known.frame.straightening, known.frame.archive)
        self.periods, self._known = known.frame.periods, known

    def evaluate(self, z: Array, divisible: bool = False) -> Plan[Evaluated]:
        whole = yield from super().evaluate(z, divisible)
        excess = self._known.excess(self.to_z(whole.z, whole.log_density))
        log_share = log(-np.expm1(np.fmin(self._known.tolerance - excess, 0.0)))
        return replace(whole, log_density=whole.log_density + log_share)


def refined(
    found: Admission, known: MeasuredFit, tuning: Tuning, rng: np.random.Generator
) -> Plan[Admission]:
    """Draw and refit until the mass under the finds has stopped growing."""
    frame = _UnexplainedDensity(known)
    first = Fit.of(frame.gaussians_on(found.peaks))
    adaptation, masses = Adaptation(frame, first, tuning, rng, known.group), list[float]()
    adaptation.rugged = True
    while len(masses) < _ROUNDS[1]:
        yield from adaptation.play(_DRAWS_PER_DIMENSION * frame.dimension)
        if not adaptation.balance.has_density:
            return found
        adaptation.refit(alternative=False)
        masses.append(adaptation.balance.log_evidence)
        if len(masses) >= _ROUNDS[0] and masses[-1] < min(masses[-3:]) + _LOG_STILL_GROWING:
            break
    peaks = [frame.peak_to_z(peak) for peak in adaptation.image.components()]
    log_gain = adaptation.balance.robust_log_evidence - known.log_evidence
    return replace(found, peaks=peaks, log_gain=log_gain)
