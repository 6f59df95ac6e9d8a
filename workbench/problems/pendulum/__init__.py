"""Which law links a pendulum's period T to its length L? There are three candidates:

    linear        T = a + b L
    power         T = a L^b + c
    exponential   T = a 10^(L / 10) + gamma

Each measurement has Gaussian noise of one unknown sd, sigma. The priors, in `LAWS`, are for metres
and seconds, and those of the power law are centred on a pendulum on Earth. `read` converts other
units.
"""

from workbench.problems.pendulum.laws import LAWS
from workbench.problems.pendulum.measurements import Measurements, read, simulate, true_period
from workbench.problems.pendulum.model import (
    exact_leave_one_out,
    pointwise_log_likelihood,
    predict,
    problem,
)

__all__ = [
    "LAWS",
    "Measurements",
    "exact_leave_one_out",
    "pointwise_log_likelihood",
    "predict",
    "problem",
    "read",
    "simulate",
    "true_period",
]
