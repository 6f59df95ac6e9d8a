import numpy as np

from workbench.engine.kernels.spread import representative_rows


def test_few_points_are_all_chosen():
    assert representative_rows(np.zeros((3, 2)), 5).tolist() == [0, 1, 2]


def test_the_choice_holds_the_bulk_and_a_small_cluster_despite_a_heavy_tail():
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.normal(size=5000), rng.standard_cauchy(5000)])
    points[1234:1240, 0] += 30
    rows = representative_rows(points, 16)
    assert len(set(rows)) == len(rows) <= 16
    assert (points[rows, 0] > 20).any() and (np.abs(points[rows]).max(1) < 5).sum() >= 5
