"""The browser's end of its connection to Python, and what a page shows once that is lost."""

from collections.abc import Callable
from typing import Any, ClassVar

import param
from bokeh.events import ClientReconnected, ConnectionLost
from bokeh.models import CustomJS
from panel.reactive import ReactiveHTML

from workbench.engine.results.figures.conventions import INK, ORANGE
from workbench.pages import layout

_NAME = "connection-lost"
_NOTE = (
    f"padding: 12px 20px; color: {INK}; background: #fcefe6; border-bottom: 3px solid {ORANGE}; "
    f"font: 15px {layout.FONT}"
)
# Its shadow veils the whole page.
_BANNER = (
    f"position: fixed; inset: 0 0 auto; z-index: 2000; box-shadow: 0 0 0 100vmax #ffffffc0; {_NOTE}"
)
_WORDS = (
    "<b>The connection to the server is lost.</b> What you see may be out of date, and the "
    'controls are off. Start the server again if it has ended, and <a href="">reload</a>.'
)
_SHOW = """
document.getElementById(name)?.remove()
for (const part of document.body.children) part.inert = lost
if (lost) {
  const banner = document.createElement("div")
  Object.assign(banner, {id: name, role: "alert", innerHTML: words, style})
  document.body.append(banner)
}
"""
_SILENCE = (
    "<b>Python is not answering, so this may be out of date.</b> The kernel is busy or gone. If it "
    "was restarted, run the notebook again."
)
# Panel's notebook comm sends every change back, even those that came from Python. From a slow
# browser they return late, and pass for the visitor's. Bokeh marks them with sync = false.
_CONNECT = """
if (!state.connected) {
  state.connected = true
  const doc = model.document, createPatch = doc.create_json_patch.bind(doc)
  doc.create_json_patch = events => createPatch(events.filter(event => event.sync !== false))
  let greetings = 0
  const greet = () => {
    if (data.answered || ++greetings > 30) return
    data.asked += 1
    setTimeout(greet, 1000)
  }
  setTimeout(greet)
  const ask = () => {
    data.asked += 1
    state.timer ??= setTimeout(() => state.show(true), 4000)
  }
  for (const gesture of ["pointerup", "keyup", "input"])
    view.parent.el.addEventListener(gesture, ask, true)
}
state.show = silent => {
  note.hidden = !silent
  for (const part of view.parent.child_views)
    if (part !== view) part.el.style.filter = silent ? "grayscale(1) opacity(0.3)" : ""
}
"""


class KernelLink(ReactiveHTML):
    """Stops a notebook's echoes, and reports a kernel that leaves a gesture unanswered."""

    asked = param.Integer(0)
    answered = param.Integer(0)

    _template = f'<div id="note" role="alert" style="{_NOTE}" hidden>{_SILENCE}</div>'
    _scripts: ClassVar = {
        "render": _CONNECT,
        "answered": "clearTimeout(state.timer); state.timer = null; state.show(false)",
    }

    @param.depends("asked", watch=True)
    def _answer(self) -> None:
        self.answered = self.asked


def in_notebook(content: Any, on_ready: Callable[[], None] = lambda: None) -> Any:
    """What a cell should show for `content`.

    `on_ready` is called once the browser has drawn it. Updates sent before then can be lost.
    """
    link = KernelLink(sizing_mode="stretch_width", margin=0)
    link.param.watch(lambda event: None if event.old else on_ready(), "asked")
    return layout.column(link, content)


def report_loss(document: Any) -> None:
    """Have a served page fade, lock and say so if its server goes. Call it before it loads."""
    present = document.callbacks.js_event_callbacks.get(ConnectionLost.event_name, [])
    if any(callback.name == _NAME for callback in present):
        return
    for event, lost in ((ConnectionLost, True), (ClientReconnected, False)):
        args = {"name": _NAME, "words": _WORDS, "style": _BANNER, "lost": lost}
        document.js_on_event(event, CustomJS(name=_NAME, args=args, code=_SHOW))
