import numpy as np
import pytest
from scipy import special, stats

import workbench as wb

PRIOR = {"a": stats.norm(), "b": stats.norm()}


def log_likelihood(x):
    """Only a - b is measured, but from 5.5 prior sds out the fit is e^30 times better."""
    along, across = (x[:, 0] + x[:, 1]) / np.sqrt(2), (x[:, 0] - x[:, 1]) / np.sqrt(2)
    return stats.norm.logpdf(across, 0, 1e-3) + 30 * special.expit(5 * (along - 5.5))


@pytest.mark.parametrize("seed", range(3))
def test_a_heavier_mode_at_the_far_end_of_a_ridge_is_found(seed):
    along = np.linspace(-8, 12, 4001)
    heights = log_likelihood(np.outer(along, [1, 1]) / np.sqrt(2)) + stats.norm.logpdf(along)
    exact = special.logsumexp(heights) + np.log(0.005 * 1e-3)
    result = wb.sample(log_likelihood, PRIOR, vectorized=True, seed=seed)
    assert result.reliable
    assert result.log_evidence == pytest.approx(exact, abs=0.1)
