import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.studies.misfit import Misfit

NORMAL = wb.Mixture([0.0], 1.0)


def test_it_gives_the_exact_distances_of_a_shifted_normal():
    misfit = Misfit(lambda x: NORMAL.logpdf(x) + 7, NORMAL.sample(200_000, 0), log_evidence=7)
    exact = {"total_variation": 2 * stats.norm.cdf(0.5) - 1, "forward_kl": 0.5}
    assert misfit(wb.Mixture([1.0], 1.0)) == pytest.approx(exact, abs=0.01)
    assert misfit(NORMAL) == pytest.approx(dict.fromkeys(exact, 0), abs=1e-12)


def test_it_sees_a_mode_that_a_result_missed():
    pair = wb.Mixture([0.0, 30.0], 1.0, weights=[3, 1])
    target = wb.Target(pair.logpdf, bounds=[(-np.inf, np.inf)], vectorized=True)
    result = wb.EMGMA(NORMAL, sweeps=0).run(target, seed=0)
    misfit = Misfit(pair.logpdf, pair.sample(50_000, 0), log_evidence=0)
    assert misfit(result)["total_variation"] == pytest.approx(0.25, abs=0.01)


def test_it_refuses_draws_where_the_density_is_zero():
    with pytest.raises(ValueError, match="one finite value"):
        Misfit(lambda x: np.where(x[:, 0] > 0, 0, -np.inf), [-1.0, 1.0], log_evidence=0)
