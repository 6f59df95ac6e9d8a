"""Targets on which a surrogate's residuals look fine while it is wrong. Each is drawn at random."""

import numpy as np
from right_answers import LOG_ROOT_2PI, bowl, box
from scipy import stats
from scipy.special import logsumexp


def _places(count, dimension, rng):
    while True:
        places = rng.uniform(-7, 7, (count, dimension))
        gaps = np.linalg.norm(places[:, None] - places, axis=2) + 99 * np.eye(count)
        if gaps.min() > 5:
            return places


def _mixture(log_shape, places, widths, masses):
    """Of a normalised density, moved and scaled, under a uniform prior."""
    dimension, log_masses = places.shape[1], np.log(masses) - places.shape[1] * np.log(widths)

    def log_likelihood(x):
        scaled = (x[:, None] - places) / np.reshape(widths, (-1, 1))
        return logsumexp(log_shape(scaled) + log_masses, axis=1)

    return log_likelihood, box(dimension, -10, 10), np.log(np.sum(masses) / 20**dimension)


def _normal(x):
    return bowl(x) - x.shape[-1] * LOG_ROOT_2PI


def _logistic(x):
    return stats.logistic.logpdf(x).sum(-1)


def two_normals(dimension, rng):
    widths = 0.4 * rng.uniform(0.8, 1.25, 2)
    return _mixture(_normal, _places(2, dimension, rng), widths, [0.7, 0.3])


def three_normals(dimension, rng):
    return _mixture(_normal, _places(3, dimension, rng), np.full(3, 0.4), [0.5, 0.3, 0.2])


def two_that_no_parabola_fits(dimension, rng):
    return _mixture(_logistic, _places(2, dimension, rng), np.full(2, 0.2), [0.6, 0.4])


def false_optimum(dimension, rng):
    """The broader peak is the easier to find, and holds next to nothing."""
    return _mixture(_normal, _places(2, dimension, rng), np.array([0.3, 0.45]), [1, 1e-6])


def slab(dimension, rng):
    places = np.repeat(rng.uniform(-3, 3, (1, dimension)), 2, axis=0)
    return _mixture(_normal, places, np.array([0.05, 1.0]), [0.75, 0.25])


def heavy_tail(dimension, rng):
    centre, shape = rng.uniform(-3, 3, dimension), stats.t(2, scale=0.05)
    kept = shape.cdf(10 - centre) - shape.cdf(-10 - centre)
    log_evidence = np.log(kept / 20).sum()
    return lambda x: shape.logpdf(x - centre).sum(1), box(dimension, -10, 10), log_evidence


def wall(dimension, rng):
    normal = rng.normal(size=dimension)

    def log_likelihood(x):
        return np.where(x @ normal < 0.3 * np.linalg.norm(normal), _normal(x), -np.inf)

    return log_likelihood, box(dimension, -10, 10), np.log(stats.norm.cdf(0.3) / 20**dimension)


def lost_sign(dimension, rng):
    place = np.append(rng.uniform(2, 6), rng.uniform(-5, 5, dimension - 1))
    mirrored = place * np.append(-1, np.ones(dimension - 1))
    return _mixture(_logistic, np.array([place, mirrored]), np.full(2, 0.1), [1, 1])


TRAPS = [
    two_normals,
    three_normals,
    two_that_no_parabola_fits,
    false_optimum,
    slab,
    heavy_tail,
    wall,
    lost_sign,
]
