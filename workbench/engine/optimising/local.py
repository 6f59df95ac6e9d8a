"""Local optimisation (a *climb*) of the continuous parameters, and checks of its end point."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.optimising.derivatives import (
    UserSlopes,
    fit_axes,
    measure_model,
    measure_noise,
    measure_ripple,
    step_for,
)
from workbench.engine.optimising.evolution import evolve
from workbench.engine.optimising.local_coordinates import LocalCoordinates
from workbench.engine.optimising.objective import Objective
from workbench.engine.optimising.peak import CandidateMaximum
from workbench.engine.samplers.search.climb import Climb
from workbench.engine.samplers.search.slopes import Differences, GradientRequest, Noise, Probe

Outcome = TypeVar("Outcome")

# How far below its peak a rough climb is allowed to have ended.
STALL = 5.0
# In widths of the prior, the step that tells whether the function is level.
LEVEL_STEP = 1e-3

_ROUGH, _FINE, _ACCEPTED, _SPREAD = 1e-4, 1e-9, 1e-6, 1e-5
_MODELS, _RESTARTS, _PRECISION, _RIPPLE_GROWTH = 10, 8, 1e-15, 20.0
_LADDER = 2.0 ** np.arange(-5, 3)
_NEAR_EDGE, _EDGE_GAPS = 0.05, 30.0 ** np.arange(3)
_OUTWARDS = np.array([-1.0, 1.0, 4.0, 16.0])


class Climber:
    """Runs local optimisations, with the column `held` fixed unless that is None.

    Attributes
    ----------
    noise, ripple
        The function's noise at the last checked peak, which sets the finite-difference steps, and
        the part of that noise that shows only over longer distances.
    """

    def __init__(self, objective: Objective, rng: np.random.Generator, held: int | None) -> None:
        self.objective, self.space, self.rng, self.held = objective, objective.space, rng, held
        self.noise, self.ripple = Noise(), 0.0

    def climb(self, start: CandidateMaximum) -> Probe[CandidateMaximum]:
        """A quasi-Newton optimisation, whose end point is not checked."""
        ascent = _Ascent(self, start)
        yield from ascent.run(ascent.rough())
        return ascent.peak()

    def finish(self, start: CandidateMaximum) -> Probe[CandidateMaximum]:
        """Optimise to convergence, and classify the end point: smooth, flat, on an edge, etc."""
        whole = _Ascent(self, start)
        level = yield from whole.run(whole.level_axes(), follow=False)
        if level.any() and not level.all():
            # Steps in a parameter that the function rounds down would spoil every model.
            part = _Ascent(self, start, level)
            if (yield from part.run(part.is_precise(), follow=False)):
                peak = yield from part.finish()
                whole = _Ascent(self, peak)
                still = yield from whole.run(whole.level_axes(), follow=False)
                if still[level].all():
                    return (yield from whole.run(whole.described(peak, level), follow=False))
        return (yield from whole.finish())


class _Ascent:
    """The state of one local optimisation, which is always at its highest point so far."""

    def __init__(
        self, climber: Climber, start: CandidateMaximum, frozen: Array | None = None
    ) -> None:
        self._climber, self._objective, self._rng = climber, climber.objective, climber.rng
        self._chart = LocalCoordinates(climber.space, start.row, climber.held, frozen)
        self.u, self.height = self._chart.from_rows(start.row[None])[0], -np.inf
        self._root, self._noise = self._chart.root(start.cloud), climber.noise
        self._root = self._chart.shortened(self._root, self.u)
        self._cloud, self._walls = start.cloud, np.empty((0, len(self.u)))

    def run(self, probe: Probe[Outcome], follow: bool = True) -> Probe[Outcome]:
        return self._chart.lifted(self._watched(probe) if follow else probe)

    def peak(self) -> CandidateMaximum:
        return CandidateMaximum(self._chart.to_rows(self.u[None])[0], self.height, self._cloud)

    def rough(self) -> Probe[None]:
        yield self.u[None]
        yield from self._quasi_newton(_ROUGH)

    def finish(self) -> Probe[CandidateMaximum]:
        yield from self.run(_heights(self.u[None]))
        if not len(self.u) or self.height == -np.inf:
            return replace(self.peak(), checked=True, converged=True, smooth=True)
        flat = yield from self.run(self._newton())
        converged = smooth = flat is not None
        edges, unbounded = yield from self._edges()
        if not (smooth or unbounded):
            converged = yield from self.run(self._evolution())
            edges, unbounded = yield from self._edges()
        receding: tuple[str, ...] = ()
        if (flat is None or len(flat)) and not unbounded:
            receding = yield from self.run(self._receding(), follow=False)
        if converged:
            self._climber.noise = self._noise
        return replace(
            self.peak(),
            cloud=self._chart.cloud(self.u, self._chart.shortened(self._root, self.u)),
            checked=True,
            converged=converged,
            smooth=smooth,
            noise=self._noise.absolute,
            edges=tuple(edges.values()),
            unbounded=unbounded,
            flat=() if flat is None else self._columns_along(flat, list(edges)),
            receding=receding,
            walls=np.empty((0, 0)) if smooth else self._chart.to_rows(self._walls),
        )

    def level_axes(self) -> Probe[Array]:
        """The axes along which a short step, one way or the other, changes nothing at all."""
        steps = LEVEL_STEP * np.diag(self._chart.scale)
        heights = yield np.vstack([self.u, self.u + steps, self.u - steps])
        return (np.abs(heights[1:] - heights[0]) == 0).reshape(2, -1).any(0)

    def is_precise(self) -> Probe[bool]:
        """False for a function that rounds its value, and so is level in every direction."""
        return 0 < (yield from measure_noise(self.u, self._root, self._rng)) < _FINE

    def described(self, peak: CandidateMaximum, level: Array) -> Probe[CandidateMaximum]:
        """Complete a peak that was found with the `level` axes frozen, by adding their flatness."""
        self.height, self._root = peak.height, np.diag(self._chart.scale)[:, level] / step_for(0)
        flat = self._columns_along(self._root.T, [])
        receding = peak.receding or (yield from self._receding())
        return replace(peak, flat=tuple(dict.fromkeys(peak.flat + flat)), receding=receding)

    def _watched(self, probe: Probe[Outcome]) -> Probe[Outcome]:
        reply = None
        while True:
            try:
                request = probe.send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            reply = yield request
            if not isinstance(request, GradientRequest):
                top = int(reply.argmax())
                # Rounding alone must not carry the point along a flat direction.
                if reply[top] > self.height + 1e-14 * (abs(reply[top]) + 10):
                    self.u, self.height = request[top], float(reply[top])
                if (reply == -np.inf).any():
                    self._walls = request[reply == -np.inf]

    def _slopes(self) -> Differences:
        if self._objective.use_gradient:
            return UserSlopes(self._noise, self._chart, self._objective)
        return Differences(self._noise)

    def _runaways(self, u: Array) -> Array:
        return self._chart.space.far(self._chart.to_rows(u[None])[0])

    def _quasi_newton(self, tolerance: float) -> Probe[None]:
        if len(self.u) and self.height > -np.inf:
            climb = Climb(self.u, self.height, self._root, self._chart.scale)
            yield from climb.ascend(
                self._slopes(),
                tolerance,
                100 + 10 * len(self.u),
                lambda it: len(it.gains) % 10 == 0 and bool(self._runaways(it.z).any()),
            )
            if np.isfinite(climb.root).all() and np.abs(climb.root).max(0).all():
                self._root = climb.root
                self._cloud = self._chart.cloud(climb.z, climb.root)

    def _newton(self) -> Probe[Array | None]:
        """Climb until a quadratic model shows a maximum. Returns its flat directions, or None."""
        doubts, ripple = 0, self._climber.ripple
        for _ in range(_MODELS):
            self._root = self._chart.shortened(self._root, self.u)
            noise = yield from measure_noise(self.u, self._root, self._rng)
            self._noise = Noise(_PRECISION, max(noise, ripple))
            yield from self._quasi_newton(_FINE)
            if self._runaways(self.u).any():
                return None
            u, height, reach = self.u, self.height, self._chart.reach(self.u)
            model = yield from measure_model(
                u, height, self._root, reach, self._slopes(), self._objective
            )
            self._root, small = model.root, _ACCEPTED + 6 * self._noise.at(height)
            if model.smooth and not (
                model.settled and max(model.gain, self.height - height) < small
            ):
                yield u + (_LADDER[:, None, None] * model.moves).reshape(-1, len(u))
                continue
            # A local maximum of smooth noise would pass every test at short range.
            wide = yield from fit_axes(u, height, model.root, 1.0, reach)
            growth = np.abs(wide.root).max(0) / np.abs(model.root).max(0)
            if model.smooth and self.height < height + small and growth.max() < _RIPPLE_GROWTH:
                yield u + model.moves[:1]
                self._climber.ripple = ripple
                return model.flat
            found = yield from measure_ripple(
                self.u, self._chart.shortened(wide.root, u), self._rng
            )
            if found > max(3 * self._noise.at(height), _ACCEPTED):
                self._root, ripple = wide.root, found
            elif (doubts := doubts + 1) > 2:
                break
        return None

    def _evolution(self) -> Probe[bool]:
        """Restart an evolution strategy, each time from a new shape, until it gains no more."""
        noise, scale = self._noise.at(self.height), np.diag(self._chart.scale)
        converged = False
        for restart in range(_RESTARTS):
            if self._runaways(self.u).any():
                break
            u, height, reach = self.u, self.height, self._chart.reach(self.u)
            learnt = yield from fit_axes(u, height, self._root, 1.0, reach)
            plain = yield from fit_axes(u, height, scale, 1.0, reach)
            root = triangular_root(np.hstack([learnt.root, plain.root])) / np.sqrt(len(u))
            self._root, calm = yield from evolve(self.u, root, _SPREAD + 4 * noise, self._rng)
            if converged := calm and restart > 0 and self.height < height + 3e-4 + 4 * noise:
                break
        reach = self._chart.reach(self.u)
        self._walls = self._walls[:0]
        self._root = (yield from fit_axes(self.u, self.height, self._root, 0.3, reach)).root
        return converged

    def _edges(self) -> Probe[tuple[dict[int, str], str]]:
        """Move onto nearby limits of the prior where the function is no lower.

        Returns those limits by axis, and a description of where the function is unbounded, if it
        is.
        """
        chart, names = self._chart, np.array(self._chart.space.prior.names)
        if (runaways := self._runaways(self.u)).any():
            return {}, f"{', '.join(names[runaways])} goes to infinity"
        v = chart.to_box(chart.to_rows(self.u[None]))[0]
        upper = chart.high - v < v - chart.low
        limits, signs = np.where(upper, chart.high, chart.low), np.where(upper, -1, 1)
        near = np.flatnonzero(np.abs(v - limits) < _NEAR_EDGE * chart.bend)
        if not len(near):
            return {}, ""
        nearest = np.maximum(1e-14 * chart.bend, 1e-14 * np.abs(limits))
        nearest = np.minimum(nearest, np.maximum(np.abs(v - limits), 1e-14 * np.abs(limits)))
        trials = np.tile(v, (len(near), len(_EDGE_GAPS), 1))
        for index, axis in enumerate(near):
            trials[index, :, axis] = limits[axis] + signs[axis] * nearest[axis] * _EDGE_GAPS
        heights = (yield chart.from_box(trials.reshape(-1, len(v)))).reshape(len(near), -1)
        inner, outer = -np.diff(heights).T
        small = _SPREAD + 6 * self._noise.at(self.height)
        reached = near[heights[:, 0] > self.height - small]
        edges = {int(axis): chart.edges[axis][int(upper[axis])] for axis in reached}
        # A finite slope gains 30 times less over the inner gap, a log singularity as much.
        for axis in near[(inner > 0.01 + small) & (inner > outer / 3) & np.isfinite(inner)]:
            return edges, chart.edges[axis][int(upper[axis])]
        if edges:
            v[reached] = (limits + signs * nearest)[reached]
            u = chart.unbent(v)
            height = float((yield chart.to_rows(u[None]))[0])
            if height > self.height - small:
                self.u, self.height = u, height
        return edges, ""

    def _receding(self) -> Probe[tuple[str, ...]]:
        """The columns of a direction along which the function falls on one side only."""
        chart, noise = self._chart, self._noise.at(self.height)
        offsets = step_for(noise) * self._root.T
        offsets = np.concatenate([offsets, -offsets, [self.u - chart.centre]])
        limits = np.where(offsets > 0, chart.high, chart.low)
        outward = np.isinf(limits) & (_OUTWARDS[-1] * np.abs(offsets) > chart.scale)
        if not len(offsets := offsets[outward.any(1)]):
            return ()
        trials = self.u + _OUTWARDS[:, None, None] * offsets
        drops = self.height - (yield trials.reshape(-1, len(self.u))).reshape(len(_OUTWARDS), -1)
        small = _ACCEPTED + 6 * noise
        endless = (drops[1:] < small).all(0) & (drops[0] > 10 * small)
        return self._columns_along(offsets[endless], [])

    def _columns_along(self, offsets: Array, ignored: list[int]) -> tuple[str, ...]:
        """The columns that these steps change most, leaving out steps along the `ignored` axes."""
        space, sizes = self._chart.space, np.abs(offsets) / self._chart.scale
        offsets = offsets[~np.isin(sizes.argmax(1), ignored)]
        rows = self._chart.to_rows(np.concatenate([[self.u], self.u + 1e-3 * offsets]))
        moves = (np.abs(rows[1:] - rows[0]) / space.widths)[:, : space.size]
        involved = (moves > 0.03 * moves.max(1, keepdims=True)).any(0)
        return tuple(np.array(space.prior.names)[involved].tolist())


def _heights(u: Array) -> Probe[Array]:
    return (yield u)
