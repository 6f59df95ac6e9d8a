"""A triangular map that straightens curved ridges, funnels and skewed tails."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.base import Affine, Coordinates
from workbench.engine.coordinates.spline import Spline, described, through
from workbench.engine.coordinates.straightening import log_quantiles
from workbench.engine.kernels.threads import slices

MAX_LOG_SCALE = 25.0
_BLOCK = 2048  # points at a time, so that they stay in cache
_EXTRAPOLATION, _RIM = 0.5, 0.15
PLAIN_SHAPE = (0.0, 1.0, 0.0, 1.0)

# A term is a product of signals, given by their rows. The k-th coordinate in the map's order has
# rows 4k to 4k + 3. Its prior quantile is proportional to a scale parameter that is near zero,
# so the last two describe the neck of a hierarchical model exactly.
SIGNALS = 4
VALUE, IMAGE, QUANTILE, LOG_QUANTILE = range(SIGNALS)
Term = Sequence[int]


class Warp(Coordinates):
    """Each coordinate in turn is centred and scaled given the earlier ones, then unskewed.

    For the standardised coordinate y: u = sinh(power asinh((e - middle) / width) - skew), where
    e = (y - shift) / exp(log scale). The shift is linear in all earlier coordinates plus a few
    polynomial terms; the log scale is a few such terms.

    Parameters
    ----------
    centre, spread
        The outer point is centre + spread y, where `spread` is a matrix or one factor each.
    steps
        One mapping per coordinate, in order, with keys `column`, `linear`, `shift_terms`,
        `shift`, `scale_terms`, `scale`, `shape` (middle, width, skew, power), `margin` (of the
        coordinate's straightening, or None if no term uses its quantile) and `reach`, the ranges
        to which its value and image are cut so that polynomials cannot run away.
    splines
        Each has a `column`, and the arguments of the `Spline` that takes that column of the outer
        point to centre + spread y.
    """

    fills_space = True

    def __init__(
        self,
        centre: Any,
        spread: Any,
        steps: Sequence[Mapping[str, Any]],
        splines: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        self.centre, self.spread = np.array(centre, float), np.array(spread, float)
        self._standard = Affine(centre, spread)
        self.steps = [dict(step) for step in steps]
        self.splines = {s["column"]: Spline(s["knots"], s["values"], s["slopes"]) for s in splines}
        self.dimension = self.columns = len(self.centre)
        self._order = np.array([step["column"] for step in steps])
        self._reaches = np.array([step["reach"] for step in steps], float)
        self._used = np.zeros((len(steps), SIGNALS), bool)
        self._used.flat[[row for step in steps for row in _signals_of(step)]] = True

    def to_user(self, z: Array) -> Array:
        return self.push_forward(z)[0]

    def from_user(self, x: Array) -> Array:
        return self.pull_back(x)[0]

    def log_jacobian(self, z: Array) -> Array:
        return self.push_forward(z)[1]

    def push_forward(self, z: Array) -> tuple[Array, Array]:
        x, log_jacobian = self._sweep(z, forward=True)
        for column, spline in self.splines.items():
            x[:, column], log_slopes = spline.inverse(x[:, column])
            log_jacobian -= log_slopes
        return x, log_jacobian

    def pull_back(self, x: Array) -> tuple[Array, Array]:
        """The inner points, and the log Jacobian there, in one pass."""
        x, log_slopes = through(self.splines, x)
        z, log_jacobian = self._sweep(self._standard.from_user(x), forward=False)
        return z, log_jacobian - log_slopes

    def reaching(self, x: Array) -> "Warp":
        """This warp, with its polynomials carried further wherever x comes near their reach.

        Beyond its reach a warp leaves the ridge that it follows, and no draw finds the mass there.
        """
        used = self._used[:, [VALUE, IMAGE]]
        if not used.any() or not len(x):
            return self
        with np.errstate(all="ignore"):
            y = self._standard.from_user(through(self.splines, x)[0])
            signals = np.stack([y, self.from_user(x)], axis=-1)[:, self._order]
        signals = np.where(np.isfinite(signals), signals, self._reaches.mean(-1))
        needed = reach_for(signals)
        low, high = self._reaches.transpose(2, 0, 1)
        rim = _RIM * (high - low)
        near = used & ((signals.min(0) < low + rim) | (signals.max(0) > high - rim))
        if not near.any():
            return self
        wider = np.stack([np.minimum(low, needed[0]), np.maximum(high, needed[1])], axis=-1)
        reaches = np.where(near[..., None], wider, self._reaches).tolist()
        steps = [step | {"reach": reach} for step, reach in zip(self.steps, reaches, strict=True)]
        return Warp(**(self.arguments() | {"steps": steps}))

    def hubs(self) -> list[int]:
        """The columns that bend or scale others, the most influential first."""
        uses: Counter[int] = Counter()
        for step in self.steps:
            curved = [
                term
                for term in step["shift_terms"]
                if len(term) > 1 or (term and term[0] % SIGNALS != VALUE)
            ]
            uses.update(
                {row // SIGNALS for term in (*curved, *step["scale_terms"]) for row in term}
            )
        return [int(self._order[k]) for k, _ in uses.most_common()]

    def arguments(self) -> dict[str, Any]:
        own = {"centre": self.centre.tolist(), "spread": self.spread.tolist(), "steps": self.steps}
        return own | ({"splines": described(self.splines)} if self.splines else {})

    @cached_property
    def _forward_stages(self) -> list["_Stage"]:
        return _stages(self.steps, forward=True)

    @cached_property
    def _backward_stages(self) -> list["_Stage"]:
        return _stages(self.steps, forward=False)

    def _sweep(self, given: Array, forward: bool) -> tuple[Array, Array]:
        points, log_jacobian = np.empty(given.shape), self._standard.log_jacobian(given)
        sweep = self._forward if forward else self._backward
        for rows in slices(len(given), _BLOCK):
            known = np.ascontiguousarray(given[rows].T[self._order])
            # The last row is the factor that pads a short term.
            signals = np.empty((SIGNALS * len(known) + 1, known.shape[1]))
            signals[-1] = 1.0
            points[rows, self._order] = sweep(known, signals, log_jacobian[rows]).T
        return (self._standard.to_user(points) if forward else points), log_jacobian

    def _forward(self, u: Array, signals: Array, log_jacobian: Array) -> Array:
        y = np.zeros(u.shape)
        for stage in self._forward_stages:
            shift, log_scale = stage.shift_and_log_scale(y, signals)
            residuals = u[stage.rows]
            if len(stage.shaped):
                residuals[stage.shaped] = skewed(residuals[stage.shaped], stage.shapes)
                log_jacobian -= unskewed(residuals[stage.shaped], stage.shapes)[1].sum(0)
            y[stage.rows] = shift + np.exp(log_scale) * residuals
            log_jacobian += log_scale.sum(0)
            self._signal_values(stage.rows, y, signals)
            self._signal(IMAGE, stage.rows, u, signals)
        return y

    def _backward(self, y: Array, signals: Array, log_jacobian: Array) -> Array:
        u = np.empty(y.shape)
        self._signal_values(np.arange(len(y)), y, signals)
        for stage in self._backward_stages:
            shift, log_scale = stage.shift_and_log_scale(y, signals)
            images = (y[stage.rows] - shift) * np.exp(-log_scale)
            if len(stage.shaped):
                images[stage.shaped], log_slopes = unskewed(images[stage.shaped], stage.shapes)
                log_jacobian -= log_slopes.sum(0)
            u[stage.rows] = images
            log_jacobian += log_scale.sum(0)
            self._signal(IMAGE, stage.rows, u, signals)
        return u

    def _signal(self, kind: int, rows: Array, source: Array, signals: Array) -> None:
        if len(rows := rows[self._used[rows, kind]]):
            low, high = self._reaches[rows, kind].T[..., None]
            signals[SIGNALS * rows + kind] = np.minimum(np.maximum(source[rows], low), high)

    def _signal_values(self, rows: Array, y: Array, signals: Array) -> None:
        self._signal(VALUE, rows, y, signals)
        for k in rows[self._used[rows, QUANTILE] | self._used[rows, LOG_QUANTILE]]:
            column = self._order[k]
            outer = self.centre[column] + self.spread[column] * y[k]
            _fill_quantiles(signals[SIGNALS * k :], outer, self.steps[k]["margin"])


class _Stage:
    """Steps that do not depend on one another, as matrices, so that they are taken at once."""

    def __init__(self, steps: Sequence[Mapping[str, Any]], rows: Array) -> None:
        self.rows, own = rows, [steps[k] for k in rows]
        linear = np.zeros((len(rows), rows[-1]))
        for row, step in zip(linear, own, strict=True):
            row[: len(step["linear"])] = step["linear"]
        self._linear = linear if linear.any() else None
        self._shift, self._log_scale = _Polynomials(own, "shift"), _Polynomials(own, "scale")
        shapes = np.array([step["shape"] for step in own], float)
        self.shaped = np.flatnonzero((shapes != PLAIN_SHAPE).any(1))
        self.shapes = shapes[self.shaped].T[..., None]

    def shift_and_log_scale(self, y: Array, signals: Array) -> tuple[Array, Array]:
        shift = self._shift.at(signals)
        if self._linear is not None:
            shift = shift + np.dot(self._linear, y[: self.rows[-1]])
        return shift, self._log_scale.at(signals).clip(-MAX_LOG_SCALE, MAX_LOG_SCALE)


class _Polynomials:
    """The shift or the log scale of several steps. A term that they share is computed once."""

    def __init__(self, steps: Sequence[Mapping[str, Any]], key: str) -> None:
        terms = sorted({(), *(tuple(term) for step in steps for term in step[f"{key}_terms"])})
        columns = {term: column for column, term in enumerate(terms)}
        self._coefficients = np.zeros((len(steps), len(terms)))
        for row, step in zip(self._coefficients, steps, strict=True):
            for term, coefficient in zip(step[f"{key}_terms"], step[key], strict=True):
                row[columns[tuple(term)]] += coefficient
        degree = max(map(len, terms))
        self._factors = np.array([term + (-1,) * (degree - len(term)) for term in terms], int).T

    def at(self, signals: Array) -> Array:
        """One row per step, with a single column if all are constant."""
        if not len(self._factors):
            return self._coefficients
        products = signals[self._factors[0]]
        for rows in self._factors[1:]:
            products *= signals[rows]
        return self._coefficients @ products


def _stages(steps: Sequence[Mapping[str, Any]], forward: bool) -> list[_Stage]:
    """Going back, every value is known from the start, and a step waits only for images."""
    depths = np.zeros(len(steps), int)
    for k, step in enumerate(steps):
        awaited = [row // SIGNALS for row in _signals_of(step) if forward or row % SIGNALS == IMAGE]
        if forward:
            awaited += np.flatnonzero(step["linear"]).tolist()
        depths[k] = 1 + depths[awaited].max(initial=-1)
    return [_Stage(steps, np.flatnonzero(depths == depth)) for depth in range(depths.max() + 1)]


def _signals_of(step: Mapping[str, Any]) -> list[int]:
    return [row for term in (*step["shift_terms"], *step["scale_terms"]) for row in term]


def reach_for(values: Array) -> Array:
    """The lowest and highest of each column, with room to extrapolate."""
    room = _EXTRAPOLATION * np.ptp(values, axis=0)
    return np.array([values.min(0) - room, values.max(0) + room])


def fill_signals(rows: Array, y: Array, u: Array, outer: Array, step: Mapping[str, Any]) -> None:
    rows[VALUE], rows[IMAGE] = y.clip(*step["reach"][0]), u.clip(*step["reach"][1])
    if step["margin"] is not None:
        _fill_quantiles(rows, outer, step["margin"])


def _fill_quantiles(rows: Array, outer: Array, margin: float) -> None:
    rows[LOG_QUANTILE] = np.maximum(log_quantiles(outer, margin), -100.0)
    rows[QUANTILE] = np.exp(rows[LOG_QUANTILE])


def unskewed(residuals: Array, shape: Sequence[float] | Array) -> tuple[Array, Array]:
    """The sinh-arcsinh map of Jones and Pewsey (2009), and its log slope."""
    middle, width, skew, power = shape
    scaled = (residuals - middle) / width
    images = np.sinh((power * np.arcsinh(scaled) - skew).clip(-300, 300))
    return images, np.log((1 + images**2) / (1 + scaled**2)) / 2 + np.log(power / width)


def skewed(images: Array, shape: Sequence[float] | Array) -> Array:
    middle, width, skew, power = shape
    return middle + width * np.sinh((np.arcsinh(images) + skew) / power)
