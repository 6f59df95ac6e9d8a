"""Models of posteriordb, https://github.com/stan-dev/posteriordb."""

import json
from pathlib import Path

import numpy as np
from scipy import special, stats

from comparison.examples import log_mean, log_normal, midpoints
from comparison.references import Tabulated, summarise
from comparison.samplers import Function
from workbench.problems import lotka_volterra
from workbench.problems.challenges import Challenge
from workbench.problems.challenges.challenge import draw_on_grid
from workbench.problems.datasets import read_table


def eight_schools() -> Challenge:
    """`eight_schools_noncentered`. Given tau it is linear and Gaussian, so tau goes on a grid."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    prior = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    prior |= {f"theta_trans{j}": stats.norm(0, 1) for j in range(8)}

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return log_normal(effects, x[:, :1] + x[:, 1:2] * x[:, 2:], errors).sum(1)

    def given(tau: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each effect's variance about mu, and the posterior mean and sd of mu."""
        variances = errors**2 + tau**2
        precision = 1 / 25 + (1 / variances).sum(1, keepdims=True)
        return variances, (effects / variances).sum(1, keepdims=True) / precision, precision**-0.5

    levels = midpoints(0, 1)
    variances, mean, sd = given(prior["tau"].ppf(levels)[:, None])
    marginal = log_normal(effects, mean, np.sqrt(variances)).sum(1)
    marginal += (log_normal(mean, 0, 5) - log_normal(mean, mean, sd))[:, 0]

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        tau = prior["tau"].ppf(draw_on_grid(levels, marginal, n, rng))[:, None]
        variances, mean, sd = given(tau)
        mu = rng.normal(mean, sd)
        offsets = rng.normal(tau * (effects - mu) / variances, errors / np.sqrt(variances))
        return np.hstack([mu, tau, offsets])

    return Challenge(log_likelihood, draw, log_mean(marginal), prior)


def kilpisjarvi(path: Path) -> Challenge:
    """`kilpisjarvi_mod`, a straight line. Its flat prior on sigma is cut at 20, to be proper."""
    data = json.loads(path.read_text())
    years, temperatures = np.array(data["x"], float), np.array(data["y"], float)
    means = np.array([data["pmualpha"], data["pmubeta"]])
    sds = np.array([data["psalpha"], data["psbeta"]])
    prior = dict(zip(["alpha", "beta"], map(stats.norm, means, sds), strict=True))
    prior["sigma"] = stats.uniform(0, 20)

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return log_normal(temperatures, x[:, :1] + x[:, 1:2] * years, x[:, 2:]).sum(1)

    # Along the singular vectors of the design, the data are independent given sigma.
    design = np.column_stack([np.ones_like(years), years])
    left, gains, right = np.linalg.svd(design * sds)
    scores, grid = left.T @ (temperatures - design @ means), midpoints(0, 20)
    spreads = np.hypot(np.pad(gains, (0, len(years) - 2)), grid[:, None])
    marginal = log_normal(scores, 0, spreads).sum(1)

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        sigma = draw_on_grid(grid, marginal, n, rng)[:, None]
        spread = np.hypot(gains, sigma)
        rotated = rng.normal(gains * scores[:2] / spread**2, sigma / spread)
        return np.hstack([means + sds * (rotated @ right), sigma])

    return Challenge(log_likelihood, draw, log_mean(marginal), prior)


def _lynx_hare_model() -> tuple[Function, dict]:
    problem = lotka_volterra.problem()
    prior = {name: each.to_scipy() for name, each in problem.prior.items()}
    return lambda x: problem.formula(x, np), prior


def lynx_hare() -> Tabulated:
    """`hudson_lynx_hare-lotka_volterra`."""
    return Tabulated.stored("lynx_hare", *_lynx_hare_model())


def lynx_hare_reference(seed: int = 0) -> dict:
    """Draws from a Student t in the logarithms, adapted from posteriordb's published moments."""
    (log_likelihood, prior), rng = _lynx_hare_model(), np.random.default_rng(seed)
    published = read_table("lynx_hare_reference")
    mean, shape = np.log(published["mean"]), np.diag((published["sd"] / published["mean"]) ** 2)
    for size in (50_000, 50_000, 50_000, 500_000):
        proposal = stats.multivariate_t(mean, shape, df=6)
        logs = proposal.rvs(size, rng)
        points = np.exp(logs)
        values = np.concatenate([log_likelihood(rows) for rows in np.split(points, 100)])
        log_weights = values + logs.sum(1) - proposal.logpdf(logs)
        log_weights += sum(each.logpdf(points[:, i]) for i, each in enumerate(prior.values()))
        weights = special.softmax(log_weights)
        mean, shape = weights @ logs, np.cov(logs.T, aweights=weights)
    return summarise(points, values, log_weights)
