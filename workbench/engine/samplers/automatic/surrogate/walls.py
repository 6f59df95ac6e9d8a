"""Locate a *wall*, the boundary of zero likelihood, by logistic regression that favours planes."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array

_STEPS = 40
# The prior sd of the linear coefficients, which sets how sharp a wall can be, and of the others.
_LINEAR_SD, _QUADRATIC_SD = 300.0, 10.0


@dataclass(frozen=True)
class Wall:
    coefficients: Array

    @classmethod
    def between(cls, points: Array, alive: Array) -> "Wall":
        """Fit the wall, by damped Newton steps on the log posterior of the coefficients."""
        from scipy.special import expit

        features = _features(points) * np.where(alive, 1.0, -1.0)[:, None]

        def cost(coefficients: Array) -> float:
            misfit = np.logaddexp(0, -features @ coefficients).sum()
            return float(misfit + coefficients @ coefficients / 2)

        coefficients = np.zeros(features.shape[1])
        for _ in range(_STEPS):
            wrong = expit(-features @ coefficients)
            hessian = features.T * (wrong * (1 - wrong)) @ features + np.eye(len(coefficients))
            step = np.linalg.solve(hessian, wrong @ features - coefficients)
            trials = [coefficients + length * step for length in (1, 0.3, 0.05, 0)]
            coefficients = min(trials, key=cost)
        return cls(coefficients)

    def log_odds(self, points: Array) -> Array:
        """The log odds that the likelihood is positive at each point."""
        return _features(points) @ self.coefficients


def _features(points: Array) -> Array:
    first, second = np.triu_indices(points.shape[1])
    linear = np.column_stack([np.ones(len(points)), points])
    return np.hstack([_LINEAR_SD * linear, _QUADRATIC_SD * points[:, first] * points[:, second]])
