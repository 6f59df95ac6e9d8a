"""What the automatic sampler fits."""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.coordinates.warp import Warp
from workbench.kernels.moments import triangular_root
from workbench.mixture import Full
from workbench.mixture.gaussians import Gaussians


@dataclass(frozen=True)
class Fit:
    """Gaussians in a frame's coordinates, or in a warp of them."""

    gaussians: Gaussians
    warp: Warp | None = None

    def pull_back(self, v: Array) -> tuple[Array, Array]:
        """The points where the fit is Gaussian, and log |dv/du| there."""
        if self.warp is None:
            return v, np.zeros(len(v))
        with np.errstate(all="ignore"):
            u, log_jacobian = self.warp.pull_back(v)
        lost = ~(np.isfinite(log_jacobian) & (np.abs(u) < 1e100).all(1))
        u[lost], log_jacobian[lost] = 1e100, 0.0
        return u, log_jacobian

    def push_forward(self, u: Array) -> Array:
        with np.errstate(all="ignore"):
            return u if self.warp is None else self.warp.to_user(u)

    def log_density(self, v: Array) -> Array:
        u, log_jacobian = self.pull_back(v)
        return self.gaussians.log_density(u) - log_jacobian

    def recast(self, warp: Warp | None) -> "Fit":
        """Nearly the same density under another warp, by linearising at each component."""
        if warp is self.warp:
            return self
        gaussians = self.gaussians
        assert isinstance(gaussians.form, Full)
        count, dimension = gaussians.means.shape
        steps = gaussians.form.roots.transpose(0, 2, 1)
        stencil = (
            np.concatenate([0 * steps[:, :1], steps, -steps], axis=1) + gaussians.means[:, None]
        )
        moved = Fit(gaussians, warp).pull_back(self.push_forward(stencil.reshape(-1, dimension)))[0]
        moved = np.nan_to_num(moved).clip(-1e50, 1e50).reshape(count, -1, dimension)
        chords = (moved[:, 1 : dimension + 1] - moved[:, dimension + 1 :]) / 2
        bulges = (moved[:, 1 : dimension + 1] + moved[:, dimension + 1 :]) / 2 - moved[:, :1]
        floor = 1e-14 * (np.abs(moved[:, :1]) + 1e-100) * np.eye(dimension)
        roots = triangular_root(np.concatenate([chords, bulges, floor], axis=1).transpose(0, 2, 1))
        return Fit(Gaussians(moved[:, 0], Full.from_roots(roots), gaussians.weights), warp)

    def joined(self, other: "Fit", share: float) -> "Fit":
        """This fit with the components of `other` added, at this share of the weight."""
        first, second = self.gaussians, other.recast(self.warp).gaussians
        assert isinstance(first.form, Full) and isinstance(second.form, Full)
        gaussians = Gaussians(
            np.concatenate([first.means, second.means]),
            Full.from_roots(np.concatenate([first.form.roots, second.form.roots])),
            np.concatenate([(1 - share) * first.weights, share * second.weights]),
        )
        return Fit(gaussians, self.warp)
