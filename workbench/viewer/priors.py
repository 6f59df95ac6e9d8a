"""Which sliders each parameter's prior has, and the distribution that their values stand for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from workbench._typing import Array
from workbench.engine.coordinates import Affine, Chain
from workbench.engine.coordinates.bounds import HalfLine, Interval
from workbench.engine.coordinates.circular import off_its_circle
from workbench.engine.coordinates.discrete import Discrete, Integers
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.quantiles import Quantile, TruncatedNormal, scipy_family
from workbench.engine.results.quantities import FEW_VALUES, Quantity
from workbench.viewer.distributions import Distribution, ProbabilityTable, SciPyPrior, interval_text

Values = Mapping[str, float]
Settings = Mapping[str, Any]

OWN_FORM = "as sampled"

_STOPS = 41
# The parameter that moves each discrete family, and its greatest value.
_DISCRETE = {
    "poisson": ("mu", np.inf),
    **dict.fromkeys(["binom", "bernoulli", "geom", "nbinom"], ("p", 0.999)),
}
_MOST_TABULATED = 40


@dataclass(frozen=True)
class Knob:
    """One slider. Its `stops` are close where the posterior lies, and span the prior as well."""

    label: str
    value: float
    stops: tuple[float, ...]


@dataclass(frozen=True)
class Form:
    """A family of priors for one parameter."""

    knobs: dict[str, Knob]
    make: Callable[[Values], Distribution] = field(repr=False)

    @property
    def defaults(self) -> dict[str, float]:
        return {key: knob.value for key, knob in self.knobs.items()}


@dataclass(frozen=True)
class Adjustable:
    """A parameter's prior, and the `forms` that can replace it.

    Settings are a dict of sliders' values, and perhaps the name of a `form`.
    """

    name: str
    description: str
    forms: dict[str, Form]
    flat: bool = False

    def form(self, settings: Settings) -> str:
        return str(settings.get("form", OWN_FORM))

    def distribution(self, settings: Settings) -> Distribution | None:
        """None if the settings leave the prior as it is."""
        if (name := self.form(settings)) not in self.forms:
            raise ValueError(f"The prior of {self.name!r} has the forms {list(self.forms)}.")
        form, given = self.forms[name], {k: v for k, v in settings.items() if k != "form"}
        if unknown := [key for key in given if key not in form.knobs]:
            raise ValueError(
                f"The prior of {self.name!r} has no slider {unknown[0]!r}. Its sliders are "
                f"{list(form.knobs)}, and its forms {list(self.forms)}."
            )
        if not all(isinstance(value, Real) and value == value for value in given.values()):
            raise ValueError(f"The prior of {self.name!r} takes numbers, not {given!r:.80}.")
        if (values := form.defaults | given) == form.defaults and name == OWN_FORM:
            return None
        try:
            if not (np.isfinite(values.get("location", 0)) and 0 < values.get("width", 1) < np.inf):
                raise ValueError("its location must be finite, and its width positive")
            return form.make({key: float(value) for key, value in values.items()})
        except ValueError as error:
            raise ValueError(f"This is no prior for {self.name!r}: {error}.") from None


def adjustable(factor: Factor, quantity: Quantity, draws: Array) -> Adjustable:
    """`draws` are the parameter's, and set the spacing of the stops."""
    name, factor = quantity.name, off_its_circle(factor)
    part, flat = factor.coordinates, factor.log_density is not None
    if len(factor.names) > 1 or factor.draw is not None:
        shared = ", ".join(factor.names[:6]) + ", …" * (len(factor.names) > 6)
        return Adjustable(name, f"one joint prior of {shared}", {})
    if isinstance(part, Discrete):
        return _discrete(part, quantity)
    ranges = _Ranges(draws, quantity.limits)
    original, own = _own_form(part, ranges)
    forms = {OWN_FORM: own}
    if quantity.periodic:
        if original is None or original.name != "vonmises":
            forms["von Mises"] = ranges.von_mises(ranges.middle, np.ptp(quantity.limits) / 4)
    elif original is None or original.name not in ("norm", "truncnorm"):
        forms["normal"] = ranges.normal(ranges.middle, _rounded(10 * ranges.sd, ranges.sd))
    text = f"flat on {interval_text(*quantity.limits)}" if flat else str(original or "other")
    return Adjustable(name, text, forms, flat)


def _own_form(part: Any, ranges: "_Ranges") -> tuple[SciPyPrior | None, Form]:
    form = None
    if type(part) is Interval:
        form = ranges.uniform(part.low, part.high)
    elif isinstance(part, Affine):
        form = ranges.normal(part.shift.item(), abs(part.scale.item()))
    elif isinstance(part, TruncatedNormal):
        form = ranges.normal(part.mean, part.sd)
    elif isinstance(part, Chain) and isinstance(part.outer, HalfLine):
        if isinstance(part.inner, Affine):
            median = float(np.exp(part.inner.shift.item()))
            form = ranges.lognormal(part.outer.edge, median, part.inner.scale.item())
    elif isinstance(part, Quantile) and (family := scipy_family(part.distribution)):
        name, given = family["name"], family["parameters"]
        if name in ("loguniform", "reciprocal") and given["loc"] == 0:
            form = ranges.loguniform(part.low, part.high)
        elif name == "vonmises":
            form = ranges.von_mises(given["loc"], given["scale"] / max(given["kappa"], 1e-6) ** 0.5)
        elif name == "truncnorm":
            form = ranges.normal(given["loc"], given["scale"])
        else:
            form = ranges.family(name, given)
    if form is None:
        return None, Form({}, lambda _: SciPyPrior("", {}))
    original = form.make(form.defaults)
    assert isinstance(original, SciPyPrior)
    return original, form


class _Ranges:
    """The forms of a continuous parameter's prior, with sliders that suit its posterior."""

    def __init__(self, draws: Array, limits: tuple[float, float]) -> None:
        self.limits = float(limits[0]), float(limits[1])
        low, middle, high = np.quantile(draws, [0.16, 0.5, 0.84])
        self.sd = float(high - low) / 2 or float(draws.std()) or 1e-3 * abs(middle) or 1.0
        self.middle = _rounded(middle, self.sd / 10)
        self._draws = draws

    def normal(self, mean: float, sd: float) -> Form:
        def make(values: Values) -> SciPyPrior:
            loc, scale = values["location"], values["width"]
            a, b = ((end - loc) / scale for end in _overlap(values, -np.inf, np.inf))
            if np.isinf([a, b]).all():
                return SciPyPrior("norm", {"loc": loc, "scale": scale})
            return SciPyPrior("truncnorm", {"a": a, "b": b, "loc": loc, "scale": scale})

        knobs = self._both("mean", mean, "sd", sd) | self._limits(mean, 3 * sd, self.limits)
        return Form(knobs, make)

    def uniform(self, low: float, high: float) -> Form:
        centre, width = (low + high) / 2, high - low

        def make(values: Values) -> SciPyPrior:
            shift, growth = values["location"] - centre, (values["width"] - width) / 2
            start, end = _overlap(values, low + shift - growth, high + shift + growth)
            return SciPyPrior("uniform", {"loc": start, "scale": end - start})

        knobs = self._both("centre", centre, "whole", width, reach=0.5)
        return Form(knobs | self._limits(centre, width / 2), make)

    def loguniform(self, low: float, high: float) -> Form:
        centre, decades = float(np.sqrt(low) * np.sqrt(high)), float(np.log10(high / low))

        def make(values: Values) -> SciPyPrior:
            shift, growth = values["location"] / centre, 10 ** ((values["width"] - decades) / 2)
            a, b = _overlap(values, low * shift / growth, high * shift * growth)
            return SciPyPrior("loguniform", {"a": a, "b": b})

        places = [*_geometric(low, high), *self._near()]
        knobs = {
            "location": _knob("Location (median)", centre, (x for x in places if x > 0)),
            "width": _knob("Width (decades)", decades, _geometric(decades / 300, 3 * decades)),
        }
        return Form(knobs | _limit_knobs(places), make)

    def lognormal(self, edge: float, median: float, sd: float) -> Form:
        def make(values: Values) -> SciPyPrior:
            given = {"s": values["width"], "loc": edge, "scale": values["location"]}
            return _truncated("lognorm", given, values)

        spread = float(np.exp(min(3 * sd, 50)))
        scales = _geometric(median / spread, median * spread)
        knobs = {
            "location": _knob("Location (median)", median, scales),
            "width": _knob("Width (sd of the log)", sd, _geometric(sd / 100, 10 * sd)),
        }
        return Form(knobs | _limit_knobs([*(edge + x for x in scales), *self._near()]), make)

    def von_mises(self, centre: float, width: float) -> Form:
        scale = float(np.ptp(self.limits) / (2 * np.pi))

        def make(values: Values) -> SciPyPrior:
            kappa = (scale / values["width"]) ** 2
            return SciPyPrior(
                "vonmises", {"kappa": kappa, "loc": values["location"], "scale": scale}
            )

        knobs = self._both("mean", centre, "1/√κ", float(width))
        return Form(knobs | {"location": _knob("Location", centre, _even(*self.limits))}, make)

    def family(self, name: str, given: Values) -> Form:
        def make(values: Values) -> SciPyPrior:
            moved = {**given, "loc": values["location"], "scale": values["width"]}
            return _truncated(name, moved, values)

        low, high = getattr(stats, name)(**given).ppf([0.01, 0.99])
        knobs = self._both("loc", given["loc"], "scale", given["scale"])
        return Form(knobs | self._limits((low + high) / 2, (high - low) / 2), make)

    def _near(self) -> list[float]:
        low, high = np.quantile(self._draws, [0.001, 0.999])
        return _even(low - self.sd, high + self.sd)

    def _both(
        self, of_location: str, location: float, of_width: str, width: float, reach: float = 3.0
    ) -> dict[str, Knob]:
        places = [*_even(location - reach * width, location + reach * width), *self._near()]
        widths = _geometric(min(width / 10, self.sd / 5), 10 * max(width, self.sd))
        return {
            "location": _knob(f"Location ({of_location})", location, places),
            "width": _knob(f"Width ({of_width})".removesuffix(" (whole)"), width, widths),
        }

    def _limits(
        self, centre: float, reach: float, own: tuple[float, float] = (-np.inf, np.inf)
    ) -> dict[str, Knob]:
        return _limit_knobs([*_even(centre - reach, centre + reach), *self._near()], own)


def _discrete(part: Discrete, quantity: Quantity) -> Adjustable:
    name, variable = quantity.name, quantity.variable
    family = scipy_family(part.distribution) if isinstance(part, Integers) else None
    text = str(SciPyPrior(family["name"], family["parameters"])) if family else "a table"
    if quantity.categorical:
        labels = variable.labels
        if len(set(labels)) < len(labels) or len(labels) > FEW_VALUES:
            return Adjustable(name, f"a choice of {len(labels)}", {})
        values = np.arange(len(labels))
        shares = np.exp(part.log_probability(values.astype(float)))
        stops = [0.0, *_geometric(1e-3, 1.0), *_even(0.05, 1.0)]
        pairs = zip(labels, shares, strict=True)
        knobs = {key: _knob(f"Weight of {key}", share, stops) for key, share in pairs}
        form = Form(knobs, lambda given: _table(values, [given[key] for key in labels], labels))
        return Adjustable(name, str(form.make(form.defaults)), {OWN_FORM: form})
    if family and family["name"] in _DISCRETE:
        (key, most), kind, own = _DISCRETE[family["name"]], family["name"], family["parameters"]
        stops = _geometric(own[key] / 10, min(10 * own[key], most))
        knobs = {"location": _knob(f"Location ({key})", own[key], (x for x in stops if x <= most))}
        form = Form(knobs, lambda given: SciPyPrior(kind, {**own, key: given["location"]}))
        return Adjustable(name, text, {OWN_FORM: form})
    low, high = part.low + 0.5, part.high - 0.5
    uniform = part.is_uniform and part.count == high - low + 1
    if not uniform and part.count > _MOST_TABULATED:
        return Adjustable(name, text, {})

    def cut(given: Values) -> Distribution:
        first, last = max(np.ceil(given["low"]), low), min(np.floor(given["high"]), high)
        if first > last:
            raise ValueError("its limits leave no value")
        if uniform:
            return SciPyPrior("randint", {"low": first, "high": last + 1})
        values = part.values(np.arange(part.count))
        values = values[(values >= first) & (values <= last)]
        return _table(values, np.exp(part.log_probability(values)), None)

    places = np.round([*np.linspace(low, high, _STOPS), *np.unique(quantity.values)[:_STOPS]])
    knobs = {"low": _knob("Lower limit", low, places), "high": _knob("Upper limit", high, places)}
    return Adjustable(name, text, {OWN_FORM: Form(knobs, cut)})


def _table(values: Array, weights: Any, labels: tuple[str, ...] | None) -> ProbabilityTable:
    if not (0 < np.sum(weights) < np.inf and np.min(weights) >= 0):
        raise ValueError("its weights must not be negative, or all zero")
    shares = np.divide(weights, np.sum(weights))
    return ProbabilityTable(tuple(map(int, values)), tuple(shares.tolist()), labels)


def _truncated(name: str, parameters: Values, values: Values) -> SciPyPrior:
    whole = SciPyPrior(name, dict(parameters))
    cut = _overlap(values, *whole.limits)
    return whole if cut == whole.limits else SciPyPrior(name, dict(parameters), cut)


def _overlap(values: Values, low: float, high: float) -> tuple[float, float]:
    low, high = max(values["low"], low), min(values["high"], high)
    if not low < high:
        raise ValueError("nothing lies between its limits")
    return low, high


def _limit_knobs(
    places: list[float], own: tuple[float, float] = (-np.inf, np.inf)
) -> dict[str, Knob]:
    return {
        "low": _knob("Lower limit", own[0], [-np.inf, *places]),
        "high": _knob("Upper limit", own[1], [*places, np.inf]),
    }


def _knob(label: str, value: float, stops: Iterable[float]) -> Knob:
    apart = {float(stop) for stop in stops if not np.isclose(stop, value, 1e-12, 0)}
    return Knob(label, float(value), tuple(sorted({float(value), *apart})))


def _even(low: float, high: float) -> list[float]:
    """About `_STOPS` round numbers."""
    rough = (high - low) / _STOPS
    unit = 10.0 ** np.floor(np.log10(rough))
    step = unit * min((1, 2, 5, 10), key=lambda size: abs(np.log(size * unit / rough)))
    counts = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
    return [_rounded(count * step, unit) for count in counts]


def _geometric(low: float, high: float) -> list[float]:
    return [float(f"{value:.2g}") for value in np.geomspace(low, high, _STOPS + 20)]


def _rounded(value: float, unit: float) -> float:
    return round(float(value), -int(np.floor(np.log10(unit) + 1e-9))) + 0.0
