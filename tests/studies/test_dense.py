import numpy as np
import pytest

import workbench as wb
from workbench.studies.dense import dense_descent

TRUTH = wb.Mixture([-2.0, 0.0, 2.0], 0.5, weights=[0.2, 0.3, 0.5])
TARGET = wb.Target(TRUTH.logpdf, bounds=[(-np.inf, np.inf)], vectorized=True)
PAPER = wb.WGMA(TRUTH.with_weights([1, 1, 1]), preset="paper", step_size=0.02, iterations=400)


@pytest.mark.parametrize("precompute", [True, False])
@pytest.mark.parametrize("gradient", ["monte_carlo", "density_weighted"])
def test_it_takes_the_steps_of_the_sparse_sampler(gradient, precompute):
    sampler = PAPER.replace(gradient=gradient, precompute=precompute, iterations=3)
    sparse, dense = sampler.run(TARGET, seed=1), dense_descent(sampler, TARGET, seed=1)
    assert dense.weights == pytest.approx(sparse.mixture.weights, abs=1e-6)
    np.testing.assert_array_equal(np.concatenate(dense.bank), sparse.points)


@pytest.mark.parametrize("floors", [{}, {"density_floor": 0, "target_floor": 0}])
def test_it_finds_the_weights_of_a_target_that_is_the_mixture(floors):
    found = dense_descent(PAPER.replace(**floors), TARGET, seed=0)
    assert found.weights == pytest.approx(TRUTH.weights, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"update": "mirror"}, "update"),
        ({"mixing": 0.5}, "mixing"),
        ({"step_size": None}, "step_size"),
        ({"gradient": "single_draw"}, "gradient"),
        ({"start": TRUTH.preconditioned([2.0])}, "coordinates"),
    ],
)
def test_settings_that_it_would_ignore_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        dense_descent(PAPER.replace(**settings), TARGET, seed=0)


def test_a_target_with_an_edge_is_refused():
    cut = wb.Target(TRUTH.logpdf, bounds=[(0, np.inf)], vectorized=True)
    with pytest.raises(ValueError, match="positive density"):
        dense_descent(PAPER, cut, seed=0)
