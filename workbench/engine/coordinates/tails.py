"""A distribution's tail, checked against its density and if need be rebuilt from it.

SciPy often takes `isf(p)` for `ppf(1 - p)`, or stops a root finder early, so that quantiles lose
their digits from about six standard deviations out. Further out, some fail only here and there,
between any probes. A log density rarely does either.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, log_ndtr, ndtr, ndtri, ndtri_exp

from workbench._typing import Array
from workbench.engine.coordinates.bounds import HalfLine, Logit

FULL_REACH = 36.0

# Normal scores. The bulk is always SciPy's, and the deep tail is integrated wherever it can be.
_BULK, _DEEP = 2.0, 8.0
_SHALLOW_SCORES, _DEEP_SCORES = np.arange(_BULK, _DEEP + 1, 0.5), np.arange(_DEEP + 1, 37.5, 0.5)
_PROBE_WIDTH = 0.004
_EXACT, _USABLE = 1e-5, 1e-3
_BLURRED_ULPS, _TINY, _HUGE = 1e4, 1e-300, 1e300
_LOWEST_LOG_DENSITY = -720.0
_GREATEST_BEND, _GREATEST_FALL = 1e-4, 4.0
_ROUNDS, _PANELS_A_ROUND = 60, 1024

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Side:
    """One side of a distribution. Its methods show it as the upper tail of `sign` times x.

    Attributes
    ----------
    inverse, mass, logpdf
        The distribution's `ppf`, `cdf` and `logpdf`, or its `isf`, `sf` and `logpdf`.
    edge
        Where the density ends, which may be infinite.
    shift
        What the functions subtract from x, and so what limits its precision near 0.
    """

    inverse: Function
    mass: Function
    logpdf: Function
    edge: float
    shift: float
    sign: int

    @property
    def limit(self) -> float:
        return self.sign * self.edge

    def quantile(self, p: Array) -> Array:
        return self.sign * _guarded(self.inverse, p)

    def survival(self, x: Array) -> Array:
        return _guarded(self.mass, self.sign * x)

    def log_density(self, x: Array) -> Array:
        return _guarded(self.logpdf, self.sign * x)


def _guarded(function: Function, values: Array) -> Array:
    """NaN for each value at which the function raises, as SciPy's may far out."""
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(values), float)
    except (ArithmeticError, RuntimeError, TypeError, ValueError):
        if len(values) <= 1:
            return np.full(len(values), np.nan)
        return np.concatenate([_guarded(function, half) for half in np.array_split(values, 2)])


class _Axis:
    """A position t that runs from the median to the limit. A power law is exponential in it."""

    def __init__(self, side: Side, median: float) -> None:
        self.side, self.median, self.bounded = side, median, math.isfinite(side.limit)
        self._map = Logit(median, side.limit) if self.bounded else HalfLine(median, 1)
        nearest = side.limit - _BLURRED_ULPS * self._rounding(np.array([side.limit]))
        self.end = float(self.position(nearest)[0]) if self.bounded else math.log(_HUGE)

    def value(self, t: Array) -> Array:
        return self._map.to_user(t)

    def position(self, x: Array) -> Array:
        return self._map.from_user(x)

    def log_density(self, t: Array) -> Array:
        found = self.side.log_density(self.value(t)) + self._map.log_jacobian(t[:, None])
        return np.where(np.isfinite(found), found, -np.inf)

    def blur(self, t: Array) -> Array:
        """The step in t that rounding x amounts to."""
        return self._rounding(self.value(t)) * np.exp(-self._map.log_jacobian(t[:, None]))

    def _rounding(self, x: Array) -> Array:
        return np.maximum(np.spacing(np.maximum(np.abs(x), abs(self.side.shift))), _TINY)


class _TailQuantiles:
    """The quantile map of a density that is exponential in t between knots, and beyond the last."""

    def __init__(self, axis: _Axis, t: Array, log_density: Array, log_tail: Array) -> None:
        self._axis, self._t, self._log_density, self._log_tail = axis, t, log_density, log_tail
        rates = np.append(-np.diff(log_density) / np.diff(t), 0.0)
        self._rates = np.where(np.isfinite(rates), rates, 0.0)
        self._last_rate = np.exp(log_density[-1] - log_tail[-1])
        self.first = float(axis.value(t[:1])[0])

    @np.errstate(all="ignore")
    def values(self, scores: Array) -> Array:
        log_tail = log_ndtr(-scores)
        k = (np.searchsorted(-self._log_tail, -log_tail, "right") - 1).clip(0)
        fall, rate = self._log_tail[k] - log_tail, self._rates[k]
        level = -np.expm1(-fall) * np.exp(self._log_tail[k] - self._log_density[k])
        step = np.where(rate == 0, level, -np.log1p(-rate * level) / rate)
        inside = np.fmin(self._t[k] + step, self._t[np.minimum(k + 1, len(self._t) - 1)])
        beyond = self._t[-1] + fall / self._last_rate
        return self._axis.value(np.where(k < len(self._t) - 1, inside, beyond))

    @np.errstate(all="ignore")
    def scores(self, x: Array) -> Array:
        t = self._axis.position(x)
        k = (np.searchsorted(self._t, t, "right") - 1).clip(0)
        step = t - self._t[k]
        hazard = np.exp(self._log_density[k] - self._log_tail[k])
        inside = np.log1p(-hazard * step * exprel(-self._rates[k] * step))
        change = np.where(k < len(self._t) - 1, inside, -self._last_rate * step)
        return -ndtri_exp(self._log_tail[k] + change)


class _Handover(NamedTuple):
    """Beyond the normal score `start`, `table` gives the map. It is right as far as `reach`."""

    start: float = math.inf
    table: _TailQuantiles | None = None
    reach: float = FULL_REACH


class _Probe(NamedTuple):
    """`error` is relative, in the density that the quantiles imply, and NaN if they fail."""

    score: float
    t: float
    log_density: float
    error: float


class Tail:
    """Normal scores to values and back, on one side. It is probed only as deep as it is used."""

    def __init__(self, side: Side) -> None:
        self._side = side

    def values(self, scores: Array) -> Array:
        start, table, _ = self._handover_for(scores)
        x, far = np.empty(len(scores)), scores > start
        if not far.all():
            x[~far] = self._side.quantile(ndtr(-scores[~far]))
        if table is not None and far.any():
            x[far] = table.values(scores[far])
        return x

    def scores(self, x: Array) -> Array:
        scores = -ndtri(self._side.survival(x))
        # Where the survival function fails, only the value tells how deep it lies.
        depths = np.where(x > self._last_exact[1], np.inf, 0.0)
        table = self._handover_for(depths).table
        if table is not None and (far := x > table.first).any():
            scores[far] = table.scores(x[far])
        return scores

    def out_of_reach(self, scores: Array) -> Array:
        return scores > self._handover_for(scores).reach

    def _handover_for(self, scores: Array) -> _Handover:
        shallow = not (scores > _BULK).any() or not (scores > self._last_exact[0]).any()
        return _Handover() if shallow else self._handover

    @cached_property
    def _last_exact(self) -> tuple[float, float]:
        """A score and its value, short of any handover."""
        with _quietly():
            probes, complete = _probes(self._axis, _SHALLOW_SCORES)
        exact = complete and probes == _leading(probes, _EXACT)
        score = _DEEP if exact else _BULK
        return score, float(self._side.quantile(ndtr(np.array([-score])))[0])

    @cached_property
    def _axis(self) -> _Axis:
        # Unguarded, so that a distribution which fails everywhere says why.
        median = self._side.inverse(np.array([0.5]))[0]
        return _Axis(self._side, self._side.sign * float(median))

    @cached_property
    def _handover(self) -> _Handover:
        with _quietly():
            return _best_handover(self._axis, self._last_exact[0])


@contextmanager
def _quietly() -> Iterator[None]:
    """SciPy warns of the very failures that the probes look for."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _best_handover(axis: _Axis, earliest: float) -> _Handover:
    probes, complete = _probes(axis, _SHALLOW_SCORES)
    # A distribution function that is off by a constant is still right nearer the middle.
    anchors = [p for p in (*_leading(probes, _EXACT)[-2:-1], *probes[:1]) if p.score >= earliest]
    integrated = _Handover(reach=0.0)
    for anchor in dict.fromkeys(anchors):
        if (found := _integrated(axis, anchor)) is not None:
            integrated = found
            break
    if integrated.reach == FULL_REACH:
        return integrated
    if complete:
        probes, complete = _probes(axis, np.append(_SHALLOW_SCORES, _DEEP_SCORES))
    if complete:
        return _Handover()
    last = (_leading(probes, _USABLE) or probes)[-1]
    if integrated.reach >= last.score:
        return integrated
    if not np.isfinite(last.log_density):
        return _Handover(reach=last.score)
    arrived = axis.bounded and _due_at_limit(axis, last, probes[-1])
    return _extrapolated(axis, last, arrived)


def _leading(probes: list[_Probe], tolerance: float) -> list[_Probe]:
    return probes[: next((i for i, p in enumerate(probes) if not p.error < tolerance), None)]


def _probes(axis: _Axis, scores: Array) -> tuple[list[_Probe], bool]:
    """Probes outwards until one is useless, and whether none was.

    Those within rounding of the median or, in due course, of the limit need no check.
    """
    if np.isnan(axis.end):  # half the mass lies within rounding of the limit
        return [], True
    near, far = (axis.side.quantile(ndtr(-z)) for z in (scores, scores + _PROBE_WIDTH / scores))
    t = axis.position(near)
    log_density = axis.log_density(t)
    errors = _errors(axis, scores, near, far, log_density)
    at_median = (near == axis.median) | ((axis.blur(t) > 0.1) & (t < 0))
    at_limit = axis.bounded & (near > axis.median) & ~(t < axis.end)
    probes: list[_Probe] = []
    arrived = False
    for k, probe in enumerate(map(_Probe, scores, t, log_density, errors)):
        if at_limit[k] and (arrived or not probes or _due_at_limit(axis, probes[-1], probe)):
            arrived = True
        elif probes or not at_median[k]:
            probes.append(probe._replace(error=math.nan) if arrived or at_limit[k] else probe)
            if not probes[-1].error < _USABLE:
                return probes, False
    return probes, True


def _errors(axis: _Axis, scores: Array, near: Array, far: Array, log_density: Array) -> Array:
    """How far the mass between two close quantiles, or beyond the first, is from what it must be.

    What the rounding of x explains does not count.
    """
    t, ahead = axis.position(near), axis.position(far)
    log_tail = log_ndtr(-scores)
    share = -np.expm1(log_ndtr(-scores - _PROBE_WIDTH / scores) - log_tail)
    between = _log_masses(ahead - t, log_density, axis.log_density(ahead)) - log_tail
    beyond = np.log(axis.side.survival(near)) - log_tail
    errors = np.maximum(np.abs(np.exp(between) / share - 1), np.abs(beyond))
    return errors - 8 * axis.blur(t) * np.exp(log_density - log_tail) / share


def _due_at_limit(axis: _Axis, before: _Probe, probe: _Probe) -> bool:
    """Whether a power law from the probe before comes about as close to the limit."""
    fall = log_ndtr(-before.score) - log_ndtr(-probe.score)
    step = fall * np.exp(log_ndtr(-before.score) - before.log_density)
    return bool(before.t + step > axis.end - 1)


def _extrapolated(axis: _Axis, probe: _Probe, at_limit: bool) -> _Handover:
    score, t, log_density, _ = probe
    table = _TailQuantiles(
        axis, np.array([t]), np.array([log_density]), log_ndtr(np.array([-score]))
    )
    return _Handover(score, table, FULL_REACH if at_limit else min(score, FULL_REACH))


def _integrated(axis: _Axis, anchor: _Probe) -> _Handover | None:
    """None unless the density beyond the anchor has the mass that its score promises."""
    if not np.isfinite(anchor.log_density):
        return None
    t, log_density, doubts = _panels(axis, anchor.t)
    # Overflow inside a density can bring it back to life, with more mass than there is in all.
    absurd = _log_masses(np.diff(t), log_density[:-1], log_density[1:]) > 0
    alive = np.flatnonzero(np.isfinite(log_density[:-1]) & ~np.logical_or.accumulate(absurd))
    if to_the_end := bool(np.isfinite(log_density[-1]) and not absurd.any()):
        alive = np.append(alive, len(t) - 1)
    if len(alive) < 2:
        return None
    t, log_density = t[: alive[-1] + 1], log_density[: alive[-1] + 1]
    # What lies beyond the last knot is a guess, unless that is within rounding of the limit.
    back = alive[max(np.searchsorted(t[alive], t[-1] - 1) - 1, 0)]
    rate = (log_density[back] - log_density[-1]) / (t[-1] - t[back])
    at_limit, rate = axis.bounded and to_the_end and rate > 0, rate if rate > 0 else 1.0
    masses = _log_masses(np.diff(t), log_density[:-1], log_density[1:])
    masses = np.append(masses, log_density[-1] - np.log(rate))
    doubts = np.append(doubts[: len(t) - 1], 0.0 if at_limit else 1.0)
    log_tail = np.logaddexp.accumulate(masses[::-1])[::-1]
    log_error = np.logaddexp.accumulate((masses + np.log(doubts))[::-1])[::-1]
    excess = log_tail[0] - log_ndtr(-anchor.score)
    # Deep in a tail, a jump in the density is the mark of digits lost inside it.
    jumps = (doubts > _USABLE) & (log_tail < log_ndtr(-_DEEP))
    sound = np.logical_and.accumulate((log_error - log_tail < np.log(_USABLE)) & ~jumps)
    if not (abs(excess) < _USABLE and sound[0]):
        return None
    last = alive[sound[alive]][-1] + 1
    table = _TailQuantiles(axis, t[:last], log_density[:last] - excess, log_tail[:last] - excess)
    reach = FULL_REACH if at_limit and sound.all() else -ndtri_exp(log_tail[last - 1] - excess)
    return _Handover(anchor.score, table, min(float(reach), FULL_REACH))


def _panels(axis: _Axis, start: float) -> tuple[Array, Array, Array]:
    """Knots between which the log density is straight, its values, and each panel's doubt.

    The doubt is the relative error of a panel's mass, where a jump or noise kept it from settling.
    """
    steps = np.append(0.0, 2.0 ** np.arange(-30, 11))
    t = np.append((start + steps)[start + steps < axis.end], axis.end)
    log_density = axis.log_density(t)
    doubts = np.ones(len(t) - 1)
    for _ in range(_ROUNDS):
        left, right = log_density[:-1], log_density[1:]
        doubts[np.maximum(left, right) < _LOWEST_LOG_DENSITY] = 0.0
        k = np.flatnonzero(doubts)
        middle = (t[k] + t[k + 1]) / 2
        divisible = np.diff(t)[k] > 4 * np.maximum(axis.blur(middle), np.spacing(np.abs(middle)))
        # Noise never settles, so the panels nearest the start come first.
        k, middle = k[divisible][:_PANELS_A_ROUND], middle[divisible][:_PANELS_A_ROUND]
        if not len(k):
            break
        found = axis.log_density(middle)
        bend, fall = np.abs(found - (left[k] + right[k]) / 2), np.abs(left[k] - right[k])
        rounding = 4 * axis.blur(middle) * fall / np.diff(t)[k]
        settled = (bend < _GREATEST_BEND + rounding) & (fall < _GREATEST_FALL)
        doubts[k] = np.where(settled, 0.0, np.fmin(np.maximum(bend, _GREATEST_BEND), 1.0))
        t, log_density = np.insert(t, k + 1, middle), np.insert(log_density, k + 1, found)
        doubts = np.insert(doubts, k + 1, doubts[k])
    return t, log_density, doubts


def _log_masses(widths: Array, left: Array, right: Array) -> Array:
    """The integral of a density whose logarithm runs straight from `left` to `right`."""
    masses = np.maximum(left, right) + np.log(widths * exprel(-np.abs(left - right)))
    return np.where(np.isneginf(left) | np.isneginf(right), -np.inf, masses)
