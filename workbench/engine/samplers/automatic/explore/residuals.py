"""Find a narrow mode under a broad one from its tail, by the residuals of a polynomial fit.

A draw shows such a mode by its weight only if it lands where that mode dominates. Much further out,
the mode still lifts the log density above a smooth fit to the other draws. How much further depends
on how closely a polynomial fits the broad mode.
"""

import math
from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.climbers import Climbers
from workbench.engine.samplers.automatic.explore.polynomial import (
    OUTLYING,
    TrimmedPolynomial,
    highest_degree,
)
from workbench.engine.samplers.automatic.frame import Frame, SearchFrame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Differences, Noise, Probe

_MOST_POINTS, _MOST_PEAKS = 40_000, 4
# A peak's lead at a point is the nats by which it exceeds any other there. At the full lead the
# others add less than rounding, and up to a share of the points are left out to come near that.
_LEAST_LEAD, _FULL_LEAD, _MOST_LEFT_OUT = 3.0, 40.0, 0.2
_STARTS, _MOST_STEPS, _LEAST_GAIN = 2, 12, 1.0
_LOG_DOMINANT = 6.0  # from such an excess, an ordinary climb finds the peak
_FIRST_WIDTH = 0.1  # of the broad mode's


class ResidualFinder:
    """Evaluates nothing unless some residual is an outlier."""

    name = "residuals"

    def __init__(
        self, plain: Frame, climbers: Climbers, noise: Noise, report: Callable[[Array], Step]
    ) -> None:
        self._search_frame = SearchFrame(plain.target, plain.archive)
        self._frame = plain.straightened(self._search_frame.linear)
        self._climbers, self._noise, self._report = climbers, noise, report

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        frame, probes = self._frame, []
        for points, overlap in self._bulks(known):
            if highest_degree(len(points), frame.dimension) < 2:
                continue
            v, heights = frame.from_z(points.take(slice(-_MOST_POINTS, None)))
            fit = TrimmedPolynomial(v, heights, overlap + self._noise.at(np.abs(heights).max()))
            scores = fit.residuals / fit.errors
            rows = np.argsort(-scores)[:_STARTS]
            probes += [self._follow(fit, row, v[row]) for row in rows[scores[rows] > OUTLYING]]
        if not probes:
            return []
        nowhere = np.empty((0, frame.dimension))
        ends = Points.join((yield from in_lockstep(frame, probes, lambda: self._report(nowhere))))
        if not len(ends := ends.take(known.excess(ends) > known.tolerance)):
            return []
        v = self._search_frame.straightening.from_user(ends.z)
        return (yield from self._climbers.climb_from(v, ends.heights, known))

    def _bulks(self, known: MeasuredFit) -> list[tuple[Points, float]]:
        """The evaluations in each notable peak's bulk, and how far other peaks may lift them."""
        archive, dimension = self._frame.archive, self._frame.dimension
        peaks, notable = self._climbers.peaks, self._climbers.notable()
        if len(notable) > _MOST_PEAKS or highest_degree(_MOST_POINTS, dimension) < 2:
            return []
        points = archive.since(0, set(archive.costs) - {self.name})
        depth = 3 + 2 * math.sqrt(dimension)
        if len(notable) < 2:
            return [(points.take(points.heights > known.usual_height - depth), 0.0)]
        v = self._search_frame.straightening.from_user(points.z)
        predicted = (peaks.heights - peaks.all_distances(v) / 2)[:, notable]
        leads = predicted - np.sort(predicted, axis=1)[:, -2:-1]
        bulks = []
        for lead, height in zip(leads.T, peaks.heights[notable], strict=True):
            own = (lead > _LEAST_LEAD) & (points.heights > height - dimension / 2 - depth)
            if own.any():
                least = min(float(np.quantile(lead[own], _MOST_LEFT_OUT)), _FULL_LEAD)
                bulks.append((points.take(own & (lead >= least)), math.exp(-least)))
        return bulks

    def _follow(self, fit: TrimmedPolynomial, row: int, start: Array) -> Probe[Points]:
        """Maximise the log of the density's relative excess over the fit, while it rises steeply.

        On a Gaussian mode's tail this is near a parabola, whereas the density itself still rises
        towards the broad mode's peak.
        """
        residual, error = fit.residuals[row], fit.errors[row]

        def log_excess(residuals: Array) -> Array:
            floored = np.maximum(residuals, error)
            return floored + np.log(-np.expm1(-floored))

        scale = np.linalg.norm(fit.root, axis=1)
        climb = Climb(start, float(log_excess(residual)), _FIRST_WIDTH * fit.root, scale)
        slopes = Differences(Noise(absolute=self._noise.at(fit(start[None])[0]) / residual))
        probe, reply = climb.ascend(slopes, _LEAST_GAIN, _MOST_STEPS, _has_ended), None
        while True:
            try:
                v = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration:
                end = climb.z[None]
                return self._frame.to_z(end, fit(end) + np.logaddexp(0, climb.height))
            assert isinstance(v, np.ndarray)
            reply = log_excess(np.where(fit.interpolates(v), (yield v) - fit(v), 0.0))


def _has_ended(climb: Climb) -> bool:
    return climb.gains[-1] < _LEAST_GAIN or climb.height > _LOG_DOMINANT
