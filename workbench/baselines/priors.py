"""A prior's log density for JAX. The common families are formulas, and the rest call SciPy."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy import stats
from jax.scipy.special import gammaln

from workbench._typing import Array
from workbench.baselines.host import Host
from workbench.engine.coordinates.base import Affine, Chain, Fixed
from workbench.engine.coordinates.bounds import HalfLine, Interval
from workbench.engine.coordinates.prior import Factor, Prior
from workbench.engine.coordinates.quantiles import Quantile, TruncatedNormal, scipy_family

_RELATIVE_STEP = 1e-6
_SMALLEST_SCALE = 1e-3

# Each takes (x - loc) / scale, then the shape parameters in SciPy's order.
_STANDARD_FORMS: dict[str, Callable[..., Any]] = {
    "beta": stats.beta.logpdf,
    "cauchy": stats.cauchy.logpdf,
    "chi2": stats.chi2.logpdf,
    "expon": stats.expon.logpdf,
    "gamma": stats.gamma.logpdf,
    "halfcauchy": lambda u: stats.cauchy.logpdf(u) + np.log(2),
    "invgamma": lambda u, a: -(a + 1) * jnp.log(u) - 1 / u - gammaln(a),
    "laplace": stats.laplace.logpdf,
    "logistic": stats.logistic.logpdf,
    "lognorm": lambda u, s: stats.norm.logpdf(jnp.log(u), 0, s) - jnp.log(u),
    "loguniform": lambda u, a, b: -jnp.log(u * np.log(b / a)),
    "norm": stats.norm.logpdf,
    "pareto": stats.pareto.logpdf,
    "t": stats.t.logpdf,
    "truncnorm": stats.truncnorm.logpdf,
    "uniform": jnp.zeros_like,
    "weibull_min": lambda u, c: np.log(c) + (c - 1) * jnp.log(u) - u**c,
}


def traced_prior(prior: Prior, host: Host) -> Callable[[Any], Any]:
    """The log prior density at one of the user's points, which lies within the limits."""
    families: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    terms: list[tuple[Array, Callable[[Any], Any]]] = []
    others: list[Factor] = []
    for factor in () if prior.flat else prior.factors:
        columns = _columns(prior, factor.names)
        if (family := _family(factor)) is not None:
            families[family[0]].append((columns[0], *family[1:]))
        elif isinstance(factor.coordinates, Affine) and factor.log_density is None:
            terms.append((columns, partial(_joint_normal, factor.coordinates)))
        elif not isinstance(factor.coordinates, Fixed):
            others.append(factor)
    for name, members in families.items():
        places, *parameters = np.transpose(members)
        terms.append((places.astype(int), partial(_independent, name, parameters)))
    if others:
        rest = Prior(others, (), flat=False)
        by_scipy = host.wrap(rest.log_density, partial(_differences, rest))
        terms.append((_columns(prior, rest.names), by_scipy))
    return lambda x: sum(term(x[columns]) for columns, term in terms)


def _columns(prior: Prior, names: tuple[str, ...]) -> Array:
    return np.array([prior.names.index(name) for name in names])


def _family(factor: Factor) -> tuple[Any, ...] | None:
    """(name, *shapes, loc, scale), if the factor is one parameter of a standard form."""
    if factor.log_density is not None or len(factor.names) > 1:
        return None
    match factor.coordinates:
        case Affine(shift=shift, scale=scale):
            return "norm", shift.item(), abs(scale.item())
        case Interval(low=low, high=high):
            return "uniform", low, high - low
        case Chain(inner=Affine() as logs, outer=HalfLine(edge=edge, direction=1.0)):
            return "lognorm", logs.scale.item(), edge, np.exp(logs.shift.item())
        case TruncatedNormal(mean=mean, sd=sd, low=low, high=high):
            return "truncnorm", (low - mean) / sd, (high - mean) / sd, mean, sd
        case Quantile(distribution=distribution):
            family = scipy_family(distribution)
            if family is not None and family["name"] in _STANDARD_FORMS:
                shapes = (distribution.dist.shapes or "").replace(",", " ").split()
                keys = [*shapes, "loc", "scale"]
                return family["name"], *(family["parameters"][key] for key in keys)
    return None


def _independent(name: str, parameters: list[Array], x: Any) -> Any:
    *shapes, loc, scale = parameters
    return jnp.sum(_STANDARD_FORMS[name]((x - loc) / scale, *shapes) - np.log(scale))


def _joint_normal(affine: Affine, x: Any) -> Any:
    root = affine.scale if affine.scale.ndim == 2 else np.diag(affine.scale)
    scores = np.linalg.inv(root) @ (x - affine.shift)
    return stats.norm.logpdf(scores).sum() - np.linalg.slogdet(root)[1]


def _differences(prior: Prior, rows: Array) -> Array:
    """Central differences. Their error costs a little acceptance, and biases no adjusted chain."""
    room = np.minimum(rows - prior.low, prior.high - rows)
    steps = _RELATIVE_STEP * np.minimum(np.abs(rows) + _SMALLEST_SCALE, room)
    shifts = steps[:, :, None] * np.eye(rows.shape[1])
    around = rows[:, None] + np.stack([shifts, -shifts])
    above, below = prior.log_density(around.reshape(-1, rows.shape[1])).reshape(2, *rows.shape)
    with np.errstate(all="ignore"):
        return (above - below) / (2 * steps)
