import numpy as np
import pytest
from scipy import stats

from workbench.engine.results.diagnostics import assess, clip_largest, pareto_k


@pytest.mark.parametrize("shape", [-0.3, 0.0, 0.5, 1.0])
def test_pareto_k_recovers_a_known_tail(shape):
    weights = stats.genpareto(shape).rvs((20, 20_000), np.random.default_rng(0))
    assert np.mean([pareto_k(row) for row in weights]) == pytest.approx(shape, abs=0.07)


@pytest.mark.parametrize("sd", [0.3, 1.0, 3.0])
def test_pareto_k_matches_arviz(sd):
    import arviz

    log_weights = sd * np.random.default_rng(0).normal(size=4000)
    if hasattr(arviz, "psislw"):
        _, expected = arviz.psislw(log_weights.copy())
    else:
        from arviz_stats.base import array_stats

        _, expected = array_stats.psislw(-log_weights)  # it takes log likelihoods
    assert pareto_k(np.exp(log_weights)) == pytest.approx(float(expected), abs=0.03)


def test_pareto_k_of_too_few_or_equal_weights():
    assert pareto_k(np.arange(10.0)) is None
    assert pareto_k(np.ones(1000)) < 0


def test_zero_weights_count_in_the_evidence():
    found = assess(np.array([1000, 1000 + np.log(3), -np.inf, -np.inf]))
    assert found.log_evidence == pytest.approx(1000)
    assert found.log_evidence_error == pytest.approx(stats.sem([1, 3, 0, 0]))
    assert found.ess == pytest.approx(1.6)
    assert found.largest_share == pytest.approx(0.75)


def test_differences_between_strata_add_no_error():
    log_weights = np.repeat(np.log([[1.0], [100.0]]), 50, axis=1)
    assert assess(log_weights).log_evidence_error == pytest.approx(0, abs=1e-12)
    assert assess(log_weights.ravel()).log_evidence_error > 0.05


def test_clipping_levels_the_largest_weights():
    np.testing.assert_allclose(clip_largest(np.log([1, 50, 2, 900]), 3), np.array([1, 2, 2, 2]) / 7)
