"""Models with integers and categories, each with its exact evidence and one exact marginal."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

import workbench as wb


@dataclass
class Model:
    """`log_terms` has the log evidence of each value of the first parameter, prior included."""

    prior: dict
    log_likelihood: object
    values: np.ndarray
    log_terms: np.ndarray

    @property
    def log_evidence(self):
        return logsumexp(self.log_terms)

    def cdf_error(self, result):
        found = (result.points[:, :1] <= self.values).T @ result.weights
        return np.abs(found - softmax(self.log_terms).cumsum()).max()


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def linear_evidence(design, y, noise, scale):
    covariance = noise**2 * np.eye(len(y)) + scale**2 * design @ design.T
    return stats.multivariate_normal(cov=covariance).logpdf(y)


def coefficients(count, scale):
    return stats.norm(np.zeros(count), scale)


def scattered_peaks(count=20, dimension=3):
    """Each option has its peak in another place, from 0.3 to 0.003 wide, and a like mass."""
    rng = np.random.default_rng(1)
    centres, widths = rng.normal(size=(count, dimension)), np.geomspace(0.3, 0.003, count)[:, None]
    masses = log_normal(centres, 0, np.hypot(1, widths)).sum(1)
    offsets = rng.normal(size=count) - masses

    def log_likelihood(x):
        k = x[:, 0].astype(int)
        return offsets[k] + log_normal(x[:, 1:], centres[k], widths[k]).sum(1)

    prior = {"k": wb.Choice([f"law {k}" for k in range(count)]), "b": coefficients(dimension, 1)}
    return Model(prior, log_likelihood, np.arange(count), offsets + masses - np.log(count))


def rare_option():
    """No draw from the prior meets the option that holds half of the posterior."""
    centres, offsets = np.array([1.0, -1.0]), np.array([0.0, np.log(1e7)])

    def log_likelihood(x):
        k = x[:, 0].astype(int)
        return offsets[k] + log_normal(x[:, 1:], centres[k, None], 0.02).sum(1)

    terms = 2 * log_normal(centres, 0, np.hypot(1, 0.02)) + offsets + np.log([1 - 1e-7, 1e-7])
    prior = {"k": wb.Choice(["usual", "rare"], [1 - 1e-7, 1e-7]), "b": coefficients(2, 1)}
    return Model(prior, log_likelihood, np.arange(2), terms)


def polynomial_degree(most=6):
    t = np.linspace(-1, 1, 50)
    y = 1 - t + 0.8 * t**2 + 0.25 * t**3 + 0.1 * np.random.default_rng(2).normal(size=50)
    powers = t[:, None] ** np.arange(most)

    def log_likelihood(x):
        return log_normal(y, (x[:, 1:] * (np.arange(most) <= x[:, :1])) @ powers.T, 0.1).sum(1)

    terms = [linear_evidence(powers[:, : k + 1], y, 0.1, 1.0) for k in range(most)]
    prior = {"degree": stats.randint(0, most), "b": coefficients(most, 1)}
    return Model(prior, log_likelihood, np.arange(most), np.array(terms) - np.log(most))


def variable_selection(count=6):
    rng = np.random.default_rng(3)
    design = rng.normal(size=(40, count))
    y = design[:, :3] @ [0.22, 1.0, -0.6] + 0.5 * rng.normal(size=40)

    def log_likelihood(x):
        return log_normal(y, (x[:, :count] * x[:, count:]) @ design.T, 0.5).sum(1)

    masks = np.array(list(itertools.product([False, True], repeat=count)))
    terms = np.array([linear_evidence(design[:, mask], y, 0.5, 1.0) for mask in masks])
    prior = {"used": stats.bernoulli(np.full(count, 0.5)), "b": coefficients(count, 1)}
    halves = logsumexp(terms.reshape(2, -1), axis=1) - count * np.log(2)
    return Model(prior, log_likelihood, np.arange(2), halves)


def population_size():
    """Counts fix the product of a population and a chance of detection: a long ridge."""
    counts = np.random.default_rng(4).binomial(800, 0.3, 20)
    size, total = stats.nbinom(10, 0.01), counts.sum()

    def log_choices(n):
        rest = np.maximum(n[:, None] - counts, 0)
        terms = gammaln(n[:, None] + 1) - gammaln(counts + 1) - gammaln(rest + 1)
        return np.where(n >= counts.max(), terms.sum(1), -np.inf)

    def log_likelihood(x):
        n, p = x.T
        return log_choices(n) + total * np.log(p) + (20 * n - total) * np.log1p(-p)

    n = np.arange(counts.max(), 6000)
    terms = size.logpmf(n) + log_choices(n) + betaln(total + 1, 20 * n - total + 1)
    return Model({"n": size, "p": stats.uniform()}, log_likelihood, n, terms)


def narrow_in_a_wide_range():
    def log_likelihood(x):
        return log_normal(x[:, 0], 712_345.3, 1.5) + log_normal(x[:, 1], 1, 0.1)

    k = np.arange(712_300, 712_400)
    terms = log_normal(k, 712_345.3, 1.5) - np.log(1e6) + log_normal(1, 0, np.hypot(1, 0.1))
    return Model({"k": stats.randint(0, 10**6), "b": stats.norm()}, log_likelihood, k, terms)


def cycle_count():
    """A phase fixes the distance within a wavelength, so each count has its own thin peak."""

    def log_likelihood(x):
        k, distance = x.T
        return log_normal(distance - k, 0.3, 0.01) + log_normal(distance, 41.0, 3.0)

    k, sd = np.arange(100), 1 / np.hypot(1 / 3.0, 1 / 30)
    mean = sd**2 * (41 / 9 + 50 / 900)
    terms = log_normal(k + 0.3, mean, np.hypot(sd, 0.01)) + log_normal(41, 50, np.hypot(3, 30))
    prior = {"k": stats.randint(0, 100), "distance": stats.norm(50, 30)}
    return Model(prior, log_likelihood, k, terms - np.log(100))


def far_tail():
    def log_likelihood(x):
        return log_normal(x[:, 0], 60, 1.0)

    k = np.arange(120)
    terms = stats.poisson(3).logpmf(k) + log_normal(k, 60, 1.0)
    return Model({"k": stats.poisson(3)}, log_likelihood, k, terms)


def unrelated_values():
    """Neighbouring integers say nothing of each other, as with the length of a cycle."""
    rng = np.random.default_rng(5)
    centres, offsets = rng.normal(size=60), 6 * rng.normal(size=60)

    def log_likelihood(x):
        k = x[:, 0].astype(int)
        return offsets[k] + log_normal(x[:, 1:], centres[k, None], 0.03).sum(1)

    terms = offsets + 2 * log_normal(centres, 0, np.hypot(1, 0.03)) - np.log(60)
    prior = {"k": stats.randint(0, 60), "b": coefficients(2, 1)}
    return Model(prior, log_likelihood, np.arange(60), terms)


def hidden_period():
    """A trend fits better than the wave's false peaks, and its true peak is narrow."""
    rng = np.random.default_rng(6)
    t = np.sort(rng.uniform(-20, 20, 60))
    y = 0.6 * np.sin(3.7 * t) + 0.033 * t + 0.2 * rng.normal(size=60)

    def log_likelihood(x):
        k, f, a, b = x.T[..., None]
        wave = a * np.sin(f * t) + b * np.cos(f * t)
        return log_normal(y, np.where(k == 0, a + b * t, wave), 0.2).sum(1)

    grid = 0.5 + 9.5 * (np.arange(8000) + 0.5) / 8000
    designs = np.stack([np.sin(grid[:, None] * t), np.cos(grid[:, None] * t)], 2)
    precisions = designs.swapaxes(1, 2) @ designs / 0.04 + np.eye(2)
    sums = designs.swapaxes(1, 2) @ y / 0.04
    fits = (sums * np.linalg.solve(precisions, sums[..., None])[..., 0]).sum(1)
    waves = (fits - np.linalg.slogdet(precisions)[1]) / 2 + log_normal(y, 0, 0.2).sum()
    trend = linear_evidence(np.column_stack([np.ones(60), t]), y, 0.2, 1.0)
    prior = {"law": wb.Choice(["trend", "wave"]), "f": stats.uniform(0.5, 9.5)}
    terms = np.array([trend, logsumexp(waves) - np.log(8000)]) - np.log(2)
    return Model(prior | {"b": coefficients(2, 1)}, log_likelihood, np.arange(2), terms)


def ordered_steps(n=40):
    t = np.arange(n)
    y = np.select([t < 12, t < 20], [0.0, 1.5], 0.4) + np.random.default_rng(7).normal(size=n)

    def log_likelihood(x):
        levels = np.where(t < x[:, :1], x[:, 2:3], np.where(t < x[:, 1:2], x[:, 3:4], x[:, 4:]))
        return log_normal(y, levels, 1.0).sum(1)

    terms = np.full((n, n), -np.inf)
    for i, j in itertools.combinations_with_replacement(range(n), 2):
        design = np.column_stack([t < i, (t >= i) & (t < j), t >= j]).astype(float)
        terms[i, j] = linear_evidence(design, y, 1.0, 2.0) + np.log((2 - (i == j)) / n**2)
    prior = {("first", "second"): wb.Ordered(stats.randint(0, n)), "level": coefficients(3, 2)}
    return Model(prior, log_likelihood, t, logsumexp(terms, axis=1))


def only_integers():
    """Their sum is known far better than their difference."""

    def log_likelihood(x):
        return log_normal(x[:, 0] + x[:, 1], 150, 0.4) + log_normal(x[:, 0] - x[:, 1], 20, 12)

    k = np.arange(200)
    table = log_likelihood(np.array(list(itertools.product(k, k)))).reshape(200, 200)
    prior = {"a": stats.randint(0, 200), "b": stats.randint(0, 200)}
    return Model(prior, log_likelihood, k, logsumexp(table, axis=1) - 2 * np.log(200))


def two_choices(first=3, second=4):
    rng = np.random.default_rng(8)
    centres, offsets = rng.normal(size=(first, second, 2)), rng.normal(size=(first, second))

    def log_likelihood(x):
        i, j = x[:, :2].astype(int).T
        return offsets[i, j] + log_normal(x[:, 2:], centres[i, j], 0.02).sum(1)

    terms = offsets + log_normal(centres, 0, np.hypot(1, 0.02)).sum(2) - np.log(first * second)
    prior = {"i": wb.Choice(range(first)), "j": wb.Choice(range(second)), "b": coefficients(2, 1)}
    return Model(prior, log_likelihood, np.arange(first), logsumexp(terms, axis=1))


def many_combinations():
    return two_choices(8, 8)


MODELS = [
    scattered_peaks,
    rare_option,
    polynomial_degree,
    variable_selection,
    population_size,
    narrow_in_a_wide_range,
    cycle_count,
    far_tail,
    unrelated_values,
    hidden_period,
    ordered_steps,
    only_integers,
    two_choices,
    many_combinations,
]
