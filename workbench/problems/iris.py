"""Logistic regression of versicolor against setosa: four slopes, no intercept, N(0, 1) priors."""

from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from workbench._typing import Array
from workbench.mixture import Mixture
from workbench.problems.datasets import read_table
from workbench.problems.paper import paper_wgma
from workbench.problems.priors import Normal
from workbench.problems.problem import Problem
from workbench.samplers.wgma import WGMA

FEATURES = ("sepal_length", "sepal_width", "petal_length", "petal_width")

_TEST_SIZE, _SPLIT_SEED = 30, 111


class Flowers(NamedTuple):
    """Standardised features as (n, 4), and labels that are 1 for versicolor and 0 for setosa."""

    features: Array
    labels: Array


def split() -> tuple[Flowers, Flowers]:
    """The paper's 70 training and 30 test flowers, standardised by the training set."""
    table = read_table("iris").query("species != 'virginica'")
    features = table[list(FEATURES)].to_numpy()
    labels = (table["species"] == "versicolor").to_numpy(int)
    # The legacy generator gives the order of scikit-learn's shuffle, which the paper used.
    test, train = np.split(np.random.RandomState(_SPLIT_SEED).permutation(len(table)), [_TEST_SIZE])
    scaled = (features - features[train].mean(0)) / features[train].std(0)
    return Flowers(scaled[train], labels[train]), Flowers(scaled[test], labels[test])


def problem(data: None = None) -> Problem:
    training, _ = split()
    return Problem(
        name="iris",
        title="Iris logistic regression",
        names=FEATURES,
        formula=partial(_log_likelihood, training.features.T * (2 * training.labels - 1)),
        prior=dict.fromkeys(FEATURES, Normal(0.0, 1.0)),
        plot_bounds=[(-2.0, 4.0), (-4.0, 2.0), (-2.0, 5.0), (-2.0, 5.0)],
        paper=_paper_sampler,
    )


def _log_likelihood(signed_features: Array, x: Any, xp: ModuleType) -> Any:
    return -xp.sum(xp.logaddexp(0.0, -(x @ signed_features)), axis=-1)


def _paper_sampler(rng: np.random.Generator) -> WGMA:
    start = Mixture.around(np.zeros(4), 2000, variance=0.03, jitter=np.sqrt(5), seed=rng)
    return paper_wgma(start, draws=60, iterations=1500)
