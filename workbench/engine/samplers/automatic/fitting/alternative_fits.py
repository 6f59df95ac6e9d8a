"""Build an alternative fit from scratch, to compete with the current one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.spline import Spline, through
from workbench.engine.coordinates.warp import Warp
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture import Full
from workbench.engine.mixture.clustering import cluster_gaussians
from workbench.engine.mixture.em import safe_roots
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results.basins import mode_labels
from workbench.engine.samplers.automatic.fitting.em import TrainingPoints
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece, assembled
from workbench.engine.samplers.automatic.fitting.marginals import normalising_splines
from workbench.engine.samplers.automatic.fitting.refit import refitted
from workbench.engine.samplers.automatic.fitting.scales import helpful_splines
from workbench.engine.samplers.automatic.fitting.warp_fit import fit_warp
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.tuning import Tuning

_SATISFYING_DIVERGENCE, _NOISY_DIMENSION = 0.12, 35
_MAX_MODES_WARPED = 8
_PATCHED = 16


class AlternativeFits:
    """Candidates of a few kinds, each starting from one component per mode."""

    def __init__(
        self,
        fit: Fit,
        training: TrainingPoints,
        frame: Frame,
        tuning: Tuning,
        rng: np.random.Generator,
    ) -> None:
        self._tuning = tuning
        self._fit, self._training, self._frame, self._rng = fit, training, frame, rng
        alive = training.weights > 0
        self._v, self._weights = training.points[alive], training.weights[alive]
        heights = np.log(self._weights) + training.log_source[alive]
        self._labels = mode_labels(fit, self._v, self._weights, heights)
        dimension = self._v.shape[1]
        sizes = np.ceil(fit.shares * max(1000, 4 * dimension**2)).astype(int)
        pairs = zip(fit.pieces, sizes, strict=True)
        self._believed = np.concatenate([piece.draw(size, rng) for piece, size in pairs])

    def best(self, divergence: float, thorough: bool) -> Fit | None:
        """The best candidate, unless it falls far short of the present fit's `divergence`.

        The kinds are tried from the simplest, until one is good: a warp along the parameters, one
        for each mode, normal marginals, and if `thorough` warps along turned axes.
        """
        several = 1 < (np.bincount(self._labels, self._weights) > 0.01).sum() <= _MAX_MODES_WARPED
        warps = (self._for_all, self._for_each) if several else (self._for_all,)
        kinds: list[Callable[[], Fit | None]] = [partial(build, False) for build in warps]
        if self._tuning.uses("marginals"):
            kinds.append(self._with_normal_marginals)
        if thorough and self._v.shape[1] > 1:
            kinds += [partial(build, True) for build in warps]
        # The divergence of a sound fit is mostly noise, which grows with its number of parameters.
        satisfying = _SATISFYING_DIVERGENCE * max((self._v.shape[1] / _NOISY_DIMENSION) ** 2, 1.0)
        best, least = None, np.inf
        for build in kinds:
            if least > satisfying and (fresh := build()) is not None:
                candidate, found = refitted(fresh, self._training, growths=2)
                best, least = (candidate, found) if found < least else (best, least)
        if least < 1.5 * divergence + 0.1:
            return best
        if self._fit.warped and len(self._fit) >= _PATCHED:
            return refitted(Fit.of(self._fit.linearised()), self._training)[0]
        return None

    def _for_all(self, turn: bool) -> Fit | None:
        piece = self._piece(self._labels, self._believed, turn)
        if piece is None or (piece.warp is None and not self._fit.warped and len(self._fit) < 4):
            return None
        return Fit((piece,), np.ones(1))

    def _with_normal_marginals(self) -> Fit | None:
        splines = normalising_splines(self._v, self._weights)
        if not splines:
            return None
        piece = self._piece(np.zeros(len(self._v), int), self._believed, False, splines)
        return None if piece is None else Fit((piece,), np.ones(1))

    def _for_each(self, turn: bool) -> Fit | None:
        owners = self._fit.log_joint(self._v).argmax(1)
        mode_of = np.full(len(self._fit), -1)
        mode_of[owners] = self._labels
        believed_labels = mode_of[self._fit.log_joint(self._believed).argmax(1)]
        masses, pieces, shares = np.bincount(self._labels, self._weights), [], []
        for label in np.flatnonzero(masses > 1e-9):
            believed = self._believed[believed_labels == label]
            if piece := self._piece(np.where(self._labels == label, 0, -1), believed, turn):
                pieces.append(piece)
                shares.append(masses[label])
        return assembled(pieces, np.array(shares)) if pieces else None

    def _piece(
        self, labels: Array, believed: Array, turn: bool, splines: dict[int, Spline] | None = None
    ) -> Piece | None:
        """One warp, and in it a component for each label. Points labelled -1 are left out."""
        rows = labels >= 0
        v, labels = self._v[rows], labels[rows]
        weights, dimension = self._weights[rows] / self._weights[rows].sum(), v.shape[1]
        warp = None
        if len(v) > 20 + 3 * dimension and self._tuning.uses("warps"):
            chances = np.minimum(1.0, (3000 + 50 * dimension) * (weights + 1 / len(v)) / 2)
            few = self._rng.random(len(v)) < chances
            thinned = weights[few] / chances[few]
            believed = believed if len(believed) > 3 * dimension else v
            warp = self._warp(v[few], thinned / thinned.sum(), believed, turn, splines)
        u = Piece(self._fit.pieces[0].gaussians, warp).pull_back(v)[0]
        populous = (np.bincount(labels) > dimension + 1) & (np.bincount(labels, weights) > 1e-9)
        usable = populous[labels] & (np.abs(u).max(1) < 1e50)
        if not usable.any() or not np.ptp(u[usable], axis=0).all():
            return None
        labels, weights = np.unique(labels[usable], return_inverse=True)[1], weights[usable]
        gaussians = cluster_gaussians(u[usable], weights / weights.sum(), labels)
        return Piece(gaussians if warp is None else _decorrelated(gaussians, labels, weights), warp)

    def _warp(
        self,
        v: Array,
        weights: Array,
        believed: Array,
        turn: bool,
        splines: dict[int, Spline] | None,
    ) -> Warp | None:
        splines = splines or helpful_splines(v, weights, self._frame)
        points, belief = through(splines, v)[0], _robust_root(through(splines, believed)[0])
        return fit_warp(points, weights, belief, self._frame.edge_margins, turn, splines)


def _robust_root(v: Array) -> Array:
    """A square root of the covariance, after winsorising the outliers."""
    v = np.clip(v, *np.quantile(v, [0.001, 0.999], axis=0))
    return triangular_root((v - v.mean(0)).T / np.sqrt(len(v)))


def _decorrelated(gaussians: Gaussians, labels: Array, weights: Array) -> Gaussians:
    """Shrink correlations by their estimated share of noise: a warp leaves few real ones."""
    matrices, dimension = gaussians.form.values, gaussians.dimension
    variances = gaussians.form.marginal_variances(dimension)
    signals = (matrices**2 / variances[:, None] / variances[..., None]).sum((1, 2)) - dimension
    noises = dimension**2 * np.bincount(labels, weights**2) / np.bincount(labels, weights) ** 2
    trust = np.maximum(1 - 1.5 * noises / np.maximum(signals, 1e-300), 0.0)[:, None, None]
    matrices = trust * matrices + (1 - trust) * variances[..., None] * np.eye(dimension)
    return Gaussians(gaussians.means, Full.from_roots(safe_roots(matrices)), gaussians.weights)
