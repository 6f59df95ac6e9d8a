"""Gaussian process regression (Rasmussen and Williams, 2006).

The function is a quadratic whose coefficients vary smoothly, as a rule with only a few parameters:
a noise level, say, scales all other curvatures. A point has 2 d features: its whitened coordinates,
and then each parameter in its own sds.
"""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array

_CONSTANT_VARIANCE, _JITTER = 100.0, 1e-11
# Each with its first value and its limits: the sds of the varying constant, linear terms, products
# and squares, then of the fixed quadratic, and of the noise.
_SDS = np.array(
    [
        (1.0, 1e-2, 1e3),
        (0.2, 1e-3, 100.0),
        (0.03, 1e-4, 30.0),
        (0.03, 1e-4, 30.0),
        (0.05, 1e-2, 10.0),
        (3e-3, 1e-3, 1.0),
    ]
)
_RATE = (0.1, 1e-3, 5.0)
_SDS_IF_ONE_PARAMETER = (3.0, 2.0, 0.05, 0.5, 0.05, 0.2)
_LOG_PRIOR_SD, _SHORT_SCALES = 3.0, 1.5


@dataclass(frozen=True)
class Kernel:
    """A Matérn kernel of order 7/2 times a quadratic one, plus a quadratic one.

    `logs` are those of the `_SDS`, of the inverse length scale in whitened coordinates, and of one
    for each parameter.
    """

    logs: Array

    @classmethod
    def first(cls, dimension: int) -> "Kernel":
        return cls(_log_ranges(dimension)[:, 0])

    def covariance(self, first: Array, second: Array) -> Array:
        r, terms = self._distances(first, second), _terms(first, second)
        constant, *varying, fixed, _ = self._variances
        amplitudes = constant + sum(map(np.multiply, varying, terms))
        total = _matern(r, np.exp(-r)) * amplitudes
        return total + fixed * (4 * terms[0] + terms[1]) + _CONSTANT_VARIANCE

    def noise(self, sds: Array, diagonal: Array) -> Array:
        return sds**2 + self._variances[-1] + _JITTER * diagonal

    def tuned(self, points: Array, values: Array, sds: Array, iterations: int) -> "Kernel":
        """Some steps up the marginal likelihood, under a broad prior around the first values."""
        from scipy.optimize import minimize

        ranges, terms = _log_ranges(points.shape[1] // 2), _terms(points, points)
        scale = np.sqrt(len(points))

        def cost(logs: Array) -> tuple[float, Array]:
            value, gradient = Kernel(logs).cost(points, values, sds, terms)
            offsets = (logs - ranges[:, 0]) / _LOG_PRIOR_SD
            return (value + offsets @ offsets / 2) / scale, (
                gradient + offsets / _LOG_PRIOR_SD
            ) / scale

        options = {"maxiter": iterations, "maxfun": iterations + 10, "ftol": 3e-4}
        starts = [self.logs]
        if np.exp(self.logs[len(_SDS) :]).sum() > _SHORT_SCALES:
            # Short scales in many directions are a common local optimum.
            starts.append(
                min(_one_parameter_starts(points.shape[1] // 2), key=lambda logs: cost(logs)[0])
            )
        found = [
            minimize(cost, logs, jac=True, method="L-BFGS-B", bounds=ranges[:, 1:], options=options)
            for logs in starts
        ]
        return Kernel(min(found, key=lambda each: each.fun).x)

    def cost(
        self, points: Array, values: Array, sds: Array, terms: list[Array]
    ) -> tuple[float, Array]:
        """Minus the log marginal likelihood, and its derivatives by `logs`."""
        from scipy.linalg import lapack

        r, trend = self._distances(points, points), 4 * terms[0] + terms[1]
        constant, *varying, fixed, _ = self._variances
        decay, amplitudes = np.exp(-r), constant + sum(map(np.multiply, varying, terms))
        matern = _matern(r, decay)
        total = matern * amplitudes + fixed * trend + _CONSTANT_VARIANCE
        total[np.diag_indices(len(points))] += self.noise(sds, total.diagonal())
        root, failed = lapack.dpotrf(total, lower=True)
        if failed:
            return 1e12, np.zeros_like(self.logs)
        weights = lapack.dpotrs(root, values, lower=True)[0]
        value = values @ weights / 2 + np.log(root.diagonal()).sum()
        inverse = lapack.dpotri(root, lower=True)[0]
        gap = inverse + np.tril(inverse, -1).T - np.outer(weights, weights)
        smooth = gap * matern
        by_variances = [smooth.sum(), *(np.vdot(smooth, term) for term in terms)]
        by_variances += [np.vdot(gap, trend), np.trace(gap)]
        pulls, scaled = gap * amplitudes * decay * (3 + r * (3 + r)) / 15, points * self._rates
        by_rates = (scaled * (pulls @ scaled)).sum(0) - pulls.sum(1) @ scaled**2
        whitened, own = np.split(by_rates, 2)
        return float(value), np.concatenate([self._variances * by_variances, [whitened.sum()], own])

    @property
    def _variances(self) -> Array:
        return np.exp(2 * self.logs[: len(_SDS)])

    @property
    def _rates(self) -> Array:
        whitened, *own = np.exp(self.logs[len(_SDS) :])
        return np.concatenate([np.full(len(own), whitened), own])

    def _distances(self, first: Array, second: Array) -> Array:
        return np.sqrt(squared_distances(first * self._rates, second * self._rates))


def _log_ranges(dimension: int) -> Array:
    return np.log([*_SDS, *[_RATE] * (1 + dimension)])


def _one_parameter_starts(dimension: int) -> Array:
    """For each parameter, a kernel whose coefficients vary with that one alone."""
    rates = np.where(np.eye(dimension + 1)[1:], 1.0, 3 * _RATE[1])
    return np.log(np.hstack([np.tile(_SDS_IF_ONE_PARAMETER, (dimension, 1)), rates]))


def _terms(first: Array, second: Array) -> list[Array]:
    """The kernels of the linear terms, of all products, and of the squares alone."""
    one, other = (points[:, : points.shape[1] // 2] for points in (first, second))
    products = one @ other.T
    return [products, products**2, (one**2 - 1) @ (other**2 - 1).T]


def _matern(r: Array, decay: Array) -> Array:
    return decay * (1 + r * (1 + r * (0.4 + r / 15)))


@dataclass(frozen=True)
class ProcessMean:
    """The process's mean, given values at `points` whose own noise has the given sds."""

    kernel: Kernel
    points: Array
    weights: Array

    @classmethod
    def of(cls, kernel: Kernel, points: Array, values: Array, sds: Array) -> "ProcessMean":
        from scipy.linalg import cho_factor, cho_solve

        total = kernel.covariance(points, points)
        total[np.diag_indices(len(points))] += kernel.noise(sds, total.diagonal())
        return cls(kernel, points, cho_solve(cho_factor(total, overwrite_a=True), values))

    def mean(self, points: Array) -> Array:
        return self.kernel.covariance(points, self.points) @ self.weights


def squared_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(1)[:, None]
    squares += (second**2).sum(1)
    return np.maximum(squares, 0, out=squares)
