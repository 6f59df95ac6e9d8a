"""Search for modes in waves, for as long as the landscape gives reason to."""

from collections.abc import Callable

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum
from workbench.kernels.sobol import sobol_normals
from workbench.samplers.automatic.frame import SearchFrame
from workbench.samplers.automatic.known import Known
from workbench.samplers.plan import Plan, Step
from workbench.samplers.search.climb import Climb
from workbench.samplers.search.curvature import fit_axes, measure_shape
from workbench.samplers.search.lockstep import in_lockstep
from workbench.samplers.search.peaks import Peak, Peaks
from workbench.samplers.search.scouting import promising
from workbench.samplers.search.slopes import Differences, Noise, Probe, UserGradient
from workbench.samplers.surface import Evaluated

_TOLERANCE = 0.02
_HESSIAN_STEP, _TAIL_STEP = 0.1, 1.7
_LOG_NOTABLE = np.log(2e-3)
_LOG_WORTH_KEEPING = np.log(1e-7)
_WELL_PREDICTED = 0.03
_MAX_PEAKS_KEPT, _MAX_GIVEN = 400, 32
_EFFORT, _EFFORT_PER_DIMENSION = 1800, 100
_PATIENCE = 4000
_BUDGET, _BUDGET_PER_DIMENSION = 100_000, 5_000


class ModeSearch:
    """Waves of scouts and climbs.

    A scout costs one evaluation and a climb hundreds, so each wave climbs only from scouts that
    are high, or higher than the known peaks predict.

    Attributes
    ----------
    spent
        The points evaluated so far.
    settled
        False if the search ended while it was still finding notable modes.
    """

    def __init__(
        self,
        frame: SearchFrame,
        noise: Noise,
        rng: np.random.Generator,
        report: Callable[[Array], Step],
    ) -> None:
        self._frame, self._rng, self._report = frame, rng, report
        exact = frame.target.has_gradient
        self._slopes = UserGradient(noise, frame) if exact else Differences(noise)
        self._scale, self._dimension = frame.prior.scale, frame.dimension
        self._peaks = Peaks(frame.dimension)
        self._log_masses: list[float] = []
        self._last_peak_at = self._last_find = self._waves = self._most_modes = 0
        self._moving: set[int] = set()
        self._stopped: set[int] = set()
        self.spent = self.climbs = self._climbing_cost = 0
        self.settled = True
        self._known: Known | None = None
        self._first_new = self._abandoned = self._fair_scouts = self._dead_scouts = 0

    def peaks(self) -> list[Peak]:
        """The new peaks that may hold mass, heaviest first, in the target's own coordinates z."""
        order = self._first_new + np.argsort(-np.array(self._log_masses[self._first_new :]))
        order = order[:_MAX_PEAKS_KEPT]
        least = self._log_evidence + _LOG_WORTH_KEEPING
        return [self._frame.peak_in_z(self._peaks[i]) for i in order if self._log_masses[i] > least]

    def begin(self, scouts: Evaluated, given: Evaluated, guesses: int) -> Plan[None]:
        """Climb from the best `scouts`, from the first `guesses` of them, and from `given` points.

        All are in z.
        """
        self.spent += len(scouts)
        self._count_zeros(scouts.log_likelihood[guesses : guesses + 256])
        starts = []
        for points, count in ((scouts, 6 if self._dimension <= 12 else 2), (given, _MAX_GIVEN)):
            v = self._frame.straightening.from_user(points.z)
            starts.append(points.take(promising(v, points.log_density, count, self._scale)))
        chosen = Evaluated.join([*starts, scouts.take(np.flatnonzero(scouts.alive[:guesses]))])
        yield from self._climb_from(
            self._frame.straightening.from_user(chosen.z), chosen.log_density
        )

    def details(self) -> dict[str, float]:
        details = {"search_evaluations": float(self.spent), "climbs": float(self.climbs)}
        if self._fair_scouts and self._frame.prior.proper.all():
            details["zero_density_share"] = self._dead_scouts / self._fair_scouts
        return details

    def _count_zeros(self, values: Array) -> None:
        self._fair_scouts += len(values)
        self._dead_scouts += int((values == -np.inf).sum())

    def compare_with(self, known: Known) -> None:
        """From now on, stop any climb that enters `known`, which holds all peaks so far."""
        if self._known is not None and (
            known.modes > self._most_modes or known.log_evidence > self._known.log_evidence + 0.3
        ):
            self._last_find = self._last_peak_at
        self._most_modes = max(self._most_modes, known.modes)
        self._known, self._first_new = known, len(self._peaks)

    def allowance(self) -> float:
        """The evaluations that the next wave may use; none once the search has done enough."""
        assert self._known is not None
        least = _EFFORT + _EFFORT_PER_DIMENSION * self._dimension
        wanted = max(least, 2.5 * self._last_find)
        if self._known.modes > 1:
            wanted = max(wanted, _PATIENCE * np.clip(self._dimension - 1, 0.5, 15))
        if self._rugged():
            wanted = max(wanted, 3 * least)
            if any(self._peaks[i].hits < 3 for i in self._notable()):
                wanted = max(wanted, 1.5 * self.spent)
        budget = _BUDGET + _BUDGET_PER_DIMENSION * self._dimension
        if self.spent >= budget:
            self.settled = self._last_find < 0.7 * self.spent and not (
                self._rugged() and any(self._peaks[i].hits < 2 for i in self._notable())
            )
            return 0.0
        if self._waves and wanted < 1.1 * self.spent:
            return 0.0
        return float(
            np.clip(min(wanted, budget) - self.spent, 0.25 * least, max(least, self.spent))
        )

    def follow_up(self, z: Array) -> Plan[None]:
        """Climb from points in z at which the target far exceeds what is known."""
        v = self._frame.straightening.from_user(z)
        yield from self._climb_from(v, (yield from self._frame.evaluate(v)).log_density)

    def runner_up(self) -> float:
        """The log share of the heaviest peak that is too light to be notable."""
        masses = np.array(self._log_masses) - self._log_evidence
        return float(masses[masses < _LOG_NOTABLE].max(initial=-np.inf))

    def _climb_from(self, v: Array, heights: Array) -> Plan[None]:
        climbs = [
            Climb(point, height, self._first_root(point), self._scale)
            for point, height in zip(v, heights, strict=True)
        ]
        self._moving = set(range(len(climbs)))

        def report() -> Step:
            self._stop_known(climbs)
            return self._report(np.array([climb.z for climb in climbs]))

        self.climbs += len(climbs)
        self._stopped = set()
        self._stop_known(climbs)
        probes = [self._counted(i, self._explore(i, climb)) for i, climb in enumerate(climbs)]
        yield from in_lockstep(self._frame, probes, report)

    def _stop_known(self, climbs: list[Climb]) -> None:
        if self._known is None or not self._moving:
            return
        moving = np.array(sorted(self._moving))
        z = self._frame.straightening.to_user(np.array([climbs[i].z for i in moving]))
        covered = self._known.covers(z, np.array([climbs[i].height for i in moving]))
        self._stopped.update(moving[covered].tolist())
        self._moving -= self._stopped

    @property
    def _log_evidence(self) -> float:
        masses = self._log_masses[self._first_new :]
        return float(
            log_sum(np.array([*masses, self._known.log_evidence if self._known else -np.inf]))
        )

    def _notable(self) -> Array:
        return np.flatnonzero(np.array(self._log_masses) > self._log_evidence + _LOG_NOTABLE)

    def _rugged(self) -> bool:
        """Whether most climbs end on a peak that no other climb has reached."""
        lonely = sum(peak.hits < 2 for peak in self._peaks) + self._abandoned
        return lonely > max(8, 0.4 * self.climbs)

    def wave(self, allowance: float) -> Plan[None]:
        self._waves += 1
        spread = self._spread_points(int(allowance * 0.4) + 16)
        v = np.concatenate([spread, self._images(len(spread) // 8)])
        heights = (yield from self._frame.evaluate(v)).log_density
        self.spent += len(v)
        self._count_zeros(heights[: len(spread) // 2])
        alive = heights > -np.inf
        fair = (np.arange(len(v)) < len(spread))[alive]
        v, heights = v[alive], heights[alive]
        shortfall, owners = self._shortfall(v, heights)
        predicted = np.abs(shortfall - 1) < _WELL_PREDICTED
        # A scout that lies on a peak's own slope confirms the peak as well as a climb would.
        for index in np.flatnonzero(np.bincount(owners[predicted & fair]) >= 3):
            self._peaks[int(index)].hits += 2
        v, heights, shortfall = v[~predicted], heights[~predicted], shortfall[~predicted]
        count = int(np.clip(0.6 * allowance * self.climbs / max(self._climbing_cost, 1), 2, 256))
        if len(v):
            high = promising(v, heights, count, self._scale)
            surprising = promising(v, -shortfall, count, self._scale)
            size = min(len(high), len(surprising))
            turns = np.column_stack([surprising[:size], high[:size]]).ravel()
            rows = list(dict.fromkeys(turns.tolist()))[:count]
            yield from self._climb_from(v[rows], heights[rows])

    def _spread_points(self, n: int) -> Array:
        """Prior draws. In many dimensions those shun the middle, so half are drawn in."""
        prior, rng = self._frame.prior, self._rng
        widths = np.ones((n, self._dimension))
        if self._dimension > 2:
            widths[n // 2 :] = rng.uniform(0.15, 1.0, (n - n // 2, 1))
        widths[n // 2 :, ~prior.proper] = 10 ** rng.uniform(-0.5, 1.5, (n - n // 2, 1))
        z = prior.spread(widths * sobol_normals(n, self._dimension, rng), rng)
        return self._frame.straightening.from_user(z)

    def _images(self, n: int) -> Array:
        """Notable peaks reflected, with coordinates exchanged, or crossed with one another.

        Symmetries, swapped labels and independent parameters put further modes at such places.
        """
        notable, rng = self._notable(), self._rng
        if not len(notable):
            return np.empty((0, self._dimension))
        images = self._peaks.positions[rng.choice(notable, n)]
        partners = self._peaks.positions[rng.choice(notable, n)]
        for image, partner, kind in zip(images, partners, rng.integers(4, size=n), strict=True):
            chosen = rng.random(self._dimension) < rng.choice([1 / self._dimension, 0.5, 1.0])
            if kind == 0:
                image[chosen] *= -1
            elif kind == 1:
                image[chosen] = partner[chosen]
            elif kind == 2 and self._dimension > 1:
                _exchange_blocks(image, rng)
            else:
                image[:] = rng.uniform(-1.5, 0.2) * image
                image += rng.uniform(0, 0.3) * self._scale * rng.standard_normal(self._dimension)
        return np.unique(images, axis=0)

    def _shortfall(self, v: Array, heights: Array) -> tuple[Array, Array]:
        """Each point's drop over the drop that the nearest peak's parabola predicts."""
        if not len(self._peaks):
            return np.zeros(len(v)), np.zeros(len(v), int)
        predictions = self._peaks.heights - self._peaks.all_distances(v) / 2
        owners, top = predictions.argmax(1), self._peaks.heights.max() + 3
        return (top - heights) / (top - predictions.max(1)), owners

    def _first_root(self, point: Array) -> Array:
        """The shape of the nearest peak, stretched to reach the point, speeds up a climb."""
        if not len(self._peaks):
            return np.diag(self._scale)
        distances = self._peaks.distances(point)
        root = self._peaks[int(distances.argmin())].root
        return root * 3

    def _counted(self, number: int, probe: Probe[None]) -> Probe[None]:
        reply = None
        while number not in self._stopped:
            try:
                points = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration:
                return
            self.spent += len(points)
            self._climbing_cost += len(points)
            reply = yield points

    def _explore(self, number: int, climb: Climb) -> Probe[None]:
        iterations = 60 + 6 * self._dimension
        arrived = yield from climb.ascend(self._slopes, _TOLERANCE, iterations, self._pointless)
        self._moving.discard(number)
        if not arrived or self._pointless(climb):
            return
        if self._known is not None:
            z = self._frame.straightening.to_user(climb.z[None])
            if self._known.covers(z, np.array([climb.height]))[0]:
                return
        index = self._peaks.add(climb.z, climb.height, climb.root * 0.1)
        self._log_masses.append(-np.inf)
        root, z, height = climb.root, climb.z, climb.height
        if self._may_matter(height):
            shape = yield from measure_shape(self._slopes, z, height, root, _HESSIAN_STEP, False)
            z, height, self._peaks[index].regular = shape.z, shape.height, shape.regular
            # Along a curved ridge the Hessian promises more room than there is.
            root = (yield from fit_axes(z, height, shape.root, _TAIL_STEP, slack=1.6))[0]
        self._peaks.revise(index, z, height, root)
        peak = self._peaks[index]
        twins = np.flatnonzero((self._peaks.distances(z) < 1) & np.isfinite(self._log_masses))
        if len(twins) and self._peaks.heights[twins[0]] > height - 0.5:
            self._peaks[twins[0]].hits += 1
        elif self._may_matter(height):
            self._log_masses[index] = self._frame.peak_in_z(peak).log_mass
            if self._log_masses[index] > self._log_evidence + _LOG_NOTABLE:
                self._last_peak_at = self.spent

    def _may_matter(self, height: float) -> bool:
        """Whether a peak this high could hold mass, even if it were as wide as the prior."""
        widest = np.log(self._scale * np.where(self._frame.prior.proper, 2.5, 100.0)).sum()
        return height + widest > self._log_evidence + _LOG_WORTH_KEEPING

    def _pointless(self, climb: Climb) -> bool:
        """Whether a climb has entered a known peak, or is levelling off far too low."""
        peaks = self._peaks
        if not len(peaks):
            return False
        distances = peaks.distances(climb.z)
        drops = peaks.heights - climb.height
        near = (distances < 4 + 2 * self._dimension) & (
            np.abs(drops - distances / 2) < 0.3 + 0.25 * distances
        )
        if near.any():
            peaks[int(np.where(near, distances, np.inf).argmin())].hits += 1
            return True
        recent = climb.gains[-self._dimension - 2 :]
        hope = climb.height + 10 * sum(recent)
        hopeless = len(climb.gains) > self._dimension + 2 and not self._may_matter(hope)
        self._abandoned += hopeless
        return hopeless


def _exchange_blocks(point: Array, rng: np.random.Generator) -> None:
    """Swap two runs of coordinates, or the same two places in each of several runs."""
    dimension = len(point)
    length = int(rng.integers(1, min(dimension // 2, 5) + 1))
    first = int(rng.integers(dimension - 2 * length + 1))
    groups = (dimension - first) // length
    if rng.random() < 0.5 or length == 1:
        a, b = (first + length * g + np.arange(length) for g in rng.choice(groups, 2, False))
    else:
        a, b = (first + p + length * np.arange(groups) for p in rng.choice(length, 2, False))
    point[a], point[b] = point[b], point[a]
