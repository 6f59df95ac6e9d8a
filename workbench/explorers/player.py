"""A play button and a slider over the steps of a run."""

from collections.abc import Callable

import numpy as np
import panel as pn

from workbench.explorers import layout
from workbench.plots.live import Update

_MOST_FRAMES, _SECONDS, _SLOWEST_FRAME = 70, 6.0, 0.35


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
        self.layout = pn.Row(self.button, self.slider, sizing_mode="stretch_width", margin=(4, 0))

    def move(self, index: int, last: int) -> Update:
        return Update(self.slider, {"end": max(last, 1), "value": index})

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
