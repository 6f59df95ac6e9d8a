"""The densities and models of the paper, with their data and, where known, their exact answers.

>>> from workbench import problems
>>> moon = problems.load("moon")
>>> result = moon.paper_sampler().run(moon.target(), seed=0)
"""

from collections.abc import Callable
from typing import Any

from workbench._checks import check_choice
from workbench.problems import (
    dose_design,
    double_banana,
    four_gaussians,
    funnel,
    iris,
    lotka_volterra,
    moon,
    pendulum,
    radon,
    sensor_network,
    sir,
    star,
    trimodal,
    wave,
)
from workbench.problems.problem import Problem

__all__ = ["LINES", "MODELS", "NAMES", "PLANES", "Problem", "load"]

_Builders = dict[str, Callable[..., Problem]]

_LINES: _Builders = {
    "connected_trimodal": trimodal.connected,
    "isolated_trimodal": trimodal.isolated,
}
_PLANES: _Builders = {
    "four_gaussians": four_gaussians.problem,
    "moon": moon.problem,
    "double_banana": double_banana.problem,
    "wave": wave.problem,
    "funnel": funnel.problem,
    "star": star.problem,
}
_MODELS: _Builders = {
    "iris": iris.problem,
    "radon": radon.problem,
    "pendulum": pendulum.problem,
    "lotka_volterra": lotka_volterra.problem,
    "sir": sir.problem,
    "dose_design": dose_design.problem,
    "sensor_network": sensor_network.problem,
}
_BUILDERS = _LINES | _PLANES | _MODELS

# The names of the 1-D densities, the 2-D densities, the posteriors of real data, and all of them.
LINES, PLANES, MODELS, NAMES = tuple(_LINES), tuple(_PLANES), tuple(_MODELS), tuple(_BUILDERS)


def load(name: str, data: Any = None, **options: Any) -> Problem:
    """The problem of that name, which is one of `NAMES`.

    One of the `MODELS` takes your own `data`, as a DataFrame or the path of a file, with the
    `options` of its module's `problem`.
    """
    if check_choice("name", name, NAMES) in MODELS:
        return _MODELS[name](data, **options)
    if data is not None or options:
        raise TypeError(f"{name!r} is a fixed density. Data and options are for {MODELS}.")
    return _BUILDERS[name]()
