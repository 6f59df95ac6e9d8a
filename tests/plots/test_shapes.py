import numpy as np
import pytest

import workbench as wb
from workbench.plots import shapes


@pytest.mark.parametrize("form", ["full", "diagonal"])
def test_an_outline_in_many_dimensions_is_the_marginals(form):
    rng = np.random.default_rng(0)
    root, turn = rng.standard_normal((2, 5, 5))
    covariance = root @ root.T if form == "full" else np.diag(rng.uniform(0.5, 3, 5))
    given = covariance[None] if form == "full" else wb.Diagonal([np.diag(covariance)])
    mixture = wb.Mixture(np.ones((1, 5)), given).preconditioned(turn)
    (outline,) = shapes.outlines(mixture, np.array([0]), [1, 3], points=9, sds=2)
    offsets = outline - mixture.centres[0, [1, 3]]
    marginal = (turn @ covariance @ turn.T)[np.ix_([1, 3], [1, 3])]
    np.testing.assert_allclose(np.sum(offsets @ np.linalg.inv(marginal) * offsets, 1), 4)
