import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.engine.coordinates.spline import Spline

positive = st.floats(1e-2, 1e2)


def test_it_follows_a_smooth_curve_closely_and_runs_straight_beyond():
    knots, x = np.linspace(-3, 3, 121), np.linspace(-3, 3, 1000)
    spline = Spline(knots, np.exp(knots), np.exp(knots))
    values, log_slopes = spline.at(x)
    np.testing.assert_allclose(values, np.exp(x), rtol=1e-7)
    np.testing.assert_allclose(log_slopes, x, atol=1e-5)
    values, log_slopes = spline.at(np.array([-5.0, 5.0]))
    np.testing.assert_allclose(values, [-np.exp(-3), 3 * np.exp(3)])
    np.testing.assert_allclose(log_slopes, [-3, 3])


@given(st.lists(st.tuples(positive, positive, positive), min_size=2, max_size=6))
def test_any_spline_rises_and_is_inverted(rows):
    widths, rises, slopes = np.array(rows).T
    spline = Spline(np.cumsum(widths), np.cumsum(rises), slopes)
    x = np.sort(np.append(np.linspace(-10, widths.sum() + 10, 200), spline.knots))
    values, log_slopes = spline.at(x)
    back, same_log_slopes = spline.inverse(values)
    assert (np.diff(values) > -1e-12).all()
    np.testing.assert_allclose(back, x, atol=1e-4)
    np.testing.assert_allclose(same_log_slopes, log_slopes, atol=1e-3)


def test_a_spline_that_falls_is_refused():
    with pytest.raises(ValueError, match="must rise"):
        Spline([0, 1], [1, 0], [1, 1])
