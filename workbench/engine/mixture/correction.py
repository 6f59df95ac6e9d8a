"""Kernel ridge regression of a known log density, to correct the mixture that was fitted to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from workbench._typing import Array
from workbench.engine.kernels.threads import slices

LARGEST = 3.0  # nats

_LEAST_POINTS, _CENTRES, _MOST_CENTRES, _VALIDATED = 60, 1000, 3600, 600
_GOOD_ENOUGH, _WORTH_MORE_CENTRES, _WORTHWHILE = 0.01, 0.015, 0.8
_LENGTHS, _RIDGES = (0.25, 0.5, 1.0, 2.0, 4.0), (1e-7, 1e-3)
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Residuals:
    """Whitened points, with the mixture's log density and the true one less that."""

    points: Array
    log_mixture: Array
    residuals: Array

    def take(self, rows: slice) -> "Residuals":
        return Residuals(self.points[rows], self.log_mixture[rows], self.residuals[rows])


@dataclass(frozen=True)
class Correction:
    """A bounded term to add to the mixture's log density.

    Attributes
    ----------
    direct
        Whether the regression is of the log density itself, which is the smoother of the two where
        many components patch one mode, and not of the residuals.
    """

    centres: Array
    coefficients: Array
    length: float
    offset: float
    direct: bool

    def __call__(self, points: Array, log_mixture: Array) -> Array:
        values = np.empty(len(points))
        for rows in slices(len(points), _ROWS_AT_ONCE):
            values[rows] = _kernel(points[rows], self.centres, self.length) @ self.coefficients
        values += self.offset - self.direct * log_mixture
        return values / (1 + (values / LARGEST) ** 8) ** (1 / 8)


def fit_correction(sample: Residuals) -> Correction | None:
    """The correction that best predicts held-out points, if it clearly beats no correction.

    The sample is in random order. The centres are its first rows, and leave the last ones out.
    """
    count = len(sample.points)
    size = min(count // 2, _CENTRES)
    validation = sample.take(slice(max(size, count - _VALIDATED), count))
    least = _WORTHWHILE * float(np.abs(validation.residuals).mean())
    if count < _LEAST_POINTS or least < _GOOD_ENOUGH:
        return None
    lengths = np.sqrt(sample.points.shape[1]) * np.array(_LENGTHS)
    loss, ridge, best = _best(sample.take(slice(size)), validation, lengths, _RIDGES)
    if best and loss > _WORTH_MORE_CENTRES and (more := min(3 * count // 4, _MOST_CENTRES)) > size:
        validation = validation.take(slice(max(more, count - _VALIDATED) - count, None))
        loss, _, best = _best(sample.take(slice(more)), validation, [best.length], [ridge])
    return best if loss < least else None


def _best(
    training: Residuals, validation: Residuals, lengths: Iterable[float], ridges: Sequence[float]
) -> tuple[float, float, Correction | None]:
    """The least mean absolute error, with the ridge and the correction that gave it."""
    centres = training.points
    targets = np.column_stack([training.residuals, training.residuals + training.log_mixture])
    offsets = np.array([0.0, targets[:, 1].mean()])
    best: tuple[float, float, Correction | None] = np.inf, 0.0, None
    for length, ridge in product(lengths, ridges):
        gram = _kernel(centres, centres, length)
        gram[np.diag_indices(len(gram))] += ridge
        try:
            factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        except LinAlgError:
            continue
        solved = cho_solve(factor, targets - offsets, check_finite=False)
        for direct, (coefficients, offset) in enumerate(zip(solved.T, offsets, strict=True)):
            candidate = Correction(centres, coefficients.copy(), length, offset, bool(direct))
            errors = validation.residuals - candidate(validation.points, validation.log_mixture)
            if (loss := float(np.abs(errors).mean())) < best[0]:
                best = loss, ridge, candidate
    return best


def squared_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(1)[:, None]
    squares += (second**2).sum(1)
    return np.maximum(squares, 0, out=squares)


def _kernel(first: Array, second: Array, length: float) -> Array:
    """The inverse quadratic, which costs far less than an exponential and spans more scales."""
    values = squared_distances(first, second)
    values += 2 * length**2
    return np.divide(2 * length**2, values, out=values)
