"""Pool the rounds into one weighted sample."""

from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log_sum
from workbench.results.diagnostics import Importance, pareto_k
from workbench.samplers.automatic.archive import Archive
from workbench.samplers.surface import Evaluated

_LEAST_RELATIVE_EFFICIENCY = 0.15
_OUTLYING_RATIO, _OUTLYING_SDS = 12.0, 3.3
_OUTLIERS_COUNTED = 10


class Pool:
    """The rounds worth keeping, each counted in proportion to its efficiency.

    That is the combination of least variance. Every draw keeps the weight p / q of its own
    proposal, so the adaptation that came after it cannot bias the answer.
    """

    def __init__(self, archive: Archive) -> None:
        kept = archive.efficiencies >= _LEAST_RELATIVE_EFFICIENCY * archive.efficiencies[-2:].max()
        self.rounds = [archive.rounds[index] for index in np.flatnonzero(kept)]
        efficiencies = archive.efficiencies[kept] + 1e-300
        sizes = np.array([len(each.draws) for each in self.rounds])
        self._log_factors = np.log(efficiencies / (efficiencies @ sizes))
        self._parts = [
            each.log_ratios + factor
            for each, factor in zip(self.rounds, self._log_factors, strict=True)
        ]
        self.log_weights = np.concatenate(self._parts)
        self.log_evidence = float(log_sum(self.log_weights))

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_weights - self.log_evidence)

    @cached_property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights)) if self.log_evidence > -np.inf else 0.0

    @cached_property
    def draws(self) -> Evaluated:
        return Evaluated.join([each.draws for each in self.rounds])

    @cached_property
    def outliers(self) -> tuple[Array, Array]:
        """The weights of the few draws that lie far beyond what the other weights would explain.

        Such draws mark the edge of a region that the proposal misses, and several times their
        weight may lie deeper inside it. The second array holds only those of unusually high
        density: they lead into a neck or a spike, which draws rarely enter however many they are.
        """
        excess = np.concatenate([each.log_ratios for each in self.rounds]) - self.log_evidence
        usual = self.weights / np.maximum(1, self.weights * self.ess / 5)
        spread = np.sqrt(2 * max(usual @ np.clip(excess, -10, 10) / usual.sum(), 0.0))
        limit = max(np.log(_OUTLYING_RATIO), spread**2 / 2 + _OUTLYING_SDS * spread)
        rows = np.flatnonzero(excess > limit)
        rows = rows[np.argsort(-self.weights[rows])[:_OUTLIERS_COUNTED]]
        heights = np.concatenate([each.draws.log_density for each in self.rounds])
        high = np.quantile(heights, 0.9, weights=usual, method="inverted_cdf")
        return self.weights[rows], self.weights[rows[heights[rows] > high]]

    @cached_property
    def importance(self) -> Importance:
        variance = sum(len(part) * np.exp(part - self.log_evidence).var() for part in self._parts)
        return Importance(
            log_evidence=self.log_evidence,
            log_evidence_error=float(np.sqrt(variance)),
            ess=self.ess,
            pareto_k=pareto_k(self.weights),
            largest_share=float(self.weights.max()),
        )

    def standout(self) -> tuple[Evaluated, float]:
        """The draw of highest log p / q, and its lead on the tenth; 0 if that is unremarkable."""
        excess = np.concatenate([each.log_ratios for each in self.rounds])
        ranked = np.argsort(-excess)[:50]
        top, tenth, last = excess[ranked[[0, len(ranked) // 5, -1]]]
        remarkable = top - tenth > max(0.3, min(4 * (tenth - last), 2.5))
        return self.draws.take(ranked[:1]), float(top - tenth) if remarkable else 0.0

    def drift(self) -> tuple[float, float]:
        """How far the later half's log evidence lies above the earlier half's, with its error."""
        sizes = [len(part) for part in self._parts]
        factors = np.repeat(np.exp(self._log_factors), sizes)
        late = np.cumsum(factors) > 0.5
        if late.all() or not late.any():
            return 0.0, np.inf
        means, variances = [], []
        for half in (~late, late):
            total = factors[half].sum()
            means.append(self.weights[half].sum() / total)
            variances.append(
                ((self.weights[half] - means[-1] * factors[half]) ** 2).sum() / total**2
            )
        return float(means[1] - means[0]), float(np.sqrt(sum(variances)))
