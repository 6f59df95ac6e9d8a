"""Convert a fit to the public `Mixture`, which has one set of coordinates and does not wrap."""

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain
from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece, side_by_side
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.warm_start import gaussians_of

_MARGIN_AT_A_CUT, _MOST_COMPONENTS = 0.03, 2000
_ARCS, _DRAWS_FOR_CUTS = 32, 4000


def rough_mixture(frame: Frame, fit: Fit) -> Mixture:
    """A cheap `Mixture` for each step. If the fit has several pieces, their warps are dropped."""
    piece = fit.pieces[0] if len(fit.pieces) == 1 else Piece(fit.linearised())
    warped = frame.coordinates if piece.warp is None else Chain(piece.warp, frame.coordinates)
    own = piece.gaussians
    return Mixture.wrap(Gaussians(own.means, own.form, own.weights), warped, frame.target.names)


def faithful_mixture(frame: Frame, fit: Fit, seed: int) -> Mixture:
    """An accurate `Mixture`. Parts that it cannot hold exactly are refitted to the fit's draws."""
    rng = np.random.default_rng(seed)
    if frame.periods.any():
        margins = np.where(frame.periods > 0, _MARGIN_AT_A_CUT, frame.straightening.margins)
        wrapped = fit.linearised()
        seams = _emptiest(wrapped, frame.periods, rng)
        wrapped = wrapped.rebuilt(
            wrapped.means - seams * frame.periods, wrapped.form, wrapped.weights
        )
        plain = _cut_open(wrapped, frame, frame.straightened(Straightening(margins)), rng)
        return rough_mixture(frame.straightened(Straightening(margins, seams)), Fit.of(plain))
    if len(fit.pieces) > 1:
        size = 2000 + 10 * frame.dimension**2
        parts = [
            piece.linearised() if piece.warp is None else gaussians_of(piece.draw(size, rng), rng)
            for piece in fit.pieces
        ]
        fit = Fit.of(side_by_side(parts, fit.shares))
    return rough_mixture(frame, fit)


def _emptiest(wrapped: Gaussians, periods: Array, rng: np.random.Generator) -> Array:
    """For each periodic coordinate the quantile at which a cut does least harm; otherwise 0."""
    v, seams = wrapped.draw(_DRAWS_FOR_CUTS, rng), np.zeros(len(periods))
    cuts = np.arange(_ARCS) / _ARCS
    for axis in np.flatnonzero(periods):
        turns = v[:, axis, None] / periods[axis] + 0.5
        seams[axis] = cuts[np.exp(20 * np.cos(2 * np.pi * (turns - cuts))).sum(0).argmin()]
    return seams


def _cut_open(
    wrapped: Gaussians, frame: Frame, opened: Frame, rng: np.random.Generator
) -> Gaussians:
    """A plain component for each turn that a wrapped one makes round the periodic coordinates."""
    size, periodic = 200 + 30 * frame.dimension, frame.periods > 0
    parts: list[tuple[Array, Array, float]] = []
    for k, weight in enumerate(wrapped.weights):
        v = wrapped.draw_from(np.full(size, k), rng)
        jumps = v - wrapped.means[k] - wrapped.unwrap(v - wrapped.means[k], k)
        turns = np.round(jumps[:, periodic] / frame.periods[periodic]).astype(int)
        labels = np.unique(turns, axis=0, return_inverse=True)[1].ravel()
        counts = np.bincount(labels)
        # Turns with too few draws for a covariance share one.
        labels = np.where(counts[labels] > 2 * frame.dimension, labels, len(counts))
        v = opened.straightening.from_user(frame.straightening.to_user(v))
        for label in np.flatnonzero(np.bincount(labels) > 2 * frame.dimension):
            part = v[labels == label]
            root = triangular_root((part - part.mean(0)).T / np.sqrt(len(part)))
            parts.append((part.mean(0), root, weight * len(part)))
    heaviest = sorted(parts, key=lambda part: -part[2])[:_MOST_COMPONENTS]
    means, roots, weights = map(np.array, zip(*heaviest, strict=True))
    return Gaussians(means, Full.from_roots(roots), weights / weights.sum())
