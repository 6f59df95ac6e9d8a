"""Read a NumPyro model by running it under effect handlers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import is_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions import constraints

from workbench._typing import Array
from workbench.integrations.models.jax_rows import over_rows
from workbench.integrations.models.numpyro_routes import (
    NumPyroTransform,
    elementwise,
    layers,
    routes,
    unconstrained,
)
from workbench.integrations.models.sites import (
    FlatModel,
    RowFunction,
    Shape,
    Site,
    entry_for,
    slices,
)

Message = dict[str, Any]

_PROBES = 8
_LIMITS = {
    type(constraints.boolean): (0.0, 1.0),
    type(constraints.simplex): (0.0, 1.0),
    type(constraints.corr_cholesky): (-1.0, 1.0),
    type(constraints.corr_matrix): (-1.0, 1.0),
    type(constraints.positive_ordered_vector): (0.0, np.inf),
}


class NumPyroModel(FlatModel):
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._model, self._args, self._kwargs = model, args, kwargs
        self.sites, self.extra_names = [], []
        # Which of its routes each site takes, or its support if it is inside a scan or cond.
        self._route_numbers: dict[str, int] = {}
        self._supports: dict[str, Any] = {}
        with jax.enable_x64(True):
            jax.eval_shape(self._read, 0.0)
        self._check_masked_entries()

    def draw_inner(self, n: int) -> Array:
        def draw(seed: Any) -> list[Any]:
            guesses = {s.name: s.guess for s in self.sites if s.guess is not None}
            trace = self._place(guesses, jax.random.key(seed[0].astype(int)))[0]
            return [_flat([trace[site.name]["value"] for site in self.sites])]

        return self.inverse(over_rows(draw)(np.arange(n)[:, None])[0])[0]

    def _compile_forward(self) -> RowFunction:
        def forward(v: Any) -> list[Any]:
            trace, log_jacobians = self._place(self._split(v, [s.inner_shape for s in self.sites]))
            terms = [_log_density(trace[site.name]) for site in self.sites]
            inexact = [
                term + log_jacobians[site.name]
                for site, term in zip(self.sites, terms, strict=True)
                if site.entry is None
            ]
            return [_flat([trace[s.name]["value"] for s in self.sites]), _sum(terms), _sum(inexact)]

        return over_rows(forward)

    def _compile_inverse(self) -> RowFunction:
        def inverse(x: Any) -> list[Any]:
            trace, values = self._trace_at(x), self._split(x, [s.shape for s in self.sites])
            ways = [(self._route(s, trace[s.name]["fn"]), values[s.name]) for s in self.sites]
            return [_flat([route.inverse(value) for route, value in ways])]

        return over_rows(inverse)

    def _compile_likelihood(self) -> RowFunction:
        def likelihood(x: Any) -> list[Any]:
            trace = self._trace_at(x)
            total = _sum([_log_density(m) for m in trace.values() if m.get("is_observed")])
            return [total, *(jnp.asarray(trace[name]["value"]) for name in self.extra_names)]

        return over_rows(likelihood)

    def _trace(self, choose: Callable[[Message], Any], given: Message, key: Any = 0) -> Message:
        """Run the model. A latent site's value is `given`, or chosen, or failing that drawn."""

        def unless_given(message: Message) -> Any:
            return choose(message) if _is_latent(message) and message["name"] not in given else None

        model = handlers.substitute(handlers.seed(self._model, key), data=given)
        model = handlers.substitute(model, substitute_fn=unless_given)
        kwargs = {name: _doubled(value) for name, value in self._kwargs.items()}
        return handlers.trace(model).get_trace(*map(_doubled, self._args), **kwargs)

    def _trace_at(self, x: Any) -> Message:
        values = self._split(x, [site.shape for site in self.sites])
        given = {s.name: values[s.name].astype(int if s.discrete else float) for s in self.sites}
        return self._trace(lambda message: None, given)

    def _place(self, inner: Message, key: Any = 0) -> tuple[Message, Message]:
        """The trace in which sites have these inner values, and each one's log Jacobian."""
        sites, log_jacobians = {site.name: site for site in self.sites}, {}

        def value_of(name: str, fn: Any) -> Any:
            site, v = sites[name], jnp.asarray(inner[name])
            route = self._route(site, fn)
            x = route.forward(v)
            log_jacobian = route.log_jacobian(v, x)
            if site.used is not None:
                x = jnp.where(site.used, x, fn.support.feasible_like(x))
                log_jacobian *= site.used.reshape(*log_jacobian.shape, -1)[..., 0]
            log_jacobians[name] = jnp.sum(log_jacobian)
            return x.astype(int if site.discrete else float)

        def choose(message: Message) -> Any:
            return value_of(message["name"], message["fn"]) if message["name"] in inner else None

        given = {name: value_of(name, None) for name in self._supports if name in inner}
        return self._trace(choose, given, key), log_jacobians

    def _route(self, site: Site, fn: Any) -> NumPyroTransform:
        if site.name in self._supports:
            return unconstrained(self._supports[site.name], site.shape)
        return next(islice(routes(fn, site.shape), self._route_numbers[site.name], None))

    def _split(self, row: Any, shapes: list[Shape]) -> Message:
        parts = zip(self.sites, slices(shapes), shapes, strict=True)
        return {site.name: row[span].reshape(shape) for site, span, shape in parts}

    def _read(self, zero: Any) -> None:
        """Latent values are made from the tracer `zero`, so what is not traced is a constant."""
        first: Message = {}

        def feasible(message: Message) -> Any:
            fn = message["fn"]
            shape = fn.shape(message["kwargs"]["sample_shape"])
            value = fn.support.feasible_like(jnp.zeros(shape)) + zero
            value = value.astype(int if fn.support.is_discrete else float)
            first[message["name"]] = fn, value
            return value

        with jax.ensure_compile_time_eval():
            for name, message in self._trace(feasible, {}).items():
                if message["type"] == "deterministic":
                    self.extra_names.append(name)
                elif message["type"] == "plate":
                    _check_whole(message)
                elif _is_latent(message):
                    fn, value = first[name]
                    self.sites.append(self._site(message, fn, looped=message["value"] is not value))

    def _site(self, message: Message, fn: Any, looped: bool) -> Site:
        """In a scan, `fn` is that of one step, and the message is for all the steps."""
        name, shape = message["name"], jnp.shape(message["value"])
        support, base = elementwise(fn.support), layers(fn)[-1]
        flat, used = _masking(name, fn, shape)
        drawable = not flat and _can_draw(base)
        if type(base) is dist.Delta:
            raise _refused(name, "is a Delta. Use numpyro.deterministic")
        if support.is_discrete and (base.event_shape or not drawable):
            raise _refused(name, "is discrete, and multivariate or improper. Sum over its values")
        entry = None
        if looped:
            if used is not None or any(_constant(a) is None for a in jax.tree.leaves(support)):
                raise _refused(name, "is in a scan or cond, and has a mask or varying bounds")
            self._supports[name] = support
            route = unconstrained(support, shape)
        else:
            unscaled = message["scale"] is None or np.all(_constant(message["scale"]) == 1)
            for number, route in enumerate(routes(fn, shape)):
                self._route_numbers[name] = number
                if route.family and drawable and unscaled:
                    entry = entry_for(route.family, route.inner_shape, _constant, route.direct)
                if entry is not None:
                    break
        if used is not None and route.inner_shape != shape:
            raise _refused(name, "is partly masked. Leave out the masked entries")
        site = Site(name, shape, route.inner_shape, entry, route.direct, support.is_discrete)
        low, high = _limits(support)
        periodic = support is constraints.circular
        guess = None if drawable else np.zeros(route.inner_shape)
        return replace(site, periodic=periodic, low=low, high=high, guess=guess, used=used)

    def _check_masked_entries(self) -> None:
        """A masked entry has no prior. It is held fixed, which is right only if nothing uses it."""
        suspects = [s.name for s in self.sites if s.used is not None and not _is_imputed(s.name)]
        if not suspects:
            return

        def log_joint(x: Any) -> list[Any]:
            messages = self._trace_at(x).values()
            return [_sum([_log_density(m) for m in messages if m["type"] == "sample"])]

        joint = over_rows(log_joint)
        x = self.forward(self.draw_inner(_PROBES))[0]
        before = joint(x)[0]
        for site, span in zip(self.sites, slices([s.shape for s in self.sites]), strict=True):
            if site.used is None or site.name not in suspects:
                continue
            moved = x.copy()
            moved[:, span] += ~site.used.ravel() * (1 if site.discrete else 0.25)
            if not np.array_equal(joint(moved)[0], before, equal_nan=True):
                advice = "has masked entries that the model uses. Make those a site of their own"
                raise _refused(site.name, advice)


def _is_latent(message: Message) -> bool:
    return message["type"] == "sample" and not message["is_observed"]


def _is_imputed(name: str) -> bool:
    """Whether `obs_mask` made the site, in which case the data replace its masked entries."""
    return name.endswith("_unobserved")


def _log_density(message: Message) -> Any:
    fn, value, scale = message["fn"], message["value"], message["scale"]
    terms = fn.log_prob(value)
    if _is_latent(message) and fn.support.is_discrete:  # validation may be switched off
        terms = jnp.where(jnp.all(fn.support(value)), terms, -jnp.inf)
    return jnp.sum(terms if scale is None else scale * terms)


def _constant(value: Any) -> Array | None:
    return None if isinstance(value, jax.core.Tracer) else np.asarray(value, float)


def _doubled(value: Any) -> Any:
    """Arithmetic on single-precision data alone would stay in single precision."""
    single = isinstance(value, jax.Array | np.ndarray) and value.dtype == np.float32
    return value.astype(np.float64) if single else value


def _flat(values: list[Any]) -> Any:
    return jnp.concatenate([jnp.ravel(value).astype(float) for value in values])


def _sum(terms: list[Any]) -> Any:
    return sum(terms, jnp.zeros(()))


def _can_draw(fn: Any) -> bool:
    try:
        jax.eval_shape(lambda seed: fn.sample(jax.random.key(seed)), 0)
    except NotImplementedError:
        return False
    return True


def _masking(name: str, fn: Any, shape: Shape) -> tuple[bool, Array | None]:
    """Whether `mask(False)` makes the prior flat, and the entries that other masks leave."""
    used = np.ones(shape, bool)
    for layer in layers(fn):
        if type(layer) is dist.MaskedDistribution:
            leaves = jax.tree.leaves(layer, is_leaf=partial(is_, layer.base_dist))
            masks = [_constant(leaf) for leaf in leaves if leaf is not layer.base_dist]
            if not masks:
                return True, None
            if (mask := masks[0]) is None:
                raise _refused(name, "has a mask that depends on a latent site or a scan's step")
            used &= mask.reshape(mask.shape + (1,) * layer.event_dim) > 0
    return False, None if used.all() else used


def _limits(support: Any) -> tuple[Any, Any]:
    if type(support) in _LIMITS:
        return _LIMITS[type(support)]
    low = _constant(getattr(support, "lower_bound", -np.inf))
    high = _constant(getattr(support, "upper_bound", np.inf))
    return -np.inf if low is None else low, np.inf if high is None else high


def _check_whole(plate: Message) -> None:
    size, subsample_size = plate["args"]
    if subsample_size not in (None, size):
        raise ValueError(
            f"The plate {plate['name']!r} takes a random subsample, so the likelihood is only an "
            "estimate. Leave out subsample_size."
        )


def _refused(name: str, reason: str) -> ValueError:
    return ValueError(f"The latent site {name!r} cannot be sampled: it {reason}.")
