"""Estimate the function's noise and gradient, and fit and check a local quadratic model."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.optimising.local_coordinates import LocalCoordinates
from workbench.engine.optimising.objective import Objective, together
from workbench.engine.samplers.search.slopes import Differences, GradientRequest, Noise, Probe

_NOISE_POINTS, _NOISE_TERMS, _NOISE_LENGTHS = 12, 4, (1e-5, 1e-3, 1e-1)
_SLIGHT_NOISE, _RIPPLE_LINES, _RIPPLE_LENGTH = 1e-9, 3, 0.05
_STEP, _INNER, _MAX_RESCALINGS = 0.03, 0.25, 24
# At a quarter of the step a parabola drops 1/16 as far, a kink 1/4 and a quartic 1/256.
_KINK, _QUARTIC = 0.09, 0.02
_FLAT_DROP, _LEAST_CURVATURE, _WHITENED = 1e-8, 1e-6, 0.2
_CHAIN_STEP, _GRADIENT_MISMATCH = 1e-4, 0.3


def measure_noise(u: Array, root: Array, rng: np.random.Generator) -> Probe[float]:
    """The scatter of the function about a smooth curve, along a very short line."""
    for length in _NOISE_LENGTHS:
        scatter, distinct = yield from _scatter(u, length * root, rng)
        # A rounded function shows its noise only once its values differ.
        if not distinct:
            continue
        if scatter < _SLIGHT_NOISE:
            return scatter
        # A kink or a jump on the line looks like noise, but not on a much shorter one.
        closer, distinct = yield from _scatter(u, 1e-3 * length * root, rng)
        return closer if distinct and closer < scatter / 10 else scatter
    return 0.0


def measure_ripple(u: Array, root: Array, rng: np.random.Generator) -> Probe[float]:
    """Measure noise that looks smooth at very short range.

    Any one line may cross a kink, so this is the smallest scatter along several lines.
    """
    centres = u + 0.3 * rng.standard_normal((_RIPPLE_LINES, len(u))) @ root.T / np.sqrt(len(u))
    found = yield from together(_scatter(each, _RIPPLE_LENGTH * root, rng) for each in centres)
    return min((scatter for scatter, distinct in found if distinct), default=0.0)


def _scatter(u: Array, root: Array, rng: np.random.Generator) -> Probe[tuple[float, bool]]:
    # Evenly spaced points would alias a fast ripple to a slow one.
    places = rng.uniform(-0.5, 0.5, _NOISE_POINTS)
    # The line keeps to one side of u, which may lie on a kink or a jump.
    values = yield u + np.outer(1 + places, root @ rng.standard_normal(len(u)) / np.sqrt(len(u)))
    places, values = places[values > -np.inf], values[values > -np.inf]
    if (freedom := len(values) - _NOISE_TERMS) < 3:
        return 0.0, False
    terms, values = np.vander(places, _NOISE_TERMS), values - values[0]
    residuals = values - terms @ np.linalg.lstsq(terms, values)[0]
    return float(np.sqrt(residuals @ residuals / freedom)), len(np.unique(values)) > len(values) / 2


class UserSlopes(Differences):
    """The user's gradient, with finite differences for the change of coordinates and the prior."""

    def __init__(self, noise: Noise, chart: LocalCoordinates, objective: Objective) -> None:
        super().__init__(noise)
        self._chart, self._objective = chart, objective

    def height_and_slope(self, z: Array, root: Array, guess: float) -> Probe[tuple[float, Array]]:
        height = float((yield z[None])[0])
        if height == -np.inf:
            return height, np.zeros(len(z))
        return height, (yield from self.slopes(z[None], root))[0]

    def slopes(self, u: Array, root: Array) -> Probe[Array]:
        pairs = zip(u, (yield GradientRequest(u)), strict=True)
        return np.array([self._slope(point, gradient, root) for point, gradient in pairs])

    def _slope(self, u: Array, gradient: Array, root: Array) -> Array:
        prior, n = self._chart.space.prior, len(u)
        rows = self._chart.to_rows(u + _CHAIN_STEP * np.concatenate([root.T, -root.T]))
        terms, moves = self._objective.prior_term(rows), (rows[:n] - rows[n:])[:, : len(gradient)]
        periods = (prior.high - prior.low)[prior.periodic]
        moves[:, prior.periodic] -= periods * np.round(moves[:, prior.periodic] / periods)
        change = np.where(moves != 0, moves * gradient, 0.0).sum(1) + terms[:n] - terms[n:]
        return np.where(np.isfinite(change), change, 0.0) / (2 * _CHAIN_STEP)


@dataclass(frozen=True)
class Axes:
    """Columns of a covariance root, with the function's drop at ±`step` along each."""

    root: Array
    drops: Array
    capped: Array


def fit_axes(u: Array, height: float, root: Array, step: float, reach: Array) -> Probe[Axes]:
    """Rescale each column until the function changes by about step² / 2, or it spans `reach`."""
    count = len(u)
    longest = 1 / (step * np.abs(root / reach[:, None]).max(0))
    factors, drops, pending = np.minimum(1.0, longest), np.zeros((2, count)), np.arange(count)
    too_short, too_long = np.zeros(count), np.full(count, np.inf)
    for attempt in range(1, _MAX_RESCALINGS + 1):
        present = factors[pending]
        offsets = step * (root[:, pending] * present).T
        found = height - (yield np.concatenate([u + offsets, u - offsets])).reshape(2, -1)
        drops[:, pending] = found
        sizes = np.where(np.isinf(found).any(0), np.abs(found).min(0), np.abs(found).mean(0))
        ratios = sizes / (step**2 / 2)
        too_long[pending] = np.where(ratios > 1, present, too_long[pending])
        too_short[pending] = np.where(ratios <= 1, present, too_short[pending])
        low, high = too_short[pending], too_long[pending]
        off = (ratios > 4) | ((ratios < 1 / 4) & (present < longest[pending]))
        off &= high > 1.3 * low
        if attempt == _MAX_RESCALINGS or not off.any():
            break
        guesses = present / np.sqrt(ratios.clip(1e-3, 1e6))
        guesses = np.where((low > 0) & (high < np.inf), np.sqrt(low * high), guesses)
        factors[pending[off]] = np.minimum(guesses, longest[pending])[off]
        pending = pending[off]
    return Axes(root * factors, drops, factors >= longest)


@dataclass(frozen=True)
class QuadraticModel:
    """A quadratic model around a point.

    Attributes
    ----------
    root
        Columns along which the curvature is about one.
    moves
        Steps in u worth trying: Newton's, and any along which the function curves upwards.
    gain
        What Newton's step should gain.
    smooth
        False at a kink or beside a wall of zero density, where the model means nothing.
    settled
        Whether the model was measured along well-scaled axes, and curves down in every direction.
    flat
        Directions in u, one per row, along which the curvature vanishes.
    """

    root: Array
    moves: Array
    gain: float
    smooth: bool
    settled: bool
    flat: Array


def step_for(noise: float) -> float:
    """The difference step, in sds: short, but with changes that stand well above the noise."""
    return float(np.clip(25 * np.sqrt(noise), _STEP, 2.0))


def measure_model(
    u: Array,
    height: float,
    root: Array,
    reach: Array,
    slopes: Differences,
    objective: Objective,
) -> Probe[QuadraticModel]:
    noise = slopes.noise.at(height)
    step, nothing = step_for(noise), np.empty((0, len(u)))
    axes = yield from fit_axes(u, height, root, step, reach)
    root, outer, offsets = axes.root, axes.drops, step * axes.root.T
    irregular = QuadraticModel(root, nothing, np.inf, smooth=False, settled=False, flat=nothing)
    if not np.isfinite(outer).all():
        return irregular
    inner = height - (yield u + _INNER * np.concatenate([offsets, -offsets])).reshape(2, -1)
    bends, inner_bends = outer.mean(0), inner.mean(0)
    level = axes.capped & (np.abs(outer).max(0) < _FLAT_DROP + 10 * noise)
    kinked = np.abs(inner_bends) > _KINK * np.abs(outer).mean(0) + 4 * noise
    if (kinked & ~level).any() or not np.isfinite(inner).all():
        return irregular
    coarse, fine = (outer[1] - outer[0]) / (2 * step), (inner[1] - inner[0]) / (2 * _INNER * step)
    extrapolated = fine + (fine - coarse) * _INNER**2 / (1 - _INNER**2)
    slope = np.where(np.abs(extrapolated) < np.abs(fine), extrapolated, fine)
    quartic = ~level & (np.abs(inner_bends) < _QUARTIC * bends - 4 * noise)

    hessian = None
    if isinstance(slopes, UserSlopes):
        both = yield from slopes.slopes(np.concatenate([u - offsets, u + offsets]), root)
        rows = (both[: len(u)] - both[len(u) :]) / (2 * step)
        middle = np.diag(both[: len(u)] + both[len(u) :]) / 2
        errors = np.abs(np.diag(rows) - 2 * bends / step**2) + np.abs(middle - coarse) / step
        if (errors < _GRADIENT_MISMATCH * (1 + np.abs(coarse) / step)).all():
            hessian = (rows + rows.T) / 2
        elif not (quartic | axes.capped).any():
            objective.use_gradient, objective.wrong_gradient = False, True
    if hessian is None:
        hessian = yield from _hessian(u, height, offsets, outer, step)
    if not np.isfinite(hessian).all():
        return irregular

    # An axis that is level, or too wide for its curvature to show, must not be whitened further.
    sizes = np.sqrt(np.maximum(np.abs(np.diag(hessian)), _LEAST_CURVATURE * np.ones(len(u))))
    sizes = np.where(axes.capped & (np.abs(coarse) * step > np.abs(bends)), 1.0, sizes)[~level]
    live = root[:, ~level] / sizes
    values, vectors = np.linalg.eigh(hessian[np.ix_(~level, ~level)] / np.outer(sizes, sizes))
    lengths = np.maximum(np.abs(values), _LEAST_CURVATURE) ** -0.5
    whitened, newton = live @ vectors * lengths, lengths * (vectors.T @ (slope[~level] / sizes))
    upwards = whitened.T[values < 0][:1]
    return QuadraticModel(
        np.hstack([whitened, root[:, level]]),
        np.concatenate([[whitened @ newton], upwards, -upwards]),
        float(newton @ newton / 2),
        smooth=True,
        settled=bool((values > _WHITENED).all()),
        flat=offsets[level | quartic],
    )


def _hessian(u: Array, height: float, offsets: Array, drops: Array, step: float) -> Probe[Array]:
    """A finite-difference Hessian. Cross terms are one-sided if the axes prove well scaled."""
    hessian = np.diag(drops.sum(0))
    first, second = np.triu_indices(len(u), 1)
    crosses = []
    for side, alone in zip((1, -1), drops, strict=True):
        if not len(first):
            break
        both = height - (yield u + side * (offsets[first] + offsets[second]))
        crosses.append(both - alone[first] - alone[second])
        hessian[first, second] = hessian[second, first] = np.mean(crosses, axis=0)
        if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian)[0] > step**2 / 3:
            break
    return hessian / step**2
