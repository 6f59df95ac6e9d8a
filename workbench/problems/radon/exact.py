"""The exact posterior. Given its two scales the model is Gaussian, so they alone need a grid."""

from typing import NamedTuple

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import LOG_2PI, log_sum, normalise
from workbench.problems.priors import HalfCauchy, Normal, Uniform
from workbench.problems.radon.survey import Survey

COEFFICIENT, COUNTY_SCALE, NOISE = Normal(0.0, 10.0), HalfCauchy(5.0), Uniform(0.0, 100.0)

_LOG_SCALES = np.log([[1e-9, 1e-9], [1e7, NOISE.high]])
_NODES, _ZOOMS = 100, 3
_NEGLIGIBLE = 12.0  # nats below the highest cell
_BLOCK = 5000


class _GivenScales(NamedTuple):
    """The log evidence, and the Gaussian of (gamma_0, gamma_1, beta), at each pair of scales."""

    log_evidence: Array
    mean: Array
    precision: Array


class RadonPosterior:
    """The midpoint rule over the logs of the two scales, on a grid narrowed to their mass."""

    def __init__(self, survey: Survey) -> None:
        self._totals, self._count = survey.totals(), len(survey)
        ones = np.ones_like(survey.log_uranium)
        self._columns = np.column_stack([ones, survey.log_uranium, self._totals.means])
        low, high = _LOG_SCALES
        for _ in range(_ZOOMS):
            self._cell = (high - low) / _NODES
            axes = low + (np.arange(_NODES)[:, None] + 0.5) * self._cell
            self._nodes = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, 2)
            self._heights = self._log_marginal(self._nodes)
            held = self._nodes[self._heights > self._heights.max() - _NEGLIGIBLE]
            low = np.maximum(held.min(0) - 1.5 * self._cell, low)
            high = np.minimum(held.max(0) + 1.5 * self._cell, high)
        self.log_evidence = float(log_sum(self._heights) + np.log(self._cell).sum())

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        sizes = np.diff([*range(0, n, _BLOCK), n])
        return np.concatenate([self._draw_block(size, rng) for size in sizes])

    def _draw_block(self, n: int, rng: np.random.Generator) -> Array:
        cells = rng.choice(self._nodes, n, p=normalise(self._heights))
        scales = np.exp(cells + rng.uniform(-0.5, 0.5, (n, 2)) * self._cell)
        given = self._given(scales)
        roots = np.linalg.cholesky(given.precision).mT
        coefficients = given.mean + np.linalg.solve(roots, rng.standard_normal((n, 3, 1)))[..., 0]
        gaps = self._columns[:, 3] - coefficients @ self._columns[:, :3].T
        pull = self._totals.homes * scales[:, :1] / scales[:, 1:] ** 2
        precision = 1 + pull * scales[:, :1]
        offsets = (pull * gaps + rng.standard_normal(gaps.shape) * np.sqrt(precision)) / precision
        return np.hstack([coefficients, scales, offsets])

    def _log_marginal(self, logs: Array) -> Array:
        scales = np.exp(logs)
        prior = COUNTY_SCALE.log_density(scales[:, 0], np) + NOISE.log_density(scales[:, 1], np)
        return self._given(scales).log_evidence + prior + logs.sum(axis=1)

    def _given(self, scales: Array) -> _GivenScales:
        homes, _, scatter = self._totals
        between, within = scales[:, :1] ** 2, scales[:, 1] ** 2
        # With its offset integrated out, a county's mean has the variance between + within / homes.
        variances = homes * between + within[:, None]
        products = self._columns[:, :, None] * self._columns[:, None, :]
        squares = np.tensordot(homes / variances, products, 1)
        squares[:, 2:, 2:] += scatter / within[:, None, None]
        precision = squares[:, :3, :3] + np.eye(3) / COEFFICIENT.sd**2
        mean = (np.linalg.pinv(precision, hermitian=True) @ squares[:, :3, 3:])[..., 0]
        residual = squares[:, 3, 3] - np.sum(mean * squares[:, :3, 3], axis=1)
        log_volume = (
            np.log(variances).sum(axis=1)
            + (self._count - len(homes)) * np.log(within)
            + np.linalg.slogdet(precision * COEFFICIENT.sd**2).logabsdet
        )
        return _GivenScales(-(residual + log_volume + self._count * LOG_2PI) / 2, mean, precision)
