"""Planets from a star's radial velocities: the model of the EPRV3 evidence challenge.

The velocity is an offset plus one Keplerian orbit for each planet,

    amplitude (cos(true anomaly + periastron) + eccentricity cos(periastron)).

The noise is Gaussian: each observation's stated error, a `jitter` of unknown size, and stellar
activity with a known quasi-periodic covariance. Times are in days and velocities in m/s. The model,
the priors and the simulated data are those of Nelson et al. (2020), arXiv:1806.04683.

>>> from workbench.problems import planets
>>> planets.target(1).names[:4]
('offset', 'jitter', 'period_1', 'amplitude_1')
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH
from workbench.engine.target import Target
from workbench.problems.datasets import read_table

__all__ = ["ELEMENTS", "Observations", "orbits", "prior", "read", "signal", "target"]

ELEMENTS = ("period", "amplitude", "eccentricity", "periastron", "mean_anomaly")

# The time of `mean_anomaly`. In the middle of the data it is nearly uncorrelated with the period.
EPOCH = 300.0

_ACTIVITY_VARIANCE, _ROTATION_DAYS, _DECAY_DAYS, _SMOOTHNESS = 3.0, 20.0, 50.0, 0.5
_ECCENTRICITY_SCALE = 0.2
_MAX_ITERATIONS = 50
_LAST_STEP = 1e-5  # Halley's method leaves an error of about the cube of its last step


@dataclass(frozen=True, eq=False)
class Observations:
    """A star's radial velocities and their standard errors in m/s, at times in days."""

    time: Array
    velocity: Array
    error: Array

    def __post_init__(self) -> None:
        for name in ("time", "velocity", "error"):
            values = np.array(getattr(self, name), float)
            if values.ndim != 1 or values.shape != np.shape(self.time) or not values.size:
                raise ValueError(f"{name} has shape {values.shape}, but needs one value per time.")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} has missing or infinite values. Drop those observations.")
            object.__setattr__(self, name, values)
        if (self.error <= 0).any():
            raise ValueError("Every error must be positive.")

    def activity_covariance(self) -> Array:
        """The covariance of the stellar activity between each pair of observations."""
        lag = np.subtract.outer(self.time, self.time)
        rotation = np.sin(np.pi * lag / _ROTATION_DAYS) / _SMOOTHNESS
        return _ACTIVITY_VARIANCE * np.exp(-0.5 * (rotation**2 + (lag / _DECAY_DAYS) ** 2))

    def log_likelihood(self, x: Array) -> Array:
        """The log-likelihood of each row of `x`, whose columns are in the order of `prior`."""
        scores, variances = self._decorrelated(x)
        return -0.5 * np.sum(scores**2 / variances + np.log(2 * np.pi * variances), axis=1)

    def activity(self, x: Array) -> Array:
        """The conditional mean of the stellar activity, as (rows of x, observations)."""
        scores, variances = self._decorrelated(x)
        return (scores / variances) @ self._noise_spectrum[1].T @ self.activity_covariance()

    @cached_property
    def _noise_spectrum(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.activity_covariance() + np.diag(self.error**2))

    def _decorrelated(self, x: Array) -> tuple[Array, Array]:
        """The residuals along the noise's eigenvectors, which jitter leaves as they are."""
        eigenvalues, eigenvectors = self._noise_spectrum
        residuals = self.velocity - x[:, :1] - signal(_elements(x), self.time)
        return residuals @ eigenvectors, eigenvalues + x[:, 1:2] ** 2


def read() -> Observations:
    """The first data set of the challenge."""
    table = read_table("eprv3_velocities")
    return Observations(*(table[name].to_numpy(float) for name in ("time", "velocity", "error")))


def prior(planets: int) -> dict[str, Any]:
    """The challenge's priors by name. Every planet has the same, so their labels can swap."""
    weibull_scale = math.sqrt(2) * _ECCENTRICITY_SCALE  # of shape 2, it is a Rayleigh distribution
    orbit = (
        stats.loguniform(1.25, 10_000),
        stats.loguniform(1, 1000, loc=-1),
        stats.truncweibull_min(2, 0, 1 / weibull_scale, scale=weibull_scale),
        stats.uniform(0, 2 * np.pi),
        stats.uniform(0, 2 * np.pi),
    )
    priors = {"offset": stats.uniform(-1000, 2000), "jitter": stats.loguniform(1, 100, loc=-1)}
    for number in range(1, check_count("planets", planets, minimum=0) + 1):
        priors |= {f"{name}_{number}": each for name, each in zip(ELEMENTS, orbit, strict=True)}
    return priors


def target(planets: int, observations: Observations | None = None) -> Target:
    """The posterior for that number of planets, by default given the data of `read`."""
    priors = prior(planets)
    angles = [name for name in priors if name.startswith(("periastron", "mean_anomaly"))]
    return Target((observations or read()).log_likelihood, priors, periodic=angles, vectorized=True)


def orbits(x: Array) -> Array:
    """The `ELEMENTS` in each row of `x`, as (rows, planets, 5), with the shortest period first."""
    elements = _elements(x)
    return np.take_along_axis(elements, np.argsort(elements[..., :1], axis=1), axis=1)


def signal(elements: Array, time: Array) -> Array:
    """The velocity that orbits of shape (rows, planets, 5) give the star, as (rows, times)."""
    elements = np.array(elements, float, order="C")
    if elements.ndim != 3 or elements.shape[2] != len(ELEMENTS):
        raise ValueError(f"elements has shape {elements.shape}, but needs (rows, planets, 5).")
    return _signal(elements, np.asarray(time, float) - EPOCH)


def _elements(x: Array) -> Array:
    return x[:, 2:].reshape(len(x), (x.shape[1] - 2) // len(ELEMENTS), len(ELEMENTS))


@kernel(fastmath=SAFE_FASTMATH)
def _solve_kepler(mean_anomaly: float, e: float) -> tuple[float, float]:
    """The sine and cosine of the E that solves E - e sin E = mean_anomaly, by Halley's method."""
    mean_anomaly -= 2 * math.pi * np.rint(mean_anomaly / (2 * math.pi))
    # The first guess takes a parabola for the sine, raised near periastron for a high e.
    share = abs(mean_anomaly) / math.pi
    anomaly = mean_anomaly + math.copysign(e * (1 - share) * min(4 * share + e, 2), mean_anomaly)
    for _ in range(_MAX_ITERATIONS):
        sine, cosine = math.sin(anomaly), math.cos(anomaly)
        shortfall, slope = mean_anomaly - anomaly + e * sine, 1 - e * cosine
        step = shortfall * slope / (slope**2 + 0.5 * shortfall * e * sine)
        anomaly += step
        if abs(step) < _LAST_STEP:
            break
    shrink = 1 - 0.5 * step**2
    return shrink * sine + step * cosine, shrink * cosine - step * sine


@kernel(fastmath=SAFE_FASTMATH)
def _signal(elements: Array, since_epoch: Array) -> Array:
    velocity = np.zeros((len(elements), len(since_epoch)))
    for row in range(len(elements)):
        for planet in range(elements.shape[1]):
            period, amplitude, e, periastron, at_epoch = elements[row, planet]
            motion, axis_ratio = 2 * math.pi / period, math.sqrt(1 - e**2)
            with_cosine = amplitude * axis_ratio**2 * math.cos(periastron)
            with_sine = amplitude * axis_ratio * math.sin(periastron)
            for i in range(len(since_epoch)):
                sine, cosine = _solve_kepler(at_epoch + motion * since_epoch[i], e)
                velocity[row, i] += (with_cosine * cosine - with_sine * sine) / (1 - e * cosine)
    return velocity
