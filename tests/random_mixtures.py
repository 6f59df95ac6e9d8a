"""Random mixtures of each covariance form, beside the dense matrices that they stand for."""

import numpy as np
from scipy import stats

import workbench as wb

FORMS = ["isotropic", "diagonal", "full", "low_rank"]


def random_mixture(form, count, dimension, rng, scale_spread=0.3, extent=3.0):
    scales = 0.3 * np.exp(scale_spread * rng.normal(size=(count, 1)))
    variances = scales**2 * rng.uniform(0.5, 2, (count, 1 if form == "isotropic" else dimension))
    factors = scales[..., None] * rng.normal(size=(count, dimension, 2))
    matrices = variances[..., None] * np.eye(dimension)
    if form in ("full", "low_rank"):
        matrices = matrices + factors @ factors.transpose(0, 2, 1)
    covariances = {
        "isotropic": wb.Isotropic(variances[:, 0]),
        "diagonal": wb.Diagonal(variances),
        "full": wb.Full(matrices),
        "low_rank": wb.LowRank(variances, factors),
    }[form]
    means = rng.uniform(-extent, extent, (count, dimension))
    return wb.Mixture(means, covariances, rng.uniform(0.2, 1, count)), matrices


def dense_log_densities(points, means, matrices):
    """SciPy's log density of every component at every point, as (n, N)."""
    pairs = zip(means, matrices, strict=True)
    return np.column_stack([stats.multivariate_normal(*pair).logpdf(points) for pair in pairs])
