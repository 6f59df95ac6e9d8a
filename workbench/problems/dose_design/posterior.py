"""A new line's posterior: exact by quadrature, or with a Laplace step for each component."""

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_count
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.mixture import Mixture
from workbench.engine.target import Target
from workbench.problems.dose_design.curves import CurveQuadrature, Wells, laplace, log_gaussian
from workbench.problems.dose_design.prior import NAMES, Prior

INTERVAL = (0.025, 0.5, 0.975)

_GRID = CurveQuadrature(160, reach_in_sds=40)


class Posterior:
    """The exact posterior of a line of which `responded` out of `counts` wells did, at each dose.

    Under each component it has one mode and is log-concave, so a grid about that mode holds it.

    Attributes
    ----------
    log_evidence
        The log of the chance of these outcomes, well by well.
    """

    def __init__(self, prior: Prior, counts: ArrayLike, responded: ArrayLike) -> None:
        self.prior, self.wells = prior, prior.wells(counts, responded)
        means, precisions = prior.mixture.means, np.linalg.inv(prior.mixture.covariances)
        tested = Wells(*(part[self.wells.tested > 0] for part in self.wells))
        self._modes, covariances = laplace(tested, means, precisions)
        self._roots = np.linalg.cholesky(covariances)
        curves, logs = _GRID.integrand(tested, means, precisions, self._modes, self._roots)
        logs = (logs + np.log(prior.mixture.weights)[:, None]).ravel()
        self._curves, self._weights = curves.reshape(-1, 2), normalise(logs)
        self.log_evidence = float(log_sum(logs))

    def ec50(self, quantiles: ArrayLike = INTERVAL) -> Array:
        """Quantiles of the EC50: by default the median, between the ends of a 95% interval.

        It has no mean, since a slope near zero puts it anywhere.
        """
        values, levels = self.prior.log_ec50(self._curves), np.asarray(quantiles, float)
        logs = np.quantile(values, levels, weights=self._weights, method="inverted_cdf")
        with np.errstate(over="ignore"):
            return np.exp(logs)

    def entropy(self) -> float:
        """The differential entropy of (alpha, beta), in nats."""
        logs = self.wells.log_likelihood(self._curves) + self.prior.mixture.logpdf(self._curves)
        return float(self.log_evidence - self._weights @ logs)

    def sample(self, n: int, seed: Seed = None) -> Array:
        """n independent curves, as (n, 2)."""
        rng = np.random.default_rng(seed)
        chosen = rng.choice(len(self._weights), check_count("n", n), p=self._weights)
        components, cells = np.divmod(chosen, len(_GRID.nodes))
        places = _GRID.nodes[cells] + _GRID.spacing * rng.uniform(-0.5, 0.5, (len(cells), 2))
        offsets = self._roots[components] @ np.sinh(places)[..., None]
        return self._modes[components] + offsets[..., 0]

    def target(self) -> Target:
        """The likelihood and the mixture prior, for any sampler."""
        return Target(self.wells.log_likelihood, {NAMES: self.prior.mixture}, vectorized=True)


def laplace_mixture(prior: Prior, counts: ArrayLike, responded: ArrayLike) -> Mixture:
    """A Laplace step for each component, which is then weighted by its Laplace evidence.

    With `prior.moment_matched()` it is the paper's update, to a single Gaussian.
    """
    wells, mixture = prior.wells(counts, responded), prior.mixture
    precisions = np.linalg.inv(mixture.covariances)
    modes, covariances = laplace(wells, mixture.means, precisions)
    heights = wells.log_likelihood(modes) + log_gaussian(modes, mixture.means, precisions)
    return Mixture.from_laplace(
        modes, np.linalg.inv(covariances), heights + np.log(mixture.weights)
    )
