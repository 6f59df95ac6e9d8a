"""How each parameter is laid along its axis: the range, the seam, the scale and the label."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from workbench._typing import Array
from workbench.engine.results.figures.labels import text_label
from workbench.engine.results.figures.layers import PlottedSample
from workbench.engine.results.moments import quantiles
from workbench.engine.results.quantities import (
    columns_named,
    labels_by_column,
    option_labels,
    per_element,
)
from workbench.engine.variables import Variable

_LONGEST_OPTION = 12  # letters on one line
_LIGHTEST_MODE = 0.003
_MARGIN = 0.08
_BEYOND_A_LIMIT = 0.025  # so that a mode on the limit is not hidden under the frame
_SEAM_BINS = 48
_MOST_APART = 20
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class ParameterAxis:
    """One parameter's axis.

    Attributes
    ----------
    low, high
        The range shown.
    circle
        For a periodic parameter: where the window of one period starts, and the period.
    whole
        Whether its values are whole numbers.
    options
        For a category, the label of each place from 0.
    """

    name: str
    label: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    circle: tuple[float, float] | None = None
    truth: float | None = None
    whole: bool = False
    options: tuple[str, ...] | None = None

    @property
    def separate(self) -> bool:
        """Whether there is room to draw each of its values apart."""
        return self.options is not None or (self.whole and self.high - self.low <= _MOST_APART)

    @property
    def tick_lines(self) -> list[str]:
        return [line for option in self.options or () for line in _option_text(option).split("\n")]

    def values(self, layer: PlottedSample) -> Array:
        """Where the layer's points lie on this axis."""
        values = layer.columns[self.name]
        if self.options is None:
            return self.shown(values)
        places = [self.options.index(each) for each in option_labels(layer.variables[self.name])]
        return np.array(places, float)[values.astype(int)]

    def shown(self, values: Array) -> Array:
        if self.circle is not None:
            start, period = self.circle
            return values - period * np.floor((values - start) / period)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self.log else values

    def support(self, layer: PlottedSample) -> Array:
        """The part of the range shown in which the layer can have points."""
        if self.circle is not None:
            return np.clip(np.cumsum(self.circle), self.low, self.high)
        if self.options is not None or (ends := layer.limits.get(self.name)) is None:
            return np.array([self.low, self.high])
        return np.clip(self.shown(ends.clip(0) if self.log else ends), self.low, self.high)

    def mark(self, axis: Axis, labelled: bool) -> None:
        """Set the ticks. A common offset or power of ten goes into the label."""
        if self.options is not None:
            axis.set_ticks(range(len(self.options)), list(map(_option_text, self.options)))
            label = self.label
        elif self.whole:
            ticks = MaxNLocator(5, integer=True, min_n_ticks=1).tick_values(self.low, self.high)
            whole = [round(tick) for tick in ticks if self.low < tick < self.high]
            axis.set_ticks(whole, [str(tick).replace("-", "−") for tick in whole])
            label = self.label
        else:
            label = self._mark_numbers(axis)
        if labelled:
            axis.set_label_text(label)
        else:
            axis.set_tick_params(label1On=False)

    def _mark_numbers(self, axis: Axis) -> str:
        width, middle = self.high - self.low, (self.low + self.high) / 2
        label, offset = f"log₁₀ {self.label}" if self.log else self.label, 0.0
        if abs(middle) > 2000 * width:
            offset = round(middle, -int(np.ceil(np.log10(width))))
            label = f"{label} {'−' if offset > 0 else '+'} {abs(offset):.15g}"
        power = int(np.floor(np.log10(max(abs(self.low - offset), abs(self.high - offset)))))
        if -2 <= power <= 4:
            power = 0
        else:
            label += f"{chr(10) if offset else ' '}(×10{str(power).translate(_SUPERSCRIPTS)})"
        # Ticks at the very ends would collide with the neighbouring panel's.
        ticks = np.asarray(
            MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(
                self.low - offset, self.high - offset
            )
        )
        inner = np.abs(ticks + offset - middle) < 0.48 * width
        if inner.sum() < 2:
            ticks = np.asarray(
                MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(
                    self.low - offset, self.high - offset
                )
            )
            inner = np.abs(ticks + offset - middle) < 0.48 * width
        axis.set_ticks(ticks[inner] + offset)
        decimals = 3 - int(np.floor(np.log10(width))) + power

        def text(value: float, _: Any) -> str:
            return f"{round((value - offset) / 10.0**power, decimals) + 0.0:.8g}".replace("-", "−")

        axis.set_major_formatter(FuncFormatter(text))
        return label


def _option_text(label: str) -> str:
    too_long = len(label) > _LONGEST_OPTION and "$" not in label
    return text_label(
        textwrap.fill(label, _LONGEST_OPTION, break_long_words=False) if too_long else label
    )


def choose_views(
    layers: Sequence[PlottedSample], room: int, parameters: Any, truths: Any, labels: Any, log: Any
) -> list[ParameterAxis]:
    variables = {name: owner for layer in layers for name, owner in layer.variables.items()}
    usual = _usual(layers, room)
    names = usual if parameters is None else _shown("parameters", parameters, layers, variables)
    if not names:
        raise ValueError(f"parameters is empty. Choose among {usual}.")
    logged = None if log is None else _shown("log", log, layers, variables)
    # What a plain list may run over, in order of preference.
    orders = [layers[0].names, layers[0].free, names]
    if parameters is None:
        orders.insert(0, [name for name in names if any(name in each.free for each in layers)])
    else:
        orders = [names, parameters, *orders]
    orders += [list(dict.fromkeys(variables[name].name for name in order)) for order in orders[-3:]]
    truths = _truths_by_column(_by_name("truths", truths, orders, names), variables)
    labels = labels_by_column(_by_name("labels", labels, orders, names), variables)
    return [
        _view(
            ParameterAxis(name, text_label(labels.get(name, name))),
            [layer for layer in layers if name in layer.columns],
            truths.get(name),
            None if logged is None else name in logged,
        )
        for name in names
    ]


def _usual(layers: Sequence[PlottedSample], room: int) -> list[str]:
    """The free parameters and derived quantities, and the extras if all of them fit as well."""
    names = dict.fromkeys(name for layer in layers for name in layer.free)
    names |= dict.fromkeys(name for layer in layers for name in layer.derived)
    with_extras = names | dict.fromkeys(name for layer in layers for name in layer.extras)
    return list(with_extras if len(with_extras) <= room else names)


def _shown(
    option: str, given: Any, layers: Sequence[PlottedSample], variables: Mapping[str, Variable]
) -> list[str]:
    shown = []
    for name in [given] if isinstance(given, str) else given:
        columns = columns_named(option, [name], variables)
        if not (free := [c for c in columns if any(c in layer.columns for layer in layers)]):
            raise ValueError(f"{option} names {name!r}, which is fixed.")
        shown += free
    return list(dict.fromkeys(shown))


def _by_name(
    option: str, given: Any, orders: Sequence[Sequence[str]], shown: list[str]
) -> dict[str, Any]:
    if given is None:
        return {}
    if hasattr(given, "keys"):
        return dict(given)
    single = isinstance(given, str) or not np.iterable(given)
    values = [given] if single else list(given)
    for names in orders:
        if len(values) == len(names):
            return dict(zip(names, values, strict=True))
    raise ValueError(f"{option} has {len(values)} entries, but the figure shows {shown}.")


def _truths_by_column(
    truths: Mapping[str, Any], variables: Mapping[str, Variable]
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, truth in truths.items():
        columns = columns_named("truths", [name], variables)
        if name in variables or isinstance(truth, str) or not np.iterable(truth):
            found |= dict.fromkeys(columns, truth)
        else:
            found |= per_element("truths", name, truth, variables[columns[0]])
    return found


def _view(
    view: ParameterAxis, layers: Sequence[PlottedSample], truth: Any, log: bool | None
) -> ParameterAxis:
    name, variables = view.name, [layer.variables[view.name] for layer in layers]
    if any(variable.options is not None for variable in variables):
        return _category_view(view, variables, truth, log)
    if all(variable.discrete for variable in variables) and not log:
        return _integer_view(view, layers, truth)
    values = np.concatenate([layer.columns[name] for layer in layers])
    weights = np.concatenate([layer.weights for layer in layers])
    finite = np.isfinite(values)
    if not finite.any():
        raise ValueError(f"{name!r} has no finite value to show.")
    values, weights = values[finite], weights[finite] / weights[finite].sum()
    limits = np.array([layer.limits.get(name, (-np.inf, np.inf)) for layer in layers])
    ends = np.array([limits[:, 0].min(), limits[:, 1].max()])
    if name in layers[0].periodic:
        period = float(np.ptp(limits[0]))
        start = _seam(values, weights, limits[0, 0], period)
        view, ends = replace(view, circle=(start, period)), np.array([start, start + period])
    elif log or (log is None and _spans_decades(values, weights)):
        if values.min() <= 0:
            raise ValueError(f"log names {name!r}, which is not always positive.")
        view = replace(view, log=True)
        ends = view.shown(ends.clip(0))
    spans = [span for layer in layers for span in _spans(view.shown(layer.columns[name]), layer)]
    low, high = np.min(spans), np.max(spans)
    if truth is not None and np.isfinite(truth := float(view.shown(np.array(truth, float)))):
        view, low, high = replace(view, truth=truth), min(low, truth), max(high, truth)
        ends = np.array([min(ends[0], truth), max(ends[1], truth)])
    size = max(abs(low), abs(high)) or 1.0
    margin = max(_MARGIN * ((high - low) or size), 1e-12 * size)
    ends = ends + np.array([-1, 1]) * _BEYOND_A_LIMIT * (high - low)
    return replace(view, low=max(low - margin, ends[0]), high=min(high + margin, ends[1]))


def _category_view(
    view: ParameterAxis, variables: Sequence[Variable], truth: Any, log: bool | None
) -> ParameterAxis:
    if log:
        raise ValueError(f"log names {view.name!r}, which is a category.")
    if any(variable.options is None for variable in variables):
        raise ValueError(f"{view.name!r} is a category in one result and a number in another.")
    options = tuple(dict.fromkeys(label for each in variables for label in option_labels(each)))
    place = None if truth is None else options.index(_label_of(truth, view.name, variables))
    return replace(view, low=-0.6, high=len(options) - 0.4, options=options, truth=place)


def _label_of(truth: Any, name: str, variables: Sequence[Variable]) -> str:
    """A truth is an option or its label, or else its index, as a point would hold it."""
    for variable in variables:
        for option, label in zip(variable.options or (), option_labels(variable), strict=True):
            if np.array_equal(option, truth) or label == getattr(truth, "__name__", str(truth)):
                return label
    labels = option_labels(variables[0])
    numbered = any(isinstance(option, Real) for option in variables[0].options or ())
    if not numbered and isinstance(truth, Real) and truth in range(len(labels)):
        return labels[int(float(truth))]
    raise ValueError(f"truths gives {name!r} the value {truth!r}. Its options are {list(labels)}.")


def _integer_view(
    view: ParameterAxis, layers: Sequence[PlottedSample], truth: Any
) -> ParameterAxis:
    ends = [end for layer in layers for span in _spans(view.values(layer), layer) for end in span]
    for layer in layers:  # a rare value beside a dominant one is no heavy tail
        ends += list(
            quantiles(view.values(layer), layer.weights, (0.001, 0.999)).clip(
                min(ends) - _MOST_APART / 4, max(ends) + _MOST_APART / 4
            )
        )
    if truth is not None and np.isfinite(truth := float(truth)):
        view, ends = replace(view, truth=truth), [*ends, truth]
    margin = max(0.6, _BEYOND_A_LIMIT * np.ptp(ends))
    return replace(
        view, low=np.floor(min(ends)) - margin, high=np.ceil(max(ends)) + margin, whole=True
    )


def _spans_decades(values: Array, weights: Array) -> bool:
    low, middle, high = quantiles(values, weights, (0.05, 0.5, 0.95))
    return bool(values.min() > 0 and high > 20 * middle and middle > 10 * low)


def _spans(values: Array, layer: PlottedSample) -> list[tuple[float, float]]:
    """Each mode's range, with a heavy tail cut short so that the bulk stays visible."""
    spans, masses = [], np.bincount(layer.modes, layer.weights)
    for mode in np.flatnonzero(masses >= min(_LIGHTEST_MODE, masses.max())):
        if (inside := (layer.modes == mode) & np.isfinite(values)).any():
            levels = (0.001, 0.025, 0.975, 0.999)
            least, low, high, most = quantiles(values[inside], layer.weights[inside], levels)
            spans.append((max(least, 1.5 * low - high / 2), min(most, 1.5 * high - low / 2)))
    return spans


def _seam(values: Array, weights: Array, low: float, period: float) -> float:
    """Where to cut the circle: at its own limits, unless it is much emptier elsewhere."""
    turns = (values - low) / period % 1
    masses = np.histogram(turns, _SEAM_BINS, (0, 1), weights=weights)[0]
    gaps = (np.arange(_SEAM_BINS)[:, None] - np.arange(_SEAM_BINS) - 0.5) / _SEAM_BINS
    crowding = np.exp(12 * (np.cos(2 * np.pi * gaps) - 1)) @ masses
    if masses[0] + masses[-1] < 1e-3 or crowding[0] < 2 * crowding.min():
        return low
    cut = crowding.argmin() / _SEAM_BINS
    # Most of the mass keeps its values. A peak on the seam goes to the limit nearer zero.
    enough = 0.6 if abs(low) < abs(low + period) else 0.4
    return float(low + period * (cut if weights @ (turns > cut) > enough else cut - 1))
