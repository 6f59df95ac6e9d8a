"""Each day's new infections, by fourth-order Runge-Kutta.

They are summed as a state of their own, from zero each day. Differences of S would lose a few
infections in the rounding of many millions.
"""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numba.extending import register_jitable

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.problems.formulas import iterate, trajectory

_STEPS_PER_DAY = 6


def infections(x: Any, population: float, days: int, xp: ModuleType) -> Any:
    """As (..., days), for parameters (..., d) that begin with beta, gamma and infectious."""
    step = partial(_runge_kutta, (x[..., 0] / population, x[..., 1]))
    none = xp.zeros_like(x[..., 2])

    def day(state: Any) -> Any:
        return iterate(step, (state[0], state[1], none), _STEPS_PER_DAY, xp)

    return trajectory(day, (population - x[..., 2], x[..., 2], none), days, xp)[..., 1:, 2]


@kernel()
def compiled_infections(rows: Array, population: float, days: int) -> Array:
    """The twin of `infections`, for rows of parameters."""
    daily = np.empty((len(rows), days))
    contact, gamma = rows[:, 0] / population, rows[:, 1].copy()
    susceptible, infectious = population - rows[:, 2], rows[:, 2].copy()
    for day in range(days):
        new = np.zeros(len(rows))
        for _ in range(_STEPS_PER_DAY):
            for i in range(len(rows)):
                state = susceptible[i], infectious[i], new[i]
                susceptible[i], infectious[i], new[i] = _runge_kutta((contact[i], gamma[i]), state)
        for i in range(len(rows)):
            daily[i, day] = new[i]
    return daily


@register_jitable
def _flows(rates: Any, susceptible: Any, infectious: Any) -> Any:
    """The infections and the removals of one step, at the present pace."""
    contact, gamma = rates
    return contact * susceptible * infectious / _STEPS_PER_DAY, gamma * infectious / _STEPS_PER_DAY


@register_jitable
def _runge_kutta(rates: Any, state: Any) -> Any:
    """One step. It is plain arithmetic, so that numba, NumPy and JAX all run this one copy."""
    susceptible, infectious, new = state
    in1, out1 = _flows(rates, susceptible, infectious)
    in2, out2 = _flows(rates, susceptible - in1 / 2, infectious + (in1 - out1) / 2)
    in3, out3 = _flows(rates, susceptible - in2 / 2, infectious + (in2 - out2) / 2)
    in4, out4 = _flows(rates, susceptible - in3, infectious + in3 - out3)
    infected = (in1 + 2 * (in2 + in3) + in4) / 6
    removed = (out1 + 2 * (out2 + out3) + out4) / 6
    return susceptible - infected, infectious + infected - removed, new + infected
