"""The *survey*: a subsample of a run's evaluations, which its mixture keeps.

When the mixture is a later run's prior, the survey is used to correct it and estimate its error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates, Identity, SideBySide
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.kernels.logspace import log_standard_normal

# Where the true density is this many nats above the mixture's, the mixture has missed something.
UNEXPLAINED = 2.0
MOST_POINTS = 6000
PER_SURVEYED_POINT = ("points", "z", "log_likelihood", "log_density", "errors")
PER_PEAK = ("peak_means", "peak_roots", "peak_log_masses")


def split(coordinates: Coordinates) -> tuple[Coordinates, Coordinates]:
    """A fitted mixture's coordinates as two maps: to its target's unconstrained z, and on to x."""
    if isinstance(coordinates, SideBySide):
        return Identity(coordinates.dimension), coordinates
    if isinstance(coordinates, Chain):
        inner, outer = split(coordinates.outer)
        return Chain(coordinates.inner, inner), outer
    return coordinates, Identity(coordinates.columns)


@dataclass(frozen=True, eq=False)
class ThinnedEvaluations:
    """A thinned record of a run's evaluations.

    Attributes
    ----------
    points, z
        The user's points, and the same in the target's unconstrained coordinates.
    log_density
        The normalised log posterior density in z. It is -inf where the likelihood is zero.
    errors
        The likely error of `log_density`, which is 0 unless the prior was itself a fitted mixture.
    peak_means, peak_roots, peak_log_masses
        Laplace approximations in z of the peaks that were too light to join the mixture.
    explored
        Whether it includes what a search for modes met, far from the posterior.
    """

    points: Array
    z: Array
    log_likelihood: Array
    log_density: Array
    errors: Array
    peak_means: Array
    peak_roots: Array
    peak_log_masses: Array
    explored: bool

    @classmethod
    def of(
        cls, points: Array, z: Array, log_likelihood: Array, log_density: Array
    ) -> "ThinnedEvaluations":
        """Exact values with no peaks, less the points that floating point cannot place."""
        k = z.shape[1]
        no_peaks = np.empty((0, k)), np.empty((0, k, k)), np.empty(0)
        survey = cls(points, z, log_likelihood, log_density, np.zeros(len(z)), *no_peaks, False)
        placed = np.isfinite(points).all(1) & np.isfinite(z).all(1)
        return survey.take(placed & (log_density < np.inf))

    @classmethod
    def join(cls, parts: Sequence["ThinnedEvaluations"]) -> "ThinnedEvaluations":
        """Surveys of one target as one. Beyond a bound, each loses the same share of its points."""
        stride = -(-sum(map(len, parts)) // (2 * MOST_POINTS))
        parts = [part.take(part._thinned(stride)) for part in parts]
        names = (*PER_SURVEYED_POINT, *PER_PEAK)
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, explored=any(part.explored for part in parts))

    def __len__(self) -> int:
        return len(self.z)

    def check(self, columns: int, dimension: int) -> None:
        n, m, k = len(self), len(self.peak_means), dimension
        shapes = [getattr(self, name).shape for name in PER_SURVEYED_POINT + PER_PEAK]
        if shapes != [(n, columns), (n, k), (n,), (n,), (n,), (m, k), (m, k, k), (m,)]:
            raise ValueError("the survey's arrays do not fit together")

    def take(self, rows: Array) -> "ThinnedEvaluations":
        return replace(self, **{name: getattr(self, name)[rows] for name in PER_SURVEYED_POINT})

    def rescaled(self, log_factor: float) -> "ThinnedEvaluations":
        return replace(
            self,
            log_density=self.log_density + log_factor,
            peak_log_masses=self.peak_log_masses + log_factor,
        )

    def _thinned(self, stride: int) -> Array:
        """The rows to keep. The first are the most valuable: the best points of far regions."""
        rows = np.arange(len(self))
        return rows[(rows < MOST_POINTS // (4 * stride)) | (rows % stride == 0)]


@dataclass(frozen=True, eq=False)
class Origin:
    """The result that a mixture belongs to. The arrays are that result's own, and not copies.

    Attributes
    ----------
    fault
        Why that result is not reliable, or None if it is.
    """

    fault: str | None
    limits: Array
    points: Array
    log_weights: Array
    log_likelihood: Array | None
    log_prior: Array | None
    log_evidence: float | None

    def sample_survey(self, coordinates: Coordinates) -> ThinnedEvaluations | None:
        """What the weighted sample alone tells, for a run that kept no survey."""
        if self.log_likelihood is None or self.log_evidence is None:
            return None
        outer = split(coordinates)[1]
        rows = np.random.default_rng(0).permutation(len(self.points))[:MOST_POINTS]
        x, log_likelihood = self.points[rows], self.log_likelihood[rows]
        if self.log_prior is None and not _standard_normal(outer):
            return None
        with np.errstate(all="ignore"):
            z = outer.from_user(x)
            if self.log_prior is None:
                log_prior = log_standard_normal(z)
            else:
                log_prior = self.log_prior[rows] + outer.log_jacobian(z)
        return ThinnedEvaluations.of(
            x, z, log_likelihood, log_likelihood + log_prior - self.log_evidence
        )


def _standard_normal(outer: Coordinates) -> bool:
    """Whether the prior is surely standard normal in z."""
    return isinstance(outer, SideBySide) and all(
        isinstance(part, UnitCube) or part.dimension <= 1 for part in outer.parts
    )
