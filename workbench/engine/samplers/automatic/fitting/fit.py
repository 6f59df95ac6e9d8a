"""The *fit*: the automatic sampler's mixture of Gaussians, which may be warped.

A *warp* is a triangular transport map, and a *piece* is a group of components that share one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.warp import Warp
from workbench.engine.kernels.logspace import log
from workbench.engine.kernels.mixing import log_mixture
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.kernels.threads import slices
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.symmetry import Symmetry
from workbench.engine.samplers.search.peaks import Peak

_CHUNK_ENTRIES = 100_000


@dataclass(frozen=True)
class Piece:
    """Gaussians in a frame's coordinates or in a warp of them, or their image under a symmetry."""

    gaussians: Gaussians
    warp: Warp | None = None
    image: Symmetry | None = None

    def pull_back(self, v: Array) -> tuple[Array, Array]:
        """The points where the fit is Gaussian, and log |dv/du| there."""
        if self.image is not None:
            v = self.image.inverse.apply(v)
        if self.warp is None:
            return v, np.zeros(len(v))
        with np.errstate(all="ignore"):
            u, log_jacobian = self.warp.pull_back(v)
        lost = ~(np.isfinite(log_jacobian) & (np.abs(u) < 1e100).all(1))
        u[lost], log_jacobian[lost] = 1e100, 0.0
        return u, log_jacobian

    def push_forward(self, u: Array) -> Array:
        with np.errstate(all="ignore"):
            v = u if self.warp is None else self.warp.to_user(u)
            return v if self.image is None else self.image.apply(v)

    def log_density(self, v: Array) -> Array:
        u, log_jacobian = self.pull_back(v)
        gaussians = self.gaussians
        heights = log(gaussians.weights) + gaussians.log_peaks
        parts = [
            log_mixture(gaussians.distances(u[rows]).T, heights, 1.0)
            for rows in slices(len(u), _CHUNK_ENTRIES // len(gaussians))
        ]
        return np.concatenate(parts) - log_jacobian

    def log_joint(self, v: Array) -> Array:
        u, log_jacobian = self.pull_back(v)
        return self.gaussians.log_joint(u) - log_jacobian[:, None]

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n draws, less any that the warp throws to infinity."""
        v = self.push_forward(self.gaussians.draw(n, rng))
        return v[np.abs(v).max(1) < 1e100]

    def linearised(self) -> Gaussians:
        """Each component without the warp, matched at one standard deviation along its axes."""
        gaussians = self.gaussians
        assert isinstance(gaussians.form, Full)
        if self.image is not None:
            plain = Piece(gaussians, self.warp).linearised()
            assert isinstance(plain.form, Full)
            form = Full.from_roots(self.image.apply_to_roots(plain.form.roots))
            return plain.rebuilt(self.image.apply(plain.means), form, plain.weights)
        if self.warp is None:
            return gaussians
        count, dimension = gaussians.means.shape
        steps = gaussians.form.roots.transpose(0, 2, 1)
        stencil = gaussians.means[:, None] + np.concatenate([0 * steps[:, :1], steps, -steps], 1)
        moved = np.nan_to_num(self.push_forward(stencil.reshape(-1, dimension))).clip(-1e50, 1e50)
        centres, ahead, behind = np.split(
            moved.reshape(count, -1, dimension), [1, dimension + 1], 1
        )
        floor = 1e-14 * (np.abs(centres) + 1e-100) * np.eye(dimension)
        spans = np.concatenate([(ahead - behind) / 2, (ahead + behind) / 2 - centres, floor], 1)
        roots = triangular_root(spans.transpose(0, 2, 1))
        return Gaussians(centres[:, 0], Full.from_roots(roots), gaussians.weights)


@dataclass(frozen=True)
class Fit:
    """A weighted sum of pieces: one, unless modes that bend differently have a warp each."""

    pieces: tuple[Piece, ...]
    shares: Array

    @classmethod
    def of(cls, gaussians: Gaussians, warp: Warp | None = None) -> "Fit":
        return cls((Piece(gaussians, warp),), np.ones(1))

    def __len__(self) -> int:
        return sum(len(piece.gaussians) for piece in self.pieces)

    @property
    def warped(self) -> bool:
        return any(piece.warp is not None for piece in self.pieces)

    def log_pieces(self, v: Array) -> Array:
        """Each piece's weighted log density, as (n, pieces)."""
        return np.column_stack([piece.log_density(v) for piece in self.pieces]) + log(self.shares)

    def log_joint(self, v: Array) -> Array:
        """Each component's weighted log density, as (n, N)."""
        pairs = zip(self.pieces, log(self.shares), strict=True)
        return np.hstack([piece.log_joint(v) + log_share for piece, log_share in pairs])

    def linearised(self) -> Gaussians:
        return side_by_side([piece.linearised() for piece in self.pieces], self.shares)

    def components(self) -> list[Peak]:
        """The linearised components, heaviest first, each as high as its weight makes it."""
        gaussians = self.linearised()
        assert isinstance(gaussians.form, Full)
        heights = log(gaussians.weights) + gaussians.log_peaks
        return [
            Peak(gaussians.means[k], float(heights[k]), gaussians.form.roots[k], regular=False)
            for k in np.argsort(-gaussians.weights, kind="stable")
        ]

    def symmetrised(self, group: Sequence[Symmetry]) -> "Fit":
        """An equal mixture of this fit and its images. The group leaves out the identity."""
        images = [replace(piece, image=image) for image in group for piece in self.pieces]
        return Fit((*self.pieces, *images), np.tile(self.shares, len(group) + 1) / (len(group) + 1))

    def joined(self, gaussians: Gaussians, share: float) -> "Fit":
        """This fit with more components, at this share of the weight, kept out of any warp."""
        pieces = [*self.pieces, Piece(gaussians)]
        return assembled(pieces, np.append((1 - share) * self.shares, share))


def assembled(pieces: Sequence[Piece], shares: Array) -> Fit:
    """A fit in which all pieces without a warp have become one."""
    plain = np.array([piece.warp is None for piece in pieces])
    kept, kept_shares = list(compress(pieces, ~plain)), list(shares[~plain])
    if plain.any():
        kept.append(
            Piece(side_by_side([p.gaussians for p in compress(pieces, plain)], shares[plain]))
        )
        kept_shares.append(shares[plain].sum())
    return Fit(tuple(kept), np.array(kept_shares) / sum(kept_shares))


def side_by_side(mixtures: Sequence[Gaussians], shares: Array) -> Gaussians:
    weights = np.concatenate([s * m.weights for m, s in zip(mixtures, shares, strict=True)])
    roots = np.concatenate([m.form.roots for m in mixtures if isinstance(m.form, Full)])
    means = np.concatenate([mixture.means for mixture in mixtures])
    return mixtures[-1].rebuilt(means, Full.from_roots(roots), weights / weights.sum())
