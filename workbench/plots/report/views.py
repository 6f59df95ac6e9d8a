"""How each parameter is laid along its axis: the range, the seam, the scale and the label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from workbench._typing import Array
from workbench.plots.labels import text_label
from workbench.plots.report.layers import Layer
from workbench.results.moments import quantiles

_LIGHTEST_MODE = 0.003
_MARGIN = 0.08
_BEYOND_A_LIMIT = 0.025  # so that a mode on the limit is not hidden under the frame
_SEAM_BINS = 48
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class View:
    """One parameter's axis.

    Attributes
    ----------
    low, high
        The range shown.
    circle
        For a periodic parameter: where the window of one period starts, and the period.
    """

    name: str
    label: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    circle: tuple[float, float] | None = None
    truth: float | None = None

    def shown(self, values: Array) -> Array:
        if self.circle is not None:
            start, period = self.circle
            return values - period * np.floor((values - start) / period)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self.log else values

    def support(self, layer: Layer) -> Array:
        """The part of the range shown in which the layer can have points."""
        if self.circle is not None:
            return np.clip(np.cumsum(self.circle), self.low, self.high)
        if (ends := layer.limits.get(self.name)) is None:
            return np.array([self.low, self.high])
        return np.clip(self.shown(ends.clip(0) if self.log else ends), self.low, self.high)

    def mark(self, axis: Axis, labelled: bool) -> None:
        """Set the ticks. A common offset or power of ten goes into the label."""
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
        if labelled:
            axis.set_label_text(label)
        else:
            axis.set_tick_params(label1On=False)


def choose_views(
    layers: Sequence[Layer], parameters: Any, truths: Any, labels: Any, log: Any
) -> list[View]:
    free = list(dict.fromkeys(name for layer in layers for name in layer.free))
    names = free if parameters is None else _checked_names("parameters", parameters, layers)
    if not names:
        raise ValueError(f"parameters is empty. Choose among {free}.")
    logged = None if log is None else _checked_names("log", log, layers)
    truths = _by_name("truths", truths, names, layers)
    labels = _by_name("labels", labels, names, layers)
    return [
        _view(
            View(name, text_label(labels.get(name, name))),
            [layer for layer in layers if name in layer.columns],
            truths.get(name),
            None if logged is None else name in logged,
        )
        for name in names
    ]


def _checked_names(option: str, given: Any, layers: Sequence[Layer]) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    known = list(dict.fromkeys(name for layer in layers for name in layer.columns))
    for name in names:
        if name not in known:
            why = "is fixed" if name in layers[0].fixed else "is unknown"
            raise ValueError(f"{option} names {name!r}, which {why}. Choose among {known}.")
    return names


def _by_name(option: str, given: Any, shown: list[str], layers: Sequence[Layer]) -> dict[str, Any]:
    if given is None:
        return {}
    if isinstance(given, Mapping) or hasattr(given, "keys"):
        named = dict(given)
        _checked_names(option, [name for name in named if name not in layers[0].fixed], layers)
        return named
    values = [given] if np.ndim(given) == 0 else list(given)
    for names in (shown, layers[0].names, layers[0].free):
        if len(values) == len(names):
            return dict(zip(names, values, strict=True))
    raise ValueError(f"{option} has {len(values)} entries, but the figure shows {shown}.")


def _view(view: View, layers: Sequence[Layer], truth: Any, log: bool | None) -> View:
    name = view.name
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


def _spans_decades(values: Array, weights: Array) -> bool:
    low, middle, high = quantiles(values, weights, (0.05, 0.5, 0.95))
    return bool(values.min() > 0 and high > 20 * middle and middle > 10 * low)


def _spans(values: Array, layer: Layer) -> list[tuple[float, float]]:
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
