"""Read a PyMC model from its PyTensor graphs."""

from math import lgamma, prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import Chain, Ordered
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import ancestors, clone_replace
from pytensor.tensor.random.type import RandomType

from workbench._typing import Array
from workbench.errors import warn
from workbench.integrations.models.pymc_routes import (
    PyMCTransform,
    is_circular,
    is_discrete,
    keeps_support,
    limits,
    parameters,
    routes,
)
from workbench.integrations.models.sites import (
    FlatModel,
    RowFunction,
    Shape,
    Site,
    entry_for,
    slices,
)

Graph = tuple[list[Any], list[Any]]

_UNCOMPILED = Mode(linker="py", optimizer=None)
_FIRST_DRAWS, _MASS_DRAWS, _NOTABLE_MASS_ERROR = 2000, 200_000, 0.01


class PyMCModel(FlatModel):
    """It keeps copies of the graphs and the data, so later changes to the model do not reach it."""

    def __init__(self, model: Any) -> None:
        rvs, transforms = model.free_RVs, model.rvs_to_transforms
        for rv in rvs:
            _check(rv)
        start = make_initial_point_fn(model=model, return_transformed=False)(0)
        inner_start = model.initial_point(0)
        # What stands in a draw from the prior for the variables that are not drawn.
        held = {rv: _like(model.rvs_to_values[rv], rv) for rv in model.observed_RVs}
        self.sites, ways = [], []
        for rv in rvs:
            own, inner = start[rv.name], inner_start[model.rvs_to_values[rv].name]
            site, way = _site(rv, transforms[rv], own, inner, held)
            self.sites.append(site)
            ways.append(way)
            if site.guess is not None:
                held[rv] = _like(pt.constant(own), rv)
        self.extra_names = [each.name for each in model.deterministics]
        if rvs:
            self._build_densities(model, ways)
            self._build_draws(model, held)

    def draw_inner(self, n: int) -> Array:
        return self.inverse(_draws(self._draw_graph, n))[0]

    def log_prior_mass(self) -> float:
        """A transform may cut a prior, as `ordered` does, and PyMC does not normalise the rest."""
        if self._kept_graph is None:
            return self._log_ordered_mass
        cut: Any = ~_draws(self._kept_graph, _FIRST_DRAWS).all(0)
        if not (cut & ~self._exchangeable).any():
            return self._log_ordered_mass
        count = _draws(self._kept_graph, _MASS_DRAWS, mode=None).all(1).sum()
        if (error := np.sqrt(1 / max(count, 1) - 1 / _MASS_DRAWS)) > _NOTABLE_MASS_ERROR:
            names = [site.name for site, each in zip(self.sites, cut, strict=True) if each]
            warn(
                f"The transform of {', '.join(names)} keeps only {count} of {_MASS_DRAWS:,} draws "
                f"from the prior. The log evidence has a further error of at least {error:.2g} "
                "from normalising it. Use a truncated prior, or if it is ordered, one with equal "
                "arguments."
            )
        return float(np.log(max(count, 1) / _MASS_DRAWS))

    def _compile_forward(self) -> RowFunction:
        return _over_rows(self._forward_graph)

    def _compile_inverse(self) -> RowFunction:
        return _over_rows(self._inverse_graph)

    def _compile_likelihood(self) -> RowFunction:
        return _over_rows(self._likelihood_graph)

    def _build_densities(self, model: Any, ways: list[PyMCTransform]) -> None:
        rvs, observed = model.free_RVs, model.observed_RVs
        x, v = pt.dvector("x"), pt.dvector("v")
        own = _split(x, [site.shape for site in self.sites])
        inner = _split(v, [site.inner_shape for site in self.sites])
        stand_ins = [rv.type(name=rv.name) for rv in rvs]
        values = {rv: model.rvs_to_values[rv] for rv in observed}
        values |= dict(zip(rvs, stand_ins, strict=True))

        def valued(graphs: list[Any]) -> list[Any]:
            return replace_rvs_by_values(graphs, rvs_to_values=values) if graphs else []

        terms = transformed_conditional_logp(
            rvs + observed, rvs_to_values=values, rvs_to_transforms=dict.fromkeys(values)
        )
        priors = [term.sum() for term in terms[: len(rvs)]]
        likelihood = _sum([*terms[len(rvs) :], *valued(model.potentials)])
        at_x = {each: _like(value, each) for each, value in zip(stand_ins, own, strict=True)}
        outputs = [likelihood, *valued(model.deterministics)]
        self._likelihood_graph = _frozen([x], clone_replace(outputs, at_x))
        inverses = valued([way.inverse(value) for way, value in zip(ways, own, strict=True)])
        self._inverse_graph = _frozen([x], clone_replace([_flat(inverses)], at_x))

        at_v: dict[Any, Any] = {}
        inexact = []
        for site, way, each, value, prior in zip(
            self.sites, ways, stand_ins, inner, priors, strict=True
        ):
            at_v[each] = _like(clone_replace(valued([way.forward(value)]), at_v)[0], each)
            if site.entry is None:
                inexact += [prior, *valued([way.log_jacobian(value)])]
        outputs = [_flat(stand_ins), _sum(priors), _sum(inexact)]
        self._forward_graph = _frozen([v], clone_replace(outputs, at_v))

    def _build_draws(self, model: Any, held: dict[Any, Any]) -> None:
        draws, kept, exchangeable = [], [], []
        for rv, site in zip(model.free_RVs, self.sites, strict=True):
            transform = model.rvs_to_transforms[rv]
            ordering = _ordering(transform)
            draws.append(rv if ordering is None else _sorted(rv, ordering))
            doubtful = site.entry is None and site.guess is None and transform is not None
            kept.append(_within(rv, transform) if doubtful else None)
            exchangeable.append(doubtful and _is_exchangeable(rv, transform))
        self._draw_graph = _drawing(_flat(draws), held)
        self._exchangeable, self._kept_graph = np.array(exchangeable), None
        if any(
            each is not None and not same for each, same in zip(kept, exchangeable, strict=True)
        ):
            flags = pt.stack([pt.constant(True) if each is None else each for each in kept])
            self._kept_graph = _drawing(flags, held)
        ordered = [site.shape for site, same in zip(self.sites, exchangeable, strict=True) if same]
        self._log_ordered_mass = -sum(prod(s[:-1]) * lgamma(s[-1] + 1) for s in ordered)


def _check(rv: Any) -> None:
    if not isinstance(rv, pt.TensorVariable):
        reason = "comes from pymc.dims. Use PyMC's ordinary distributions, with dims="
    elif is_discrete(rv) and getattr(rv.owner.op, "ndim_supp", 0) > 0:
        reason = "is discrete and multivariate. Sum over its values"
    elif rv.dtype == "float32":
        reason = 'is in single precision. Build the model with floatX="float64"'
    else:
        return
    raise ValueError(f"The variable {rv.name!r} cannot be sampled: it {reason}.")


def _site(
    rv: Any, transform: Any, start: Array, inner_start: Array, held: dict[Any, Any]
) -> tuple[Site, PyMCTransform]:
    entry = None
    for route in routes(rv, transform, start.shape, inner_start.shape):
        if route.family:
            entry = entry_for(route.family, route.inner_shape, _constant, route.direct)
        if entry is not None:
            break
    low, high = (None if end is None else _constant(end) for end in limits(rv, transform))
    drawable = entry is not None or _can_draw(rv, held)
    if is_discrete(rv) and not drawable:
        raise ValueError(
            f"The discrete variable {rv.name!r} needs a prior that PyMC can draw from."
        )
    site = Site(
        rv.name,
        start.shape,
        route.inner_shape,
        entry,
        route.direct,
        is_discrete(rv),
        is_circular(transform),
        -np.inf if low is None else low,
        np.inf if high is None else high,
        None if drawable else inner_start,
    )
    return site, route


def _constant(graph: Any) -> Array | None:
    graph = pt.as_tensor(graph, dtype=None if isinstance(graph, pt.TensorVariable) else "float64")
    if any(isinstance(each.type, RandomType) for each in ancestors([graph])):
        return None
    return np.asarray(pytensor.function([], graph, mode=_UNCOMPILED)(), float)


def _drawing(output: Any, held: dict[Any, Any]) -> Graph:
    """A graph that ignores its row, and makes a fresh draw for each."""
    return _frozen([pt.dvector()], clone_replace([output], held))


def _draws(graph: Graph, n: int, mode: Any = _UNCOMPILED) -> Array:
    return _over_rows(graph, mode)(np.empty((n, 0)))[0]


def _can_draw(rv: Any, held: dict[Any, Any]) -> bool:
    try:
        _draws(_drawing(rv, held), 1)
    except NotImplementedError:
        return False
    return True


def _ordering(transform: Any) -> Any:
    parts = transform.transform_list if isinstance(transform, Chain) else [transform]
    return parts[-1] if isinstance(parts[-1], Ordered) else None


def _sorted(rv: Any, ordering: Any) -> Any:
    return pt.sort(rv)[..., :: 1 if ordering.ascending else -1]


def _within(rv: Any, transform: Any) -> Any:
    """Whether a draw lies in the transform's range. One that underflowed to zero counts."""
    return ~pt.isnan(transform.forward(rv, *rv.owner.inputs)).any() | pt.eq(rv, 0).any()


def _is_exchangeable(rv: Any, transform: Any) -> bool:
    """Whether its entries along the last axis are alike, and only their order is constrained."""
    ordering = _ordering(transform)
    if ordering is None or ordering.positive:
        return False
    others = transform.transform_list[:-1] if isinstance(transform, Chain) else [None]
    if not all(keeps_support(rv, other) for other in others) or rv.owner.op.ndim_supp:
        return False
    for argument in parameters(rv):
        if argument.ndim and not argument.type.broadcastable[-1]:
            value = _constant(argument)
            if value is None or (value != value[..., :1]).any():
                return False
    return True


def _split(row: Any, shapes: list[Shape]) -> list[Any]:
    spans = zip(slices(shapes), shapes, strict=True)
    return [row[span].reshape(shape) if shape else row[span.start] for span, shape in spans]


def _like(value: Any, original: Any) -> Any:
    """With the type that it needs to replace `original` in a graph."""
    return original.type.filter_variable(value.astype(original.dtype))


def _flat(values: list[Any]) -> Any:
    return pt.concatenate([value.astype("float64").ravel() for value in values])


def _sum(terms: list[Any]) -> Any:
    return sum((term.sum() for term in terms), pt.zeros((), "float64"))


def _frozen(inputs: list[Any], outputs: list[Any]) -> Graph:
    shared = [each for each in ancestors(outputs) if isinstance(each, SharedVariable)]
    data = [each for each in shared if isinstance(each.type, pt.TensorType)]
    return inputs, clone_replace(outputs, {d: d.type.make_constant(d.get_value()) for d in data})


def _over_rows(graph: Graph, mode: Any = None) -> RowFunction:
    function = pm.compile(*graph, random_seed=0, mode=mode, on_unused_input="ignore")
    function.trust_input = True

    def apply(points: Array) -> list[Array]:
        rows = np.array(points, float, order="C") if len(points) else np.ones((1, points.shape[1]))
        with np.errstate(all="ignore"):
            outputs = zip(*map(function, rows), strict=True)
            return [np.array(each)[: len(points)] for each in outputs]

    return apply
