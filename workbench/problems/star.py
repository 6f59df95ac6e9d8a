"""Five thin Gaussians that point away from the origin. The paper fits it by EM-GMA."""

from functools import partial

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.paper.emgma import EMGMA
from workbench.problems.formulas import log_mixture
from workbench.problems.paper import SQUARE
from workbench.problems.problem import Problem

_ARMS = 5
_VARIANCE_ALONG, _VARIANCE_ACROSS = 1.0, 0.01


def problem() -> Problem:
    directions = _unit_vectors(-2 * np.pi * np.arange(_ARMS) / _ARMS)
    along = directions[:, :, None] * directions[:, None, :]
    covariances = _VARIANCE_ALONG * along + _VARIANCE_ACROSS * (np.eye(2) - along)
    mixture = Mixture(1.5 * directions, covariances)
    return Problem(
        name="star",
        title="Star",
        formula=partial(log_mixture, mixture),
        plot_bounds=SQUARE,
        draw=mixture.sample,
        log_evidence=0.0,
        paper=_paper_sampler,
    )


def _unit_vectors(angles: Array) -> Array:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _paper_sampler(rng: np.random.Generator) -> EMGMA:
    start = Mixture(2 * _unit_vectors(rng.uniform(0, 2 * np.pi, _ARMS)), 1.0)
    return EMGMA(start, preset="paper", sweeps=80, draws_per_sweep=8192, ridge=1e-5)
