"""KL(q ‖ p) and its gradient in the weights, from a scored bank."""

import numpy as np
from scipy.special import fdtrc

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.results.diagnostics import effective_size
from workbench.networks.bank import ScoredBank

_NOISE_LEVEL = 1e-3


class NetworkObjective:
    """Over the components whose draws all have positive density. Any other has infinite KL.

    With `peak`, the log posterior at the trained network, the part of log p that follows the
    length of a draw's noise is removed. Its mean is zero, and in d dimensions its sd is √(d / 2).
    For a Gaussian that is round in units of the scale, that leaves no noise at all.
    """

    def __init__(self, bank: ScoredBank, exact_entropy: bool, peak: float | None) -> None:
        components, dimension = bank.components, bank.components.dimension
        living = self.living = np.asarray(np.isfinite(bank.log_target).all(1))
        self._paired = components.paired
        self._raw_target = self._log_target = bank.log_target[living]
        squared_noise, log_peaks = bank.squared_noise[living], components.log_peaks()[living, None]
        self._raw_own = self._log_own = log_peaks - squared_noise / 2
        if exact_entropy:
            self._log_own = log_peaks - np.full(squared_noise.shape, dimension / 2)
        if peak is not None:
            variances = np.asarray(components.widths, float)[living, None] ** 2
            fall = peak - self._log_target.mean(1, keepdims=True)
            reach = variances * squared_noise.mean(1, keepdims=True)
            rate = fall * variances / (reach + components.jitter**2 * dimension)
            self._log_target = self._log_target + rate * (squared_noise - dimension)
        ratios = bank.log_ratios
        self._log_ratios = None if ratios is None else ratios[living][..., living]

    def log_overlap(self, log_weights: Array) -> Array:
        """log q - log N_i at the draws of each component i."""
        if self._log_ratios is None:
            return log_weights[:, None]
        return log_sum(self._log_ratios + log_weights)

    def gaps(self, log_overlap: Array, tempering: float = 1.0, standardise: float = 0.0) -> Array:
        """Each component's mean of log q - log p, with p shaped as `wb.WGMA` shapes it."""
        return (log_overlap + self._own_gaps(tempering, standardise)).mean(1)

    def ess(self, log_weights: Array) -> float:
        """Of the bank, weighted by p / q."""
        held = np.isfinite(log_weights)
        log_mixture = self._raw_own[held] + self.log_overlap(log_weights)[held]
        return effective_size(
            (log_weights[held, None] + self._raw_target[held] - log_mixture).ravel()
        )

    def differ_beyond_noise(self, tempering: float, standardise: float) -> bool:
        """Whether the components' gaps vary more than their draws explain, by an F test."""
        gaps = self._own_gaps(tempering, standardise)
        if self._paired:
            gaps = gaps.reshape(len(gaps), -1, 2).mean(2)
            # The widest components' huge scatter would drown the differences among the contenders.
            gaps = gaps[np.argsort(gaps.mean(1))[: max(2, len(gaps) // 2)]]
            gaps = gaps - gaps.mean(0)  # noise that all share tells none apart
        count, draws = gaps.shape
        if count < 2 or draws < 2:
            return False
        between, within = draws * gaps.mean(1).var(ddof=1), gaps.var(1, ddof=1).mean()
        if not within:
            return bool(between > 0)
        freedom = (count - self._paired) * (draws - 1)
        return bool(fdtrc(count - 1, freedom, between / within) < _NOISE_LEVEL)

    def _own_gaps(self, tempering: float, standardise: float) -> Array:
        values = self._log_target
        if standardise:
            values = (values - values.mean()) / (values.std() or 1.0) ** standardise
        return self._log_own - tempering * values
