"""Everyday model fits with one smooth mode, on simulated data, for measuring the surrogate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln

from workbench._typing import Array
from workbench.engine.target import Target


@dataclass(frozen=True)
class SmoothModel:
    """A prior, and a log-likelihood over rows of points."""

    prior: dict[str, Any]
    log_likelihood: Callable[[Array], Array]

    def target(self) -> Target:
        return Target(self.log_likelihood, self.prior, vectorized=True)


def _between(low: float, high: float) -> Any:
    return stats.uniform(low, high - low)


def _normals(name: str, count: int, sd: float) -> dict[str, Any]:
    return {f"{name}{k}": stats.norm(0, sd) for k in range(count)}


def _log_normal(residuals: Array, sd: Array | float) -> Array:
    return (-0.5 * (residuals / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))).sum(1)


def _curve(prior: dict[str, Any], mean: Callable[..., Array], truth: list[float]) -> SmoothModel:
    """`mean` takes all parameters but the last, which is the sd of the noise."""
    exact = mean(*truth[:-1])
    seen = exact + truth[-1] * np.random.default_rng(0).normal(size=len(exact))
    return SmoothModel(prior, lambda x: _log_normal(seen - mean(*x.T[:-1, :, None]), x[:, -1:]))


def _predictors(rows: int, columns: int, rng: np.random.Generator) -> Array:
    """An intercept, and correlated columns that are not centred."""
    table = 1 + rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    table[:, 0] = 1
    return table


def gamma_sample() -> SmoothModel:
    """The shape and rate of a gamma distribution, from 40 values."""
    seen = np.random.default_rng(0).gamma(3.0, 2.0, 40)

    def log_likelihood(x: Array) -> Array:
        shape, rate = x.T
        per_value = shape * np.log(rate) - gammaln(shape) - rate * seen.mean()
        return len(seen) * (per_value + (shape - 1) * np.log(seen).mean())

    return SmoothModel(
        {"shape": stats.expon(scale=10), "rate": stats.expon(scale=5)}, log_likelihood
    )


def enzyme() -> SmoothModel:
    """Michaelis-Menten kinetics, from twelve rates."""
    dose = np.geomspace(0.02, 1.1, 12)
    prior = {"top": _between(0, 1000), "half": stats.loguniform(1e-3, 10)}
    prior |= {"noise": stats.halfnorm(0, 50)}
    return _curve(prior, lambda top, half: top * dose / (half + dose), [210, 0.07, 10])


def decay() -> SmoothModel:
    """An exponential decay onto a background."""
    time = np.linspace(0, 10, 50)
    prior = {"height": _between(0, 100), "lifetime": stats.loguniform(0.1, 100)}
    prior |= {"level": stats.norm(0, 10), "noise": stats.loguniform(0.01, 10)}
    return _curve(prior, lambda a, life, level: a * np.exp(-time / life) + level, [20, 3, 1, 0.5])


def growth() -> SmoothModel:
    """Logistic growth towards a capacity."""
    time = np.arange(30.0)
    prior = {"capacity": stats.lognorm(1, scale=300), "rate": _between(0, 2)}
    prior |= {"middle": stats.norm(15, 10), "noise": stats.halfcauchy(0, 10)}

    def mean(capacity: Array, rate: Array, middle: Array) -> Array:
        return capacity * (1 + np.tanh(rate * (time - middle) / 2)) / 2

    return _curve(prior, mean, [500, 0.3, 20, 12])


def counts() -> SmoothModel:
    """A Poisson regression with five coefficients."""
    rng = np.random.default_rng(0)
    table = _predictors(100, 5, rng)
    seen = rng.poisson(np.exp(table @ [1.0, 0.3, -0.2, 0.1, 0.2]))

    def log_likelihood(x: Array) -> Array:
        log_rates = np.minimum(x @ table.T, 500)
        return (seen * log_rates - np.exp(log_rates) - gammaln(seen + 1)).sum(1)

    return SmoothModel(_normals("slope", 5, 2), log_likelihood)


def spectral_line() -> SmoothModel:
    """An emission line on a sloping continuum."""
    place = np.linspace(-5, 5, 120)
    prior = {"height": _between(0, 30), "centre": _between(-2, 2), "width": _between(0.2, 3)}
    prior |= {"level": stats.norm(0, 20), "slope": stats.norm(0, 2), "noise": _between(0, 10)}

    def mean(height: Array, centre: Array, width: Array, level: Array, slope: Array) -> Array:
        return height * np.exp(-0.5 * ((place - centre) / width) ** 2) + level + slope * place

    return _curve(prior, mean, [8, 0.4, 0.8, 10, 0.3, 1])


def outliers() -> SmoothModel:
    """A regression with Student-t noise of unknown scale and tail."""
    rng = np.random.default_rng(0)
    table = _predictors(150, 4, rng)
    seen = table @ [2.0, -1.0, 0.5, 0.0] + 0.7 * rng.standard_t(4, 150)

    def log_likelihood(x: Array) -> Array:
        return stats.t.logpdf(seen, x[:, 5:], x[:, :4] @ table.T, x[:, 4:5]).sum(1)

    prior = _normals("slope", 4, 10) | {"scale": stats.halfcauchy(0, 2.5)}
    return SmoothModel(prior | {"freedom": stats.gamma(2, scale=10)}, log_likelihood)


def autoregression() -> SmoothModel:
    """A series of 200 values that each depend on the five before."""
    rng, series = np.random.default_rng(0), np.zeros(205)
    for t in range(5, 205):
        series[t] = series[t - 5 : t] @ [-0.3, 0.0, 0.1, 0.4, 0.7] + 0.15 * rng.normal()
    lags = np.lib.stride_tricks.sliding_window_view(series[:-1], 5)
    prior = {"level": stats.norm(0, 10)} | _normals("lag", 5, 10)
    return SmoothModel(
        prior | {"noise": stats.halfcauchy(0, 2.5)},
        lambda x: _log_normal(series[5:] - x[:, :1] - x[:, 1:6] @ lags.T, x[:, 6:]),
    )


def yes_or_no() -> SmoothModel:
    """A logistic regression with eight coefficients."""
    rng = np.random.default_rng(0)
    table = _predictors(200, 8, rng)
    signs = np.sign(table @ [-0.5, 1, -0.8, 0.3, 0, 0.5, -0.3, 0.1] + rng.logistic(size=200))
    return SmoothModel(
        _normals("slope", 8, 5), lambda x: -np.logaddexp(0, -signs * (x @ table.T)).sum(1)
    )


def regression() -> SmoothModel:
    """A linear regression with nine coefficients and unknown noise."""
    rng = np.random.default_rng(0)
    table = _predictors(80, 9, rng) * np.geomspace(1, 30, 9)
    seen = table @ (3 * rng.normal(size=9) / np.geomspace(1, 30, 9)) + 2 * rng.normal(size=80)
    return SmoothModel(
        _normals("slope", 9, 20) | {"noise": _between(0, 50)},
        lambda x: _log_normal(seen - x[:, :9] @ table.T, x[:, 9:]),
    )


SMOOTH = {
    make.__name__: make
    for make in (
        gamma_sample,
        enzyme,
        decay,
        growth,
        counts,
        spectral_line,
        outliers,
        autoregression,
        yes_or_no,
        regression,
    )
}
