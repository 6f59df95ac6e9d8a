"""HTML that changes in place.

Each change of one of Panel's own panes has Bokeh lay the whole page out again, which would take
most of the time that a slider may. These leave the layout to CSS.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, ClassVar

import param
from panel.reactive import ReactiveHTML

from workbench.pages.figures import Update


class Text(ReactiveHTML):
    """It must hold nothing unescaped from a file or from an error."""

    # In a list, since Panel would strip a plain string of its classes.
    content: Any = param.List([""])

    _template = '<div id="box"></div>'
    _scripts: ClassVar[Any] = {
        "render": "box.innerHTML = data.content[0]",
        "content": "box.innerHTML = data.content[0]",
    }

    @property
    def html(self) -> str:
        return self.content[0]

    def showing(self, html: str) -> Update:
        return Update(self, {"content": [html]})


class Verdict(Text):
    """The browser itself shows `waiting` while the sliders are not where Python last saw them.

    So no verdict outlives its prior while Python is busy, as a notebook's kernel often is.
    """

    waiting: Any = param.List([""])
    seen: Any = param.List([], doc="Pairs of a slider's number and its position.")
    moved: Any = param.List([], doc="The same, as the browser knows them.")

    _scripts: ClassVar[Any] = {
        "draw": """
            const moved = new Map(data.moved)
            const stale = data.seen.some(([key, at]) => (moved.get(key) ?? at) !== at)
            box.innerHTML = (stale ? data.waiting : data.content)[0]
        """,
        **dict.fromkeys(("render", "content", "seen", "moved"), "self.draw()"),
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._sliders: dict[int, Any] = {}
        self._numbers = count()

    def watch(self, sliders: Sequence[Any]) -> None:
        """These replace any earlier ones."""
        self._sliders = {next(self._numbers): slider for slider in sliders}
        for key, slider in self._sliders.items():
            moved = f"[...new Map(verdict.data.moved).set({key}, cb_obj.value)]"
            code = f"verdict.data.setv({{moved: {moved}}}, {{sync: false}})"
            slider.jscallback(args={"verdict": self}, value=code)

    def acknowledging(self) -> Update:
        """Send it after the content that goes with the sliders' present positions."""
        return Update(self, {"seen": [[key, each.value] for key, each in self._sliders.items()]})
