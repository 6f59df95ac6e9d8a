import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workbench.studies.convergence import Line, fit_slopes


def normal(mean=0.0, bounds=((-9, 9),)):
    return Line(lambda x: 700 - 0.5 * (x[:, 0] - mean) ** 2, bounds)


def test_l1_between_shifted_normals_on_different_tables():
    exact = 2 * (2 * stats.norm.cdf(0.5) - 1)
    assert normal().l1(normal(1.0, [(-7, 11)])) == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize("shift", [-0.3, 0.3])
def test_weights_count_as_repeats_in_kolmogorov_smirnov(shift):
    rng = np.random.default_rng(0)
    points, counts = rng.normal(shift, size=50), rng.integers(1, 5, 50)
    exact = stats.kstest(np.repeat(points, counts), "norm").statistic
    assert normal().kolmogorov_smirnov(points, counts) == pytest.approx(exact, abs=1e-5)


def test_binned_l1_counts_points_outside_and_tends_to_two():
    assert normal().binned_l1([-1, 1], [3, 1], bins=2) == pytest.approx(0.5)
    assert normal().binned_l1([-1, 20], bins=2) == pytest.approx(1)
    assert normal().binned_l1([-1, 1], bins=100_000) == pytest.approx(2, abs=1e-3)


def test_slopes_take_their_error_from_the_seeds():
    rows = [
        {"curve": "a", "seed": seed, "n": n, "error": (seed + 1) * n**power}
        for seed, power in enumerate([-0.4, -0.6])
        for n in (1, 4, 16)
    ]
    fitted = fit_slopes(pd.DataFrame(rows), "n", "error", by="curve")
    assert fitted.loc["a"].tolist() == pytest.approx([-0.5, 0.1])


def test_slopes_without_seeds_take_their_error_from_the_residuals():
    table = pd.DataFrame({"curve": "a", "n": np.exp([0, 1, 2]), "error": np.exp([0, 0, -3])})
    fitted = fit_slopes(table, "n", "error", by="curve")
    assert fitted.loc["a"].tolist() == pytest.approx([-1.5, 0.75**0.5])


def test_bad_input_is_named():
    table = pd.DataFrame({"curve": "a", "n": [1, 2, 3], "error": [1.0, 0.5, 0.0]})
    with pytest.raises(ValueError, match="positive"):
        fit_slopes(table, "n", "error", by="curve")
    with pytest.raises(ValueError, match="three values"):
        fit_slopes(table[:2], "n", "error", by="curve")
    with pytest.raises(ValueError, match="one pair"):
        normal(bounds=[(0, 1), (0, 1)])
    with pytest.raises(ValueError, match="finite somewhere"):
        Line(lambda x: np.full(len(x), -np.inf), [(0, 1)])
    with pytest.raises(ValueError, match="one column"):
        normal().kolmogorov_smirnov(np.zeros((3, 2)))
