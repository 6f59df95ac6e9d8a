"""The mass, mean and covariance of one peak, by adaptive importance sampling."""

from dataclasses import replace

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_standard_normal, log_sum, normalise
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.samplers.search.flatness import VALLEY, principal_axes
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Probe

_MAX_DOUBLINGS, _CHORD_IN_SDS = 30, 3.0
_DRAWS_PER_DIMENSION, _MAX_ROUNDS = 128, 60
_LEAST_ESS_SHARE, _LEAST_ALIVE = 0.2, 0.1
_POWERS = 0.8 ** np.arange(40)
_SETTLED, _AVERAGED_ROUNDS = 0.05, 4
_NEGLIGIBLE = 100.0
_HEAVIEST_SHARE = 0.05
_ALONG_A_RAY = np.array([0.4, 0.6, 0.75, 0.9])


def moment_matched(peak: Peak, scale: Array, rng: np.random.Generator) -> Probe[Peak]:
    """The Gaussian with this peak's moments, at the height that gives it the peak's mass."""
    mean, root = yield from _from_chords(peak, scale)
    dimension = len(mean)
    count, unit = _DRAWS_PER_DIMENSION * (dimension + 3), np.eye(dimension)
    log_masses: list[float] = []
    settled = 0
    for _ in range(_MAX_ROUNDS):
        white = _balanced_normals(count, dimension, rng)
        log_weights = yield from _log_weights(mean, root, white)
        if np.isfinite(log_weights).mean() < _LEAST_ALIVE:
            root = root * max(1 - 1 / np.sqrt(dimension), 0.5)
            continue
        log_masses.append(float(log_sum(log_weights)) - np.log(count))
        weights = _tempered(log_weights)
        shift = weights @ white
        covariance = (white - shift).T * weights @ (white - shift)
        # Noise alone moves a mean by this much, and a standard deviation by less.
        noise = np.sqrt(dimension * (weights @ weights))
        stretch = np.log(np.linalg.eigvalsh(covariance)) / 2
        change = max(np.linalg.norm(shift), np.abs(stretch).max(), 2 * abs(stretch.sum()))
        settled = settled + 1 if change < _SETTLED + 2 * noise else 0
        rate = 1 / max(settled - 1, 1)  # the last rounds are averaged
        mean = mean + rate * root @ shift
        root = root @ np.linalg.cholesky(unit + rate * (covariance - unit))
        if settled > _AVERAGED_ROUNDS:
            break
    if not log_masses:
        return replace(peak, regular=False)
    last = np.array(log_masses[-max(settled - 1, 1) :])
    matched = Peak(mean, 0.0, triangular_root(root), regular=settled > _AVERAGED_ROUNDS)
    matched.height = float(log_sum(last)) - np.log(len(last)) - matched.log_mass
    return matched


def _from_chords(peak: Peak, scale: Array) -> Probe[tuple[Array, Array]]:
    """A first centre and root: the middle and length of the top, along each axis in turn."""
    z, root = peak.z, principal_axes(peak.root, scale)
    for axis in [*range(len(z))] * 2:
        ahead = yield from _extent(z, root[:, axis], peak.height - 1)
        behind = yield from _extent(z, -root[:, axis], peak.height - 1)
        z = z + (ahead - behind) / 2 * root[:, axis]
        root[:, axis] *= (ahead + behind) / _CHORD_IN_SDS
    return z, root


def _extent(z: Array, direction: Array, floor: float) -> Probe[float]:
    """How far the density stays above `floor`, rounded down to a power of two."""
    inside = (yield (z + direction)[None])[0] > floor
    length = 1.0
    for _ in range(_MAX_DOUBLINGS):
        length *= 2 if inside else 0.5
        if ((yield (z + length * direction)[None])[0] > floor) != inside:
            break
    return length / 2 if inside else length


def _balanced_normals(count: int, dimension: int, rng: np.random.Generator) -> Array:
    """Draws with a mean of exactly 0 and a covariance of I, so that even weights change nothing."""
    half = np.linalg.qr(rng.standard_normal((count // 2, dimension)))[0] * np.sqrt(count / 2)
    return np.concatenate([half, -half])


def _log_weights(mean: Array, root: Array, white: Array) -> Probe[Array]:
    """Log importance weights. A heavy draw that lies across a valley is another peak's."""
    offsets = white @ root.T
    heights = yield mean + offsets
    log_weights = heights - log_standard_normal(white) + np.linalg.slogdet(root)[1]
    heavy = np.argsort(-log_weights)[: int(_HEAVIEST_SHARE * len(white))]
    rays = mean + offsets[heavy, None] * _ALONG_A_RAY[:, None]
    on_the_way = (yield rays.reshape(-1, len(mean))).reshape(len(heavy), -1)
    log_weights[heavy[on_the_way.min(1) < heights[heavy] - VALLEY]] = -np.inf
    # A steep side counts as a wall, or no power would even out the weights.
    return np.where(log_weights > log_weights.max() - _NEGLIGIBLE, log_weights, -np.inf)


def _tempered(log_weights: Array) -> Array:
    """The weights, raised to the highest power at which enough of the draws count."""
    wanted = _LEAST_ESS_SHARE * np.isfinite(log_weights).sum()
    for power in _POWERS:
        weights = normalise(power * log_weights)
        if 1 / (weights @ weights) >= wanted:
            break
    return weights
