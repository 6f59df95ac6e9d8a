"""Data and exact answers for the models that the NumPyro and PyMC adapters are tested on."""

import numpy as np
from scipy import integrate, special, stats

Y = np.array([1.2, 0.4, 2.1, 1.6, 0.9, 1.1])
COUNTS = np.array([7, 2, 11])
SCHOOLS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def normal_gamma_answer():
    """The evidence and both posterior means, for variance ~ IG(3, 2), mean ~ N(0, 4 variance)."""
    n = len(Y)
    evidence = stats.multivariate_t(np.zeros(n), 2 / 3 * (np.eye(n) + 4), df=6).logpdf(Y)
    rate = 2 + (Y @ Y - Y.sum() ** 2 / (n + 0.25)) / 2
    return evidence, Y.sum() / (n + 0.25), rate / (2 + n / 2)


def counts_evidence():
    return stats.dirichlet_multinomial(np.ones(3), COUNTS.sum()).logpmf(COUNTS)


def schools_answer(errors=ERRORS):
    """The evidence and the mean of tau, for mu ~ N(0, 5²) and tau ~ HalfCauchy(5)."""

    def moments(tau):
        marginal = stats.multivariate_normal(cov=np.diag(errors**2 + tau**2) + 25)
        return np.array([1, tau]) * marginal.pdf(SCHOOLS) * stats.halfcauchy(0, 5).pdf(tau)

    mass, first = integrate.quad_vec(moments, 0, 500)[0]
    return np.log(mass), first / mass


def assert_evidence(result, exact):
    assert result.reliable, result.warnings
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error + 1e-6


def prior_points(prior, n):
    z = np.random.default_rng(0).standard_normal((n, prior.dimension))
    return z, prior.coordinates.to_user(z)


def assert_normalised(prior, n=20_000):
    """By importance sampling from a normal a little wider than the standard one."""
    z = 1.2 * np.random.default_rng(0).standard_normal((n, prior.dimension))
    ratios = prior.log_density_unconstrained(z) - stats.norm(0, 1.2).logpdf(z).sum(1)
    error = np.exp(ratios).std() / np.sqrt(n)
    assert error < 0.02
    assert abs(special.logsumexp(ratios) - np.log(n)) < 4 * error
