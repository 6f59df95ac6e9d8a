"""A close look at WGMA's weights: what a run does with them, and what it should do."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_count, check_fits_in_memory, check_range
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import log
from workbench.engine.mixture import Mixture
from workbench.engine.target import Target
from workbench.paper.wgma import WGMA

_REACH_IN_SDS = 7.0
_DEFAULT_NODES = {1: 2000, 2: 200}
_TINY = np.finfo(float).tiny
# Products of smaller masses are subnormal, which slows BLAS down many times over.
_LOG_SMALLEST_MASS = -300.0
_TOLERANCE, _MOST_NEWTON_STEPS = 1e-10, 200


class WeightObjective:
    """KL(q ‖ p) as a function of a mixture's weights, by quadrature in one or two dimensions.

    It has none of a bank's noise, so it is the standard that WGMA's estimates are held to.

    Parameters
    ----------
    log_density
        log p at (n, d) points, up to a constant. It must be finite wherever the components reach.
    mixture
        The components. Its weights play no part.
    log_evidence
        The log of the integral of exp(`log_density`).
    nodes
        The grid's points along each axis: by default 2,000 on a line and 200 in a plane.

    Examples
    --------
    >>> pair = Mixture([-1.0, 1.0], 1.0, weights=[1, 3])
    >>> WeightObjective(pair.logpdf, pair, log_evidence=0).optimum().round(3).tolist()
    [0.25, 0.75]
    """

    def __init__(
        self,
        log_density: Callable[[Array], Array],
        mixture: Mixture,
        *,
        log_evidence: float,
        nodes: int | None = None,
    ) -> None:
        gaussians, dimension = mixture.gaussians, mixture.dimension
        if dimension not in _DEFAULT_NODES:
            raise ValueError(f"Quadrature needs one or two dimensions, not {dimension}.")
        if not np.array_equal(mixture.centres, mixture.means):
            raise ValueError("The mixture must be Gaussian in the coordinates of log_density.")
        nodes = _DEFAULT_NODES[dimension] if nodes is None else check_count("nodes", nodes, 2)
        sds = np.sqrt(gaussians.form.marginal_variances(dimension))
        reach = _REACH_IN_SDS * sds
        ends = (gaussians.means - reach).min(0), (gaussians.means + reach).max(0)
        axes, spacing = np.linspace(*ends, nodes, retstep=True)
        if (spacing > sds.min(0)).any():
            raise ValueError(f"{nodes} nodes are too few to resolve the narrowest component.")
        size = 24.0 * nodes**dimension * len(mixture)
        check_fits_in_memory("The components' table", size, "Use fewer nodes or components.")
        grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, dimension)
        # Masses of cells, not densities, so that every integral below is a plain sum.
        log_cell = np.log(spacing).sum()
        log_masses = gaussians.log_components(grid) + log_cell
        self._components = np.exp(np.maximum(log_masses, _LOG_SMALLEST_MASS))
        self._log_target = log_density(grid) - log_evidence + log_cell
        if not np.isfinite(self._log_target).all():
            raise ValueError("log_density must be finite wherever the components reach.")

    def divergence(self, weights: ArrayLike) -> float:
        """∫ q log(q / p). The weights are not rescaled, so each can be varied alone."""
        masses = self._components @ np.asarray(weights, float)
        return float(masses @ self._gaps(masses))

    def gradient(self, weights: ArrayLike) -> Array:
        """The slope of `divergence` along each weight: 1 + ∫ N_i log(q / p)."""
        return 1 + self._gaps(self._components @ np.asarray(weights, float)) @ self._components

    def total_variation(self, weights: ArrayLike) -> float:
        """The share of the mixture's mass that is in the wrong place: 0 to 1."""
        masses = self._components @ np.asarray(weights, float)
        return float(np.maximum(masses - np.exp(self._log_target), 0).sum())

    def optimum(self, *, entropy_penalty: float = 0.0) -> Array:
        """The weights that minimise `divergence` + `entropy_penalty` Σ w log w, to within 1e-10.

        It is a primal-dual interior-point method, and so shares no step with WGMA. The objective
        is convex, so it lies no more than w·g - min g above its minimum, for its gradient g. That
        bound is the test for stopping. A weight that should be zero comes out tiny.
        """
        penalty = check_range("entropy_penalty", entropy_penalty)
        count = self._components.shape[1]
        weights, multipliers = np.full(count, 1 / count), np.ones(count)
        for _ in range(_MOST_NEWTON_STEPS):
            slope = self.gradient(weights) + penalty * np.log(weights)
            if weights @ slope - slope.min() < _TOLERANCE:
                return weights / weights.sum()
            barrier = max(0.2 * weights @ multipliers, 0.1 * _TOLERANCE) / count
            # The Newton step is in relative changes, as the weights span many orders of magnitude.
            curvature = self._curvature(weights) + np.diag(weights * (penalty + multipliers))
            downhill = barrier - weights * (slope - weights @ slope)
            free, shift = np.linalg.solve(curvature, np.column_stack([downhill, weights])).T
            change = free - shift * (weights @ free) / (weights @ shift)
            multipliers = _grown(multipliers, barrier / (weights * multipliers) - 1 - change)
            weights = _grown(weights, change)
        raise RuntimeError(f"The weights did not converge in {_MOST_NEWTON_STEPS} Newton steps.")

    def _curvature(self, weights: Array) -> Array:
        """w_i w_j ∫ N_i N_j / q: the Hessian of `divergence`, for relative changes."""
        masses = np.maximum(self._components @ weights, _TINY)
        scaled = self._components / np.sqrt(masses)[:, None]
        return scaled.T @ scaled * np.outer(weights, weights)

    def _gaps(self, masses: Array) -> Array:
        return log(np.maximum(masses, _TINY)) - self._log_target


def _grown(values: Array, change: Array) -> Array:
    """values (1 + change), with the step cut short so that none falls below a hundredth."""
    return values * (1 + change * 0.99 / max(0.99, -change.min()))


def weight_path(sampler: WGMA, target: Target, *, seed: Seed = None) -> Array:
    """The weights of a run, as (K + 1, N): the start, then those after each iteration."""
    steps = sampler.steps(target, seed=seed, progress=False)
    fitted = [step.mixture.weights for step in steps if step.record and step.mixture is not None]
    return np.array([sampler.start.weights, *fitted])


def first_gradient(sampler: WGMA, target: Target, *, seed: Seed = None) -> Array:
    """The sampler's estimate of the gradient of KL(q ‖ p) at its starting weights, without floors.

    Unlike `WeightObjective.gradient`, it is for the target as given, and so is lower by the log
    evidence. Components with no draw of positive density are left out.
    """
    seen: list[Array] = []

    def watch(weights: Array, gradient: Array, step: float) -> Array:
        seen.append(gradient)
        return weights

    unshaped = {"divergence_order": 0, "density_floor": 0, "target_floor": 0}
    watched = sampler.replace(update=watch, iterations=1, centre_gradient=False, **unshaped)
    watched.run(target, seed=seed, progress=False)
    return seen[0]
