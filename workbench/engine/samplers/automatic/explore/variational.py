"""A variational fit, which finds the typical set in many dimensions, even far from the peak.

A cloud of a few points is moved and stretched along each axis to raise their mean log density plus
the cloud's entropy. That is the evidence lower bound of a diagonal Gaussian, on fixed draws.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Differences, Noise, slopes_for

_PAIRS, _SPARE_PAIRS = 2, 16
_FIRST_WIDTH = 0.4
_MAX_STEPS, _MAX_RETREATS, _MEMORY = 400, 8, 30
_LONGEST_MOVE = 1.0  # in the prior's sds, and in e-folds of a width
_LOG_FAR_MORE = 6.0
_PATIENCE, _TOLERANCE = 8, 0.3


@dataclass(frozen=True)
class _Cloud:
    """`place` is the centre and the log widths, as (2, d). `slope` is the bound's gradient."""

    place: Array
    bound: float
    slope: Array


class VariationalFinder:
    name = "variational"

    def __init__(
        self, frame: Frame, noise: Noise, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._frame, self._slopes, self._rng = frame, slopes_for(frame, noise), rng
        self._report = lambda: report(np.empty((0, frame.dimension)))

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        hurdle = known.log_evidence + _LOG_FAR_MORE
        cloud = yield from settle(self._frame, self._slopes, self._rng, self._report, hurdle)
        return [] if cloud is None else [cloud]


def settle(
    frame: Frame,
    slopes: Differences,
    rng: np.random.Generator,
    report: Callable[[], Step],
    hurdle: float = -np.inf,
) -> Plan[Peak | None]:
    """Climb the bound by L-BFGS from the middle of the prior.

    None if the density is zero there, or if the cloud's log mass stays below `hurdle`.
    """
    signs = _signs(_PAIRS, frame.dimension, rng)

    def measure(place: Array, guess: float) -> Plan[_Cloud]:
        widths = np.exp(place[1])
        probes = [
            slopes.height_and_slope(point, np.diag(widths), guess)
            for point in place[0] + signs * widths
        ]
        measured = yield from in_lockstep(frame, probes, report)
        heights, rises = map(np.array, zip(*measured, strict=True))
        slope = np.array([rises.mean(0) / widths, (rises * signs).mean(0) + 1])
        usable = np.isfinite(slope).all()
        return _Cloud(place, heights.mean() + place[1].sum() if usable else -np.inf, slope)

    prior = frame.prior
    reach = _LONGEST_MOVE * np.array([prior.scale, np.ones(frame.dimension)])
    cloud = yield from measure(np.array([prior.centre, np.log(_FIRST_WIDTH * prior.scale)]), 0.0)
    if cloud.bound == -np.inf:
        return None
    fair, spare_signs = -np.inf, _signs(_SPARE_PAIRS, frame.dimension, rng.spawn(1)[0])
    bounds, memory = [cloud.bound], deque[tuple[Array, Array]](maxlen=_MEMORY)
    while len(bounds) < _MAX_STEPS and not _has_levelled(bounds):
        if len(bounds) % _PATIENCE == 0:
            before, fair = fair, (yield from _fair_bound(frame, cloud.place, spare_signs))
            if fair < min(before + _TOLERANCE, hurdle):
                return None
        move = _quasi_newton_move(cloud, memory)
        move /= max(np.abs(move / reach).max(), 1.0)
        for _ in range(_MAX_RETREATS):
            trial = yield from measure(cloud.place + move, cloud.bound)
            if trial.bound > cloud.bound:
                break
            move /= 4
        else:
            break
        if np.vdot(move, change := cloud.slope - trial.slope) > 0:
            memory.append((move, change))
        cloud = trial
        bounds.append(cloud.bound)
    centre, log_widths = cloud.place
    height = cloud.bound - log_widths.sum() + frame.dimension / 2
    peak = Peak(centre, height, np.diag(np.exp(log_widths)), regular=False)
    return peak if peak.log_mass >= hurdle else None


def _signs(pairs: int, dimension: int, rng: np.random.Generator) -> Array:
    half = rng.choice([-1.0, 1.0], (pairs, dimension))
    return np.concatenate([half, -half])


def _fair_bound(frame: Frame, place: Array, signs: Array) -> Plan[float]:
    """The bound on fresh draws, which measure progress, as the optimiser overfits its own."""
    heights = (yield from frame.evaluate(place[0] + signs * np.exp(place[1]))).log_density
    return float(heights.mean() + place[1].sum() + frame.dimension * (1 + LOG_2PI) / 2)


def _has_levelled(bounds: list[float]) -> bool:
    return len(bounds) > _PATIENCE and bounds[-1] - bounds[-1 - _PATIENCE] < _TOLERANCE


def _quasi_newton_move(cloud: _Cloud, memory: Sequence[tuple[Array, Array]]) -> Array:
    """The two-loop recursion. It starts from the curvature of a Gaussian as wide as the cloud."""
    move, shares = cloud.slope.copy(), []
    for step, change in reversed(memory):
        shares.append(np.vdot(step, move) / np.vdot(step, change))
        move -= shares[-1] * change
    guess = np.array([np.exp(2 * cloud.place[1]), np.full(move.shape[1], 0.5)])
    if memory:
        step, change = memory[-1]
        guess *= np.vdot(step, change) / np.vdot(change, guess * change)
    move *= guess
    for (step, change), share in zip(memory, reversed(shares), strict=True):
        move += (share - np.vdot(change, move) / np.vdot(step, change)) * step
    return move
