"""Designs, each a count of wells for every dose of a prior, and the information that they give."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit

from workbench._checks import check_count
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import log
from workbench.engine.kernels.resampling import stratified
from workbench.errors import warn
from workbench.problems.dose_design.curves import Wells, logits
from workbench.problems.dose_design.prior import Prior

_NODES, _OUTCOMES = 1024, 256
_FEWEST_NODES_PER_POSTERIOR = 8
_FIRST_INFORMATION = 1e-8  # gives the first wells a determinant to raise


def single_well_gains(prior: Prior) -> Array:
    """The information, in nats, that one well alone would give at each dose."""
    return _Forecast(prior, _NODES, None).gains()


def information(prior: Prior, counts: ArrayLike, *, nodes: int = _NODES, seed: Seed = 0) -> float:
    """The mutual information, in nats, between the curve and all the outcomes of a design.

    By the chain rule it is the sum of each well's gain, given the wells before it. The prior is
    integrated on `nodes` curves. Outcomes are enumerated until there are more than 256, and are
    then thinned at random without bias, which is all that `seed` affects.
    """
    design, forecast = prior.wells(counts).tested, _Forecast(prior, nodes, seed)
    doses = np.repeat(np.arange(len(design)), design)
    # The best doses go first, so that most of the sum is found before any thinning.
    for dose in doses[np.argsort(-forecast.gains()[doses], kind="stable")]:
        forecast.add(dose)
    forecast.check_resolution()
    return forecast.information


def greedy_design(prior: Prior, wells: int, *, nodes: int = _NODES, seed: Seed = 0) -> Array:
    """Put each well where it adds most information to the wells already placed.

    All are placed before any outcome is seen. The options are those of `information`.
    """
    return greedy_path(prior, wells, nodes=nodes, seed=seed)[0][-1]


def greedy_path(
    prior: Prior, wells: int, *, nodes: int = _NODES, seed: Seed = 0
) -> tuple[Array, Array]:
    """The `greedy_design` for each of 1, 2, ... `wells`, as (wells, doses), and its information."""
    forecast, designs, totals = _Forecast(prior, nodes, seed), [], []
    for _ in range(check_count("wells", wells)):
        forecast.add(int(forecast.gains().argmax()))
        designs.append(forecast.counts.copy())
        totals.append(forecast.information)
    forecast.check_resolution()
    return np.array(designs), np.array(totals)


def d_optimal_design(prior: Prior, wells: int) -> Array:
    """Put each well where it most raises the Fisher determinant at the prior's mean curve."""
    mean, one = prior.mixture.weights @ prior.mixture.means, np.ones((len(prior.doses), 1))
    _, additions = Wells(prior.x[:, None], one, one).derivatives(mean)
    fisher, counts = _FIRST_INFORMATION * np.eye(2), np.zeros(len(prior.doses), int)
    for _ in range(check_count("wells", wells)):
        dose = np.linalg.det(fisher + additions).argmax()
        fisher += additions[dose]
        counts[dose] += 1
    return counts


def uniform_design(prior: Prior, wells: int) -> Array:
    """The same number at every dose, with any that are left over spread evenly."""
    doses = len(prior.doses)
    each, spare = divmod(check_count("wells", wells), doses)
    places = (np.arange(spare) + 0.5) * doses / max(spare, 1)
    return each + np.bincount(places.astype(int), minlength=doses)


class _Forecast:
    """The outcomes that the wells so far may have, with the chance and the posterior of each."""

    def __init__(self, prior: Prior, nodes: int, seed: Seed) -> None:
        curves, weights = prior.nodes(check_count("nodes", nodes, 16))
        self._logits, self._log_weights = logits(curves, prior.x), log(weights)
        self._chances, self._rng = expit(self._logits), np.random.default_rng(seed)
        self._log_misses = -np.logaddexp(0.0, self._logits)
        self._entropies = _entropy(self._chances)
        self.counts, self.information = np.zeros(len(prior.doses), int), 0.0
        self._outcomes: Array = self.counts[None].copy()
        self._shares: Array = np.ones(1)
        self._update()

    def gains(self) -> Array:
        return self._shares @ self._gains

    def add(self, dose: int) -> None:
        self.information += float(self.gains()[dose])
        self.counts[dose] += 1
        hits, chance = self._outcomes.copy(), self._predicted[:, dose]
        hits[:, dose] += 1
        outcomes, index = np.unique([*self._outcomes, *hits], axis=0, return_inverse=True)
        shares: Array = np.bincount(index.ravel(), (self._shares * [1 - chance, chance]).ravel())
        if len(shares) > _OUTCOMES:
            shares = _thinned(shares, self._rng)
        self._outcomes, self._shares = outcomes[shares > 0], shares[shares > 0]
        self._update()

    def check_resolution(self) -> None:
        effective = 1 / np.sum(self._posteriors**2, axis=1)
        if self._shares @ np.log(effective) < np.log(_FEWEST_NODES_PER_POSTERIOR):
            warn(
                "These wells fix the curve more finely than the nodes can show, so their "
                f"information is understated. Pass more nodes, such as {8 * len(self._logits)}."
            )

    def _update(self) -> None:
        logs = self._outcomes @ self._logits.T
        logs += self._log_weights + self._log_misses @ self.counts
        logs -= logs.max(axis=1, keepdims=True)
        # The floor avoids subnormal numbers, on which products are many times slower.
        self._posteriors = np.exp(np.maximum(logs, -200.0, out=logs), out=logs)
        self._posteriors /= self._posteriors.sum(axis=1, keepdims=True)
        self._predicted = np.clip(self._posteriors @ self._chances, 0.0, 1.0)
        self._gains = _entropy(self._predicted) - self._posteriors @ self._entropies


def _entropy(chances: Array) -> Array:
    return entr(chances) + entr(1 - chances)


def _thinned(shares: Array, rng: np.random.Generator) -> Array:
    """Keep the likeliest outcomes as they are, and let a sample stand for the rest."""
    rest = np.argsort(shares, kind="stable")[: -_OUTCOMES // 2]
    mass, thinned = shares[rest].sum(), shares.copy()
    if mass > 0:
        drawn = stratified(shares[rest] / mass, _OUTCOMES // 2, rng)
        thinned[rest] = np.bincount(drawn, minlength=len(rest)) * mass / len(drawn)
    return thinned
