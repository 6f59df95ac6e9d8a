"""The kinds of setting that a demo declares, with their widgets and their text in a URL."""

import copy
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import panel as pn
import param

from workbench.pages import layout

_NONE, _EMPTY = "auto", "none"


class Slider(param.Number):
    """A number whose slider stops at `rungs`. Code and links may give any value within them.

    Rungs rise. A first rung of None leaves the choice to the sampler.
    """

    __slots__ = ["rungs"]

    def __init__(self, default: Any, rungs: Iterable[Any], *, label: str) -> None:
        self.rungs = tuple(rungs)
        numbers = [rung for rung in self.rungs if rung is not None]
        limits = min(numbers), max(numbers)
        super().__init__(default, bounds=limits, allow_None=None in self.rungs, label=label)


class WholeSlider(Slider, param.Integer):
    __slots__ = []


def slider(default: Any, rungs: Iterable[Any], label: str) -> Any:
    """A `Slider`, which takes only whole numbers if all its rungs are whole."""
    rungs = tuple(rungs)
    kind = Slider if any(isinstance(rung, float) for rung in rungs) else WholeSlider
    return kind(default, rungs, label=label)


def choice(default: str, options: Mapping[str, str], label: str) -> Any:
    """`options` maps each value to the words that stand for it."""
    objects = {words: value for value, words in options.items()}
    return param.Selector(default=default, objects=objects, label=label, check_on_set=True)


def several(default: list[str], options: Mapping[str, str]) -> Any:
    """Any number of `options`, whose values hold no hyphen. `checklist` is its widget."""
    objects = {words: value for value, words in options.items()}
    return param.ListSelector(default=default, objects=objects, check_on_set=True)


def switch(default: bool, label: str) -> Any:
    return param.Boolean(default, label=label)


def evenly(low: float, high: float, step: float) -> list[float]:
    return [round(float(low + step * i), 10) for i in range(round((high - low) / step) + 1)]


def widget(owner: param.Parameterized, name: str) -> Any:
    """A widget tied both ways to a setting. A slider sets it on release."""
    parameter = owner.param[name]
    options = {"sizing_mode": "stretch_width", "margin": (3, 0), "css_classes": [f"knob-{name}"]}
    if isinstance(parameter, Slider):
        return _slider(owner, name, options)
    if isinstance(parameter, param.Boolean):
        return _checkbox(owner, name, options)
    return pn.widgets.Select.from_param(parameter, stylesheets=[layout.WIDGET], **options)


def checklist(
    owner: param.Parameterized, name: str, values: list[str], *, offered: bool = True
) -> Any:
    """Boxes for some values of a `several`. If not `offered`, they lock once all are clear."""
    objects = owner.param[name].get_range()
    made = pn.widgets.CheckBoxGroup(
        options={words: value for words, value in objects.items() if value in values},
        stylesheets=[layout.WIDGET],
        margin=(3, 0),
        css_classes=[f"knob-{name}"],
    )

    def follow_setting(*_: Any) -> None:
        ticked = [value for value in values if value in getattr(owner, name)]
        made.param.update(value=ticked, disabled=not (offered or ticked))

    def set_setting(*_: Any) -> None:
        before = set(getattr(owner, name))
        if (chosen := before - set(values) | set(made.value)) != before:
            setattr(owner, name, [value for value in objects.values() if value in chosen])

    follow_setting()
    owner.param.watch(follow_setting, name)
    made.param.watch(set_setting, "value")
    return made


def _checkbox(owner: param.Parameterized, name: str, options: dict[str, Any]) -> Any:
    """A group of one, because a lone Checkbox ignores clicks on its words."""
    ticked = [owner.param[name].label]
    made = pn.widgets.CheckBoxGroup(
        options=ticked, value=ticked * getattr(owner, name), stylesheets=[layout.WIDGET], **options
    )
    made.param.watch(lambda event: setattr(owner, name, bool(event.new)), "value")
    owner.param.watch(lambda event: setattr(made, "value", ticked * event.new), name)
    return made


def _slider(owner: param.Parameterized, name: str, options: dict[str, Any]) -> Any:
    parameter: Any = owner.param[name]
    made = layout.PromptSlider(
        label=parameter.label,
        tooltips=False,
        bar_color=layout.ACCENT,
        stylesheets=[layout.WIDGET],
        **options,
    )
    rungs: list[Any] = []
    moves = itertools.count()

    def follow_setting(*_: Any) -> None:
        value = getattr(owner, name)
        if value not in rungs:
            rungs[:] = sorted(
                {*parameter.rungs, value}, key=lambda r: -math.inf if r is None else r
            )
            labels = [_NONE if rung is None else f"{rung:,g}" for rung in rungs]
            made.param.update(end=len(rungs) - 1, format=layout.stop_labels(labels))
        if made.value != rungs.index(value):
            made.param.update(value=rungs.index(value), tags=[next(moves)])

    def set_setting(*_: Any) -> None:
        if (position := made.value_throttled) is not None and 0 <= position < len(rungs):
            setattr(owner, name, rungs[position])

    follow_setting()
    owner.param.watch(follow_setting, name)
    made.param.watch(set_setting, "value_throttled", onlychanged=False)
    # Bokeh ignores a release where the last one was, even if the slider has since been moved
    # from here. So each such move makes it forget.
    made.jscallback(tags="cb_obj.value_throttled = -1")
    return made


def to_text(value: Any) -> str:
    if isinstance(value, tuple):
        return "_".join(map(to_text, value))
    if isinstance(value, list):
        return "-".join(value) or _EMPTY
    if value is None or isinstance(value, str):
        return value or _NONE
    return repr(float(value)).removesuffix(".0")


def from_text(parameter: Any, text: str) -> Any:
    """The value that `to_text` wrote. Anything else raises ValueError, and nothing is evaluated."""
    value: Any
    if isinstance(parameter, param.ListSelector):
        value = [] if text == _EMPTY else text.split("-")
    elif isinstance(parameter, param.Selector):
        value = text
    elif isinstance(parameter, param.Boolean):
        value = bool(("0", "1").index(text))
    elif text == _NONE:
        value = None
    elif isinstance(parameter, param.NumericTuple):
        value = tuple(map(float, text.split("_")))
        left, right, bottom, top = value
        if not (all(map(math.isfinite, value)) and left < right and bottom < top):
            raise ValueError("A window needs finite, rising limits.")
    else:
        value = int(text) if isinstance(parameter, param.Integer) else float(text)
    # param checks a value only when it is assigned.
    holder = param.parameterized_class("Holder", {parameter.name: copy.copy(parameter)})
    holder(**{parameter.name: value})
    return value


def allowed(parameter: Any) -> str:
    """What a setting may be, in words."""
    if isinstance(parameter, param.ListSelector):
        return f"some of {', '.join(parameter.objects)}, joined by hyphens"
    if isinstance(parameter, param.Selector):
        return "one of " + ", ".join(parameter.objects)
    if isinstance(parameter, Slider):
        low, high = parameter.rungs[parameter.rungs[0] is None], parameter.rungs[-1]
        kind = "whole number" if isinstance(parameter, WholeSlider) else "number"
        return f"a {kind} from {low:,g} to {high:,g}"
    if isinstance(parameter, param.NumericTuple):
        return "left_right_bottom_top, with left below right and bottom below top"
    if isinstance(parameter, param.Integer):
        return "a whole number from 0"
    return "as this page writes it"
