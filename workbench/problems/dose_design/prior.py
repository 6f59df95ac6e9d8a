"""What is believed about a new line's curve, and the doses at which it can be tested."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from workbench._typing import Array
from workbench.engine.coordinates import Identity
from workbench.engine.kernels.logspace import normalise
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.em import covariance_matrices
from workbench.problems.dose_design.curves import Wells, logits

NAMES = ("alpha", "beta")

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_WIDENING = 1.4  # so that the nodes reach the tails, where rare outcomes lead


@dataclass(frozen=True, eq=False)
class Prior:
    """A `mixture` over (alpha, beta), for log doses less `centre`, and the candidate `doses`.

    Every design and every outcome is a count for each of `doses`. For other candidates, use
    `dataclasses.replace(prior, doses=...)`.
    """

    mixture: Mixture
    doses: Array
    centre: float

    def __post_init__(self) -> None:
        mixture = self.mixture
        if mixture.dimension != 2 or not isinstance(mixture.coordinates, Identity):
            raise ValueError("mixture must be plainly Gaussian, over alpha and beta.")
        held = mixture.gaussians.take(np.flatnonzero(mixture.weights))
        vars(self)["mixture"] = Mixture(held.means, Full(covariance_matrices(held)), held.weights)
        vars(self)["doses"] = checked_doses(self.doses)

    @property
    def x(self) -> Array:
        """The centred log doses."""
        return np.log(self.doses) - self.centre

    def chances(self, curves: Array) -> Array:
        """The chance that a well responds, as (..., doses), for curves of shape (..., 2)."""
        return expit(logits(np.asarray(curves), self.x))

    def log_ec50(self, curves: Array) -> Array:
        """The log of the dose at which each curve crosses one half."""
        with np.errstate(divide="ignore"):
            return self.centre - curves[..., 0] / curves[..., 1]

    def moment_matched(self) -> Self:
        """With one Gaussian in place of the mixture, of the same mean and covariance."""
        weights, means = self.mixture.weights, self.mixture.means
        offsets = means - weights @ means
        spread = self.mixture.covariances + offsets[:, :, None] * offsets[:, None, :]
        single = Mixture([weights @ means], Full([np.tensordot(weights, spread, 1)]))
        return replace(self, mixture=single)

    def nodes(self, n: int) -> tuple[Array, Array]:
        """About n curves and their weights, on a sunflower spiral for each component."""
        mixture, curves, weights = self.mixture, [], []
        sizes = np.ceil(n * np.sqrt(mixture.weights) / np.sqrt(mixture.weights).sum())
        roots = np.linalg.cholesky(mixture.covariances)
        for size, weight, mean, root in zip(
            sizes, mixture.weights, mixture.means, roots, strict=True
        ):
            places = np.arange(size) + 0.5
            radii, angles = np.sqrt(-2 * np.log1p(-places / size)), places * _GOLDEN_ANGLE
            spiral = _WIDENING * radii * np.array([np.cos(angles), np.sin(angles)])
            curves.append(mean + (root @ spiral).T)
            weights.append(weight * normalise((1 - _WIDENING**2) * radii**2 / 2))
        return np.concatenate(curves), np.concatenate(weights)

    def wells(self, counts: ArrayLike, responded: ArrayLike | None = None) -> Wells:
        """A design and its outcome, checked against the doses."""
        design = self._counts("counts", counts)
        outcome = 0 * design if responded is None else self._counts("responded", responded)
        if (outcome > design).any():
            dose = self.doses[np.argmax(outcome > design)]
            raise ValueError(f"At dose {dose:g}, more wells responded than were tested.")
        return Wells(self.x, design, outcome)

    def _counts(self, name: str, given: ArrayLike) -> Array:
        counts = np.asarray(given, float)
        if counts.shape != self.doses.shape:
            raise ValueError(f"{name} needs a number for each of the {len(self.doses)} doses.")
        if not (np.isfinite(counts) & (counts >= 0) & (counts == counts.round())).all():
            raise ValueError(f"{name} must be whole numbers of at least 0, not {given!r:.80}.")
        return counts.astype(int)


def checked_doses(given: ArrayLike) -> Array:
    doses = np.array(given, float, ndmin=1)
    if doses.ndim != 1 or not doses.size or not (np.isfinite(doses) & (doses > 0)).all():
        raise ValueError(f"doses must list numbers above 0, not {given!r:.80}.")
    return doses
