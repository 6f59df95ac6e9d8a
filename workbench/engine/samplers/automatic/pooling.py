"""Pool the rounds into one weighted sample."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.results.diagnostics import Importance, pareto_k
from workbench.engine.samplers.automatic.balance import BalanceHeuristic, Round
from workbench.engine.samplers.surface import Evaluated

_LEAST_RELATIVE_EFFICIENCY = 0.15


def pooling_factors(balance: BalanceHeuristic) -> Array:
    """Each round's pooling factor: its efficiency, which minimises the variance.

    Rounds of far lower efficiency get zero.
    """
    efficiencies = balance.efficiencies + 1e-300
    of_the_fit = np.array([each.of_the_fit for each in balance.rounds], bool)
    worthwhile = efficiencies >= _LEAST_RELATIVE_EFFICIENCY * balance.efficiency
    return np.where(of_the_fit & worthwhile, efficiencies, 0.0)


class Pool:
    """Several rounds as one importance sample, each counted by its factor.

    Every draw keeps the weight p / q of its own proposal, so later adaptation cannot bias it.
    """

    def __init__(self, rounds: Sequence[Round], factors: Array) -> None:
        self.rounds, factors = list(compress(rounds, factors)), factors[factors > 0]
        sizes = np.array([len(each.draws) for each in self.rounds])
        self._log_factors = np.log(factors / (factors @ sizes))
        self._parts = [
            each.log_ratios + factor
            for each, factor in zip(self.rounds, self._log_factors, strict=True)
        ]
        self.log_weights = np.concatenate(self._parts)
        self.log_evidence = float(log_sum(self.log_weights))

    @classmethod
    def of(cls, balance: BalanceHeuristic) -> "Pool":
        return cls(balance.rounds, pooling_factors(balance))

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
    def importance(self) -> Importance:
        variance = sum(len(part) * np.exp(part - self.log_evidence).var() for part in self._parts)
        return Importance(
            log_evidence=self.log_evidence,
            log_evidence_error=float(np.sqrt(variance)),
            ess=self.ess,
            pareto_k=pareto_k(self.weights),
            largest_share=float(self.weights.max()),
        )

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
