import numpy as np
import pytest

from workbench.engine.kernels.sobol import sobol_normals, sobol_points


def test_each_equal_slice_of_an_axis_gets_one_point():
    for column in sobol_points(64, 3, np.random.default_rng(0)).T:
        assert sorted((64 * column).astype(int)) == list(range(64))


@pytest.mark.parametrize("n", [1, 2, 100])
def test_any_count_of_normals_is_finite(n):
    normals = sobol_normals(n, 2, np.random.default_rng(0))
    assert normals.shape == (n, 2)
    assert np.isfinite(normals).all()
