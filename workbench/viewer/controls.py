"""The widgets that choose a region and change a prior.

Each is made anew whenever its value is set from Python. A browser may echo a value that it is
sent, and the echo would pass for the visitor's own move.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np
import panel as pn

from workbench.engine.results.figures.labels import INVISIBLE
from workbench.engine.results.quantities import Quantity, option_labels
from workbench.pages import layout
from workbench.viewer.panes import Verdict
from workbench.viewer.priors import OWN_FORM, Adjustable, Knob, Settings

_OPTIONS: dict[str, Any] = {
    "sizing_mode": "stretch_width",
    "margin": (2, 0),
    "stylesheets": [layout.WIDGET],
}
_WRAPPED = ".bk-slider-title { white-space: normal !important; overflow-wrap: anywhere; }"
_CHIPS = """
.choices__inner { min-height: 26px; max-height: 120px; overflow-y: auto; padding: 3px !important; }
.choices__list--multiple .choices__item { font-size: 12px; padding: 1px 6px; margin: 0 3px 3px 0; }
.choices__input { padding: 0 2px; margin: 0; }
"""


def watched(widget: Any, on_change: Callable[[Any], object]) -> Any:
    widget.param.watch(lambda event: on_change(event.new), "value")
    return widget


def choice(
    name: str, label: str, options: Any, value: Any, on_change: Callable[[Any], object]
) -> Any:
    made = pn.widgets.Select(
        label=label, options=options, value=value, css_classes=[name], **_OPTIONS
    )
    return watched(made, on_change)


def several(
    name: str, label: str, options: Sequence[str], value: Sequence[str], on_change: Any
) -> Any:
    options_ = _OPTIONS | {"stylesheets": [layout.WIDGET, _CHIPS]}
    # The widget takes its labels for HTML. It lists the chosen ones in the options' order.
    escaped = {escape(option): option for option in (*value, *options)}
    made = pn.widgets.MultiChoice(
        label=label, options=escaped, value=list(value), css_classes=[name], **options_
    )
    return watched(made, on_change)


def checkbox(name: str, label: str, value: bool, on_change: Callable[[bool], object]) -> Any:
    style = "label { white-space: normal !important; }"
    options = _OPTIONS | {"stylesheets": [layout.WIDGET, style]}
    return watched(
        pn.widgets.Checkbox(label=label, value=value, css_classes=[name], **options), on_change
    )


def span(quantity: Quantity, present: Any, on_change: Callable[[Any], object]) -> Any:
    """Typed ends of a region, or a category's options. `on_change` gets None for no limit."""
    if quantity.categorical:
        listed = present if isinstance(present, list | tuple) else [present] * (present is not None)
        labels = option_labels(quantity.variable)
        chosen = [label for label in labels if label in map(str, listed)]
        return several("options", "Is one of", labels, chosen, lambda new: on_change(new or None))

    def changed(_: Any) -> None:
        ends = tuple(box.value for box in boxes)
        on_change(None if ends == (None, None) else ends)

    boxes = [
        pn.widgets.FloatInput(
            label=label, value=end, placeholder="any", css_classes=[label.lower()], **_OPTIONS
        )
        for label, end in zip(("From", "To"), present or (None, None), strict=True)
    ]
    return layout.buttons(*(watched(box, changed) for box in boxes))


def prior(
    adjustable: Adjustable,
    settings: Settings,
    verdict: Verdict,
    on_change: Callable[[Settings, bool], object],
) -> list[Any]:
    """`on_change` gets the new settings, and whether they need other widgets."""
    words = f"As sampled: {adjustable.description}."
    if adjustable.flat:
        words += " Bounds add no prior, so any change also normalises it, and shifts the evidence."
    if not any(form.knobs for form in adjustable.forms.values()):
        words += " It has no sliders: pass another prior to result.reweighted(), and explore that."
    widgets = [layout.text(f'<p class="quiet">{escape(words)}</p>', "old-prior")]
    name, present = adjustable.form(settings), dict(settings)
    if len(adjustable.forms) > 1:

        def reshaped(new: str) -> None:
            on_change({} if new == OWN_FORM else {"form": new}, True)

        widgets.append(choice("form", "Form", list(adjustable.forms), name, reshaped))

    def moved(key: str, value: float) -> None:
        present[key] = value
        on_change(dict(present), False)

    knobs: Mapping[str, Knob] = adjustable.forms[name].knobs if adjustable.forms else {}
    sliders = [
        _slider(key, replace(knob, value=settings.get(key, knob.value)), moved)
        for key, knob in knobs.items()
    ]
    verdict.watch(sliders)
    return [*widgets, *sliders]


def _slider(key: str, knob: Knob, on_move: Callable[[str, float], None]) -> Any:
    stops = sorted({*knob.stops, knob.value})
    digits = next(d for d in range(4, 18) if len({f"{s:.{d}g}" for s in stops}) == len(stops))
    slider = layout.PromptSlider(
        # Where MathJax is loaded, Bokeh takes a title that holds a formula for HTML.
        label=re.sub(r"[$\\]", rf"\g<0>{INVISIBLE}", knob.label),
        start=0,
        end=max(len(stops) - 1, 1),
        value=stops.index(knob.value),
        disabled=len(stops) < 2,
        format=layout.stop_labels(
            ["no cut" if np.isinf(s) else f"{float(f'{s:.{digits}g}'):.15g}" for s in stops]
        ),
        css_classes=[f"prior-{key}" if key.isidentifier() else "prior-weight"],
        **_OPTIONS | {"stylesheets": [layout.WIDGET, *[_WRAPPED] * (len(knob.label) > 25)]},
    )
    return watched(slider, lambda index: on_move(key, stops[index]))
