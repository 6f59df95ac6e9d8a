"""Three bumps on a line: exp(-(z² + 0.1 z⁴)² / 2), plus a Gaussian of mass 0.3 and one of 0.2."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.problems.formulas import log_normal
from workbench.problems.paper import paper_wgma
from workbench.problems.problem import Problem
from workbench.problems.rejection import draw_by_rejection

_SIDE_MASSES = (0.3, 0.2)
_Pair = tuple[float, float]


def connected() -> Problem:
    return _problem("connected", means=(3.0, -3.0), sds=(0.5, 0.6), step=0.5)


def isolated() -> Problem:
    return _problem("isolated", means=(5.0, -5.0), sds=(0.2, 0.2), step=0.01)


def _problem(kind: str, means: _Pair, sds: _Pair, step: float) -> Problem:
    start = Mixture(np.linspace(-6, 6, 10), np.linspace(0.25, 0.49, 10))
    sampler = paper_wgma(start, draws=200, iterations=120, step=step).replace(target_floor=1e-9)
    return Problem(
        name=f"{kind}_trimodal",
        title=f"Three {kind} bumps",
        names=("z",),
        formula=partial(_log_density, means, sds),
        plot_bounds=[(-7.0, 7.0)],
        draw=partial(_draw, means, sds),
        log_evidence=float(np.log(_masses().sum())),
        paper=lambda rng: sampler,
    )


def _log_centre(z: Any) -> Any:
    return -0.5 * (z**2 + 0.1 * z**4) ** 2


def _log_density(means: _Pair, sds: _Pair, x: Any, xp: ModuleType) -> Any:
    total = _log_centre(x[..., 0])
    for mass, mean, sd in zip(_SIDE_MASSES, means, sds, strict=True):
        total = xp.logaddexp(total, np.log(mass) + log_normal(x[..., 0], mean, sd, xp))
    return total


def _masses() -> Array:
    z = np.linspace(-3, 3, 601)
    return np.array([np.trapezoid(np.exp(_log_centre(z)), z), *_SIDE_MASSES])


def _draw(means: _Pair, sds: _Pair, n: int, rng: np.random.Generator) -> Array:
    def propose(count: int) -> tuple[Array, Array]:
        z = rng.standard_normal(count)
        return z, np.exp(_log_centre(z) + z**2 / 2 - 1 / 8)  # (z² - z⁴) / 2 is at most 1 / 8

    masses = _masses()
    bumps = np.column_stack([draw_by_rejection(propose, n, rng), rng.normal(means, sds, (n, 2))])
    return bumps[np.arange(n), rng.choice(3, n, p=masses / masses.sum()), None]
