import numpy as np
import pytest
from sampler_parts import Case, log_normal
from scipy import stats

from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.slopes import Noise
from workbench.engine.samplers.search.subspace import conditional_peak, off_the_wall

COVARIANCE = 0.01 * np.array([[1, 0.6, 0.3], [0.6, 2, -0.5], [0.3, -0.5, 1]])
SD = 0.05


def outcome(case, probe):
    return case.run(in_lockstep(case.frame, [probe], lambda: None))[0]


def behind_the_wall(log_density, z):
    case = Case.with_density(log_density, len(z))
    height = case.points([z]).heights[0]
    return outcome(case, off_the_wall(Noise(), np.array(z), height, np.ones(len(z))))


def mass(shape):
    return np.exp(shape.height) * abs(np.linalg.det(np.sqrt(2 * np.pi) * shape.root))


def test_a_conditional_peak_is_the_conditional_gaussian():
    case = Case.with_density(
        lambda x: np.atleast_1d(stats.multivariate_normal(cov=COVARIANCE).logpdf(x)), 3
    )
    z, free = np.array([0.3, 0.2, -0.3]), np.array([True, False, True])
    height = case.points([z]).heights[0]
    shape = outcome(case, conditional_peak(Noise(), z, height, np.eye(2), free, np.ones(3), 30))
    slopes = COVARIANCE[free, 1] / COVARIANCE[1, 1]
    covariance = COVARIANCE[np.ix_(free, free)] - np.outer(slopes, COVARIANCE[1, free])
    np.testing.assert_allclose(shape.z, slopes * z[1], atol=1e-4)
    np.testing.assert_allclose(shape.root @ shape.root.T, covariance, rtol=1e-3)
    assert mass(shape) == pytest.approx(stats.norm.pdf(z[1], 0, COVARIANCE[1, 1] ** 0.5), rel=1e-3)


@pytest.mark.parametrize("step", [3.0, 50.0, np.inf])
@pytest.mark.parametrize(("walls", "cut"), [(1, 0.0), (1, 2.0), (2, 1.0)])
def test_a_peak_against_a_step_gets_about_its_true_mass(step, walls, cut):
    """The step stands `cut` sds from the mean. Each wall may cost a factor of two."""

    def log_density(x):
        return log_normal(x, 0, SD) - np.where((x[:, :walls] < cut * SD).any(1), step, 0)

    z = np.where(np.arange(3) < walls, cut * SD + 1e-9, 0.3 * SD)
    shape = behind_the_wall(log_density, z)
    assert (shape.z[:walls] > cut * SD).all()
    assert abs(np.log2(mass(shape) / stats.norm.sf(cut) ** walls)) < walls


def test_a_plateau_between_two_steps_gets_about_its_true_mass():
    def log_density(x):
        return log_normal(x[:, 1:], 0, SD) - 20.0 * (np.abs(x[:, 0]) > 0.1)

    shape = behind_the_wall(log_density, [0.1 - 1e-9, 0.0])
    assert mass(shape) == pytest.approx(0.2, rel=0.3)


def test_a_smooth_peak_stands_against_no_wall():
    assert behind_the_wall(lambda x: log_normal(x, 0, SD), [0.01, -0.01]) is None
