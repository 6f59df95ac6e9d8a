"""Derivatives of the log density along the columns of a matrix `root`.

A climb keeps `root` near a square root of the local covariance, so one relative step suits every
direction whatever the parameters' scales. A probe is a generator that yields points in z and is
sent their log densities, or yields a `GradientRequest` and is sent the user's gradient.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.surface import Surface

_DOUBLE_PRECISION, _SINGLE_PRECISION = 1e-14, 1e-6
_COORDINATE_STEP, _RESOLVED = 1e-4, 1e-7


@dataclass(frozen=True)
class GradientRequest:
    """Points in z at which a probe needs `Surface.gradients`."""

    z: Array

    def __len__(self) -> int:
        return len(self.z)


Outcome = TypeVar("Outcome")
Probe: TypeAlias = Generator[Array | GradientRequest, Array, Outcome]


@dataclass(frozen=True)
class Noise:
    """The relative and absolute numerical noise of the function's values."""

    relative: float = _DOUBLE_PRECISION
    absolute: float = 0.0

    @classmethod
    def judged_from(cls, log_likelihoods: Array) -> "Noise":
        """Values that all fit in 32 bits were computed in 32 bits."""
        values = log_likelihoods[np.abs(log_likelihoods) < 1e38]
        single = bool((values.astype(np.float32) == values).all())
        return cls(_SINGLE_PRECISION if single else _DOUBLE_PRECISION)

    def at(self, height: float) -> float:
        return self.absolute + self.relative * (abs(height) + 10)


class Differences:
    """Forward differences, which turn backward at a wall of zero density."""

    exact = False

    def __init__(self, noise: Noise) -> None:
        self.noise = noise

    def height_and_slope(self, z: Array, root: Array, guess: float) -> Probe[tuple[float, Array]]:
        """`guess` is roughly the height at z, which sets the size of the step."""
        # Far below a sharp peak, one standard deviation may be too short to change z at all.
        sizes = (np.abs(root.T) / (np.abs(z) + 1e-300)).max(1)
        longest = np.maximum(_RESOLVED / (sizes + 1e-300), 1.0)
        steps = np.minimum(2 * np.sqrt(self.noise.at(guess)), longest)
        offsets = steps[:, None] * root.T
        values = yield np.concatenate([z[None], z + offsets])
        height = float(values[0])
        if height == -np.inf:
            return height, np.zeros(len(steps))
        slope = (values[1:] - height) / steps
        if (blocked := slope == -np.inf).any():
            behind = yield z - offsets[blocked]
            slope[blocked] = np.where(behind > -np.inf, (height - behind) / steps[blocked], 0.0)
        return height, slope


class UserGradient(Differences):
    """The user's gradient, carried through the change of coordinates."""

    exact = True

    def __init__(self, noise: Noise, surface: Surface) -> None:
        super().__init__(noise)
        self._surface = surface

    def height_and_slope(self, z: Array, root: Array, guess: float) -> Probe[tuple[float, Array]]:
        height = float((yield z[None])[0])
        if height == -np.inf:
            return height, np.zeros(root.shape[1])
        return height, (yield from self.slopes(z[None], root))[0]

    def slopes(self, z: Array, root: Array) -> Probe[Array]:
        """The slope at each row of z."""
        pairs = zip(z, (yield GradientRequest(z)), strict=True)
        return np.array([self._slope(point, gradient, root) for point, gradient in pairs])

    def _slope(self, z: Array, gradient: Array, root: Array) -> Array:
        """The slope along `root`, with finite differences for the coordinates and the prior."""
        offsets, n = _COORDINATE_STEP * root.T, root.shape[1]
        x, log_prior = self._surface.locate(np.concatenate([z + offsets, z - offsets]))
        if (log_prior == -np.inf).any():
            return np.zeros(n)
        free = self._surface.prior.free
        change = (x[:n] - x[n:])[:, free] @ gradient[free] + log_prior[:n] - log_prior[n:]
        return np.where(np.isfinite(change), change, 0.0) / (2 * _COORDINATE_STEP)


def slopes_for(surface: Surface, noise: Noise) -> Differences:
    return UserGradient(noise, surface) if surface.target.has_gradient else Differences(noise)
