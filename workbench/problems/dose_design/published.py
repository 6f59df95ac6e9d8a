"""The prior, the design rule and the update as Huang (2025) has them, in Section 4.2.8."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from workbench._checks import check_count
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import entropy
from workbench.engine.mixture import Full, Mixture
from workbench.engine.mixture.clustering import k_means
from workbench.engine.mixture.em import refit_weights
from workbench.problems.dose_design.curves import laplace
from workbench.problems.dose_design.designs import single_well_gains
from workbench.problems.dose_design.prior import Prior
from workbench.problems.dose_design.screen import Screen

_FIT_PRECISION, _RIDGE = 0.01, 0.01
_WEIGHT_STEPS, _NEWTON_STEPS = 500, 100
_ENTROPY_BONUS = 0.02


def line_fits(screen: Screen) -> Array:
    """Each line's best curve for its binarised outcomes, under N(0, 10²) priors, as (lines, 2)."""
    records, index = screen.binarised().distinct()
    return laplace(records, np.zeros(2), _FIT_PRECISION * np.eye(2))[0][index]


def clustered_prior(screen: Screen, *, components: int = 5, seed: Seed = 0) -> Prior:
    """Appendix K: k-means on the `line_fits`, a Gaussian for each cluster, and refitted weights.

    The weights maximise the likelihood of the fits. A cluster of ties has only the ridge of 0.01
    for its variance. The paper refills empty clusters at random; here they are left out.
    """
    fits = line_fits(screen).round(8)
    masses, rng = np.full(len(fits), 1 / len(fits)), np.random.default_rng(seed)
    labels = k_means(fits, masses, check_count("components", components), rng)
    clusters = [fits[labels == label] for label in range(labels.max() + 1)]
    spreads = np.array([np.cov(each.T, ddof=min(len(each) - 1, 1)) for each in clusters])
    means = [each.mean(axis=0) for each in clusters]
    start = Mixture(means, Full(spreads + _RIDGE * np.eye(2)), np.bincount(labels))
    weights = refit_weights(start.gaussians, fits, masses, _WEIGHT_STEPS).weights
    return Prior(start.with_weights(weights), screen.doses, screen.centre)


def surrogate(prior: Prior, counts: ArrayLike) -> float:
    """Equation 40: the wells' separate gains added up, which is an upper bound on `information`."""
    return float(prior.wells(counts).tested @ single_well_gains(prior))


def surrogate_design(prior: Prior, wells: int, *, floor: int = 1) -> Array:
    """LMA-EIG: `floor` wells at each dose, and the rest added greedily by the `surrogate`.

    Its score gains 0.02 times the number of wells times the entropy of their shares. With neither
    floor nor bonus it would be Algorithm 2, which puts every well on one dose.
    """
    gains = single_well_gains(prior)
    counts = np.full(len(gains), check_count("floor", floor, 0))
    if check_count("wells", wells) < counts.sum():
        raise ValueError(f"The floor takes {counts.sum()} wells, but there are {wells}. Lower it.")
    while counts.sum() < wells:
        choices = counts + np.eye(len(gains), dtype=int)
        spreads = np.array([entropy(choice / choice.sum()) for choice in choices])
        counts = choices[np.argmax(gains + _ENTROPY_BONUS * wells * spreads)]
    return counts


def reversed_update(prior: Prior, counts: ArrayLike, responded: ArrayLike) -> Mixture:
    """The paper's Laplace step, with the sign of the likelihood's gradient reversed.

    This is no posterior. It is here because it gives the EC50s of the paper's Table 31.
    """
    wells, single = prior.wells(counts, responded), prior.moment_matched().mixture
    curve = mean = single.means[0]
    precision = np.linalg.inv(single.covariances[0])
    for _ in range(_NEWTON_STEPS):
        gradient, fisher = wells.derivatives(curve)
        curve = curve - np.linalg.solve(fisher + precision, gradient + precision @ (curve - mean))
    return Mixture([curve], Full([np.linalg.inv(wells.derivatives(curve)[1] + precision)]))


def delta_method(prior: Prior, modes: Array, covariances: Array) -> Array:
    """The EC50 of each mode, between the ends of its linearised 95% interval, as (..., 3)."""
    ec50, slope = np.exp(prior.log_ec50(modes)), modes[..., 1]
    gradient = np.stack([-1 / slope, modes[..., 0] / slope**2], axis=-1)
    relative_sd = np.sqrt(np.einsum("...i,...ij,...j->...", gradient, covariances, gradient))
    return ec50[..., None] * (1 + relative_sd[..., None] * ndtri(0.975) * np.array([-1, 0, 1]))
