"""Fit a `Warp` to weighted points by sparse regression."""

from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.spline import Spline, described
from workbench.engine.coordinates.straightening import log_quantiles
from workbench.engine.coordinates.warp import (
    IMAGE,
    LOG_QUANTILE,
    MAX_LOG_SCALE,
    PLAIN_SHAPE,
    QUANTILE,
    SIGNALS,
    VALUE,
    Term,
    Warp,
    fill_signals,
    reach_for,
    unskewed,
)
from workbench.engine.kernels.moments import invert_triangular, triangular_root
from workbench.engine.samplers.automatic.fitting.axes import causes_first, turned_axes
from workbench.engine.samplers.automatic.fitting.regression import (
    EVIDENCE_PER_TERM,
    SparseRegression,
)

_LEAST_GAIN = 1e-3
_PAIRED_WITH_ALL, _HUBS = 10, 3
_POWER_RANGE = (0.15, 1.1)
_BINS_PER_E_FOLD = 30


def fit_warp(
    points: Array,
    weights: Array,
    belief: Array,
    margins: Array,
    turn: bool,
    splines: Mapping[int, Spline] | None = None,
) -> Warp | None:
    """Fit a warp. None if there are no splines, and no significant curvature, funnel or skew.

    Parameters
    ----------
    belief
        A square root of the current estimate of the covariance. The regression slopes that it
        implies are used wherever the points are too few to estimate them all afresh.
    margins
        The straightening margin of each coordinate that has a lower limit, and NaN for the rest.
    turn
        Whether to look for these features along independent axes, not along the parameters.
    splines
        The splines already applied to `points` and `belief`, by column.
    """
    splines = splines or {}
    margins = np.where(np.isin(np.arange(len(margins)), list(splines)), np.nan, margins)
    centre = weights @ points
    spread = np.sqrt(weights @ (points - centre) ** 2)
    if not spread.all():
        return None
    mixing = np.diag(spread)
    if turn:
        mixing = mixing @ turned_axes((points - centre) / spread, weights)
        margins = np.full(len(margins), np.nan)
    unmixing = np.linalg.inv(mixing / spread[:, None]) / spread
    y = unmixing @ (points - centre).T
    order = causes_first(y, weights)
    root = triangular_root((unmixing @ belief)[order])
    believed = np.eye(len(y)) - np.diag(root)[:, None] * invert_triangular(root[None])[0]
    y, signals = y[order], np.empty((SIGNALS * len(y), len(weights)))
    linear, evened = np.vstack([np.ones(len(weights)), y]), _evened(weights)
    table = _TermValues(signals)
    typical = carries_weight(weights)
    steps: list[dict[str, Any]] = []
    for k, column in enumerate(order):
        table.hold(_candidate_terms(steps))
        step, images = _fit_step(y[k], linear[: k + 1], believed[k, :k], table, weights, evened)
        step["column"] = int(column)
        step["reach"] = [reach_for(values[typical]).tolist() for values in (y[k], images)]
        step["margin"] = _margin_if_near_zero(points[typical, column], margins[column])
        fill_signals(signals[SIGNALS * k :], y[k], images, points[:, column], step)
        steps.append(step)
    used = {row for s in steps for term in (*s["shift_terms"], *s["scale_terms"]) for row in term}
    for k, step in enumerate(steps):
        if not {SIGNALS * k + QUANTILE, SIGNALS * k + LOG_QUANTILE} & used:
            step["margin"] = None
    warp = Warp(centre, mixing if turn else spread, steps, described(splines))
    skewed = any(step["shape"] != list(PLAIN_SHAPE) for step in steps)
    return warp if splines or skewed or warp.hubs() else None


def carries_weight(weights: Array) -> Array:
    return weights > 1e-3 * (weights @ weights)


class _TermValues:
    """The values of the candidate terms, most of which carry over from one step to the next."""

    def __init__(self, signals: Array) -> None:
        self.terms: list[Term] = []
        self._signals, self._rows = signals, signals[:0]

    @property
    def values(self) -> Array:
        return self._rows[: len(self.terms)]

    def hold(self, terms: list[Term]) -> None:
        held = set(map(tuple, self.terms))
        if len(terms) > len(self._rows) or not held <= set(map(tuple, terms)):
            self.terms, held = [], set()
            self._rows = np.empty((2 * len(terms) + 100, self._signals.shape[1]))
        for term in terms:
            if tuple(term) not in held:
                self._rows[len(self.terms)] = reduce(np.multiply, [self._signals[r] for r in term])
                self.terms.append(term)


def _margin_if_near_zero(values: Array, margin: float) -> float | None:
    if np.isnan(margin):
        return None
    ends = log_quantiles(np.array([values.min(), values.max()]), margin)
    return float(margin) if ends[1] - ends[0] > 2 else None


def _candidate_terms(steps: list[dict[str, Any]]) -> list[Term]:
    values = [SIGNALS * k + VALUE for k in range(len(steps))]
    images = [SIGNALS * k + IMAGE for k, s in enumerate(steps) if s["shape"] != list(PLAIN_SHAPE)]
    few = len(steps) <= _PAIRED_WITH_ALL
    terms: list[Term] = [[row] for row in values]
    terms += [
        [row] * power
        for row in values
        for power in ((2, 3) if few or row < SIGNALS * _HUBS else (2,))
    ]
    terms += [[row] * p for row in images[:_PAIRED_WITH_ALL] for p in (1, 2)]
    terms += [[a, b] for a, b in combinations(values, 2) if few or b < SIGNALS * 2 * _HUBS]
    for k in [k for k, step in enumerate(steps) if step["margin"] is not None][:_HUBS]:
        quantile = SIGNALS * k + QUANTILE
        terms += [[SIGNALS * k + LOG_QUANTILE], [quantile], [quantile] * 2]
        terms += [[quantile] * p + [row] for row in values[:_PAIRED_WITH_ALL] for p in (1, 2)]
    return terms


def _least_gain(weights: Array) -> float:
    return max(EVIDENCE_PER_TERM * float(weights @ weights), _LEAST_GAIN)


def _fit_step(
    y: Array, linear: Array, believed: Array, table: _TermValues, weights: Array, evened: Array
) -> tuple[dict[str, Any], Array]:
    """Alternate between the shift and the scale, then unskew what is left."""
    terms, features = table.terms, table.values
    log_scale, stressed = np.zeros(len(y)), evened
    before: list[int] = []
    for _ in range(3):
        precisions = stressed * np.exp(-2 * (log_scale - log_scale.min()))
        gain = _least_gain(stressed)
        shift_rows, shift, residuals = _fit_shift(linear, believed, features, y, precisions, gain)
        scale_rows, scale = _fit_scale(features, residuals, stressed, gain)
        log_scale = scale[0] + scale[1:] @ features[scale_rows]
        log_scale = np.clip(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE)
        if scale_rows in ([], before):
            break
        before = scale_rows
        stressed = _stressing_extremes(log_scale, weights)
    residuals *= np.exp(-log_scale)
    shape = _fit_shape(residuals, weights, _least_gain(weights))
    slopes, curved = shift[1 : len(linear)].copy(), {}
    for row, coefficient in zip(shift_rows, shift[len(linear) :].tolist(), strict=True):
        # Keep slopes linear: as terms they would be clipped, which would bend a straight ridge.
        if len(terms[row]) == 1 and terms[row][0] % SIGNALS == VALUE:
            slopes[terms[row][0] // SIGNALS] += coefficient
        else:
            curved[row] = coefficient
    step = {
        "linear": slopes.tolist(),
        "shift_terms": [[], *(terms[row] for row in curved)],
        "shift": [float(shift[0]), *curved.values()],
        "scale_terms": [[], *(terms[row] for row in scale_rows)],
        "scale": scale.tolist(),
        "shape": list(shape),
    }
    return step, residuals if shape == PLAIN_SHAPE else unskewed(residuals, shape)[0]


def _stressing_extremes(log_scale: Array, weights: Array) -> Array:
    """More weight on a funnel's neck and mouth, where an error would hide mass.

    The extra weight depends only on earlier coordinates, so the conditional is unchanged.
    """
    order = np.argsort(log_scale)
    below = np.empty(len(weights))
    below[order] = np.cumsum(weights[order]) - weights[order] / 2
    rarity = np.maximum(np.minimum(below, 1 - below), 1e-4)
    return _evened(weights * rarity**-0.7)


def _evened(weights: Array) -> Array:
    """Cap the weights, trading a little bias for a regression that no outlier can steer."""
    capped = np.minimum(
        weights, np.quantile(weights, 0.5, weights=np.sqrt(weights), method="inverted_cdf") * 3
    )
    return capped / capped.sum()


def _fit_shift(
    linear: Array, believed: Array, features: Array, y: Array, weights: Array, least_gain: float
) -> tuple[list[int], Array, Array]:
    """Regress on earlier coordinates: a sparse set, all with `believed` slopes, or all refitted.

    Returns the chosen features, the coefficients of `linear` and of those, and the residuals.
    """
    noise = len(believed) * (weights @ weights) / weights.sum() ** 2
    on_few = SparseRegression(linear[:1], features, weights)

    def with_residuals(rows: list[int], found: Array) -> tuple[list[int], Array, Array]:
        return (
            rows,
            found,
            y - found[: len(linear)] @ linear - found[len(linear) :] @ features[rows],
        )

    def sparse(slopes: Array) -> tuple[list[int], Array, Array]:
        rows, found = on_few.select(y - slopes @ linear[1:], least_gain)
        return with_residuals(rows, np.concatenate([found[:1], slopes, found[1:]]))

    few = sparse(np.zeros(len(believed)))
    if not len(believed):
        return few
    on_all = SparseRegression(linear, features, weights)
    if on_all.explained_share(few[2]) < 2 * noise + 10 * noise / len(believed):
        return few
    options = [few, sparse(believed), with_residuals(*on_all.select(y, least_gain))]
    errors = np.array([weights @ residuals**2 for *_, residuals in options])
    return options[int(np.argmin(np.log(errors + 1e-300) + noise * np.array([0, 1.5, 3])))]


def _fit_scale(
    features: Array, residuals: Array, weights: Array, least_gain: float
) -> tuple[list[int], Array]:
    """Regress the log size of the residuals, which is robust to heavy tails."""
    sizes = np.abs(residuals) + 1e-300
    regression = SparseRegression(np.ones((1, len(sizes))), features, weights)
    log_scale = np.full(len(sizes), weights @ np.log(sizes))
    for softening in (0.01, 0.5):
        targets = np.log(sizes**2 + softening**2 * np.exp(2 * log_scale) + 1e-300) / 2
        rows, coefficients = regression.select(targets, least_gain)
        log_scale = coefficients[0] + coefficients[1:] @ features[rows]
        if not rows:
            break
    coefficients[0] += np.log(weights @ (sizes * np.exp(-np.clip(log_scale, -300, 300))) ** 2) / 2
    return rows, coefficients


def _binned(values: Array, weights: Array) -> tuple[Array, Array]:
    """A few hundred weighted means that stand for the values, spaced more widely in the tails."""
    offsets = values - np.median(values)
    core = np.exp(weights @ np.log(np.abs(offsets) + 1e-12))
    places = np.arcsinh(offsets / core)
    bins = (_BINS_PER_E_FOLD * (places - places.min())).astype(int)
    masses, sums = np.bincount(bins, weights), np.bincount(bins, weights * values)
    return sums[masses > 0] / masses[masses > 0], masses[masses > 0]


def _fit_shape(residuals: Array, weights: Array, least_gain: float) -> tuple[float, ...]:
    from scipy.optimize import minimize

    centred = residuals - weights @ residuals
    squares = centred**2 / (weights @ centred**2 + 1e-300)
    skewness = weights @ (squares * np.sqrt(squares) * np.sign(centred))
    kurtosis = weights @ squares**2
    # Below this kurtosis the marginal is bimodal, which is left to the mixture to fit.
    two_humped = kurtosis < skewness**2 + 1.65
    if two_humped or not skewness**2 / 12 + (kurtosis - 3) ** 2 / 48 > least_gain:
        return PLAIN_SHAPE
    residuals, weights = _binned(residuals, weights)

    def cost(parameters: Array) -> tuple[float, Array]:
        middle, log_width, skew, log_power = parameters
        power, scaled = np.exp(log_power), (residuals - middle) * np.exp(-log_width)
        angles, stretch = np.arcsinh(scaled), 1 + scaled**2
        images = np.sinh((power * angles - skew).clip(-100, 100))
        cosh = np.sqrt(1 + images**2)
        value = weights @ (images**2 / 2 - np.log(cosh / np.sqrt(stretch))) + log_width - log_power
        by_angle = weights * (images * cosh - images / cosh)
        by_scaled = by_angle * power / np.sqrt(stretch) + weights * scaled / stretch
        slopes = [
            -by_scaled.sum() * np.exp(-log_width),
            1 - by_scaled @ scaled,
            -by_angle.sum(),
            power * (by_angle @ angles) - 1,
        ]
        return float(value), np.array(slopes)

    limits = [(-5, 5), (-12, 2), (-3, 3), tuple(np.log(_POWER_RANGE))]
    found = minimize(cost, np.zeros(4), jac=True, bounds=limits, options={"ftol": 1e-5})
    if not cost(np.zeros(4))[0] - found.fun > least_gain:
        return PLAIN_SHAPE
    middle, log_width, skew, log_power = found.x.tolist()
    return middle, float(np.exp(log_width)), skew, float(np.exp(log_power))
