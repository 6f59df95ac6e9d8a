import numpy as np
import pytest
from sampler_parts import Case, log_normal, no_report, round_fit

from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.explore.curvature import Curvature
from workbench.engine.samplers.automatic.explore.funnels import Funnels
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.search.slopes import Noise

WIDTH = 0.004


def upright_fit(mean, sds):
    form = Full.from_roots(np.diag(sds)[None])
    return Fit.of(Gaussians(np.array([mean], float), form, np.ones(1)))


def log_corner(x):
    """A thin ridge along x0 that turns by 45 degrees at x0 = 0.2."""
    across = x[:, 1:] - np.maximum(x[:, :1] - 0.2, 0)
    return log_normal(x[:, :1], 0, 0.3) + log_normal(across, 0, WIDTH)


def test_curvature_finds_the_ridge_beyond_a_corner_and_its_direction():
    case = Case.with_density(log_corner, 2)
    known = case.known(upright_fit([0, 0], [0.3, WIDTH]))
    peaks = case.run(Curvature(Noise(), case.rng, no_report).search(known, 400))
    assert peaks
    for peak in peaks:
        covariance = peak.root @ peak.root.T
        assert abs(peak.z[1] - (peak.z[0] - 0.2)) < 3 * WIDTH
        assert covariance[0, 1] / covariance[0, 0] == pytest.approx(1, abs=0.1)


def test_curvature_offers_nothing_on_a_straight_ridge_that_the_fit_overshoots():
    sds = np.array([0.3, WIDTH])
    case = Case.with_density(lambda x: log_normal(x, 0, sds), 2)
    known = case.known(upright_fit([0, 0], 2 * sds))
    assert case.run(Curvature(Noise(), case.rng, no_report).search(known, 400)) == []


def log_funnel(x):
    """Neal's funnel, in units of ten: the log variance has sd 3."""
    return log_normal(x[:, :1], 0, 0.3) + log_normal(x[:, 1:], 0, 0.1 * np.exp(5 * x[:, :1]))


@pytest.mark.parametrize("dimension", [2, 10])
def test_the_funnel_candidates_cover_neals_funnel_from_neck_to_mouth(dimension):
    case = Case.with_density(log_funnel, dimension)
    known = case.known(upright_fit(np.zeros(dimension), [0.3] + [0.1] * (dimension - 1)), 1000)
    peaks = case.run(Funnels(Noise(), case.rng, no_report).search(known, 0))
    exact = case.rng.normal(size=(4000, dimension))
    exact[:, 0] *= 0.3
    exact[:, 1:] *= 0.1 * np.exp(5 * exact[:, :1])
    assert case.efficiency(peaks, exact) > 0.5


def test_a_gaussian_has_no_funnel():
    case = Case.with_density(lambda x: log_normal(x, 0.5, 0.1), 4)
    known = case.known(round_fit([[0.5] * 4], [0.1]), 1000)
    assert case.run(Funnels(Noise(), case.rng, no_report).search(known, 0)) == []
