"""Radon in homes: a regression with an intercept for each county, in its non-centred form.

    log radon ~ N(alpha[county] + beta floor, sigma_y²)
    alpha[county] = gamma_0 + gamma_1 log uranium[county] + sigma_alpha epsilon[county]

The coefficients have N(0, 10²) priors and each epsilon N(0, 1). sigma_alpha is half-Cauchy with
scale 5, and sigma_y is uniform up to 100. The model is that of Gelman and Hill (2006).
"""

from workbench.problems.radon.model import SHARED, intercepts, predict, problem
from workbench.problems.radon.survey import Survey, read

__all__ = ["SHARED", "Survey", "intercepts", "predict", "problem", "read"]
