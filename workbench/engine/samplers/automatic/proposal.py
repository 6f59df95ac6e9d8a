"""The proposal of a round: a defensive mixture (Hesterberg, 1995) built on the fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log, log_sum
from workbench.engine.kernels.mixing import log_mixture
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.kernels.resampling import stratified
from workbench.engine.kernels.threads import slices
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece
from workbench.engine.samplers.automatic.frame import Frame

_TAIL_SHARES = np.array([0.91, 0.07, 0.02])
PRIOR_SHARE = 0.01
_PATCHED, _UNWARPED_SHARE, _UNWARPED_TAIL_SHARES = 8, 0.08, np.array([0.5, 0.4, 0.1])
_EVEN_SHARE, _RELEASED_SHARE = 0.08, 0.12
_EXPLORING = 0.3, np.array([0.6, 0.33, 0.07])
_STRETCHED_SHARE, _HUB_STRETCH, _MAX_HUBS = 0.05, 2.2, 12
_ROUND_TRIP_ERROR, _WORST_CONDITION = 0.1, 1e7
_CHUNK_ENTRIES = 100_000

# Points pulled back through each warp and symmetry, by their ids, with the log Jacobian there.
Pulled = dict[tuple[int, int], tuple[Array, Array]]


@dataclass(frozen=True)
class Proposal:
    """The fit, mixed with widened copies and the prior, and with its weights evened a little.

    A warp that needs many components to correct it is wrong somewhere, and can make mass
    unreachable. So some draws then come from the same components without it. With no fit, this is
    the prior.

    An `exploring` proposal gives far more of its draws to the tails and to light components.
    """

    frame: Frame
    fit: Fit | None
    exploring: bool = False

    @cached_property
    def _parts(self) -> list[tuple[float, "_Widened"]]:
        if self.fit is None:
            return []
        evened = self.fit.shares**0.25
        shares = (1 - _EVEN_SHARE) * self.fit.shares + _EVEN_SHARE * evened / evened.sum()
        parts = [
            (share * within, part)
            for share, piece in zip(shares, self.fit.pieces, strict=True)
            for within, part in _defended(piece, self.exploring)
        ]
        if (released := _released(self.fit, self.frame)) is not None:
            parts = [((1 - _RELEASED_SHARE) * share, part) for share, part in parts]
            parts.append((_RELEASED_SHARE, _Widened(Piece(released), _TAIL_SHARES)))
        return [((1 - PRIOR_SHARE) * share, part) for share, part in parts]

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        shares = [share for share, _ in self._parts]
        picks = stratified(np.array([*shares, 1 - sum(shares)]), n, rng)
        v = np.empty((n, self.frame.dimension))
        for index, draw in enumerate(
            [*(part.draw for _, part in self._parts), self.frame.draw_prior]
        ):
            if count := int((picks == index).sum()):
                v[picks == index] = draw(count, rng)
        return v

    def log_density(self, v: Array, log_prior: Array, pulled: Pulled | None = None) -> Array:
        """`log_prior` is the frame's `log_prior_density` at v. Calls at v can share `pulled`."""
        if not self._parts:
            return log_prior
        pulled, terms = {} if pulled is None else pulled, [log_prior + np.log(PRIOR_SHARE)]
        for share, part in self._parts:
            if (key := (id(part.piece.warp), id(part.piece.image))) not in pulled:
                pulled[key] = part.piece.pull_back(v)
            u, log_jacobian = pulled[key]
            terms.append(part.log_inner_density(u) - log_jacobian + np.log(share))
        return log_sum(np.array(terms), axis=0)


class _Widened:
    """A piece in which each component has two wider copies."""

    def __init__(self, piece: Piece, shares: Array) -> None:
        self.piece, self._shares = piece, shares
        # In more dimensions, less widening already reaches beyond the typical draw.
        self._variances = (1 + 3 / np.sqrt(piece.gaussians.dimension)) ** np.array([0, 1, 3])
        own, every = piece.gaussians, np.arange(len(piece.gaussians))
        self._copies = [own] + [
            own.rebuilt(own.means, own.form.take(every, np.sqrt(variance)), own.weights)
            for variance in self._variances[1:]
        ]

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        gaussians = self.piece.gaussians
        picks = stratified(np.outer(self._shares, gaussians.weights).ravel(), n, rng)
        copies, components = np.divmod(picks, len(gaussians))
        u = np.empty((n, gaussians.dimension))
        for index, copy in enumerate(self._copies):
            if (rows := copies == index).any():
                u[rows] = copy.draw_from(components[rows], rng)
        v = self.piece.push_forward(u)
        if self.piece.warp is not None:
            # Discard draws for which rounding spoils the inverse warp: their density is unknown.
            v[~(np.abs(self.piece.pull_back(v)[0] - u).max(1) < _ROUND_TRIP_ERROR)] = np.inf
        return v

    def log_inner_density(self, u: Array) -> Array:
        chunks = slices(len(u), _CHUNK_ENTRIES // len(self.piece.gaussians))
        return np.concatenate([self._log_chunk(u[rows]) for rows in chunks])

    def _log_chunk(self, u: Array) -> Array:
        distances = self.piece.gaussians.distances(u).T
        parts = [
            log_mixture(distances, log(share * copy.weights) + copy.log_peaks, 1 / variance)
            for copy, share, variance in zip(
                self._copies, self._shares, self._variances, strict=True
            )
        ]
        return log_sum(np.array(parts), axis=0)


def _defended(piece: Piece, exploring: bool) -> list[tuple[float, _Widened]]:
    gaussians, warp = piece.gaussians, piece.warp
    evened = gaussians.weights**0.25
    evened /= evened.sum()
    even_share, tail_shares = _EXPLORING if exploring else (_EVEN_SHARE, _TAIL_SHARES)
    main = gaussians.reweighted((1 - even_share) * gaussians.weights + even_share * evened)
    hubs = [] if warp is None else warp.hubs()[:_MAX_HUBS]
    stretched = _with_stretched_copies(main, hubs) if hubs else main
    widened = _Widened(replace(piece, gaussians=stretched), tail_shares)
    if not hubs or len(gaussians) < _PATCHED:
        return [(1.0, widened)]
    plain = piece.linearised().reweighted(evened)
    assert isinstance(plain.form, Full)
    roots = plain.form.roots
    # Far out in a tail a warp can stretch a component until rounding spoils its density.
    sound = np.flatnonzero(
        np.linalg.cond(roots / np.linalg.norm(roots, axis=2, keepdims=True)) < _WORST_CONDITION
    )
    if not len(sound):
        return [(1.0, widened)]
    unwarped = _Widened(Piece(plain.take(sound)), _UNWARPED_TAIL_SHARES)
    return [(1 - _UNWARPED_SHARE, widened), (_UNWARPED_SHARE, unwarped)]


def _released(fit: Fit, frame: Frame) -> Gaussians | None:
    """With discrete parameters: the fit's moments, with each continuous one in turn at its prior.

    Some discrete values leave a parameter unused, such as the level of an empty segment.
    """
    prior = frame.prior
    discrete = np.isin(prior.inner_names, np.array(prior.names)[prior.discrete])
    if not discrete.any() or discrete.all():
        return None
    own = fit.linearised()
    assert isinstance(own.form, Full)
    mean = own.weights @ own.means
    spreads = np.concatenate([own.form.roots, (own.means - mean)[..., None]], axis=2)
    root = triangular_root(np.hstack(spreads * np.sqrt(own.weights)[:, None, None]))
    masks = np.eye(frame.dimension, dtype=bool)[~discrete]
    roots = [
        triangular_root(np.column_stack([root * ~mask[:, None], prior.scale * mask]))
        for mask in masks
    ]
    means, weights = np.where(masks, prior.centre, mean), np.full(len(masks), 1 / len(masks))
    return own.rebuilt(means, Full.from_roots(np.array(roots)), weights)


def _with_stretched_copies(gaussians: Gaussians, hubs: list[int]) -> Gaussians:
    """Add one standard normal for each hub, stretched along it.

    A *hub* is a coordinate on which the warp's shifts or scales of others depend. Widening in all
    directions at once leaves a ridge or misses a funnel's neck. These components follow the warp
    beyond the draws so far, where mass could otherwise be missed.
    """
    assert isinstance(gaussians.form, Full)
    count, dimension = len(hubs), gaussians.dimension
    roots = np.tile(np.eye(dimension), (count, 1, 1))
    roots[np.arange(count), hubs, hubs] = _HUB_STRETCH
    shares = np.full(count, _STRETCHED_SHARE / count)
    return Gaussians(
        np.concatenate([gaussians.means, np.zeros((count, dimension))]),
        Full.from_roots(np.concatenate([gaussians.form.roots, roots])),
        np.concatenate([(1 - _STRETCHED_SHARE) * gaussians.weights, shares]),
    )
