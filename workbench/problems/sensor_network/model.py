"""The likelihood, the paper's score and the paper's samplers."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array, Seed
from workbench.engine.coordinates import SideBySide
from workbench.engine.coordinates.bounds import Logit
from workbench.engine.mixture import Mixture
from workbench.paper.emgma import EMGMA
from workbench.paper.lma import LMA
from workbench.problems.datasets import read_once
from workbench.problems.formulas import log_normal
from workbench.problems.priors import Uniform
from workbench.problems.problem import Problem
from workbench.problems.sensor_network.network import Network
from workbench.problems.sensor_network.tables import read
from workbench.reading import Source

# Keeps the slope finite where two sensors coincide, as all do at the centre of the box.
_CLOSEST_IN_SDS = 1e-9


def problem(data: "Network | Source | None" = None, **options: Any) -> Problem:
    """The posterior of the sensors' positions, in the order x, y, x, y, ….

    Without data it is that of the paper's network. The `options` are those of `read`.
    """
    network = read_once(Network, read, data, options)
    prior = {
        f"{axis}_{sensor}": Uniform(*limits)
        for sensor in network.sensors
        for axis, limits in zip("xy", network.bounds.tolist(), strict=True)
    }
    unlinked = np.argwhere(np.triu(~network.pair_tables()[0], 1))
    return Problem(
        name="sensor_network",
        title="Sensor network",
        names=tuple(prior),
        formula=partial(_log_likelihood, network, unlinked),
        prior=prior,
        plot_bounds=[each.support for each in prior.values()],
        paper=partial(_paper_sampler, network),
    )


def positions(draws: ArrayLike) -> Array:
    """Points of shape (..., d), such as a result's `draws`, as (..., sensors, 2)."""
    points = np.asarray(draws, float)
    if not points.ndim or points.shape[-1] % 2:
        raise ValueError(f"draws has shape {points.shape}, but each sensor has an x and a y.")
    return points.reshape(*points.shape[:-1], -1, 2)


def relative_error(draws: ArrayLike, truth: ArrayLike) -> float:
    """The paper's REM: the L1 distance of the draws' mean from `truth`, over the L1 norm of that.

    `truth` is (sensors, 2). The score depends on where the origin lies.
    """
    mean = positions(draws).mean(axis=0)
    if np.shape(truth) != mean.shape:
        raise ValueError(f"truth has shape {np.shape(truth)}, but the sensors need {mean.shape}.")
    return float(np.abs(mean - truth).sum() / np.abs(truth).sum())


def paper_lma(network: Network, seed: Seed = None) -> LMA:
    """The paper's LMA: 16 climbs from near the middle of the box. `paper_sampler` is its EM-GMA."""
    logits = _logits(network)
    starts = np.random.default_rng(seed).normal(0.0, 0.5, (16, logits.dimension))
    return LMA(logits.to_user(starts), draws=4000)


def _log_likelihood(network: Network, unlinked: np.ndarray, x: Any, xp: ModuleType) -> Any:
    known, batch = network.anchor_positions, x.shape[:-1]
    east, north = (
        xp.concatenate([xp.broadcast_to(known[:, k], (*batch, len(known))), x[..., k::2]], axis=-1)
        for k in range(2)
    )

    def squared_lengths(pairs: np.ndarray) -> Any:
        i, j = pairs.T
        squares = (east[..., i] - east[..., j]) ** 2 + (north[..., i] - north[..., j]) ** 2
        return squares + (_CLOSEST_IN_SDS * network.noise) ** 2

    squares, used = squared_lengths(network.links), np.flatnonzero(network.measured)
    terms = log_normal(network.ranges[used], xp.sqrt(squares[..., used]), network.noise, xp)
    if network.radius is None:
        return xp.sum(terms, axis=-1)
    decay = -0.5 / network.radius**2
    silent = xp.log(-xp.expm1(decay * squared_lengths(unlinked)))
    return xp.sum(terms, axis=-1) + decay * xp.sum(squares, axis=-1) + xp.sum(silent, axis=-1)


def _paper_sampler(network: Network, rng: np.random.Generator) -> EMGMA:
    """The paper's components are Gaussian in the logits of the positions.

    The run carries each one over to the target's own coordinates, by matching its moments.
    """
    logits = _logits(network)
    start = Mixture(rng.normal(0.0, 0.9, (24, logits.dimension)), 1.0, coordinates=logits)
    return EMGMA(start, ridge=1e-5, preset="paper")


def _logits(network: Network) -> SideBySide:
    return SideBySide([Logit(*limits) for _ in network.sensors for limits in network.bounds])
