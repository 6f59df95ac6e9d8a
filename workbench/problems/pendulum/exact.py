"""The exact posterior. Given sigma and the exponent a law is Gaussian, so only they need a grid."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI, log_sum, normalise
from workbench.errors import DataError
from workbench.problems.pendulum.laws import Law
from workbench.problems.pendulum.measurements import Measurements

_LOG_SIGMAS = (np.log(1e-9), np.log(1e4))
_NODES, _MOST_ZOOMS = 100, 30
_NEGLIGIBLE = 16.0  # nats below the highest cell


class _Line(NamedTuple):
    """Least squares of period on shape: the shape's mean and scatter, the slope, what is left."""

    centre: Array
    spread: Array
    slope: Array
    residual: Array


class _Given(NamedTuple):
    """The log evidence given sigma and the exponent, and the scale's Gaussian before any cut."""

    log_evidence: Array
    mean: Array
    sd: Array


class PendulumPosterior:
    """The midpoint rule over the exponent and log sigma, on a grid narrowed to their mass.

    A law without an exponent has a single cell along that axis, of width 1 and centred on 1.
    """

    def __init__(self, law: Law, measurements: Measurements) -> None:
        self._law, self._groups, self._count = law, measurements.groups(), len(measurements)
        self._mean_period = measurements.period.mean()
        exponents = law.prior[law.exponent].support if law.exponent else (0.5, 1.5)
        low, high = lowest, highest = np.transpose([exponents, _LOG_SIGMAS])
        sizes = np.array([_NODES if law.exponent else 1, _NODES])
        for _ in range(_MOST_ZOOMS):
            self._cell = (high - low) / sizes
            axes = [low[k] + (np.arange(sizes[k]) + 0.5) * self._cell[k] for k in range(2)]
            self._nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
            self._heights = self._log_marginal(axes[0][:, None], axes[1]).ravel()
            held = self._nodes[self._heights > self._heights.max() - _NEGLIGIBLE]
            first, last = held.min(0) - 1.5 * self._cell, held.max(0) + 1.5 * self._cell
            # A coarse exponent overstates sigma, so a side that the mass reaches is opened again.
            low = np.where(first < low - self._cell / 2, lowest, np.maximum(first, lowest))
            high = np.where(last > high + self._cell / 2, highest, np.minimum(last, highest))
            change = (high - low) / (sizes * self._cell)
            if ((change > 0.6) & (change < 1.05)).all():
                break
        else:
            raise RuntimeError(f"The grid did not settle on the posterior in {_MOST_ZOOMS} zooms.")
        if self._nodes[self._heights.argmax(), 1] < _LOG_SIGMAS[0] + 1:
            cause = f"The periods follow the law exactly ({law.title.lower()})"
            raise DataError(f"{cause}, so there is no noise to fit. Give measured periods.")
        self.log_evidence = float(log_sum(self._heights) + np.log(self._cell).sum())

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        from scipy import stats

        law, offset_prior = self._law, self._law.prior[self._law.offset]
        cells = rng.choice(self._nodes, n, p=normalise(self._heights))
        exponent, log_sigma = (cells + rng.uniform(-0.5, 0.5, (n, 2)) * self._cell).T
        exponent, sigma = exponent if law.exponent else np.ones(1), np.exp(log_sigma)
        line = self._line(exponent)
        _, mean, sd = self._given(line, sigma)
        ends = [(end - mean) / sd for end in law.prior[law.scale].support]
        scale = stats.truncnorm.rvs(*ends, mean, sd, size=n, random_state=rng)
        pull = 1 / (1 + sigma**2 / (self._count * offset_prior.sd**2))
        gap = self._mean_period - scale * line.centre - offset_prior.mean
        offset = rng.normal(offset_prior.mean + pull * gap, sigma * np.sqrt(pull / self._count))
        columns = {law.scale: scale, law.offset: offset, law.exponent: exponent, "sigma": sigma}
        return np.column_stack([columns[name] for name in law.names])

    def _log_marginal(self, exponent: Array, log_sigma: Array) -> Array:
        law, sigma = self._law, np.exp(log_sigma)
        prior = law.prior["sigma"].log_density(sigma, np) + log_sigma
        if law.exponent:
            prior = prior + law.prior[law.exponent].log_density(exponent, np)
        return self._given(self._line(exponent), sigma).log_evidence + prior

    def _line(self, exponent: Array) -> _Line:
        lengths, counts, means, scatter = self._groups
        shapes, heights = self._law.shape(lengths), means - self._mean_period

        def fit(power: float) -> tuple[Any, ...]:
            centre = counts @ (shape := shapes**power) / self._count
            spread = counts @ (offsets := shape - centre) ** 2
            slope = counts @ (offsets * heights) / spread if spread else 0.0
            return centre, spread, slope, scatter + counts @ (heights - slope * offsets) ** 2

        fits = np.array([fit(power) for power in exponent.flat])
        return _Line(*fits.T.reshape(4, *exponent.shape))

    def _given(self, line: _Line, sigma: Array) -> _Given:
        scale, offset = (self._law.prior[name] for name in (self._law.scale, self._law.offset))
        # With the offset integrated out, the slope and the mean period each measure the scale.
        level, variance = self._mean_period - offset.mean, offset.sd**2 + sigma**2 / self._count
        sharpness = line.spread / sigma**2
        precision = sharpness + line.centre**2 / variance + 1 / scale.sd**2
        weighed = sharpness * line.slope + line.centre * level / variance + scale.mean / scale.sd**2
        mean, sd = weighed / precision, precision**-0.5
        misfit = (
            line.residual / sigma**2
            + sharpness * (mean - line.slope) ** 2
            + (level - mean * line.centre) ** 2 / variance
        )
        log_volume = (self._count - 1) * (LOG_2PI + 2 * np.log(sigma)) + np.log(
            self._count * variance * precision
        )
        log_kept = _log_normal_mass(*((end - mean) / sd for end in scale.support))
        log_evidence = scale.log_density(mean, np) + log_kept - (misfit + log_volume) / 2
        return _Given(log_evidence, mean, sd)


def _log_normal_mass(low: Array, high: Array) -> Array:
    """log(Φ(high) - Φ(low)), mirrored where need be so that it holds far out in either tail."""
    larger, smaller = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return larger + np.log1p(-np.exp(smaller - larger))
