import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.studies.importance import ImportanceSampling


def bump(x):
    return stats.norm.logpdf(x, 1.0, 0.5).sum(1)


@pytest.mark.parametrize("sobol", [False, True])
def test_it_finds_a_conjugate_posterior_and_its_evidence(sobol):
    target = wb.Target(bump, {"a": stats.norm(0, 2)}, vectorized=True)
    result = ImportanceSampling(draws=20_000, sobol=sobol).run(target, seed=0)
    exact = stats.norm.logpdf(1, 0, 4.25**0.5)
    assert result.reliable and result.n_evaluations == 20_000
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error
    assert result.draws.mean() == pytest.approx(4 / 4.25, abs=0.03)
    assert result.draws.var() == pytest.approx(1 / 4.25, abs=0.02)


def test_sobol_points_fill_a_box_evenly_and_lower_the_error():
    target = wb.Target(bump, bounds=[(-4, 6)] * 2, vectorized=True)
    plain, even = (
        [ImportanceSampling(sobol=sobol).run(target, seed=seed) for seed in range(5)]
        for sobol in (False, True)
    )
    assert (np.histogram(even[0].points[:, 0], 8, (-4, 6))[0] == 512).all()
    errors = [np.mean([abs(run.log_evidence) for run in runs]) for runs in (plain, even)]
    assert errors[1] < errors[0] / 3


def test_too_few_useful_draws_are_flagged():
    target = wb.Target(bump, bounds=[(-20, 20)] * 3, vectorized=True)
    result = ImportanceSampling().run(target, seed=0)
    assert not result.reliable and "adapts its proposal" in result.warnings[0]
