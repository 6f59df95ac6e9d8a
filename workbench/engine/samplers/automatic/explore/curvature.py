"""Follow a thin ridge where it leaves the fit, by the curvature just beyond that place.

Past a sharp bend the fit continues straight, and the density of its draws there is far lower than
it predicts. A few optimisation steps from such a draw reach the ridge beyond the bend, which no
draw or chain would meet.
"""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture import Full
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.curvature import ridge_shape
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Noise, Probe, slopes_for

_DRAWS_SEEN, _STARTS = 5000, (2, 12)
_FAR_TOO_LOW = -4.0
_STEPS_UPHILL = 3


class Curvature:
    name = "curvature"

    def __init__(
        self, noise: Noise, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._noise, self._rng, self._report = noise, rng, report

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        frame, balance = known.frame, known.balance
        v, log_target = balance.v[-_DRAWS_SEEN:], balance.log_target[-_DRAWS_SEEN:]
        v, log_target = v[log_target > -np.inf], log_target[log_target > -np.inf]
        points = frame.to_z(v, log_target)
        excess = known.excess(points)
        rows = np.flatnonzero((excess < _FAR_TOO_LOW) & (known.remoteness(points.z) < 1))
        count = int(np.clip(effort / (10 * frame.dimension + 20), *_STARTS))
        # The lowest draws may all lie past the same bend, so pick at random.
        rows = self._rng.permutation(rows[np.argsort(excess[rows])][: 4 * count])[:count]
        if not len(rows):
            return []
        floor = np.quantile(known.sample(500, self._rng).heights, 0.005)
        components = known.fit.linearised()
        assert isinstance(components.form, Full)
        roots = components.form.roots[components.log_joint(v[rows]).argmax(1)]
        # With the fit's elongated covariance, a climb would only slide back along the known ridge.
        scale = frame.prior.scale
        widths = np.linalg.norm(roots / scale[:, None], -2, axis=(1, 2))
        climbs = [
            Climb(v[row], log_target[row], width * np.diag(scale), scale)
            for row, width in zip(rows, widths, strict=True)
        ]
        probes = [self._explore(climb, known, floor) for climb in climbs]
        found = yield from in_lockstep(frame, probes, lambda: self._report(points.z[rows]))
        return [frame.peak_to_z(peak) for peak in found if peak is not None]

    def _explore(self, climb: Climb, known: MeasuredFit, floor: float) -> Probe[Peak | None]:
        frame, slopes = known.frame, slopes_for(known.frame, self._noise)

        def where() -> Points:
            return frame.to_z(climb.z[None], np.array([climb.height]))

        def high_enough(climb: Climb) -> bool:
            return len(climb.gains) >= _STEPS_UPHILL or bool(where().heights[0] > floor)

        yield from climb.ascend(slopes, 0.1, _STEPS_UPHILL, high_enough)
        point = where()
        if not (point.heights[0] > floor and known.excess(point)[0] > known.tolerance):
            return None
        shape = yield from ridge_shape(slopes, climb.z, climb.height, climb.root)
        return Peak(shape.z, shape.height, triangular_root(shape.root), regular=False)
