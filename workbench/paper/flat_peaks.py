"""Replace the Laplace fits of flat peaks by their measured moments."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.flatness import VALLEY, is_flat, joined
from workbench.engine.samplers.search.peak_moments import moment_matched
from workbench.engine.samplers.search.peaks import Peak, Peaks
from workbench.engine.samplers.search.slopes import Noise, Probe
from workbench.engine.samplers.surface import Surface


class FlatPeaks:
    """Reviews each peak once, from the highest down, and keeps those that are distinct."""

    def __init__(
        self,
        surface: Surface,
        noise: Noise,
        merge_within: float,
        min_weight: float,
        rng: np.random.Generator,
    ) -> None:
        self._surface, self._noise, self._rng = surface, noise, rng
        self._merge_within, self._log_min_weight = merge_within, log(min_weight)
        self._kept = Peaks(surface.dimension)
        self._measured: list[tuple[Array, float]] = []

    def peaks(self) -> Peaks:
        """A copy of the peaks kept, to which further climbs may add."""
        copy = Peaks(self._surface.dimension)
        for peak in self._kept:
            _append(copy, peak)
        return copy

    def measure(self, peaks: Peaks) -> Plan[bool]:
        """Review what was added to `peaks()`. Returns whether any of it was flat."""
        probe = self._review(list(peaks)[len(self._kept) :])
        try:
            points = next(probe)
            while True:
                evaluated = yield from self._surface.evaluate(np.asarray(points))
                points = probe.send(evaluated.log_density)
        except StopIteration as end:
            return bool(end.value)

    def _review(self, peaks: list[Peak]) -> Probe[bool]:
        kept, any_flat = self._kept, False
        for peak in sorted(peaks, key=lambda peak: -peak.height):
            light = peak.log_mass < kept.log_evidence + self._log_min_weight
            if light or (kept.distances(peak.z) < self._merge_within**2).any():
                continue
            scale = self._surface.prior.scale
            flat = not peak.regular or (yield from is_flat(peak, scale, self._noise))
            any_flat |= flat
            if (yield from self._on_a_measured_peak(peak, flat)):
                continue
            if flat:
                top, peak = peak.height, (yield from moment_matched(peak, scale, self._rng))
                self._measured.append((peak.z, top))
            _append(kept, peak)
        return any_flat

    def _on_a_measured_peak(self, peak: Peak, flat: bool) -> Probe[bool]:
        """Whether a peak is part of a measured plateau. A sharp peak above it is another mode."""
        for centre, top in self._measured:
            if (flat or peak.height < top + VALLEY) and (yield from joined(peak.z, centre)):
                return True
        return False


def _append(peaks: Peaks, peak: Peak) -> None:
    peaks[peaks.add(peak.z, peak.height, peak.root)].regular = peak.regular
