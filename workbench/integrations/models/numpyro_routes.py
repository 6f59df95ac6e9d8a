"""The ways from inner values to the value of a NumPyro site."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms

from workbench.integrations.models.sites import Shape, SiteDistribution


def _truncated(d: Any) -> SiteDistribution | None:
    if type(d.base_dist) is not dist.Normal:
        return None
    loc, scale = d.base_dist.loc, d.base_dist.scale
    ends = getattr(d, "low", -np.inf), getattr(d, "high", np.inf)
    return SiteDistribution("truncnorm", tuple((end - loc) / scale for end in ends), loc, scale)


_FAMILIES: dict[type, Callable[[Any], SiteDistribution | None]] = {
    dist.Normal: lambda d: SiteDistribution("norm", (), d.loc, d.scale),
    dist.Cauchy: lambda d: SiteDistribution("cauchy", (), d.loc, d.scale),
    dist.Laplace: lambda d: SiteDistribution("laplace", (), d.loc, d.scale),
    dist.Logistic: lambda d: SiteDistribution("logistic", (), d.loc, d.scale),
    dist.Gumbel: lambda d: SiteDistribution("gumbel_r", (), d.loc, d.scale),
    dist.StudentT: lambda d: SiteDistribution("t", (d.df,), d.loc, d.scale),
    dist.Uniform: lambda d: SiteDistribution("uniform", (), d.low, d.high - d.low),
    dist.LogUniform: lambda d: SiteDistribution("loguniform", (d.low, d.high)),
    dist.Beta: lambda d: SiteDistribution("beta", (d.concentration1, d.concentration0)),
    dist.HalfNormal: lambda d: SiteDistribution("halfnorm", scale=d.scale),
    dist.HalfCauchy: lambda d: SiteDistribution("halfcauchy", scale=d.scale),
    dist.Exponential: lambda d: SiteDistribution("expon", scale=1 / d.rate),
    dist.Gamma: lambda d: SiteDistribution("gamma", (d.concentration,), scale=1 / d.rate),
    dist.InverseGamma: lambda d: SiteDistribution("invgamma", (d.concentration,), scale=d.rate),
    dist.LogNormal: lambda d: SiteDistribution("lognorm", (d.scale,), scale=jnp.exp(d.loc)),
    dist.Weibull: lambda d: SiteDistribution("weibull_min", (d.concentration,), scale=d.scale),
    dist.Pareto: lambda d: SiteDistribution("pareto", (d.alpha,), scale=d.scale),
    dist.LeftTruncatedDistribution: _truncated,
    dist.RightTruncatedDistribution: _truncated,
    dist.TwoSidedTruncatedDistribution: _truncated,
    dist.Dirichlet: lambda d: SiteDistribution("dirichlet", (d.concentration,)),
    dist.MultivariateNormal: lambda d: SiteDistribution(
        "multivariate_normal", (d.loc, d.covariance_matrix)
    ),
    dist.BernoulliProbs: lambda d: SiteDistribution("bernoulli", (d.probs,)),
    dist.BernoulliLogits: lambda d: SiteDistribution("bernoulli", (d.probs,)),
    dist.BinomialProbs: lambda d: SiteDistribution("binom", (d.total_count, d.probs)),
    dist.BinomialLogits: lambda d: SiteDistribution("binom", (d.total_count, d.probs)),
    dist.CategoricalProbs: lambda d: SiteDistribution("categorical", (d.probs,)),
    dist.CategoricalLogits: lambda d: SiteDistribution("categorical", (d.probs,)),
    dist.Poisson: lambda d: SiteDistribution("poisson", (d.rate,)),
    dist.DiscreteUniform: lambda d: SiteDistribution("randint", (d.low, d.high + 1)),
}
_WRAPPERS = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)


@dataclass(frozen=True)
class NumPyroTransform:
    """A map from inner values to a site's value, and back.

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
    log_jacobian: Callable[[Any, Any], Any] = lambda v, x: jnp.zeros_like(v)
    direct: bool = False


def routes(fn: Any, shape: Shape) -> Iterator[NumPyroTransform]:
    """The best come first, and the last one serves for any distribution."""
    base = layers(fn)[-1]
    if family := _family(base):
        yield NumPyroTransform(family, shape, direct=True)
        yield _transformed(family, [], shape)
    if type(base) is dist.MultivariateNormal:
        yield _correlated(base.loc, base.scale_tril, shape)
    # A subclass with a density of its own, such as a folded one, may not be one-to-one.
    if type(base).log_prob is dist.TransformedDistribution.log_prob and (
        family := _family(layers(base.base_dist)[-1])
    ):
        yield _transformed(family, base.transforms, shape)
    yield unconstrained(fn.support, shape)


def unconstrained(support: Any, shape: Shape) -> NumPyroTransform:
    support = elementwise(support)
    if support.is_discrete or support is constraints.circular:
        return NumPyroTransform(None, shape, direct=True)
    bijection = transforms.biject_to(support)
    inner_shape = bijection.inverse_shape(shape)
    return NumPyroTransform(
        None, inner_shape, bijection, bijection.inv, bijection.log_abs_det_jacobian
    )


def layers(fn: Any) -> list[Any]:
    """A distribution's wrappers from the outside in, and then the distribution itself."""
    return [fn, *layers(fn.base_dist)] if type(fn) in _WRAPPERS else [fn]


def elementwise(support: Any) -> Any:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support


def _family(fn: Any) -> SiteDistribution | None:
    return _FAMILIES[type(fn)](fn) if type(fn) in _FAMILIES else None


def _transformed(family: SiteDistribution, parts: list[Any], shape: Shape) -> NumPyroTransform:
    outer = transforms.ComposeTransform([transforms.IdentityTransform(), *parts])
    return NumPyroTransform(
        family,
        outer.inverse_shape(shape),
        lambda v: outer(family.loc + family.scale * v),
        lambda x: (outer.inv(x) - family.loc) / family.scale,
    )


def _correlated(loc: Any, root: Any, shape: Shape) -> NumPyroTransform:
    root = jnp.broadcast_to(root, (*shape, shape[-1]))

    def inverse(x: Any) -> Any:
        return jax.scipy.linalg.solve_triangular(root, (x - loc)[..., None], lower=True)[..., 0]

    return NumPyroTransform(
        SiteDistribution("norm"), shape, lambda v: loc + (root @ v[..., None])[..., 0], inverse
    )
