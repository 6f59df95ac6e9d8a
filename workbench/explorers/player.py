"""A play button and a slider over the steps of a run."""

from collections.abc import Callable

import numpy as np
import panel as pn

from workbench.pages import layout
from workbench.pages.figures import Update

_MOST_FRAMES, _SECONDS, _SLOWEST_FRAME = 70, 6.0, 0.35
_MOST_UNSEEN = 2
# `tags` holds the picture's step and its serial number. A drag and a picture can cross on their
# way, so once both rest, the handle goes to that step.
_ON_PICTURE = """
seen.value = cb_obj.tags[1]
clearTimeout(cb_obj.settling)
cb_obj.settling = setTimeout(() => cb_obj.setv({value: cb_obj.tags[0]}, {sync: false}), 400)
"""


class Player:
    def __init__(self, label: str, on_scrub: Callable[[int], None], on_toggle: Callable) -> None:
        self.button = layout.button("Play", on_toggle, width=64, align="center", color="primary")
        self.slider = layout.PromptSlider(
            label=label,
            end=1,
            tooltips=False,
            bar_color=layout.ACCENT,
            sizing_mode="stretch_width",
            margin=(0, 0, 0, 12),
            css_classes=["player"],
            stylesheets=[layout.WIDGET],
        )
        self.slider.param.watch(lambda event: on_scrub(event.new), "value")
        self._sent, self._seen = 0, pn.widgets.IntInput(visible=False)
        self.slider.jscallback({"seen": self._seen}, tags=_ON_PICTURE)
        self.slider.jscallback(value="clearTimeout(cb_obj.settling)")
        parts = self.button, self.slider, self._seen
        self.layout = pn.Row(*parts, sizing_mode="stretch_width", margin=(4, 0))
        self._first = 0

    def begin(self) -> None:
        """Count for `behind` from here, since pictures of an abandoned run never arrive."""
        self._first = self._sent

    @property
    def behind(self) -> bool:
        """Whether the browser has yet to draw the last few pictures."""
        return self._sent - max(self._seen.value or 0, self._first) >= _MOST_UNSEEN

    def move(self, index: int, last: int, *, held: bool = False) -> Update:
        """A handle that is `held` stays where the visitor has it."""
        self._sent += 1
        values = {"end": max(last, 1), "tags": [index, self._sent]}
        return Update(self.slider, values if held else values | {"value": index})

    def playing(self, playing: bool) -> Update:
        return Update(self.button, {"label": "Pause" if playing else "Play"})


def film(last: int) -> tuple[list[int], float]:
    """The steps to play, and the seconds for each. A long run slows down where it starts."""
    if last < _MOST_FRAMES:
        steps = list(range(last + 1))
    else:
        steps = np.unique(
            np.round(last * np.linspace(0, 1, _MOST_FRAMES) ** 2).astype(int)
        ).tolist()
    return steps, min(_SECONDS / len(steps), _SLOWEST_FRAME)
