"""The ways from inner values to the value of a PyMC variable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob.transforms import IntervalTransform

from workbench.integrations.models.sites import Shape, SiteDistribution

_LOG, _LOG_ODDS, _SIMPLEX = map(type, (transforms.log, transforms.logodds, transforms.simplex))

# The arguments are those of each distribution's Op, which are not always those of its class.
_FAMILIES: dict[str, Callable[..., SiteDistribution]] = {
    "Normal": lambda mu, sigma: SiteDistribution("norm", (), mu, sigma),
    "Cauchy": lambda loc, scale: SiteDistribution("cauchy", (), loc, scale),
    "Laplace": lambda mu, b: SiteDistribution("laplace", (), mu, b),
    "Logistic": lambda mu, s: SiteDistribution("logistic", (), mu, s),
    "Gumbel": lambda mu, beta: SiteDistribution("gumbel_r", (), mu, beta),
    "StudentT": lambda nu, mu, sigma: SiteDistribution("t", (nu,), mu, sigma),
    "Uniform": lambda low, high: SiteDistribution("uniform", (), low, high - low),
    "Beta": lambda alpha, beta: SiteDistribution("beta", (alpha, beta)),
    "HalfNormal": lambda loc, sigma: SiteDistribution("halfnorm", (), loc, sigma),
    "HalfCauchy": lambda beta: SiteDistribution("halfcauchy", scale=beta),
    "Exponential": lambda scale: SiteDistribution("expon", scale=scale),
    "Gamma": lambda alpha, scale: SiteDistribution("gamma", (alpha,), scale=scale),
    "InverseGamma": lambda alpha, beta: SiteDistribution("invgamma", (alpha,), scale=beta),
    "LogNormal": lambda mu, sigma: SiteDistribution("lognorm", (sigma,), scale=pt.exp(mu)),
    "Weibull": lambda alpha, beta: SiteDistribution("weibull_min", (alpha,), scale=beta),
    "Pareto": lambda alpha, m: SiteDistribution("pareto", (alpha,), scale=m),
    "TruncatedNormal": lambda mu, sigma, low, high: SiteDistribution(
        "truncnorm", ((low - mu) / sigma, (high - mu) / sigma), mu, sigma
    ),
    "Dirichlet": lambda a: SiteDistribution("dirichlet", (a,)),
    "MvNormal": lambda mu, cov: SiteDistribution("multivariate_normal", (mu, cov)),
    "Bernoulli": lambda p: SiteDistribution("bernoulli", (p,)),
    "Binomial": lambda n, p: SiteDistribution("binom", (n, p)),
    "Categorical": lambda p: SiteDistribution("categorical", (p,)),
    "Poisson": lambda mu: SiteDistribution("poisson", (mu,)),
    "DiscreteUniform": lambda low, high: SiteDistribution("randint", (low, high + 1)),
}
_INTEGER_LIMITS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "Bernoulli": lambda p: (0, 1),
    "Binomial": lambda n, p: (0, n),
    "BetaBinomial": lambda n, alpha, beta: (0, n),
    "Categorical": lambda p: (0, None if p.type.shape[-1] is None else p.type.shape[-1] - 1),
    "DiscreteUniform": lambda low, high: (low, high),
    "Geometric": lambda p: (1, None),
    "NegativeBinomial": lambda n, p: (0, None),
    "Poisson": lambda mu: (0, None),
}
_NAMES = {
    getattr(pm, name).rv_type: name for name in (*_FAMILIES, *_INTEGER_LIMITS, "ZeroSumNormal")
}
# The transform that leaves each family's support whole. None does so too.
_OWN_TRANSFORMS = {
    **dict.fromkeys(("HalfNormal", "HalfCauchy", "Exponential", "Gamma", "InverseGamma"), _LOG),
    **dict.fromkeys(("LogNormal", "Weibull"), _LOG),
    "Beta": _LOG_ODDS,
    "Dirichlet": _SIMPLEX,
    "ZeroSumNormal": transforms.ZeroSumTransform,
}
_BOUNDS = {"Uniform": slice(0, 2), "TruncatedNormal": slice(2, 4), "Pareto": slice(1, 2)}


@dataclass(frozen=True)
class PyMCTransform:
    """A map from inner values to a variable's value, and back. Its graphs may hold other RVs.

    Attributes
    ----------
    family
        That of the inner values: with its `loc` and `scale` if the route is `direct`, and without
        otherwise. None if it is not known, and then `log_jacobian` is needed.
    """

    family: SiteDistribution | None
    inner_shape: Shape
    forward: Callable[[Any], Any] = lambda v: v
    inverse: Callable[[Any], Any] = lambda x: x
    log_jacobian: Callable[[Any], Any] = pt.zeros_like
    direct: bool = False


def routes(
    rv: Any, transform: Any, shape: Shape, unconstrained_shape: Shape
) -> Iterator[PyMCTransform]:
    """The best come first, and the last one serves for any distribution."""
    if keeps_support(rv, transform):
        name, arguments = _NAMES[type(rv.owner.op)], parameters(rv)
        if name in _FAMILIES:
            family = _FAMILIES[name](*arguments)
            yield PyMCTransform(family, shape, direct=True)
            yield _shifted(family, shape)
        if name == "LogNormal":
            yield _shifted(SiteDistribution("norm", (), *arguments), shape, transforms.log)
        if name == "ZeroSumNormal" and transform is not None:
            yield _shifted(
                SiteDistribution("norm", scale=arguments[0]), unconstrained_shape, transform
            )
        if name == "MvNormal":
            yield _correlated(arguments[0], arguments[1], shape)
    if is_discrete(rv) or is_circular(transform):
        yield PyMCTransform(None, shape, direct=True)
    elif transform is None:
        yield PyMCTransform(None, shape)
    elif isinstance(transform, transforms.CholeskyCovPacked):
        yield _rows_and_lengths(shape)
    else:
        inputs = rv.owner.inputs
        yield PyMCTransform(
            None,
            unconstrained_shape,
            lambda v: transform.backward(v, *inputs),
            lambda x: transform.forward(x, *inputs),
            lambda v: transform.log_jac_det(v, *inputs),
        )


def limits(rv: Any, transform: Any) -> tuple[Any, Any]:
    """Numbers or graphs, with None for no limit."""
    if (name := _NAMES.get(type(rv.owner.op))) in _INTEGER_LIMITS:
        return _INTEGER_LIMITS[name](*parameters(rv))
    if isinstance(transform, IntervalTransform):
        return transform.args_fn(*rv.owner.inputs)
    if isinstance(transform, _LOG_ODDS | _SIMPLEX):
        return 0, 1
    return 0 if isinstance(transform, _LOG) else None, None


def parameters(rv: Any) -> list[Any]:
    """In double precision, since PyTensor stores a small whole number in a single byte."""
    return [each.astype(np.float64) for each in rv.owner.op.dist_params(rv.owner)]


def is_discrete(rv: Any) -> bool:
    return np.dtype(rv.dtype).kind in "biu"


def is_circular(transform: Any) -> bool:
    return isinstance(transform, type(transforms.circular))


def keeps_support(rv: Any, transform: Any) -> bool:
    """Whether the family is known, and so is that the transform cuts nothing from it."""
    if (name := _NAMES.get(type(rv.owner.op))) is None:
        return False
    if name in _BOUNDS and isinstance(transform, IntervalTransform):
        own = rv.owner.op.dist_params(rv.owner)[_BOUNDS[name]]
        return all(end is None or end in own for end in transform.args_fn(*rv.owner.inputs))
    return transform is None or type(transform) is _OWN_TRANSFORMS.get(name)


def _shifted(family: SiteDistribution, inner_shape: Shape, transform: Any = None) -> PyMCTransform:
    outward = transform.backward if transform else lambda u: u
    inward = transform.forward if transform else lambda x: x
    return PyMCTransform(
        family,
        inner_shape,
        lambda v: outward(family.loc + family.scale * v),
        lambda x: (inward(x) - family.loc) / family.scale,
    )


def _correlated(mean: Any, covariance: Any, shape: Shape) -> PyMCTransform:
    root = pt.linalg.cholesky(covariance)
    return PyMCTransform(
        SiteDistribution("norm"),
        shape,
        lambda v: mean + (root * v[..., None, :]).sum(-1),
        lambda x: pt.linalg.solve_triangular(root, x - mean, lower=True, b_ndim=1),
    )


def _rows_and_lengths(shape: Shape) -> PyMCTransform:
    """A packed Cholesky factor from each row's log length, and its entries over its diagonal one.

    These are independent under an LKJ prior, whereas PyMC's own coordinates form a funnel.
    """
    rows, columns = np.tril_indices(isqrt(2 * shape[-1]))
    on_diagonal, same_row = rows == columns, (rows[:, None] == rows).astype(float)
    diagonal_of = np.flatnonzero(on_diagonal)[rows]

    def log_norms(entries: Any) -> Any:
        return pt.log((same_row * entries[..., None, :] ** 2).sum(-1)) / 2

    def log_diagonals(v: Any) -> Any:
        return v[..., diagonal_of] - log_norms(pt.where(on_diagonal, 1.0, v))

    return PyMCTransform(
        None,
        shape,
        lambda v: pt.where(on_diagonal, 1.0, v) * pt.exp(log_diagonals(v)),
        lambda x: pt.where(on_diagonal, log_norms(x), x / x[..., diagonal_of]),
        log_diagonals,
    )
