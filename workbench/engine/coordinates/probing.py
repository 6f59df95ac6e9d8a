"""Learn the shape of a prior from what its map does, however it was written."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from workbench._typing import Array
from workbench.engine.coordinates.base import Coordinates
from workbench.engine.coordinates.bounds import Interval
from workbench.engine.coordinates.discrete import Discrete
from workbench.engine.coordinates.prior import Prior

_PROBES = 8
_TOLERANCE = 1e-5  # loose enough for a transform in single precision
_SCORES, _STEP = np.linspace(-6.4, 6.4, 257), 1e-3


def evenly_spread(prior: Prior) -> Array:
    """For each z, whether its parameter is uniform or log-uniform: that is, linear in Φ(z)."""
    maps = [factor.coordinates for factor in prior.factors]
    known = np.array([_is_uniform(m) for m in maps for _ in range(m.dimension)])
    if known.all():
        return known
    z = np.random.default_rng(0).uniform(-2, 2, (_PROBES, prior.dimension))
    x = _own_parameters(prior, z)
    with np.errstate(all="ignore"):
        return known | _on_a_line(ndtr(z), x) | _on_a_line(ndtr(z), np.log(np.abs(x)))


def _is_uniform(part: Coordinates) -> bool:
    return part.is_uniform if isinstance(part, Discrete) else isinstance(part, Interval)


@dataclass(frozen=True)
class MarginalMaps:
    """Each parameter against its own coordinate, across the prior. A column is NaN if it has none.

    Attributes
    ----------
    z, x, slopes
        One row per point and one column per coordinate. The slopes are dx/dz.
    """

    z: Array
    x: Array
    slopes: Array

    @classmethod
    def of(cls, prior: Prior) -> "MarginalMaps":
        z, step = prior.centre + prior.scale * _SCORES[:, None], _STEP * prior.scale
        behind, x, ahead = (_own_parameters(prior, z + shift) for shift in (-step, 0, step))
        with np.errstate(all="ignore"):
            return cls(z, x, (ahead - behind) / (2 * step))


def _own_parameters(prior: Prior, z: Array) -> Array:
    """The parameter that stands in each coordinate's place, or NaN where they do not pair off."""
    x, start = np.full(z.shape, np.nan), 0
    for factor in prior.factors:
        part = factor.coordinates
        own, start = slice(start, start + part.dimension), start + part.dimension
        if part.columns == part.dimension:
            with np.errstate(all="ignore"):
                x[:, own] = part.to_user(z[:, own])
    return x


def _on_a_line(quantiles: Array, values: Array) -> Array:
    across, up = quantiles - quantiles.mean(0), values - values.mean(0)
    slopes = (across * up).sum(0) / (across**2).sum(0)
    return np.abs(up - slopes * across).max(0) < _TOLERANCE * np.abs(slopes)
