"""The coordinates in which the automatic sampler works.

A *frame* is one choice of them, through which the target is evaluated. x is a point in the user's
coordinates, z in the target's unconstrained ones, and v in a frame's. *Straightening* undoes the
nonlinearity of z under a uniform or log-uniform prior, except within a margin of its limits.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from workbench._typing import Array
from workbench.engine.coordinates import Chain
from workbench.engine.coordinates.probing import MarginalMaps, evenly_spread
from workbench.engine.coordinates.straightening import PERIOD, UNCHANGED, Straightening
from workbench.engine.kernels.moments import invert_triangular, triangular_root
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.wrapped import WrappedGaussians, wrap
from workbench.engine.samplers.automatic.archive import EvaluationArchive, Points
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak, as_gaussians
from workbench.engine.samplers.surface import Evaluated, Surface
from workbench.engine.target import Target

_SEARCH_MARGIN, _RUGGED_MARGIN, _NO_MARGIN = 0.02, 0.1, 1e-12
_MARGIN_PER_SD = 6.0
_WIDEST_MARGIN = 0.25


class Frame(Surface):
    """The target's unconstrained coordinates z, straightened to v.

    All frames of a run share one archive, in which they record what they evaluate.
    """

    def __init__(
        self, target: Target, straightening: Straightening, archive: EvaluationArchive | None = None
    ) -> None:
        plain = (straightening.margins == UNCHANGED).all() and not straightening.seams.any()
        super().__init__(target, None if plain else Chain(straightening, target.coordinates))
        self.straightening = straightening
        self.periods = np.zeros(self.dimension)
        self.archive = EvaluationArchive(target.prior) if archive is None else archive

    @classmethod
    def plain(cls, target: Target) -> "Frame":
        return cls(target, Straightening(np.full(target.dimension, UNCHANGED)))

    def straightened(self, straightening: Straightening) -> "Frame":
        return Frame(self.target, straightening, self.archive)

    def suited_to(self, peaks: list[Peak]) -> "Frame":
        """A frame for peaks in z: straightened where they are thin, with cuts far from them."""
        target = self.target
        z, roots = np.array([p.z for p in peaks]), np.array([p.root for p in peaks])
        thinnest = 1 / np.linalg.norm(invert_triangular(roots), axis=1)
        margins = _MARGIN_PER_SD * (thinnest * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)).max(0)
        depths = np.abs(z[0])
        on_edge = (depths > 5) | ((depths > 2) & (depths * np.linalg.norm(roots[0], axis=1) > 0.3))
        straight = evenly_spread(target.prior) & (margins < _WIDEST_MARGIN)
        straight &= ~on_edge | _periodic(target)
        seams = np.zeros(target.dimension)
        for axis in np.flatnonzero(_periodic(target)):
            turns = np.sort(ndtr(z[:, axis]))
            gaps = np.diff(turns, append=turns[0] + 1)
            seams[axis] = (turns[gaps.argmax()] + gaps.max() / 2) % 1
        margins = np.where(straight, np.maximum(margins, _NO_MARGIN), UNCHANGED)
        return self.straightened(Straightening(margins, seams))

    def for_many_modes(self) -> "Frame":
        """A frame that treats equal priors alike, and in which periodic parameters wrap round."""
        margins = np.where(evenly_spread(self.prior), _RUGGED_MARGIN, UNCHANGED)
        margins[self.periodic] = _NO_MARGIN
        frame = self.straightened(Straightening(margins))
        frame.periods = PERIOD * self.periodic
        return frame

    def gaussians_on(self, peaks: list[Peak]) -> Gaussians:
        """A component for each peak in z, weighted by its mass."""
        return self._wrapped(as_gaussians([self.peak_from_z(peak) for peak in peaks]))

    def carried_over(self, fit: Fit, old: "Frame", rng: np.random.Generator) -> Gaussians:
        """The components of a fit in another frame, matched here by the moments of their draws."""
        here, each = self.straightening, 50 + 10 * self.dimension
        # The old frame's cut lies opposite its middle, so no component reaches across that.
        middle = here.from_user(old.straightening.to_user(np.zeros((1, self.dimension))))
        means, roots, weights = [], [], []
        for piece, share in zip(fit.pieces, fit.shares, strict=True):
            for k, weight in enumerate(share * piece.gaussians.weights):
                draws = piece.push_forward(piece.gaussians.draw_from(np.full(each, k), rng))
                v = here.from_user(old.straightening.to_user(draws))
                v = v[(np.abs(v) < 1e50).all(1)]
                v = np.where(self.periods > 0, middle + wrap(v - middle, self.periods), v)
                if len(v) > each / 2:
                    means.append(v.mean(0))
                    roots.append(triangular_root((v - v.mean(0)).T / np.sqrt(len(v))))
                    weights.append(weight)
        form, shares = Full.from_roots(np.array(roots)), np.array(weights) / sum(weights)
        return self._wrapped(Gaussians(np.array(means), form, shares))

    def _wrapped(self, plain: Gaussians) -> Gaussians:
        if not self.periods.any():
            return plain
        return WrappedGaussians(plain.means, plain.form, plain.weights, self.periods)

    def evaluate_located(
        self, z: Array, x: Array, log_prior: Array, divisible: bool = False
    ) -> Plan[Evaluated]:
        evaluated = yield from super().evaluate_located(z, x, log_prior, divisible)
        self.archive.add(self.straightening, evaluated.z, evaluated.log_likelihood)
        return evaluated

    @cached_property
    def profile(self) -> MarginalMaps:
        return MarginalMaps.of(self.prior)

    @cached_property
    def periodic(self) -> Array:
        return _periodic(self.target)

    @property
    def edge_margins(self) -> Array:
        """The margins of the coordinates that may be scale parameters, and NaN for the rest."""
        scale_like = (self.profile.x[[0, -1]] >= 0).all(0) & ~self.periodic
        return np.where(scale_like, self.straightening.margins, np.nan)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Array:
        z = self.prior.spread(rng.standard_normal((n, self.dimension)), rng) if n else None
        return np.empty((0, self.dimension)) if z is None else self.straightening.from_user(z)

    def log_prior_density(self, v: Array) -> Array:
        """The log density of `draw_prior`: the prior, or if that is improper, a stand-in."""
        with np.errstate(all="ignore"):
            z, log_jacobian = self.straightening.push_forward(v)
            values = self.prior.log_spread_density(z) + log_jacobian
        return np.where(np.isfinite(values), values, -np.inf)

    def to_z(self, v: Array, log_density: Array) -> Points:
        z, log_jacobian = self.straightening.push_forward(v)
        return Points(z, log_density - log_jacobian)

    def from_z(self, points: Points) -> tuple[Array, Array]:
        """The points in this frame, with their log density here."""
        v = self.straightening.from_user(points.z)
        return v, points.heights + self.straightening.log_slopes(v, points.z).sum(1)

    def peak_to_z(self, peak: Peak) -> Peak:
        log_slopes = self.straightening.log_slopes(peak.z[None])[0]
        z = self.straightening.to_user(peak.z[None])[0]
        root = peak.root * np.exp(log_slopes)[:, None]
        return Peak(z, peak.height - log_slopes.sum(), root, peak.hits, peak.regular)

    def peak_from_z(self, peak: Peak) -> Peak:
        v = self.straightening.from_user(peak.z[None])
        log_slopes = self.straightening.log_slopes(v)[0]
        root = peak.root * np.exp(-log_slopes)[:, None]
        return Peak(v[0], peak.height + log_slopes.sum(), root, peak.hits, peak.regular)


class SearchFrame(Frame):
    """Straight coordinates for climbing, in which a likelihood is closest to quadratic.

    The height is still the density in z, so the prior gives every peak a finite width.
    """

    def __init__(self, target: Target, archive: EvaluationArchive) -> None:
        margins = np.where(evenly_spread(target.prior), _SEARCH_MARGIN, UNCHANGED)
        super().__init__(target, Straightening(margins), archive)
        self._unbent = Surface(target)

    def locate(self, z: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            return self._unbent.locate(self.straightening.to_user(z))

    @cached_property
    def linear(self) -> Straightening:
        """The straightening that makes uniform parameters linear right up to their edges."""
        straight = self.straightening.margins < UNCHANGED
        return Straightening(np.where(straight, _NO_MARGIN, UNCHANGED))

    def without_margins(self, v: Array) -> Array:
        return self.linear.from_user(self.straightening.to_user(v))

    def peak_to_z(self, peak: Peak) -> Peak:
        return replace(super().peak_to_z(peak), height=peak.height)


def _periodic(target: Target) -> Array:
    """Mask of the periodic coordinates that can be rotated.

    Those are the ones with a prior of their own, now or in an earlier run.
    """
    prior = target.prior
    names = [
        factor.names[0] if len(factor.names) == 1 and factor.draw is None else ""
        for factor in prior.factors
        for _ in range(factor.coordinates.dimension)
    ]
    inherited = np.isin(prior.inner_names, [name for f in prior.factors for name in f.periodic])
    return np.isin(names, np.array(prior.names)[prior.periodic]) | inherited
