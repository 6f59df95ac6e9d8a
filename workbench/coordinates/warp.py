"""A triangular map that straightens curved ridges, funnels and skewed tails."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.coordinates.base import Affine, Coordinates
from workbench.coordinates.straightening import log_quantiles
from workbench.kernels.threads import slices

MAX_LOG_SCALE = 25.0
_BLOCK = 4096  # points at a time, so that they stay in cache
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
    """

    fills_space = True

    def __init__(self, centre: Any, spread: Any, steps: Sequence[Mapping[str, Any]]) -> None:
        self.centre, self.spread = np.array(centre, float), np.array(spread, float)
        self._standard = Affine(centre, spread)
        self.steps = [dict(step) for step in steps]
        self.dimension = self.columns = len(self.centre)
        self._order = np.array([step["column"] for step in steps])
        terms = [term for step in steps for term in (*step["shift_terms"], *step["scale_terms"])]
        self._signalling = {row // SIGNALS for term in terms for row in term}

    def to_user(self, z: Array) -> Array:
        return self._sweep(z, forward=True)[0]

    def from_user(self, x: Array) -> Array:
        return self.pull_back(x)[0]

    def log_jacobian(self, z: Array) -> Array:
        return self._sweep(z, forward=True)[1]

    def pull_back(self, x: Array) -> tuple[Array, Array]:
        """The inner points, and the log Jacobian there, in one pass."""
        return self._sweep(self._standard.from_user(x), forward=False)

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
        return {"centre": self.centre.tolist(), "spread": self.spread.tolist(), "steps": self.steps}

    def _sweep(self, given: Array, forward: bool) -> tuple[Array, Array]:
        points, log_jacobian = np.empty(given.shape), np.empty(len(given))
        for rows in slices(len(given), _BLOCK):
            points[rows], log_jacobian[rows] = self._sweep_block(given[rows], forward)
        return points, log_jacobian

    def _sweep_block(self, given: Array, forward: bool) -> tuple[Array, Array]:
        known = np.ascontiguousarray(given.T[self._order])
        found, signals = np.empty(known.shape), np.empty((SIGNALS * len(known), len(given)))
        y, u = (found, known) if forward else (known, found)
        log_jacobian = self._standard.log_jacobian(given)
        for k, step in enumerate(self.steps):
            shift = polynomial(signals, step["shift_terms"], step["shift"])
            if any(step["linear"]):
                shift = shift + step["linear"] @ y[:k]
            log_scale = polynomial(signals, step["scale_terms"], step["scale"])
            log_scale = np.clip(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE)
            if forward:
                residuals = skewed(u[k], step["shape"])
                y[k] = shift + np.exp(log_scale) * residuals
                log_slopes = unskewed(residuals, step["shape"])[1]
            else:
                u[k], log_slopes = unskewed((y[k] - shift) * np.exp(-log_scale), step["shape"])
            log_jacobian += log_scale - log_slopes
            if k not in self._signalling:
                continue
            column, outer = step["column"], y[k]
            if step["margin"] is not None:
                outer = self.centre[column] + self.spread[column] * y[k]
            fill_signals(signals[SIGNALS * k :], y[k], u[k], outer, step)
        points = np.empty(given.shape)
        points[:, self._order] = found.T
        return (self._standard.to_user(points) if forward else points), log_jacobian


def fill_signals(rows: Array, y: Array, u: Array, outer: Array, step: Mapping[str, Any]) -> None:
    rows[VALUE], rows[IMAGE] = y.clip(*step["reach"][0]), u.clip(*step["reach"][1])
    if step["margin"] is not None:
        rows[LOG_QUANTILE] = np.maximum(log_quantiles(outer, step["margin"]), -100.0)
        rows[QUANTILE] = np.exp(rows[LOG_QUANTILE])


def term_values(signals: Array, term: Term) -> Array:
    return reduce(np.multiply, (signals[row] for row in term))


def polynomial(signals: Array, terms: Sequence[Term], coefficients: Sequence[float]) -> Any:
    return sum(
        coefficient * term_values(signals, term) if term else coefficient
        for term, coefficient in zip(terms, coefficients, strict=True)
    )


def unskewed(residuals: Array, shape: Sequence[float]) -> tuple[Array, Any]:
    """The sinh-arcsinh map of Jones and Pewsey (2009), and its log slope."""
    if tuple(shape) == PLAIN_SHAPE:
        return residuals, 0.0
    middle, width, skew, power = shape
    scaled = (residuals - middle) / width
    images = np.sinh(np.clip(power * np.arcsinh(scaled) - skew, -300, 300))
    return images, np.log(power / width * np.sqrt((1 + images**2) / (1 + scaled**2)))


def skewed(images: Array, shape: Sequence[float]) -> Array:
    if tuple(shape) == PLAIN_SHAPE:
        return images
    middle, width, skew, power = shape
    return middle + width * np.sinh((np.arcsinh(images) + skew) / power)
