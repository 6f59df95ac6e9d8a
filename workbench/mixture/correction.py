"""Kernel ridge regression of a known log density, to correct the mixture that was fitted to it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from workbench._typing import Array
from workbench.kernels.threads import slices

LARGEST = 3.0  # nats

_GOOD_ENOUGH, _WORTHWHILE = 0.01, 0.8
_LENGTHS, _RIDGES = (0.25, 0.5, 1.0, 2.0, 4.0), (1e-7, 1e-3)
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Sample:
    """Whitened points, with the mixture's log density and the true one less that."""

    points: Array
    log_mixture: Array
    residuals: Array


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
            squares = squared_distances(points[rows], self.centres)
            values[rows] = _kernel(squares, self.length) @ self.coefficients
        return self.bounded(values, log_mixture)

    def bounded(self, values: Array, log_mixture: Array) -> Array:
        values = values + self.offset - self.direct * log_mixture
        return values / (1 + (values / LARGEST) ** 8) ** (1 / 8)


def fit_correction(training: Sample, validation: Sample) -> Correction | None:
    """The candidate that best predicts the validation points, if it clearly beats none."""
    best, least = None, _WORTHWHILE * _loss(validation.residuals)
    if least < _GOOD_ENOUGH:
        return None
    centres = training.points
    among = squared_distances(centres, centres)
    across = squared_distances(validation.points, centres)
    targets = np.column_stack([training.residuals, training.residuals + training.log_mixture])
    offsets = np.array([0.0, targets[:, 1].mean()])
    for length in np.sqrt(centres.shape[1]) * np.array(_LENGTHS):
        gram, cross = _kernel(among, length), _kernel(across, length)
        for ridge in _RIDGES:
            try:
                factor = cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False)
            except LinAlgError:
                continue
            solved = cho_solve(factor, targets - offsets, check_finite=False)
            for direct, (coefficients, offset) in enumerate(zip(solved.T, offsets, strict=True)):
                candidate = Correction(centres, coefficients, length, offset, bool(direct))
                predicted = candidate.bounded(cross @ coefficients, validation.log_mixture)
                if (loss := _loss(validation.residuals - predicted)) < least:
                    best, least = candidate, loss
    return best


def squared_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(1)[:, None]
    squares += (second**2).sum(1)
    return np.maximum(squares, 0, out=squares)


def _kernel(squares: Array, length: float) -> Array:
    """The inverse quadratic, which costs far less than an exponential and spans more scales."""
    return 1 / (1 + squares / (2 * length**2))


def _loss(errors: Array) -> float:
    return float(np.abs(errors).mean())
