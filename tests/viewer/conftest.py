import numpy as np
import pytest
from scipy import stats

import workbench as wb


@pytest.fixture(scope="session")
def gaussian():
    """a ~ N(0.8, 0.8), from the prior N(0, 2²) and a datum of 1 ± 1. b ~ N(0, 1), and nearly so."""

    def log_likelihood(x):
        return stats.norm.logpdf(x[:, 0], 1) + stats.norm.logpdf(x[:, 1])

    prior = {"a": stats.norm(0, 2), "b": stats.uniform(-10, 20)}
    return wb.sample(log_likelihood, prior, vectorized=True, seed=0)


@pytest.fixture(scope="session")
def two_modes():
    """The modes at a = 3 and a = -3 hold 0.7 and 0.3, and the log evidence is -log(400)."""

    def log_likelihood(x):
        a = 0.7 * stats.norm.pdf(x[:, 0], 3, 0.5) + 0.3 * stats.norm.pdf(x[:, 0], -3, 0.5)
        return np.log(a + 1e-300) + stats.norm.logpdf(x[:, 1])

    prior = dict.fromkeys("ab", stats.uniform(-10, 20))
    return wb.sample(log_likelihood, prior, vectorized=True, seed=0)
