import numpy as np
import pytest

import workbench as wb
from workbench.studies.fresh_banks import fresh_bank_path

START = wb.Mixture([-1.0, 1.0], 1.0)


def test_it_converges_to_the_true_weights_whatever_the_constant():
    truth = START.with_weights([1, 3])
    path = fresh_bank_path(
        lambda x: truth.logpdf(x) + 50, START, step_size=1, iterations=40, seed=0
    )
    assert path.shape == (41, 2)
    np.testing.assert_allclose(path[[0, -1]], [[0.5, 0.5], [0.25, 0.75]], atol=1e-6)


def test_every_step_has_new_draws():
    banks = []

    def log_density(x):
        banks.append(x)
        return START.logpdf(x)

    fresh_bank_path(log_density, START, step_size=1, iterations=3, seed=0)
    assert len(np.unique(banks)) == 3 * 2 * 20


def test_it_refuses_a_zero_density_and_a_step_of_zero():
    with pytest.raises(ValueError, match="must be finite"):
        fresh_bank_path(lambda x: np.full(len(x), -np.inf), START, step_size=1, iterations=1)
    with pytest.raises(ValueError, match="step_size"):
        fresh_bank_path(START.logpdf, START, step_size=lambda k: 2 - k, iterations=2)
