import numpy as np
from scipy import optimize

from workbench.problems import iris

PUBLISHED_PENALISED_FIT = [0.803, -1.000, 1.435, 1.442]


def test_the_split_is_the_papers():
    problem = iris.problem()
    mode = optimize.minimize(lambda x: -problem.log_density(x), np.zeros(4)).x
    np.testing.assert_allclose(mode, PUBLISHED_PENALISED_FIT, atol=2e-3)


def test_only_the_training_flowers_set_the_scale():
    training, test = iris.split()
    assert (len(training.labels), len(test.labels)) == (70, 30)
    np.testing.assert_allclose(training.features.mean(0), 0, atol=1e-12)
    np.testing.assert_allclose(training.features.std(0), 1)
