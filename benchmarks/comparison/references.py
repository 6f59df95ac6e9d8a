"""Reference answers by importance sampling, for the problems that have no exact one."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from comparison.examples import log_mean
from comparison.samplers import Function
from workbench.problems.challenges import Challenge, Score

STORED = Path(__file__).with_name("references.json")
_LEVELS = np.arange(1, 100) / 100


def summarise(points: np.ndarray, log_likelihoods: np.ndarray, log_weights: np.ndarray) -> dict:
    """The evidence, the ESS, and the percentiles of each parameter and of the log-likelihood."""
    weights = softmax(log_weights)
    percentiles = [
        np.quantile(column, _LEVELS, weights=weights, method="inverted_cdf")
        for column in (*points.T, log_likelihoods)
    ]
    return {
        "log_evidence": round(log_mean(log_weights), 4),
        "ess": round(1 / np.sum(weights**2)),
        "percentiles": [[float(f"{value:.8g}") for value in row] for row in percentiles],
    }


@dataclass(frozen=True)
class Tabulated(Challenge):
    """A challenge whose posterior is known by its percentiles, and cannot be drawn from."""

    percentiles: np.ndarray | None = None

    @classmethod
    def stored(
        cls, name: str, log_likelihood: Function, prior: dict, periodic: tuple[str, ...] = ()
    ) -> "Tabulated":
        reference = json.loads(STORED.read_text())[name]
        evidence, percentiles = reference["log_evidence"], np.array(reference["percentiles"])
        return cls(
            log_likelihood, None, evidence, prior, periodic=periodic, percentiles=percentiles
        )

    def score(self, points: np.ndarray, weights: np.ndarray, log_evidence: float) -> Score:
        columns, worst = [*points.T, self.log_likelihood(points)], 0.0
        for cuts, column in zip(self.percentiles, columns, strict=True):
            shares = np.bincount(np.searchsorted(cuts, column), weights, len(cuts) + 1)
            worst = max(worst, np.abs(np.cumsum(shares)[:-1] / weights.sum() - _LEVELS).max())
        return Score(float(worst), log_evidence - self.log_evidence)
