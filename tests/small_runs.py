"""A small target, and two samplers to run on it. Workers can import this module."""

import os

import numpy as np
import pytest
from scipy import stats

import workbench as wb

PRIOR = {"a": stats.uniform(-5, 10), "b": stats.norm(0, 2)}
START = wb.Mixture([[0, 0]], 1.5)


def bowl(x):
    return -0.5 * ((x - 0.5) ** 2).sum(-1)


def automatic(target, **options):
    return wb.sample(target, ess=300, **options)


def emgma(target, **options):
    return wb.EMGMA(START, sweeps=3, draws_per_sweep=300).run(target, **options)


both_samplers = pytest.mark.parametrize("run", [automatic, emgma])
unreliable_is_fine = pytest.mark.filterwarnings("ignore:The result is not reliable")


class Counted:
    """Counts the points that it is given, and calls `act` instead from point number `at` on."""

    def __init__(self, function=bowl, at=np.inf, act=None):
        self.function, self.at, self.act, self.count = function, at, act, 0

    def __call__(self, x):
        self.count += len(np.atleast_2d(x))
        return self.act() if self.count >= self.at else self.function(x)


class Heavy:
    """Holds 50 MB, and leaves a line in `log` whenever a process receives it."""

    def __init__(self, log):
        self.log, self.data = log, np.zeros(50_000_000 // 8)

    def __call__(self, x):
        return bowl(x) + self.data[-1]

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as file:
            print(os.getpid(), file=file)


def most_checks(stored):
    """The calls by which a resumed run may check its function."""
    return max(4, min(0.035 * stored, 20), 0.015 * stored)


def interrupt():
    raise KeyboardInterrupt


def assert_same(result, expected):
    for name in ("points", "log_weights", "log_likelihood", "draws"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))
    for name in ("log_evidence", "n_evaluations", "finished", "warnings"):
        assert getattr(result, name) == getattr(expected, name)
