"""Recover a likelihood's hard constraints from the points on either side of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from workbench._typing import Array
from workbench.engine.mixture.clustering import k_means

# The number of surfaces and whether they are quadratic, simplest first.
_FORMS = ((1, False), (2, False), (1, True), (3, False), (4, False))
_MOST_QUADRATIC_TERMS, _MOST_DIMENSIONS = 15, 30
_FORBIDDEN_PER_TERM, _HOPELESS = 3, 0.3
_RESOLUTION, _LEAST_CLEAR = 3e-4, 0.9
_PENALTIES, _ITERATIONS, _TOLERANCE = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10), 30, 1e-3


@dataclass(frozen=True)
class Constraints:
    """Linear or quadratic functions of the free parameters that are positive where x is allowed.

    Attributes
    ----------
    margins
        For each function, the distance from zero within which its sign is uncertain.
    """

    centre: Array
    scale: Array
    quadratic: bool
    coefficients: Array
    margins: Array

    def allow(self, x: Array) -> Array:
        return self._values(x).min(1) > 0

    def in_doubt(self, x: Array) -> Array:
        return (self._values(x) - self.margins).min(1) < 0

    def _values(self, x: Array) -> Array:
        return _terms((x - self.centre) / self.scale, self.quadratic) @ self.coefficients


def fit_constraints(x: Array, allowed: Array) -> Constraints | None:
    """A few planes, or one quadric, that leave every point on its proper side."""
    dimension = x.shape[1]
    if dimension > _MOST_DIMENSIONS or allowed.sum() <= 10 * dimension:
        return None
    centre, scale = x[allowed].mean(0), x[allowed].std(0) + 1e-300
    standard, rng = (x - centre) / scale, np.random.default_rng(0)
    for count, quadratic in _FORMS:
        size = (dimension + 1) * (dimension + 2) // 2 if quadratic else dimension + 1
        if (~allowed).sum() < _FORBIDDEN_PER_TERM * count * size:
            continue
        if quadratic and size > _MOST_QUADRATIC_TERMS:
            continue
        terms = _terms(standard, quadratic)
        coefficients = _separate(terms, allowed, _facing(terms[~allowed], count, rng))
        values = terms @ coefficients
        # A climb along a constraint leaves points closer to it than any fit can resolve.
        clear = (np.abs(values) > _RESOLUTION * values[allowed].std(0)).all(1)
        if ((values > 0).all(1) == allowed)[clear].all() and clear.mean() > _LEAST_CLEAR:
            margins = _margins(values[clear], size // 2 + 1)
            return Constraints(centre, scale, quadratic, coefficients, margins)
    return None


def _terms(x: Array, quadratic: bool) -> Array:
    linear = np.column_stack([np.ones(len(x)), x])
    if not quadratic:
        return linear
    first, second = np.triu_indices(linear.shape[1])
    return linear[:, first] * linear[:, second]


def _margins(values: Array, rank: int) -> Array:
    """Each surface's uncertainty: the distance to the `rank`-th nearest point on either side."""
    margins = []
    for k, own in enumerate(values.T):
        own = own[(np.delete(values, k, axis=1) > 0).all(1)]
        margins.append(max(np.sort(side)[:rank].max(initial=0.0) for side in _sides(own)))
    return np.array(margins)


def _sides(values: Array) -> tuple[Array, Array]:
    return values[values > 0], -values[values <= 0]


def _separate(terms: Array, allowed: Array, start: Array) -> Array:
    """Logistic regression with a product of sigmoids, which harden as the penalty is lifted."""
    coefficients = start
    for penalty in _PENALTIES:
        for _ in range(_ITERATIONS):
            step, before = _scoring_step(terms, allowed, coefficients, penalty), coefficients
            loss = _loss(terms, allowed, before, penalty)
            trials = (before + step / 2**halvings for halvings in range(20))
            coefficients = next(
                (c for c in trials if _loss(terms, allowed, c, penalty) < loss), before
            )
            if _loss(terms, allowed, coefficients, penalty) > (1 - _TOLERANCE) * loss:
                break
        if ((terms @ coefficients > 0).all(1) != allowed).sum() > _HOPELESS * (~allowed).sum():
            break
    return coefficients


def _loss(terms: Array, allowed: Array, coefficients: Array, penalty: float) -> float:
    log_chances = np.minimum(log_expit(terms @ coefficients).sum(1), -1e-300)
    log_likelihoods = np.where(allowed, log_chances, np.log(-np.expm1(log_chances)))
    return float(penalty * (coefficients**2).sum() / 2 - log_likelihoods.sum())


def _scoring_step(terms: Array, allowed: Array, coefficients: Array, penalty: float) -> Array:
    """A step of Fisher scoring."""
    log_each = log_expit(terms @ coefficients)
    odds = 1 / np.expm1(np.clip(-log_each.sum(1), 1e-100, 200))
    slopes = (terms[:, :, None] * -np.expm1(log_each)[:, None]).reshape(len(terms), -1)
    gradient = np.where(allowed, 1.0, -odds) @ slopes - penalty * coefficients.ravel()
    information = (slopes.T * odds) @ slopes + penalty * np.eye(len(gradient))
    return np.linalg.lstsq(information, gradient)[0].reshape(coefficients.shape)


def _facing(forbidden: Array, count: int, rng: np.random.Generator) -> Array:
    """A first surface across the way to each cluster of forbidden points."""
    ways = forbidden / np.linalg.norm(forbidden, axis=1, keepdims=True)
    labels = k_means(ways, np.full(len(ways), 1 / len(ways)), count, rng)
    start = -np.array([ways[labels == label].mean(0) for label in np.unique(labels)]).T
    start[0] = 1.0
    return start
