"""A model as a practised user would hand it to PyVBMC or GPry."""

from typing import Any

import numpy as np
from comparison.samplers import Function
from scipy import optimize

PLAUSIBLE_TAIL = 0.16  # PyVBMC's advice
FAR_TAIL = 2.5e-5  # where GPry itself cuts an unbounded prior that comes through Cobaya
PLAUSIBLE_SDS, FAR_SDS = 2, 10
_SLOPE_STEP, _CURVE_STEP = 1e-7, 1e-4


class Frame:
    """The log posterior, with log-uniform and unbounded positive parameters as logarithms."""

    def __init__(self, log_likelihood: Function, prior: dict[str, Any]) -> None:
        self._log_likelihood, self._priors = log_likelihood, list(prior.values())
        self._logged = np.array(
            [p.dist.name == "loguniform" or p.support() == (0, np.inf) for p in self._priors]
        )
        self.dimension = len(prior)
        self.start = self._quantile(0.5)
        self.support, self.plausible = self._box(0), self._box(PLAUSIBLE_TAIL)
        self.finite = np.where(np.isfinite(self.support), self.support, self._box(FAR_TAIL))

    def _quantile(self, level: float) -> np.ndarray:
        x = np.array([prior.ppf(level) for prior in self._priors])
        with np.errstate(divide="ignore"):
            return np.log(x, out=x, where=self._logged)

    def _box(self, tail: float) -> np.ndarray:
        return np.column_stack([self._quantile(tail), self._quantile(1 - tail)])

    def parameters(self, z: np.ndarray) -> np.ndarray:
        return np.exp(z, out=z.copy(), where=self._logged)

    def log_posterior(self, z: np.ndarray) -> np.ndarray:
        x = self.parameters(z)
        log_prior = sum(p.logpdf(column) for p, column in zip(self._priors, x.T, strict=True))
        return self._log_likelihood(x) + log_prior + z[:, self._logged].sum(1)

    def centre_on_mode(self) -> None:
        """Climbs to the mode, and narrows both boxes by its curvature. Every call is counted."""
        origin, far = self.start, self._box(FAR_TAIL)
        # The climb's first step has length one, and a longer one than this can overflow.
        unit = np.diff(self.plausible).ravel() / 10
        stencil = np.eye(self.dimension + 1, self.dimension, -1)

        def loss(u: np.ndarray) -> np.ndarray:
            return -self.log_posterior(origin + unit * u)

        def loss_and_slope(u: np.ndarray) -> tuple[float, np.ndarray]:
            losses = loss(u + _SLOPE_STEP * stencil)
            return losses[0], (losses[1:] - losses[0]) / _SLOPE_STEP

        peak = optimize.minimize(
            loss_and_slope,
            np.zeros(self.dimension),
            jac=True,
            method="L-BFGS-B",
            bounds=(far - origin[:, None]) / unit[:, None],
            options={"ftol": 1e-4},  # a start needs no more
        ).x
        i, j = np.triu_indices(len(stencil))
        losses = np.empty((len(stencil), len(stencil)))
        losses[i, j] = losses[j, i] = loss(peak + _CURVE_STEP * (stencil[i] + stencil[j]))
        hessian = (losses - losses[:1] - losses[:, :1] + losses[0, 0])[1:, 1:] / _CURVE_STEP**2
        self.start = origin + unit * peak
        if np.linalg.eigvalsh(hessian)[0] > 0:
            reach = np.outer(unit * np.sqrt(np.diag(np.linalg.inv(hessian))), [-1, 1])
            self.plausible, self.finite = (
                np.clip(self.start[:, None] + sds * reach, far[:, :1], far[:, 1:])
                for sds in (PLAUSIBLE_SDS, FAR_SDS)
            )
