"""The density that a round draws from: the fit, made safe with wider tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import log
from workbench.kernels.resampling import stratified
from workbench.kernels.threads import slices
from workbench.mixture import Full
from workbench.mixture.gaussians import Gaussians
from workbench.samplers.automatic.fit import Fit
from workbench.samplers.automatic.frame import Frame

_TAIL_SHARES = np.array([0.91, 0.07, 0.02])
_PRIOR_SHARE = 0.01
_EVEN_SHARE = 0.08
_FEELER_SHARE, _FEELER_STRETCH, _MAX_HUBS = 0.05, 2.2, 12
_CHUNK_ENTRIES = 100_000


@dataclass(frozen=True)
class Proposal:
    """A fit with defences: wider copies of each component, some prior, and no starved component.

    Without a fit it is the prior alone.
    """

    frame: Frame
    fit: Fit | None

    @cached_property
    def _variances(self) -> Array:
        """In more dimensions, less widening already reaches beyond the typical draw."""
        return (1 + 3 / np.sqrt(self.frame.dimension)) ** np.array([0, 1, 3])

    @cached_property
    def _gaussians(self) -> Gaussians:
        assert self.fit is not None
        gaussians = self.fit.gaussians
        evened = gaussians.weights**0.25
        weights = (1 - _EVEN_SHARE) * gaussians.weights + _EVEN_SHARE * evened / evened.sum()
        gaussians = gaussians.reweighted(weights)
        hubs = [] if self.fit.warp is None else self.fit.warp.hubs()[:_MAX_HUBS]
        return _with_feelers(gaussians, hubs) if hubs else gaussians

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        if self.fit is None:
            return self.frame.draw_prior(n, rng)
        gaussians = self._gaussians
        kinds = (1 - _PRIOR_SHARE) * np.outer(_TAIL_SHARES, gaussians.weights).ravel()
        picks = stratified(np.append(kinds, _PRIOR_SHARE), n, rng)
        fitted = picks < len(kinds)
        tails, components = np.divmod(picks[fitted], len(gaussians))
        offsets = gaussians.form.offsets(components, gaussians.dimension, rng)
        u = gaussians.means[components] + np.sqrt(self._variances[tails, None]) * offsets
        v = np.empty((n, gaussians.dimension))
        v[fitted] = self.fit.push_forward(u)
        v[~fitted] = self.frame.draw_prior(int((~fitted).sum()), rng)
        return v

    def log_density(self, v: Array, log_prior: Array) -> Array:
        """`log_prior` is the frame's `log_prior_density` at v."""
        if self.fit is None:
            return log_prior
        u, log_jacobian = self.fit.pull_back(v)
        chunks = slices(len(u), _CHUNK_ENTRIES // len(self._gaussians))
        widened = np.concatenate([self._log_widened(u[rows]) for rows in chunks]) - log_jacobian
        return np.logaddexp(np.log(1 - _PRIOR_SHARE) + widened, np.log(_PRIOR_SHARE) + log_prior)

    def _log_widened(self, u: Array) -> Array:
        gaussians = self._gaussians
        distances = np.minimum(gaussians.distances(u).T, 1e30).astype(np.float32)
        heights = log(gaussians.weights) + gaussians.log_peaks
        below = np.maximum(heights - heights.max(), -1e30).astype(np.float32)[:, None]
        parts = []
        for share, variance in zip(_TAIL_SHARES, self._variances.tolist(), strict=True):
            terms = below - distances * (0.5 / variance)
            top = terms.max(0)
            terms -= top
            total = np.exp(np.maximum(terms, -60.0, out=terms), out=terms).sum(0)
            constant = heights.max() + np.log(share) - gaussians.dimension * np.log(variance) / 2
            parts.append(top.astype(float) + np.log(total) + constant)
        return np.logaddexp.reduce(parts, axis=0)


def _with_feelers(gaussians: Gaussians, hubs: list[int]) -> Gaussians:
    """Add one standard normal per hub, stretched along it.

    Widening in all directions at once falls off a ridge or misses a funnel's neck. These follow
    the warp out beyond the draws so far, where mass could otherwise hide.
    """
    assert isinstance(gaussians.form, Full)
    count, dimension = len(hubs), gaussians.dimension
    roots = np.tile(np.eye(dimension), (count, 1, 1))
    roots[np.arange(count), hubs, hubs] = _FEELER_STRETCH
    shares = np.full(count, _FEELER_SHARE / count)
    return Gaussians(
        np.concatenate([gaussians.means, np.zeros((count, dimension))]),
        Full.from_roots(np.concatenate([gaussians.form.roots, roots])),
        np.concatenate([(1 - _FEELER_SHARE) * gaussians.weights, shares]),
    )
